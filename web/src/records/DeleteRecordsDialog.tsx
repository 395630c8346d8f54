import { useState } from "react";
import { commit, describeCommit } from "../api/commits";
import { bind, Field } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import type { Selection } from "../ui/selection";
import type { Drafts, Row } from "./drafts";

interface DeleteProps {
  datasetId: string;
  selection: Selection<Row>;
  drafts: Drafts;
  onClose: () => void;
}

export function DeleteRecordsDialog({ datasetId, selection, drafts, onClose }: DeleteProps) {
  const [ticked] = useState(selection.rows);
  const [message, setMessage] = useState("");
  const remove = async () => {
    const saved = [...ticked.values()].map((row) => row.draft).filter((draft) => !draft.isNew);
    const edits = saved.map(({ id }) => ({ op: "delete" as const, dataset_record_id: id }));
    // A record that someone changed after it was ticked is not deleted unseen.
    const base_version = Math.min(...saved.map((draft) => draft.version));
    const version = saved.length > 0 && (await commit(datasetId, { edits, base_version, message }));
    drafts.update((all) => all.filter((draft) => !ticked.has(draft.id)));
    selection.clear();
    if (version) return describeCommit(version);
  };
  return (
    <FormDialog
      title={`Delete ${plural(ticked.size, "record")}?`}
      submitLabel="Delete"
      danger
      onSubmit={remove}
      onClose={onClose}
    >
      <p className="muted">This makes a new version. Earlier versions keep the records, and can be restored.</p>
      <Field label="Message (optional)">
        <input autoFocus {...bind(message, setMessage)} />
      </Field>
    </FormDialog>
  );
}
