// The small pieces that every page about runs shows.
import type { Api } from "../api/client";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { members, objectOf } from "../json/text";
import { Badge, type Tone } from "../ui/controls";
import { count } from "../ui/format";
import { countsOf, type Run } from "./queries";

const TONES: Record<string, Tone> = { running: "accent", completed: "success", failed: "danger", cancelled: "warning" };
const SCORE = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 2,
  roundingPriority: "morePrecision",
});

// A score is a float. Past this size its last digits are made up, so they are not shown.
const isRounded = (value: number) => Math.abs(value) > Number.MAX_SAFE_INTEGER;

export const score = (value: number | null | undefined) =>
  typeof value !== "number" ? "—" : isRounded(value) ? value.toExponential(2) : SCORE.format(value);
export const signed = (value: number | null) => `${value && value > 0 ? "+" : ""}${score(value)}`;

export function Status({ status = "running" }: { status?: string }) {
  return <Badge tone={TONES[status]}>{status.charAt(0).toUpperCase() + status.slice(1)}</Badge>;
}

export function Progress({ run }: { run: Run }) {
  const { completed, failed, skipped, finished, planned } = countsOf(run);
  const shares = { success: completed, danger: failed, faint: skipped };
  return (
    <span className="row run-progress numeric">
      <span role="progressbar" aria-label="Lines finished" aria-valuenow={finished} aria-valuemax={planned}>
        {Object.entries(shares).map(([tone, lines]) => (
          <span key={tone} className={tone} style={{ width: `${(100 * lines) / (planned || 1)}%` }} />
        ))}
      </span>
      {count(finished)} of {count(planned)}
      {failed > 0 && <span className="danger">{count(failed)} failed</span>}
      {skipped > 0 && <span className="muted">{count(skipped)} skipped</span>}
    </span>
  );
}

export const dataOf = ({ dataset, data }: Run) =>
  dataset
    ? [dataset.name, dataset.version].filter((part) => part != null).join("@")
    : data?.replace(/^file:(.*\/)?/, "");

/** Whether the line's score of this name says all that its output of this name does. */
export function isShownAsScore(line: Api["Line"] | Api["LineEvaluation"], name: string) {
  const value = line.scores?.[name];
  return value !== undefined && !isRounded(value);
}

/** The errors of the appended evaluations that failed on the line. Any of them makes the line count as failed. */
export const evaluationErrors = (line: Api["Line"]) =>
  Object.values(line.evaluations ?? {}).flatMap(({ status, error }) => (status === "failed" ? [error ?? ""] : []));

/** What a run, or an evaluation of it, made of a line. */
export function Verdict({ line }: { line: Api["Line"] | Api["LineEvaluation"] }) {
  // Outputs that are scores have their badges.
  const unscored = members(exact(line, "outputs"))?.filter(([name]) => !isShownAsScore(line, name));
  const hasMore = unscored ? unscored.length > 0 : line.outputs !== null;
  return (
    <div className="stack">
      {line.error && <pre className={line.status === "failed" ? "code danger" : "code muted"}>{line.error}</pre>}
      {hasMore && <JsonView json={unscored ? objectOf(unscored) : exact(line, "outputs")} />}
      <div className="row wraps">
        {Object.entries(line.scores ?? {}).map(([name, value]) => (
          <Badge key={name} tone="accent">
            {name} {score(value)}
          </Badge>
        ))}
        {Object.entries(line.categories ?? {}).map(([name, category]) => (
          <Badge key={`category ${name}`}>
            {name}: {category}
          </Badge>
        ))}
      </div>
      {Object.entries(line.notes ?? {}).map(([name, note]) => (
        <p key={name} className={note.status === "failed" ? "prose danger" : "prose muted"}>
          {name}: {note.error ?? note.rationale}
        </p>
      ))}
    </div>
  );
}
