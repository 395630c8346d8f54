import { useState } from "react";
import { holdsConversation } from "../json/conversation";
import { JsonEditor } from "../json/JsonEditor";
import { JsonView } from "../json/JsonView";
import { objectProblem, pretty } from "../json/text";
import { Button, Segmented } from "../ui/controls";
import { useStored } from "../ui/stored";
import { type Draft, type Drafts, EDITABLE, textOf } from "./drafts";
import { isAllReserved, PlainExpectations } from "./PlainExpectations";
import { problemOf } from "./problems";
import { Asked, ClosePanel, NextRecord, PanelCell } from "./RecordPanel";

const MODES = { json: "JSON", plain: "Plain text" };

interface CellProps {
  draft: Draft;
  field: "inputs" | "expectations";
  drafts: Drafts;
  /** What the app answered, as JSON, to show to whoever writes what it should have. */
  outputs?: string;
}

function Editor({ draft, field, drafts, outputs }: CellProps) {
  const [seen] = useState(draft);
  const [text, setText] = useState(() => draft.typed[field] ?? pretty(draft.base[field]));
  const [preferred, setPreferred] = useStored<keyof typeof MODES | null>("expectations mode", null);
  // Chosen when it opens, so that repairing the JSON does not swap the editor away mid-word.
  const [mode, setMode] = useState<keyof typeof MODES>(() =>
    field === "expectations" && !objectProblem(text) ? (preferred ?? (isAllReserved(text) ? "plain" : "json")) : "json",
  );
  // Chosen when it opens too, so that the editor does not move aside mid-word.
  const [showsInputs] = useState(() => field === "expectations" || holdsConversation(text));
  const change = (next: string) => {
    setText(next);
    drafts.type(seen, field, next);
  };
  const blank = !objectProblem(text) && problemOf(draft, field);
  const choose = (next: keyof typeof MODES) => {
    if (objectProblem(text)) return;
    setMode(next);
    setPreferred(next);
  };
  return (
    <>
      {showsInputs && <Asked inputs={field === "inputs" ? text : textOf(draft, "inputs")} outputs={outputs} />}
      <div className="work">
        <div className="row">
          <strong className="grow">{EDITABLE[field]}</strong>
          {field === "expectations" && <Segmented label="Edit as" choices={MODES} value={mode} onChange={choose} />}
        </div>
        <div className="scrolls grow">
          {mode === "plain" ? (
            <PlainExpectations value={text} onChange={(next) => change(pretty(next))} />
          ) : (
            <JsonEditor label={`${EDITABLE[field]} JSON`} value={text} onChange={change} autoFocus />
          )}
        </div>
        <div className="row">
          <span className={blank ? "hint grow danger" : "hint grow"}>
            {blank || "Edits wait until you save changes."}
          </span>
          <ClosePanel asChild>
            <Button variant="quiet" disabled={!draft.typed[field]} onClick={() => drafts.type(seen, field, undefined)}>
              Revert
            </Button>
          </ClosePanel>
          <NextRecord />
          <ClosePanel asChild>
            <Button>Done</Button>
          </ClosePanel>
        </div>
      </div>
    </>
  );
}

/** A cell that opens a panel. Each keystroke goes straight into the drafts, so closing it loses nothing. */
export function EditableCell(props: CellProps) {
  const { draft, field } = props;
  const text = textOf(draft, field);
  const problem = problemOf(draft, field);
  const state = problem ? "broken" : draft.isNew || field in draft.typed ? "pending" : "";
  const blank = field === "expectations" && text === "{}";
  const cell = problem ? (
    <span className="danger clip">{problem}</span>
  ) : blank ? (
    <span className="faint">Add ground truth</span>
  ) : (
    <JsonView json={text} brief />
  );
  return (
    <PanelCell title={EDITABLE[field]} label={`Edit ${field}`} className={state} cell={cell}>
      <Editor {...props} />
    </PanelCell>
  );
}
