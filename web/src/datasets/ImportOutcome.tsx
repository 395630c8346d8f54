// What an import would do, and the parts of that which its reply has too.
import type { ReactNode } from "react";
import type { Api } from "../api/client";
import { Badge, Button, Section, Segmented } from "../ui/controls";
import { count, plural, sentence } from "../ui/format";
import { Problem } from "../ui/states";
import "./importing.css";

const KEPT_ROWS = { refuse: "Import nothing", first: "Keep the first", last: "Keep the last" };
const KEPT_VALUES = { refuse: "Import nothing", theirs: "Keep theirs", mine: "Use the file's" };

/** What the person has decided about rows that disagree with each other, and with other people's changes. */
export interface Decisions {
  on_disagreement?: keyof typeof KEPT_ROWS;
  on_conflict?: keyof typeof KEPT_VALUES;
}

export interface Totals {
  added?: number;
  updated?: number;
  unchanged?: number;
  removed?: number;
  merged?: number;
  disagreeing?: number;
}

export function ImportTotals({ totals }: { totals: Totals }) {
  const { added = 0, updated = 0, unchanged = 0, removed = 0, merged = 0, disagreeing = 0 } = totals;
  const shown = {
    added,
    updated,
    unchanged,
    removed,
    ...(merged > 0 && { [merged === 1 ? "row merged" : "rows merged"]: merged }),
    ...(disagreeing > 0 && { [disagreeing === 1 ? "row left out" : "rows left out"]: disagreeing }),
  };
  return (
    <ul className="import-totals" aria-label="Totals">
      {Object.entries(shown).map(([label, number]) => (
        <li key={label} className={number ? undefined : "faint"}>
          <strong>{count(number)}</strong> {label}
        </li>
      ))}
    </ul>
  );
}

/** The first few rows of a kind, and how many more there are. */
function Rows({ total, children }: { total: number; children: ReactNode[] }) {
  return (
    <ul className="import-rows">
      {children}
      {total > children.length && <li className="muted">and {count(total - children.length)} more</li>}
    </ul>
  );
}

function Value({ json }: { json: string | null }) {
  return json === null ? <em className="muted">nothing</em> : <code>{json}</code>;
}

function Repeats({ total, rows }: { total: number; rows: Api["RepeatedRow"][] }) {
  return (
    <Rows total={total}>
      {rows.map(({ earlier, row, inputs, differences }) => (
        <li key={row.index}>
          <strong>{sentence(`${earlier.place} and ${row.place}`)}</strong> <code className="muted">{inputs}</code>
          {differences.map(({ field, before, after }) => (
            <p key={field}>
              {field} is <Value json={before} />, then <Value json={after} />
            </p>
          ))}
        </li>
      ))}
    </Rows>
  );
}

export function RowNotes({ notes = [], more = 0 }: { notes?: Api["EditNote"][]; more?: number }) {
  if (!notes.length) return null;
  return (
    <Rows total={notes.length + more}>
      {notes.map(({ index, reason, place = "", message }) => (
        <li key={`${index} ${reason}`}>
          <strong>{sentence(place)}</strong> {message}
        </li>
      ))}
    </Rows>
  );
}

export function RemovedFields({ fields = {}, verb }: { fields?: Record<string, number>; verb: string }) {
  const each = Object.entries(fields).map(([field, records]) => `${field} from ${plural(records, "record")}`);
  return each.length > 0 && <p className="notice warning">{`${verb} ${each.join(", ")}.`}</p>;
}

function Examples({ outcome }: { outcome: Api["ImportPreview"] }) {
  const { added = 0, updated = 0, fields_added = {}, fields_changed = {}, examples = [] } = outcome;
  const touched = [
    ...Object.entries(fields_changed).map(([field, records]) => `changes ${field} in ${plural(records, "record")}`),
    ...Object.entries(fields_added).map(([field, records]) => `adds ${field} to ${plural(records, "record")}`),
  ];
  return (
    <>
      {touched.length > 0 && <p className="muted">It {touched.join(", ")}.</p>}
      <details open={updated > 0}>
        <summary>Examples</summary>
        <Rows total={added + updated}>
          {examples.map(({ row, kind, inputs, fields }) => (
            <li key={row.index}>
              <strong>{sentence(row.place)}</strong>{" "}
              <Badge tone={kind === "added" ? "success" : "accent"}>{kind}</Badge>{" "}
              <code className="muted">{inputs}</code>
              {fields.map(({ field, before, after }) => (
                <p key={field}>
                  {field}: <Value json={before} /> → <Value json={after} />
                </p>
              ))}
            </li>
          ))}
        </Rows>
      </details>
    </>
  );
}

