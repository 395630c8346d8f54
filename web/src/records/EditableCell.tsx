import { Popover } from "radix-ui";
import { useState } from "react";
import { JsonEditor } from "../json/JsonEditor";
import { JsonView } from "../json/JsonView";
import { objectProblem, pretty } from "../json/text";
import { Button, Section, Segmented } from "../ui/controls";
import { useStored } from "../ui/stored";
import { type Draft, type Drafts, EDITABLE, textOf } from "./drafts";
import { isAllReserved, PlainExpectations } from "./PlainExpectations";

const MODES = { json: "JSON", plain: "Plain text" };

interface CellProps {
  draft: Draft;
  field: "inputs" | "expectations";
  drafts: Drafts;
  /** What the app answered, as JSON, to show to whoever writes what it should have. */
  outputs?: string;
}

function Editor({ draft, field, drafts, outputs = "null" }: CellProps) {
  const [seen] = useState(draft);
  const [text, setText] = useState(() => draft.typed[field] ?? pretty(draft.base[field]));
  const [preferred, setPreferred] = useStored<keyof typeof MODES | null>("expectations mode", null);
  // Chosen when it opens, so that repairing the JSON does not swap the editor away mid-word.
  const [mode, setMode] = useState<keyof typeof MODES>(() =>
    field === "expectations" && !objectProblem(text) ? (preferred ?? (isAllReserved(text) ? "plain" : "json")) : "json",
  );
  const change = (next: string) => {
    setText(next);
    drafts.type(seen, field, next);
  };
  const choose = (next: keyof typeof MODES) => {
    if (objectProblem(text)) return;
    setMode(next);
    setPreferred(next);
  };
  return (
    <>
      <div className="row">
        <strong className="grow">{EDITABLE[field]}</strong>
        {field === "expectations" && <Segmented label="Edit as" choices={MODES} value={mode} onChange={choose} />}
      </div>
      {field === "expectations" && outputs !== "null" && (
        <Section title="The app answered">
          <div className="card scrolls answered">
            <JsonView json={outputs} />
          </div>
        </Section>
      )}
      {mode === "plain" ? (
        <PlainExpectations value={text} onChange={(next) => change(pretty(next))} />
      ) : (
        <JsonEditor label={`${EDITABLE[field]} JSON`} value={text} onChange={change} autoFocus />
      )}
      <div className="row">
        <span className="hint grow">Edits wait until you save changes.</span>
        <Popover.Close asChild>
          <Button variant="quiet" disabled={!draft.typed[field]} onClick={() => drafts.type(seen, field, undefined)}>
            Revert
          </Button>
        </Popover.Close>
        <Popover.Close asChild>
          <Button>Done</Button>
        </Popover.Close>
      </div>
    </>
  );
}

/** A cell that opens over itself. Each keystroke goes straight into the drafts, so closing it loses nothing. */
export function EditableCell(props: CellProps) {
  const { draft, field } = props;
  const text = textOf(draft, field);
  const problem = draft.typed[field] !== undefined && objectProblem(text);
  const state = problem ? "broken" : draft.isNew || field in draft.typed ? "pending" : "";
  const blank = field === "expectations" && text === "{}";
  return (
    <Popover.Root>
      <Popover.Trigger className={`cell ${state}`} aria-label={`Edit ${field}`}>
        {problem ? (
          <span className="danger clip">Invalid JSON. {problem}</span>
        ) : blank ? (
          <span className="faint">Add ground truth</span>
        ) : (
          <JsonView json={text} brief />
        )}
      </Popover.Trigger>
      <Popover.Portal>
        <Popover.Content
          className="popover cell-editor"
          aria-label={EDITABLE[field]}
          align="start"
          collisionPadding={12}
        >
          <Editor {...props} />
        </Popover.Content>
      </Popover.Portal>
    </Popover.Root>
  );
}

/** A value that cannot be edited here, which opens to be read in full. */
export function ReadOnlyCell({ title, json }: { title: string; json: string }) {
  return (
    <Popover.Root>
      <Popover.Trigger className="cell" aria-label={`Show ${title.toLowerCase()}`}>
        <JsonView json={json} brief />
      </Popover.Trigger>
      <Popover.Portal>
        <Popover.Content className="popover cell-editor" aria-label={title} align="start" collisionPadding={12}>
          <strong>{title}</strong>
          <JsonView json={json} />
        </Popover.Content>
      </Popover.Portal>
    </Popover.Root>
  );
}
