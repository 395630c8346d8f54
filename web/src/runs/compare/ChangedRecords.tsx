import { useInfiniteQuery } from "@tanstack/react-query";
import { X } from "lucide-react";
import { memo, type ReactNode } from "react";
import { Link } from "react-router";
import { api, type Api } from "../../api/client";
import { exact } from "../../json/exact";
import { JsonView } from "../../json/JsonView";
import { members } from "../../json/text";
import { Badge, Button, Segmented, type Tone } from "../../ui/controls";
import { count } from "../../ui/format";
import { useUrlState } from "../../ui/hooks";
import { Loaded, ShowMore } from "../../ui/states";
import { score } from "../parts";
import { markedAnswers } from "./markedAnswers";
import { type Report, sliceLabel } from "./reports";

type Kind = Api["ChangedRecord"]["kind"];

const KINDS: Record<Kind, { title: string; counted: string; tone?: Tone }> = {
  lost: { title: "Lost a score", counted: "lost a score", tone: "danger" },
  failed: { title: "Fails now", counted: "newly failed", tone: "danger" },
  worse: { title: "Worse", counted: "got worse", tone: "warning" },
  moved: { title: "Changed", counted: "changed in a score with no verdict" },
  better: { title: "Better", counted: "got better", tone: "success" },
  gained: { title: "Gained a score", counted: "gained a score" },
  answer: { title: "Other answer", counted: "changed only in the answer" },
};

function Answer({ label, answer, children }: { label: string; answer: Api["Answer"]; children: ReactNode }) {
  const [, setParams] = useUrlState();
  return (
    <section className="stack answer" aria-label={`Answer of ${label}`}>
      <div className="row">
        <h3 className="clip">{label}</h3>
        <span className="grow hint">{answer.trials > 1 && `1 of ${count(answer.trials)} trials`}</span>
        <Link to={answer.line_url}>Line {answer.number}</Link>
        {answer.trace_id && (
          <button type="button" className="link" onClick={() => setParams({ trace: answer.trace_id })}>
            Trace
          </button>
        )}
      </div>
      {(answer.outputs !== null || !answer.error) && <div className="bounded">{children}</div>}
      {answer.error && (
        <pre className={`code bounded ${answer.status === "failed" ? "danger" : "muted"}`}>{answer.error}</pre>
      )}
      {Object.entries(answer.rationales).map(([name, text]) => (
        <p key={name} className="prose muted bounded">
          {name}: {text}
        </p>
      ))}
    </section>
  );
}

const RecordCard = memo(function Card(props: { record: Api["ChangedRecord"]; baseline: string; candidate: string }) {
  const { record } = props;
  const marked = markedAnswers(exact(record.baseline, "outputs"), exact(record.candidate, "outputs"));
  const expected = exact(record, "expectations");
  return (
    <li className="card stack changed-record">
      <div className="row wraps">
        <Badge tone={KINDS[record.kind].tone}>{KINDS[record.kind].title}</Badge>
        {Object.entries(record.scores).map(([name, change]) => (
          <span key={name} className="numeric">
            <span className="muted">{name}</span> {score(change.baseline)} → {score(change.candidate)}
          </span>
        ))}
      </div>
      <div className="bounded">
        <JsonView json={exact(record, "inputs")} questionFirst />
        {Boolean(members(expected)?.length) && <JsonView json={expected} />}
      </div>
      <div className="fields">
        <Answer label={props.baseline} answer={record.baseline}>
          {marked[0]}
        </Answer>
        <Answer label={props.candidate} answer={record.candidate}>
          {marked[1]}
        </Answer>
      </div>
    </li>
  );
});

/** The records that differ between the baseline and one candidate, in the score and the slice that are chosen. */
export function ChangedRecords({ reports, report }: { reports: Report[]; report: Report }) {
  const [params, setParams] = useUrlState();
  const slice = report.by && params.get("slice");
  const query = {
    baseline: report.baseline_id,
    candidate: report.candidate_id,
    score: params.get("score"),
    lower: report.lower,
    higher: report.higher,
    ...(slice && { by: report.by, value: slice.slice(1) }),
  };
  const pages = useInfiniteQuery({
    // The number of pairs is in the key so that the list follows a run that is still going.
    queryKey: ["changed records", query, report.pairs],
    queryFn: ({ pageParam, signal }) => api.get("/runs/changes", { query: { ...query, page: pageParam }, signal }),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_page,
  });
  return (
    <section className="stack" aria-label="Changed records">
      <div className="row wraps">
        <h2>Changed records</h2>
        {reports.length > 1 && (
          <Segmented
            label="Candidate"
            choices={Object.fromEntries(reports.map(({ candidate }) => [candidate.app_run_id, candidate.label]))}
            value={report.candidate.app_run_id}
            onChange={(shown) => setParams({ shown }, { replace: true })}
          />
        )}
        {query.score && (
          <Button aria-pressed icon={X} title="Show all scores" onClick={() => setParams({ score: null })}>
            Only {query.score}
          </Button>
        )}
        {slice && (
          <Button aria-pressed icon={X} title="Show all slices" onClick={() => setParams({ slice: null })}>
            Only {sliceLabel(slice.slice(1))}
          </Button>
        )}
      </div>
      <Loaded query={pages}>
        {({ pages: all }) => (
          <>
            <p className="muted">
              {Object.entries(all[0]?.counts ?? {})
                .map(([kind, records]) => `${count(records)} ${KINDS[kind as Kind].counted}`)
                .join(" · ") || "No record that both runs have has changed."}
            </p>
            <ul className="stack">
              {all
                .flatMap((page) => page.records)
                .map((record, index) => (
                  <RecordCard
                    key={index}
                    record={record}
                    baseline={report.baseline.label}
                    candidate={report.candidate.label}
                  />
                ))}
            </ul>
            <ShowMore query={pages} />
          </>
        )}
      </Loaded>
    </section>
  );
}
