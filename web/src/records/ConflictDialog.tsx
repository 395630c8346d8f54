import { type ReactNode, useState } from "react";
import { markedPair } from "../history/ChangeView";
import { pretty } from "../json/text";
import { Section } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { JsonView } from "../json/JsonView";
import { choiceKey, type Comparison, type Conflict } from "./conflicts";
import { EDITABLE, FIELDS, textOf } from "./drafts";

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

function Clash({ clash: { draft, theirs, changedByThem }, choices }: { clash: Comparison; choices: Choices }) {
  const who = theirs?.record?.last_updated_by;
  const mine = FIELDS.map((field) => `${field}: ${pretty(textOf(draft, field))}`).join("\n");
  return (
    <article className="card stack">
      <JsonView json={draft.base.inputs} brief />
      {!theirs && (
        <Either
          name={choiceKey(draft, "record")}
          choices={choices}
          labels={["Leave it deleted", "Add it back with my edits"]}
          values={["Someone deleted this record.", mine]}
        />
      )}
      {theirs &&
        changedByThem.map((field) => (
          <Section key={field} title={EDITABLE[field]}>
            {field in draft.typed ? (
              <Either
                name={choiceKey(draft, field)}
                choices={choices}
                labels={[`Take theirs (${who})`, "Keep mine"]}
                values={markedPair(theirs.draft.base[field], textOf(draft, field))}
              />
            ) : (
              <>
                <p className="hint">You did not edit this, so the change by {who} stays, beside your edits.</p>
                <pre className="code">{pretty(theirs.draft.base[field])}</pre>
              </>
            )}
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
      <p className="muted">Nothing has been saved, and your edits are still here. Their values stay in the history.</p>
      {props.conflict.clashes.map((clash) => (
        <Clash key={clash.draft.id} clash={clash} choices={choices} />
      ))}
    </FormDialog>
  );
}
