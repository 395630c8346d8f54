import { Plus } from "lucide-react";
import { useState } from "react";
import { bind, Field, IconButton } from "../ui/controls";
import { ConnectionDialog, useConnections } from "./ConnectionDialog";

/** Picks a connection by name, or creates one on the spot. */
export function ConnectionPicker(props: { label: string; value: string; onChange: (name: string) => void }) {
  const names = useConnections().data?.map((each) => each.name);
  const [creating, setCreating] = useState(false);
  const { label, value, onChange } = props;
  return (
    <div className="row picker">
      <Field label={label}>
        <select {...bind(value, onChange)}>
          {!names?.includes(value) && (
            <option value={value}>{value ? `${value}${names ? " (not set up)" : ""}` : "Choose a connection…"}</option>
          )}
          {names?.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </Field>
      <IconButton label="New connection" icon={Plus} onClick={() => setCreating(true)} />
      {creating && <ConnectionDialog onCreated={onChange} onClose={() => setCreating(false)} />}
    </div>
  );
}
