import { useId } from "react";
import { useDatasets } from "../../api/queries";
import { ConnectionPicker } from "../../connections/ConnectionPicker";
import { exact } from "../../json/exact";
import { bind, Field, options, Section } from "../../ui/controls";
import { Problem } from "../../ui/states";
import { mappingOf, type Planned, type Settings, slotOf } from "./settings";

interface FlowSettingsProps {
  planned: Planned;
  /** An evaluation has its base run's data unless it is given other. */
  evaluates?: boolean;
  onChange: (settings: Settings) => void;
}

/** `example` shows how a reference is written. */
export function Mapping({ planned, example, onChange }: FlowSettingsProps & { example: string }) {
  const suggestions = useId();
  const { settings } = planned;
  return (
    <Section title="Input mapping">
      {mappingOf(planned).map(({ input, value }) => {
        const fallback =
          input.default !== null ? `Its default: ${exact(input, "default")}` : input.optional && "Optional";
        return (
          <label key={input.name} className="input-mapping">
            <span className="column">
              <span>
                <code>{input.name}</code> <span className="hint">{input.type}</span>
              </span>
              <span className="hint">{input.description}</span>
            </span>
            <input
              aria-label={input.name}
              className="mono"
              list={suggestions}
              required={!fallback && input.name !== "line_number"}
              placeholder={fallback || `${example} or a literal`}
              {...bind(value, (text) =>
                onChange({ ...settings, mapping: { ...settings.mapping, [input.name]: text } }),
              )}
            />
          </label>
        );
      })}
      <datalist id={suggestions}>
        {planned.references.map((reference) => (
          <option key={reference} value={reference} />
        ))}
      </datalist>
    </Section>
  );
}

export function FlowSettings({ planned, evaluates, onChange }: FlowSettingsProps) {
  const { settings, details } = planned;
  const { variants, connections, calls_model, problem } = details.outline;
  const datasets = useDatasets({}).data ?? [];
  const dataset = datasets.find((each) => each.dataset_id === settings.dataset);
  const bound = (key: "datasetVersion" | "variant" | "joinOn" | "model") =>
    bind(settings[key], (value) => onChange({ ...settings, [key]: value }));
  return (
    <>
      <div className="fields">
        <Field label={evaluates ? "Ground truth from" : "Dataset"}>
          <select
            required={!evaluates}
            {...bind(settings.dataset, (id) => onChange({ ...settings, dataset: id, datasetVersion: "" }))}
          >
            <option value="">{evaluates ? "The run’s own data" : "Choose a dataset…"}</option>
            {options(Object.fromEntries(datasets.map((each) => [each.dataset_id, each.name])))}
          </select>
        </Field>
        {dataset && (
          <Field label="Version or label">
            <input placeholder={`Newest (${dataset.version})`} {...bound("datasetVersion")} />
          </Field>
        )}
        {dataset && evaluates && (
          <Field label="Pair on columns">
            <input placeholder="Record id, then inputs" {...bound("joinOn")} />
          </Field>
        )}
        {variants.length > 0 && (
          <Field label="Variant">
            <select {...bound("variant")}>
              {options({ "": "The default", ...Object.fromEntries(variants.map((each) => [each, each])) })}
            </select>
          </Field>
        )}
      </div>
      <Problem error={problem ? { message: problem } : planned.problem} />
      <Mapping planned={planned} example="${data.…}" onChange={onChange} />
      {connections.length > 0 && (
        <div className="connection-fields">
          {connections.map((use) => (
            <ConnectionPicker
              key={slotOf(use)}
              label={`Connection for ${use.node}`}
              value={settings.connections[slotOf(use)] ?? use.connection}
              onChange={(name) =>
                onChange({ ...settings, connections: { ...settings.connections, [slotOf(use)]: name } })
              }
            />
          ))}
          {calls_model && (
            <Field label="Model or deployment">
              <input placeholder="As the flow or the connection says" {...bound("model")} />
            </Field>
          )}
        </div>
      )}
    </>
  );
}
