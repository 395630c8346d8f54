import { Plus } from "lucide-react";
import { useState } from "react";
import { useRights } from "../access/queries";
import { useDatasets } from "../api/queries";
import { useExperiment } from "../shell/ExperimentPage";
import { bind, Field, IconButton, options } from "../ui/controls";
import { CreateDatasetDialog } from "./CreateDatasetDialog";

/** Picks, by id, a dataset that the person may add to, or creates one on the spot. */
export function DatasetPicker({ value, onChange }: { value: string; onChange: (id: string) => void }) {
  const { name } = useExperiment();
  const rights = useRights();
  const datasets = (useDatasets({}).data ?? []).filter((each) => rights.has("write", each));
  const [creating, setCreating] = useState(false);
  const group = (label: string, here: boolean) => {
    const some = datasets.filter((each) => each.experiments.includes(name) === here);
    const names = Object.fromEntries(some.map((each) => [each.dataset_id, each.name]));
    return some.length > 0 && <optgroup label={label}>{options(names)}</optgroup>;
  };
  return (
    <div className="row picker">
      <Field label="Dataset">
        <select required {...bind(value, onChange)}>
          <option value="">Choose a dataset…</option>
          {group("In this experiment", true)}
          {group("Elsewhere", false)}
        </select>
      </Field>
      {rights.namespacesWith("create").length > 0 && (
        <IconButton label="New dataset" icon={Plus} onClick={() => setCreating(true)} />
      )}
      {creating && <CreateDatasetDialog onCreated={onChange} onClose={() => setCreating(false)} />}
    </div>
  );
}
