// Deleting a dataset, and bringing one back.
import { RotateCcw, Trash2 } from "lucide-react";
import { useState } from "react";
import { namespaceOf, useRights } from "../access/queries";
import { api, type Api } from "../api/client";
import { pathOf } from "../api/commits";
import { useDatasets } from "../api/queries";
import { bind, Button, Field, Time } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import type { DatasetDialogProps } from "./DetailsDialog";

type Dataset = Api["DatasetInfo"];

export function useMayDelete(dataset: Dataset) {
  const rights = useRights();
  const isMine = dataset.created_by_verified && rights.is(dataset.created_by);
  return !dataset.deleted && rights.has(isMine ? "create" : "manage", dataset);
}

export function DeleteDatasetDialog({ dataset, onClose }: DatasetDialogProps) {
  const mayUndo = useRights().has("manage", dataset);
  const remove = async () => {
    const { name } = await api.delete("/datasets/{dataset_id}", { path: pathOf(dataset) });
    // The refresh that follows hides this dialog but leaves it in the URL, to ask again once the dataset is back.
    onClose();
    return `Deleted ${name}`;
  };
  return (
    <FormDialog title="Delete this dataset?" submitLabel="Delete" danger onSubmit={remove} onClose={onClose}>
      <p>
        <strong>{dataset.name}</strong> and its {plural(dataset.records, "record")} will move to the deleted datasets,
        and its name becomes free. Its history is kept, and {mayUndo ? "you" : `whoever manages ${dataset.namespace}`}{" "}
        can bring it back.
      </p>
    </FormDialog>
  );
}

function UndeleteDialog({ dataset, onClose }: DatasetDialogProps) {
  const [typed, setTyped] = useState(dataset.name);
  const name = typed.trim();
  const namespace = namespaceOf(name);
  const isTaken = useDatasets({}).data?.some((each) => each.name === name && each.dataset_id !== dataset.dataset_id);
  const mayCreate = useRights().has("create", { namespace });
  const problem = isTaken
    ? "Another dataset has this name now. Choose a new one."
    : !mayCreate && `You may not create datasets in ${namespace}.`;
  const undelete = async () => {
    await api.post("/datasets/{dataset_id}/undelete", { path: pathOf(dataset), body: { name } });
    return `Brought back ${name}`;
  };
  const moves =
    namespace !== dataset.namespace && `This moves it to ${namespace}, whose readers will see its whole history.`;
  return (
    <FormDialog
      title="Bring this dataset back?"
      submitLabel="Bring it back"
      disabled={!name || !!problem}
      onSubmit={undelete}
      onClose={onClose}
    >
      <p className="muted">It returns with its {plural(dataset.records, "record")}, its history and its labels.</p>
      <Field label="Name" hint={problem ? <span className="danger">{problem}</span> : moves}>
        <input autoFocus required {...bind(typed, setTyped)} />
      </Field>
    </FormDialog>
  );
}

/** Stands above a deleted dataset, whose records and history can still be read. */
export function DeletedBar({ dataset }: { dataset: Dataset }) {
  const [asking, setAsking] = useState(false);
  const mayUndelete = useRights().has("manage", dataset);
  return (
    <div className="bar wraps warning">
      <Trash2 />
      <span className="grow">
        Deleted <Time value={dataset.last_update_time} /> by {dataset.last_updated_by}.{" "}
        {dataset.erased
          ? "Its content was then erased, so it cannot be brought back."
          : !mayUndelete && `Whoever manages ${dataset.namespace} can bring it back.`}
      </span>
      {mayUndelete && !dataset.erased && (
        <Button icon={RotateCcw} onClick={() => setAsking(true)}>
          Bring it back
        </Button>
      )}
      {asking && <UndeleteDialog dataset={dataset} onClose={() => setAsking(false)} />}
    </div>
  );
}
