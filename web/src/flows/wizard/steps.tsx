import { useDatasets } from "../../api/queries";
import { bind, Facts, Field, Section } from "../../ui/controls";
import { Loaded } from "../../ui/states";
import { type Flow, isBuiltIn, shortName, useFlows } from "../queries";
import { mappingOf, type Planned, slotOf } from "./settings";

interface Basics {
  name: string;
  tags: string;
  concurrency: string;
}

export function tagsOf(text: string): Record<string, string> {
  const pairs = text.split(",").filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair) => [pair.split("=", 1).join().trim(), pair.replace(/^[^=]*=?/, "").trim()]),
  );
}

export function BasicsStep(props: { basics: Basics; usualName: string; onChange: (basics: Basics) => void }) {
  const bound = (key: keyof Basics) =>
    bind(props.basics[key], (value) => props.onChange({ ...props.basics, [key]: value }));
  return (
    <>
      <Field label="Run name">
        <input autoFocus maxLength={255} placeholder={props.usualName} {...bound("name")} />
      </Field>
      <Field label="Tags" hint="Separated by commas.">
        <input placeholder="release=2, prompt=short" {...bound("tags")} />
      </Field>
      <Field label="Lines at once" hint="Lower it if a model’s rate limit is tight.">
        <input
          type="number"
          min={1}
          max={256}
          placeholder="4, or 16 when the flow calls a model"
          {...bound("concurrency")}
        />
      </Field>
    </>
  );
}

/** `subject` is the id of the flow that is being evaluated. */
export function SelectStep(props: { subject?: string; chosen: string[]; onChange: (ids: string[]) => void }) {
  const { subject, chosen, onChange } = props;
  const group = (title: string, flows: Flow[]) =>
    flows.length > 0 && (
      <Section title={title}>
        <div className="flow-gallery">
          {flows.map((flow) => {
            const ticked = chosen.includes(flow.flow_id);
            const toggle = () =>
              onChange(ticked ? chosen.filter((id) => id !== flow.flow_id) : [...chosen, flow.flow_id]);
            return (
              <label key={flow.flow_id} className="card stack">
                <span className="row">
                  <input type="checkbox" aria-label={flow.name} checked={ticked} onChange={toggle} />
                  <strong className="clip">{shortName(flow)}</strong>
                </span>
                <span className="hint">{flow.description}</span>
              </label>
            );
          })}
        </div>
      </Section>
    );
  return (
    <Loaded query={useFlows()}>
      {(flows) => (
        <>
          {group(
            "Customised",
            flows.filter((flow) => !isBuiltIn(flow) && flow.flow_id !== subject),
          )}
          {group("Built in", flows.filter(isBuiltIn))}
        </>
      )}
    </Loaded>
  );
}

export function Review({ role, planned }: { role: string; planned: Planned }) {
  const { details, settings } = planned;
  const dataset = useDatasets({}).data?.find((each) => each.dataset_id === settings.dataset);
  const mapping = mappingOf(planned).map(({ input, value }) => `${input.name} ← ${value || "not mapped"}`);
  const connections = details.outline.connections.map(
    (use) => `${use.node}: ${settings.connections[slotOf(use)] ?? use.connection}`,
  );
  const facts = {
    [role]: (
      <strong>
        {isBuiltIn(details.flow) ? details.flow.name : `${details.flow.name}, version ${details.version}`}
      </strong>
    ),
    Data: dataset ? `${dataset.name}@${settings.datasetVersion || dataset.version}` : "The run’s own",
    Variant: settings.variant,
    Mapping: mapping.length > 0 && <pre>{mapping.join("\n")}</pre>,
    Connections: connections.join(", "),
    Model: settings.model,
  };
  return (
    <div className="card">
      <Facts facts={facts} />
    </div>
  );
}
