import type { Api } from "../api/client";
import { cost as dollars, count, plural } from "../ui/format";
import { countsOf, type Run } from "./queries";

const CALLERS: Record<string, string> = {
  app: "The app called",
  flow: "The flow called",
  scorers: "Scorers called",
  flow_scorers: "Judges called",
};

/** How much of the dataset the run read, such as "30 of its 77 records, where tags.hard = true". */
export function selectionOf(run: Run): string {
  const { dataset, dataset_state, provenance, split, trials = 1 } = run;
  const { finished, planned } = countsOf(run);
  const partial = finished < planned ? " (not all run)" : "";
  const used = provenance?.records;
  const share =
    dataset_state && used != null && `${count(used)} of its ${plural(dataset_state.records, "record")}${partial}`;
  const chosen = [split && `split ${split}`, dataset?.filter && `where ${dataset.filter}`];
  return [share, ...chosen, trials > 1 && `${trials} trials of each`].filter(Boolean).join(", ");
}

export function Commit({ run: { provenance } }: { run: Run }) {
  if (!provenance?.git_commit) return null;
  return (
    <span title={[provenance.git_commit, provenance.git_branch].filter(Boolean).join(" on ")}>
      Commit <span className="mono">{provenance.git_commit.slice(0, 8)}</span>
      {provenance.git_dirty && ", with uncommitted changes"}
    </span>
  );
}

function describeUsage({ models = [], input_tokens = 0, output_tokens = 0, cost, unpriced_calls }: Api["ModelUsage"]) {
  const figures = [
    plural(input_tokens + output_tokens, "token"),
    cost != null && dollars(cost),
    unpriced_calls && `${plural(unpriced_calls, "call")} with no price`,
  ];
  return `${models.join(", ") || "a model"} (${figures.filter(Boolean).join(", ")})`;
}

/** What the run was made with, as items for a bar that wraps. */
export function Provenance({ run }: { run: Run }) {
  const scorers = Object.entries(run.provenance?.scorers ?? {});
  return (
    <>
      {selectionOf(run) && <span>Used {selectionOf(run)}</span>}
      <Commit run={run} />
      {scorers.map(([name, fingerprint]) => (
        <span key={name} title={`The fingerprint of its code and settings is ${fingerprint}`}>
          Scorer {name} <span className="mono">{fingerprint.slice(0, 8)}</span>
        </span>
      ))}
      {Object.entries(run.usage ?? {}).map(([caller, usage]) => (
        <span key={caller}>
          {CALLERS[caller]} {describeUsage(usage)}
        </span>
      ))}
    </>
  );
}
