import { useState } from "react";
import { commit, describeCommit } from "../api/commits";
import { DatasetPicker } from "../datasets/DatasetPicker";
import { FormDialog } from "../ui/Dialog";
import { plural } from "../ui/format";

export function AddTracesDialog(props: { traceIds: string[]; onAdded?: () => void; onClose: () => void }) {
  const [traceIds] = useState(props.traceIds);
  const [datasetId, setDatasetId] = useState("");
  const traces = plural(traceIds.length, "trace");
  const add = async () => {
    const edits = traceIds.map((trace_id) => ({ op: "trace" as const, source: { trace: { trace_id } } }));
    const version = await commit(datasetId, { edits, message: `Add ${traces}` });
    props.onAdded?.();
    return describeCommit(version);
  };
  return (
    <FormDialog title={`Add ${traces} to a dataset`} submitLabel="Add" onSubmit={add} onClose={props.onClose}>
      <DatasetPicker value={datasetId} onChange={setDatasetId} />
      <p className="muted">
        Each becomes a record, with its expectations. Personal data and secrets are redacted first.
      </p>
    </FormDialog>
  );
}
