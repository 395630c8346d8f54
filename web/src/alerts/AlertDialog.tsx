import { useState } from "react";
import { useRights } from "../access/queries";
import { api, type Api } from "../api/client";
import { choices, MeasureFields } from "../dashboard/fields";
import { useExperiment } from "../shell/ExperimentPage";
import { TokenNotice } from "../shell/TokenNotice";
import { bind, Field, options } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";

type Settings = Api["AlertSettings"];

const OPERATORS = { ">": "Above", ">=": "At least", "<": "Below", "<=": "At most" };

const UNITS: Partial<Record<string, string>> = { error_rate: "percent", latency_ms: "milliseconds", cost: "dollars" };

/** A rate is typed as a percentage, as it is shown, and stored as a fraction. */
const scaleOf = ({ metric }: Settings) => (metric === "error_rate" ? 100 : 1);
// Scaling leaves noise in the last digits: 0.07 * 100 is 7.000000000000001.
const rounded = (value: number) => Number(value.toPrecision(15));

export function AlertDialog({ alert, onClose }: { alert?: Api["AlertInfo"]; onClose: () => void }) {
  const { name: experiment } = useExperiment();
  // Kept from when the dialog opened, so that someone else's edit is a conflict and is not overwritten.
  const [revision] = useState(alert?.revision);
  const [name, setName] = useState(alert?.name ?? "");
  const [settings, setSettings] = useState<Settings>(
    alert?.settings ?? { metric: "error_rate", threshold: 0.05, experiment },
  );
  const [threshold, setThreshold] = useState(String(rounded(settings.threshold * scaleOf(settings))));
  const [url, setUrl] = useState("");
  const [unhook, setUnhook] = useState(false);
  const mayHook = useRights().onServer("run_code");
  const change = (changes: Partial<Settings>) => setSettings((old) => ({ ...old, ...changes }));
  const { operator = ">", window = "5m", recover_after = "1m" } = settings;
  const unit = settings.aggregate === "count" ? undefined : UNITS[settings.metric];
  const save = async () => {
    const webhook = unhook ? "" : url.trim() || null;
    const own = { ...settings, threshold: rounded(Number(threshold) / scaleOf(settings)) };
    await api.post("/alerts", { body: { alert_id: alert?.alert_id, revision, name, webhook, settings: own } });
    return `Saved ${name}`;
  };
  return (
    <FormDialog
      title={alert ? "Edit alert" : "Create alert"}
      size="medium"
      submitLabel="Save"
      onSubmit={save}
      onClose={onClose}
    >
      <Field label="Name">
        <input autoFocus required {...bind(name, setName)} />
      </Field>
      <MeasureFields value={settings} onChange={change} />
      <div className="fields">
        <Field label="Fires when">
          <select {...bind(operator, (next) => change({ operator: next as Settings["operator"] }))}>
            {options(OPERATORS)}
          </select>
        </Field>
        <Field label="Threshold" hint={unit && `In ${unit}`}>
          <input
            type="number"
            step="any"
            required
            {...(unit === "percent" && { min: 0, max: 100 })}
            {...bind(threshold, setThreshold)}
          />
        </Field>
        <Field label="Over the last">
          <select {...bind(window, (next) => change({ window: next }))}>
            {choices(["1m", "5m", "15m", "1h", "6h", "24h", "7d"], window)}
          </select>
        </Field>
        <Field label="Recovers after">
          <select {...bind(recover_after, (next) => change({ recover_after: next }))}>
            {choices(["0s", "1m", "5m", "15m", "1h"], recover_after)}
          </select>
        </Field>
      </div>
      <Field
        label="Webhook URL"
        hint="Optional. Called on firing and on recovery. It is stored encrypted and never shown again."
      >
        <input
          type="url"
          autoComplete="off"
          disabled={unhook || !mayHook}
          placeholder={
            alert?.has_webhook
              ? "Leave empty to keep the saved one"
              : "A Slack incoming webhook, or any URL that takes JSON"
          }
          {...bind(url, setUrl)}
        />
      </Field>
      <TokenNotice action="A webhook" />
      {alert?.has_webhook && (
        <label className="row">
          <input type="checkbox" checked={unhook} onChange={(event) => setUnhook(event.target.checked)} />
          Remove the webhook
        </label>
      )}
    </FormDialog>
  );
}
