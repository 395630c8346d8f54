import { useState } from "react";
import { send } from "../api/client";
import { saveAs } from "../api/download";
import { bind, Field } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { moment } from "../ui/format";
import { type Run, useRuns } from "./queries";

export function EvidenceDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const [baseline, setBaseline] = useState("");
  const others = (useRuns({ experiment: run.experiment ?? undefined }).data ?? []).filter(
    (each) => each.run_id !== run.run_id && each.status === "completed",
  );
  const download = () => {
    const call = { path: { run_id: run.run_id }, body: { baseline: baseline || null } };
    return saveAs(send("post", "/runs/{run_id}/evidence", call), `${run.name}-evidence.zip`);
  };
  return (
    <FormDialog title="Download evidence" submitLabel="Download" onSubmit={download} onClose={onClose}>
      <p className="muted">
        One file for an auditor: the run's lines and provenance, the records that it used, the dataset's history, the
        gate's verdict and a page to read. <code>evalog evidence verify</code> checks it with no server.
      </p>
      <Field label="Baseline" hint="With none, the gate checks only that the run is complete.">
        <select {...bind(baseline, setBaseline)}>
          <option value="">None</option>
          {others.map((each) => (
            <option key={each.run_id} value={each.run_id}>
              {each.name}, {moment(each.start_time)}
            </option>
          ))}
        </select>
      </Field>
    </FormDialog>
  );
}
