import { useQuery } from "@tanstack/react-query";
import { ArrowLeftRight, GitCompareArrows } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, type Api } from "../api/client";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { useExperiment } from "../shell/ExperimentPage";
import { runUrl } from "../shell/links";
import { Badge, Button } from "../ui/controls";
import { count, plural } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { Empty, Loaded } from "../ui/states";
import { score, signed, Verdict } from "./parts";
import { following, type Run, useRun, useRuns } from "./queries";

type Change = Api["ScoreComparison"];
type Pair = { baseline: Run; candidate: Run };

const PAGE = 25;
const MOST_LINES = 1000;

const TONES = { regressed: "danger", "lost scores": "danger", improved: "success" } as const;

function Judgement({ change: { verdict } }: { change: Change }) {
  if (!verdict) return <span className="hint">No direction is stated</span>;
  const tone = verdict in TONES ? TONES[verdict as keyof typeof TONES] : undefined;
  return <Badge tone={tone}>{verdict.charAt(0).toUpperCase() + verdict.slice(1)}</Badge>;
}

function WorseLines({ baseline, candidate, worse }: Pair & { worse: Api["WorseLine"][] }) {
  const linesOf = async ({ run_id }: Run, numbers: number[]) => {
    const query = { filter: `number IN (${numbers.join(",")})`, limit: PAGE };
    const { lines } = await api.get("/runs/{run_id}/lines", { path: { run_id }, query });
    return numbers.map((number) => lines.find((line) => line.number === number));
  };
  const sides = useQuery({
    queryKey: ["worse lines", baseline.run_id, candidate.run_id, worse],
    queryFn: () =>
      Promise.all([
        linesOf(
          baseline,
          worse.map((each) => each.baseline_number),
        ),
        linesOf(
          candidate,
          worse.map((each) => each.candidate_number),
        ),
      ]),
  });
  return (
    <Loaded query={sides}>
      {(both) =>
        worse.map((each, index) => (
          <li key={each.candidate_number} className="card fields">
            {both.map((lines, side) => {
              const line = lines[index];
              return (
                <div key={side} className="stack">
                  <h3>
                    {side ? "Candidate" : "Baseline"}, line {line?.number}
                  </h3>
                  {line && <JsonView json={exact(line, "inputs")} />}
                  {line && <Verdict line={line} />}
                </div>
              );
            })}
          </li>
        ))
      }
    </Loaded>
  );
}

function GotWorse({ name, change, ...pair }: Pair & { name: string; change: Change }) {
  const [pages, setPages] = useState(1);
  const lines = change.worse_lines;
  return (
    <section className="stack" aria-label="Records that got worse">
      <h2>
        {plural(change.worse, "record")} got worse on {name}
      </h2>
      {lines.length < change.worse && <p className="hint">The {count(lines.length)} worst are listed.</p>}
      <ul className="stack">
        {Array.from({ length: Math.min(pages, Math.ceil(lines.length / PAGE)) }, (_, page) => (
          <WorseLines key={page} {...pair} worse={lines.slice(page * PAGE, (page + 1) * PAGE)} />
        ))}
      </ul>
      {pages * PAGE < lines.length && (
        <Button className="show-more" onClick={() => setPages(pages + 1)}>
          Show more
        </Button>
      )}
    </section>
  );
}

/** Runs of an app often have no scores of their own, but evaluations that can be compared. */
function CommonEvaluations({ baseline, candidate }: Pair) {
  const [, setParams] = useUrlState();
  const [before, after] = [useRuns({ base: baseline.run_id }).data, useRuns({ base: candidate.run_id }).data];
  const flows = new Set(before?.map((run) => run.flow?.name));
  return [...flows].map((name) => {
    const [first, second] = [before, after].map((runs) => runs?.find((run) => run.flow?.name === name)?.run_id);
    return (
      name &&
      first &&
      second && (
        <Button key={name} icon={GitCompareArrows} onClick={() => setParams({ baseline: first, candidate: second })}>
          Compare by {name}
        </Button>
      )
    );
  });
}

