import { useQueries, useQuery } from "@tanstack/react-query";
import { Link, useNavigate } from "react-router";
import { api } from "../../api/client";
import { useExperiment } from "../../shell/ExperimentPage";
import { runUrl } from "../../shell/links";
import { Button } from "../../ui/controls";
import { count, plural } from "../../ui/format";
import { useUrlState } from "../../ui/hooks";
import { Loaded, Problem } from "../../ui/states";
import { following, runQuery } from "../queries";
import { ChangedRecords } from "./ChangedRecords";
import "./compare.css";
import { comparing, type Report } from "./reports";
import { RunsTable } from "./RunsTable";
import { ScoresTable, SlicesTable } from "./ScoresTable";

function SliceBy({ report }: { report: Report }) {
  const [params, setParams] = useUrlState();
  const by = params.get("by") ?? "";
  const keys = useQuery({
    queryKey: ["tag keys", report.candidate_id],
    queryFn: () => api.get("/runs/{run_id}/tag-keys", { path: { run_id: report.candidate_id } }),
  });
  const fields = new Set([...(keys.data ?? []).map((key) => `tags.${key}`), ...(by ? [by] : [])]);
  if (fields.size === 0) return null;
  return (
    <select aria-label="Slice by" value={by} onChange={(event) => setParams({ by: event.target.value, slice: null })}>
      <option value="">Slice by a tag…</option>
      {[...fields].map((field) => (
        <option key={field}>{field}</option>
      ))}
    </select>
  );
}

/** Runs of an app often have no scores of their own, but evaluations that can be compared. */
function Evaluators({ evaluators }: Pick<Report, "evaluators">) {
  const [params, setParams] = useUrlState();
  const chosen = params.get("evaluator");
  return evaluators.map(
    ({ name, problem }) =>
      !problem && (
        <Button
          key={name}
          aria-pressed={name === chosen}
          onClick={() => setParams({ evaluator: name === chosen ? null : name, score: null })}
        >
          Compare by {name}
        </Button>
      ),
  );
}

function LostScores({ report }: { report: Report }) {
  const lost = Object.entries(report.scores).filter(([, each]) => each.lost);
  const told = lost.map(
    ([name, each]) => `${plural(each.lost, "line")} lost the score ${name} (${count(each.lost_by_failing)} by failing)`,
  );
  return (
    lost.length > 0 && (
      <p className="notice danger">
        In {report.candidate.label}, {told.join(", ")}. The differences leave those lines out.
      </p>
    )
  );
}

function leftOut({ pairs, changed, only_baseline, only_candidate }: Report) {
  return `${plural(pairs, "pair")}. Left out: ${count(changed)} whose inputs or expectations changed,
    ${count(only_baseline)} only in the baseline, ${count(only_candidate)} only in the candidate.`;
}

function Reports({ reports, ids }: { reports: Report[]; ids: string[] }) {
  const [params] = useUrlState();
  const navigate = useNavigate();
  const first = reports[0]!;
  const shown = reports.find((each) => each.candidate.app_run_id === params.get("shown")) ?? first;
  const makeBaseline = (index: number) => {
    const search = comparing([ids[index]!, ...ids.toSpliced(index, 1)]);
    for (const [name, value] of params)
      if (["evaluator", "by", "lower", "higher"].includes(name)) search.append(name, value);
    void navigate({ search: search.toString() });
  };
  return (
    <div className="grow scrolls comparison">
      {reports.map((report, index) => (
        <LostScores key={index} report={report} />
      ))}
      {[...new Set(reports.flatMap((each) => each.warnings))].map((warning) => (
        <p key={warning} className="notice warning">
          {warning}
        </p>
      ))}
      <section className="stack scores" aria-label="Scores">
        <div className="row wraps">
          <h2 className="grow">Scores</h2>
          <Evaluators evaluators={first.evaluators} />
          <SliceBy report={shown} />
        </div>
        <ScoresTable reports={reports} />
        {reports.map((each, index) => (
          <p key={index} className="hint">
            {reports.length > 1 && `${each.candidate.label}: `}
            {leftOut(each)}
          </p>
        ))}
        {first.evaluators.map(
          ({ name, problem }) =>
            problem && (
              <p key={name} className="hint">
                They cannot be compared by {name}: {problem}.
              </p>
            ),
        )}
      </section>
      <RunsTable runs={[first.baseline, ...reports.map((each) => each.candidate)]} onMakeBaseline={makeBaseline} />
      {first.by && <SlicesTable reports={reports} by={first.by} />}
      <ChangedRecords reports={reports} report={shown} />
    </div>
  );
}

export function ComparePage() {
  const experiment = useExperiment();
  const [params, setParams] = useUrlState();
  const query = {
    baseline: params.get("baseline") ?? "none",
    candidate: params.getAll("candidate"),
    evaluator: params.get("evaluator"),
    by: params.get("by"),
    lower: params.getAll("lower"),
    higher: params.getAll("higher"),
    limit: 1,
  };
  const ids = [query.baseline, ...query.candidate];
  const runs = useQueries({ queries: [...new Set(ids)].map(runQuery) });
  const reports = useQuery({
    ...following(
      runs.flatMap((each) => each.data ?? []),
      "comparison",
      query,
    ),
    queryFn: ({ signal }) => api.get("/runs/comparisons", { query, signal }),
    enabled: runs.every((each) => !each.isPending),
  });
  return (
    <>
      <div className="bar">
        <Link to={runUrl(experiment)}>Runs</Link>
        <span className="faint">/</span>
        <h2 className="grow">Compare</h2>
        {reports.error && (query.by || query.evaluator) && (
          <Button onClick={() => setParams({ by: null, slice: null, evaluator: null, score: null })}>
            Show the plain comparison
          </Button>
        )}
      </div>
      {reports.data && <Problem error={reports.error} />}
      <Loaded query={reports}>{(data) => <Reports reports={data} ids={ids} />}</Loaded>
    </>
  );
}