interface OutcomeProps {
  outcome: Api["ImportPreview"];
  decisions: Decisions;
  onDecide: (decisions: Decisions) => void;
}

function Disagreements({ outcome: { disagreeing, disagreements }, decisions, onDecide }: OutcomeProps) {
  return (
    <Section title="Rows that disagree">
      <p>
        {plural(disagreeing, "row")} {disagreeing === 1 ? "disagrees" : "disagree"} with another row for the same
        record, which cannot hold both values. Correct the file, make a column that tells them apart an input, or choose
        which row to keep.
      </p>
      <Segmented
        label="Row to keep"
        choices={KEPT_ROWS}
        value={decisions.on_disagreement ?? "refuse"}
        onChange={(on_disagreement) => onDecide({ ...decisions, on_disagreement })}
      />
      <Repeats total={disagreeing} rows={disagreements} />
    </Section>
  );
}

function Conflicts({ outcome: { conflicting = 0, conflicts = [] }, decisions, onDecide }: OutcomeProps) {
  return (
    <Section title="Conflicts">
      <p>
        Some values that the file changes have also changed in the dataset since it was exported. Choose which stay; the
        file's other edits are applied either way.
      </p>
      <Segmented
        label="Values to keep"
        choices={KEPT_VALUES}
        value={decisions.on_conflict ?? "refuse"}
        onChange={(on_conflict) => onDecide({ ...decisions, on_conflict })}
      />
      <RowNotes notes={conflicts} more={conflicting - conflicts.length} />
    </Section>
  );
}

export function ImportOutcome(props: OutcomeProps) {
  const { outcome, decisions } = props;
  const { added = 0, updated = 0, problem, problem_details = {} } = outcome;
  // These two problems have sections of their own, in which the person can settle them.
  const isToDecide = "disagreements" in problem_details || "conflicts" in problem_details;
  return (
    <>
      {outcome.disagreeing > 0 && <Disagreements {...props} />}
      {Boolean(outcome.conflicting || decisions.on_conflict) && <Conflicts {...props} />}
      {problem && !isToDecide && <Problem error={{ message: problem }} />}
      {!problem && (
        <Section title="What the import will do">
          <ImportTotals totals={outcome} />
          <RemovedFields fields={outcome.fields_removed} verb="It removes" />
          <RowNotes notes={outcome.notes} more={outcome.more_notes} />
          {added + updated > 0 ? <Examples outcome={outcome} /> : <p>Nothing changes, so no version will be made.</p>}
          {outcome.merged > 0 && (
            <details>
              <summary>Rows that repeat or add to an earlier row</summary>
              <Repeats total={outcome.merged} rows={outcome.merges} />
            </details>
          )}
        </Section>
      )}
    </>
  );
}

function summaryOf(outcome: Api["ImportPreview"]): string {
  const { added = 0, updated = 0, skipped = 0, fields_removed = {}, problem_details = {} } = outcome;
  if ("disagreements" in problem_details) return "Some rows disagree. Choose which to keep, or correct the file.";
  if ("conflicts" in problem_details) return "Some rows conflict with changes in the dataset. Choose which stay.";
  if (outcome.problem) return "This file cannot be imported as it is.";
  const removals = Object.values(fields_removed).reduce((sum, records) => sum + records, 0);
  const effects = [
    added > 0 && `adds ${plural(added, "record")}`,
    updated > 0 && `updates ${plural(updated, "record")}`,
    removals > 0 && `removes ${plural(removals, "value")}`,
    outcome.disagreeing > 0 && `leaves out ${plural(outcome.disagreeing, "row")}`,
    skipped > 0 && `does not fully apply ${plural(skipped, "row")}`,
  ].filter(Boolean);
  return `The import ${effects.join(", ") || "changes nothing"}.`;
}

/** One line that stays above the dialog's buttons, however far a long list of columns has pushed the details down. */
export function ImportSummary({ outcome, isStale }: { outcome: Api["ImportPreview"]; isStale: boolean }) {
  const needsCare = Boolean(outcome.problem ?? Object.keys(outcome.fields_removed ?? {}).length);
  const reveal = () => document.querySelector(".import-outcome")?.scrollIntoView({ block: "start" });
  return (
    <div className={`import-summary ${needsCare && !isStale ? "warning" : ""}`}>
      <span className="grow" role="status">
        {isStale ? "Checking the file again…" : summaryOf(outcome)}
      </span>
      <Button variant="quiet" onClick={reveal}>
        Details
      </Button>
    </div>
  );
}
