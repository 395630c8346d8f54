import { useState } from "react";
import { describeCommit } from "../api/commits";
import { RowNotes } from "../datasets/ImportOutcome";
import { bind, Field, Section, Segmented } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import type { Selection } from "../ui/selection";
import { conflictsIn } from "./conflicts";
import type { Drafts, Row } from "./drafts";
import { deleteRows } from "./saving";

const ANSWERS = { theirs: "Keep these, and delete the rest", mine: "Delete these too" };
type Answer = keyof typeof ANSWERS;

interface DeleteProps {
  selection: Selection<Row>;
  drafts: Drafts;
  onClose: () => void;
}

export function DeleteRecordsDialog({ selection, drafts, onClose }: DeleteProps) {
  const [ticked] = useState(selection.rows);
  const [message, setMessage] = useState("");
  const [changed, setChanged] = useState<ReturnType<typeof conflictsIn>>();
  const [answer, setAnswer] = useState<Answer>("theirs");
  // An answer holds only for the records that were listed when it was given.
  const [answered, setAnswered] = useState(new Map<string, Answer>());
  const remove = async () => {
    const answers = new Map(answered);
    for (const note of changed?.notes ?? []) answers.set(note.dataset_record_id, answer);
    try {
      const version = await deleteRows(drafts, [...ticked.values()], message, answers);
      selection.clear();
      return version && describeCommit(version);
    } catch (error) {
      const refused = conflictsIn(error);
      if (!refused) throw error;
      setAnswered(answers);
      setChanged(refused);
      throw new Error("Nothing was deleted, since these records have changed after you ticked them.", { cause: error });
    }
  };
  const edited = drafts.all.filter(({ id }) => ticked.has(id)).length;
  return (
    <FormDialog
      title={`Delete ${plural(ticked.size, "record")}?`}
      submitLabel="Delete"
      danger
      onSubmit={remove}
      onClose={onClose}
    >
      <p className="muted">
        This makes a new version. Earlier versions keep the records, and can be restored.
        {edited > 0 && ` Your unsaved edits to ${plural(edited, "record")} go too.`}
      </p>
      <Field label="Message (optional)">
        <input autoFocus {...bind(message, setMessage)} />
      </Field>
      {changed && (
        <Section title="Changed records">
          <RowNotes {...changed} />
          <Segmented label="What to do with them" choices={ANSWERS} value={answer} onChange={setAnswer} />
        </Section>
      )}
    </FormDialog>
  );
}
