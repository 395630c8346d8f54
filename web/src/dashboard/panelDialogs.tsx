import { useState } from "react";
import { api, type Api } from "../api/client";
import { useExperiment } from "../shell/ExperimentPage";
import { bind, Field, options } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { GroupSelect, isOfTraces, MeasureFields } from "./fields";

type Settings = Api["PanelSettings"];

export function PanelDialog({ panel, onClose }: { panel?: Api["Panel"]; onClose: () => void }) {
  const { name: experiment } = useExperiment();
  const [settings, setSettings] = useState<Settings>(panel?.settings ?? { title: "", metric: "traces" });
  const change = (changes: Partial<Settings>) => setSettings((old) => ({ ...old, ...changes }));
  const grouped = isOfTraces(settings.metric);
  const save = async () => {
    const own = { ...settings, group_by: grouped ? settings.group_by : null };
    await api.post("/dashboard/panels", { body: { experiment, panel_id: panel?.panel_id, settings: own } });
    return `Saved ${settings.title}`;
  };
  return (
    <FormDialog
      title={panel ? "Edit panel" : "Add panel"}
      size="medium"
      submitLabel="Save"
      onSubmit={save}
      onClose={onClose}
    >
      <Field label="Title">
        <input autoFocus required {...bind(settings.title, (title) => change({ title }))} />
      </Field>
      <MeasureFields value={settings} onChange={change} />
      <div className="fields">
        {grouped && (
          <Field label="Group by">
            <GroupSelect
              none="As the dashboard"
              value={settings.group_by ?? ""}
              onChange={(group_by) => change({ group_by })}
            />
          </Field>
        )}
        <Field
          label="Chart"
          hint={settings.chart === "bar" && "Groups of a count or a sum are stacked. Any others are drawn as lines."}
        >
          <select {...bind(settings.chart ?? "line", (chart) => change({ chart: chart as Settings["chart"] }))}>
            {options({ line: "Lines", bar: "Bars" })}
          </select>
        </Field>
      </div>
    </FormDialog>
  );
}

export function RemovePanelDialog({
  panel: { panel_id, title },
  onClose,
}: {
  panel: Api["Panel"];
  onClose: () => void;
}) {
  const remove = async () => {
    await api.delete("/dashboard/panels/{panel_id}", { path: { panel_id } });
    onClose();
    return `Removed ${title}`;
  };
  return (
    <FormDialog title={`Remove ${title}?`} submitLabel="Remove" danger onSubmit={remove} onClose={onClose}>
      <p className="muted">It leaves this dashboard for everyone. The data behind it stays.</p>
    </FormDialog>
  );
}