function Side({ role, run }: { role: string; run: Run }) {
  // The evaluations of two runs usually have one name, so what tells them apart is the run evaluated.
  const evaluated = useRun(run.base_run_id ?? run.run_id).data;
  return (
    <span className="clip muted">
      {role} <Link to={runUrl(useExperiment(), run.run_id)}>{run.name}</Link>
      {run.base_run_id && evaluated && ` of ${evaluated.name}`}
    </span>
  );
}

function Differences({ comparison, ...pair }: Pair & { comparison: Api["Comparison"] }) {
  const [params, setParams] = useUrlState();
  const scores = Object.entries(comparison.scores);
  const chosen =
    scores.find(([name]) => name === params.get("score")) ?? scores.find(([, each]) => each.worse) ?? scores[0];
  const pairing = `${plural(comparison.pairs, "pair")}. Left out: ${count(comparison.changed)} whose inputs or
    expectations changed, ${count(comparison.only_baseline)} only in the baseline, ${count(comparison.only_candidate)}
    only in the candidate.`;
  if (!chosen) {
    return (
      <Empty
        icon={GitCompareArrows}
        title="These runs have no scores of their own in common"
        actions={<CommonEvaluations {...pair} />}
      >
        {pairing} Runs that were evaluated by the same flow can be compared by its scores.
      </Empty>
    );
  }
  return (
    <div className="grow scrolls run-report">
      <section className="stack" aria-label="Differences">
        <table className="table boxed">
          <thead>
            <tr>
              <th>Score</th>
              {["Baseline", "Candidate", "Difference", "95% interval", "Better", "Worse"].map((title) => (
                <th key={title} className="numeric">
                  {title}
                </th>
              ))}
              <th>Verdict</th>
            </tr>
          </thead>
          <tbody>
            {scores.map(([name, change]) => (
              <tr key={name} aria-selected={name === chosen[0]}>
                <td className="clip">
                  <button type="button" className="link" onClick={() => setParams({ score: name })}>
                    {name}
                  </button>
                </td>
                <td className="numeric">{score(change.baseline_mean)}</td>
                <td className="numeric">{score(change.candidate_mean)}</td>
                <td className="numeric">
                  <strong>{signed(change.difference)}</strong>
                </td>
                <td className="numeric">
                  {change.low === null ? "—" : `${signed(change.low)} to ${signed(change.high)}`}
                </td>
                <td className="numeric">{count(change.better)}</td>
                <td className="numeric">{count(change.worse)}</td>
                <td>
                  <Judgement change={change} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
        <p className="hint">{pairing}</p>
      </section>
      <GotWorse key={chosen[0]} name={chosen[0]} change={chosen[1]} {...pair} />
    </div>
  );
}

function Compared({ baseline, candidate }: Pair) {
  const experiment = useExperiment();
  const [, setParams] = useUrlState();
  const ids = { baseline: baseline.run_id, candidate: candidate.run_id };
  const comparison = useQuery({
    ...following([baseline, candidate], "comparison"),
    queryFn: () => api.get("/runs/compare", { query: { ...ids, limit: MOST_LINES } }),
  });
  return (
    <>
      <div className="bar">
        <Link to={runUrl(experiment)}>Runs</Link>
        <span className="faint">/</span>
        <h2>Compare</h2>
        <span className="row grow end">
          <Side role="Baseline" run={baseline} />
          <Button
            variant="quiet"
            icon={ArrowLeftRight}
            onClick={() => setParams({ baseline: ids.candidate, candidate: ids.baseline })}
          >
            Swap
          </Button>
          <Side role="Candidate" run={candidate} />
        </span>
      </div>
      {[baseline, candidate].some((run) => run.status !== "completed") && (
        <p className="notice warning">One of these runs has not completed, so only some of its lines are compared.</p>
      )}
      <Loaded query={comparison}>
        {(data) => <Differences comparison={data} baseline={baseline} candidate={candidate} />}
      </Loaded>
    </>
  );
}

export function ComparePage() {
  const [params] = useUrlState();
  const baseline = useRun(params.get("baseline") ?? "none");
  const candidate = useRun(params.get("candidate") ?? "none");
  return (
    <Loaded query={baseline}>
      {(first) => (
        <Loaded query={candidate}>
          {(second) => <Compared key={first.run_id + second.run_id} baseline={first} candidate={second} />}
        </Loaded>
      )}
    </Loaded>
  );
}
