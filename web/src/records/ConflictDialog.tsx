import { type ReactNode, useState } from "react";
import { markedPair } from "../history/ChangeView";
import { pretty } from "../json/text";
import { Section } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import { choiceKey, type Clash, type Conflict } from "./conflicts";
import { FIELDS, textOf } from "./drafts";

interface Choices {
  /** For each choice made, whether the other person's value wins. */
  made: ReadonlyMap<string, boolean>;
  make: (key: string, theirs: boolean) => void;
}

function Either(props: { name: string; choices: Choices; labels: string[]; values: ReactNode[] }) {
  return (
    <div className="either">
      {props.labels.map((label, index) => (
        <label key={label}>
          <span className="row">
            <input
              type="radio"
              required
              name={props.name}
              checked={props.choices.made.get(props.name) === (index === 0)}
              onChange={() => props.choices.make(props.name, index === 0)}
            />
            {label}
          </span>
          <pre>{props.values[index]}</pre>
        </label>
      ))}
    </div>
  );
}

const REMOVED = <span className="faint">Removed</span>;

function ClashCard({ clash: { draft, note, theirs, contested }, choices }: { clash: Clash; choices: Choices }) {
  const who = theirs?.record?.last_updated_by ?? note.changed_by;
  const mine = FIELDS.map((field) => `${field}: ${pretty(textOf(draft, field))}`).join("\n");
  const question = note.question || "A record with no inputs";
  return (
    <article className="card stack" aria-label={question}>
      <strong>{question}</strong>
      {!theirs && (
        <Either
          name={choiceKey(draft)}
          choices={choices}
          labels={["Leave it deleted", "Add it back with my edits"]}
          values={[`${note.deleted ? who : "Someone"} deleted this record.`, mine]}
        />
      )}
      {contested.map((each) => (
        <Section key={each.path} title={each.path}>
          <Either
            name={choiceKey(draft, each.path)}
            choices={choices}
            labels={[`Take theirs (${who})`, "Keep mine"]}
            values={markedPair(each.theirs, each.mine).map((value) => value ?? REMOVED)}
          />
        </Section>
      ))}
    </article>
  );
}

export function ConflictDialog(props: {
  conflict: Conflict;
  onResolve: (yielded: Set<string>) => void;
  onClose: () => void;
}) {
  const [made, setMade] = useState(new Map<string, boolean>());
  const choices: Choices = { made, make: (key, theirs) => setMade(new Map(made).set(key, theirs)) };
  return (
    <FormDialog
      title="Someone else changed these records"
      size="large"
      submitLabel="Save with these choices"
      cancelLabel="Keep editing"
      onSubmit={() => Promise.resolve()}
      onDone={() => props.onResolve(new Set([...made.keys()].filter((key) => made.get(key))))}
      onClose={props.onClose}
    >
      <p className="muted">
        Nothing has been saved yet. Choose where you both changed the same value; all other edits, yours and theirs, are
        kept.
      </p>
      {props.conflict.clashes.map((clash) => (
        <ClashCard key={clash.draft.id} clash={clash} choices={choices} />
      ))}
      {props.conflict.more > 0 && <p className="muted">{plural(props.conflict.more, "more record")} will follow.</p>}
    </FormDialog>
  );
}
