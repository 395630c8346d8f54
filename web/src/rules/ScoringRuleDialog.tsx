import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "../api/client";
import { ConnectionPicker } from "../connections/ConnectionPicker";
import { type Flow, flowQuery, isBuiltIn, shortName, useFlows } from "../flows/queries";
import { Mapping } from "../flows/wizard/FlowSettings";
import { choiceOf, type Planned, UNSET } from "../flows/wizard/settings";
import { useExperiment } from "../shell/ExperimentPage";
import { FilterInput } from "../traces/FilterInput";
import { bind, Field, options } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { Problem } from "../ui/states";

const TRACE_REFERENCES = [
  ...["question", "answer", "context", "documents", "tool_calls", "inputs", "outputs"],
  "expectations.expected_response",
].map((field) => `\${trace.${field}}`);

function FlowGroup({ label, flows }: { label: string; flows: Flow[] }) {
  const names = Object.fromEntries(flows.map((flow) => [flow.flow_id, shortName(flow)]));
  return flows.length > 0 && <optgroup label={label}>{options(names)}</optgroup>;
}

export function ScoringRuleDialog({ onClose }: { onClose: () => void }) {
  const experiment = useExperiment();
  const flows = useFlows();
  const [name, setName] = useState("");
  const [flowId, setFlowId] = useState("");
  const [filter, setFilter] = useState("");
  const [percent, setPercent] = useState("10");
  const [connection, setConnection] = useState("");
  const [patterns, setPatterns] = useState("");
  const [settings, setSettings] = useState(UNSET);
  const { data: details, error } = useQuery({ ...flowQuery(flowId), enabled: flowId !== "" });
  const planned: Planned | undefined = details && { details, settings, references: TRACE_REFERENCES, problem: null };
  const problem = details?.outline.problem;
  const chooseFlow = (id: string) => {
    setFlowId(id);
    setConnection("");
    setSettings(UNSET);
  };
  const create = async () => {
    if (!planned) return;
    const { flow_id, version, model, variant, column_mapping } = choiceOf(planned);
    const rule = await api.post("/scoring-rules", {
      body: {
        name: name.trim(),
        flow_id,
        flow_version: version,
        settings: {
          flow: planned.details.flow.name,
          experiment: experiment.name,
          filter: filter.trim() || null,
          sample_rate: Number(percent) / 100,
          connection: connection || null,
          redact_patterns: patterns.split("\n").filter(Boolean),
          model,
          variant,
          column_mapping,
        },
      },
    });
    return `Created ${rule.name}. It scores traces from now on.`;
  };
  return (
    <FormDialog
      title="Create scoring rule"
      size="medium"
      submitLabel="Create rule"
      disabled={!planned || Boolean(problem)}
      onSubmit={create}
      onClose={onClose}
    >
      <div className="fields">
        <Field label="Name">
          <input autoFocus required placeholder="grounded" {...bind(name, setName)} />
        </Field>
        <Field label="Flow">
          <select required {...bind(flowId, chooseFlow)}>
            <option value="">Choose a flow…</option>
            <FlowGroup label="Saved" flows={flows.data?.filter((flow) => !isBuiltIn(flow)) ?? []} />
            <FlowGroup label="Gallery" flows={flows.data?.filter(isBuiltIn) ?? []} />
          </select>
        </Field>
        <Field label="Sample (%)">
          <input type="number" required min={0} max={100} step="any" {...bind(percent, setPercent)} />
        </Field>
      </div>
      <Problem error={problem ? { message: problem } : (error ?? flows.error)} />
      {details && (
        <p className="hint">
          {details.outline.description} The rule keeps a copy of the flow, so later edits do not change it.
        </p>
      )}
      <div className="field">
        <span>Traces that match</span>
        <FilterInput value={filter} onChange={setFilter} />
      </div>
      {planned && <Mapping planned={planned} example="${trace.…}" onChange={setSettings} />}
      {details && details.outline.variants.length > 0 && (
        <Field label="Variant">
          <select {...bind(settings.variant, (variant) => setSettings({ ...settings, variant }))}>
            {options({
              "": "The default",
              ...Object.fromEntries(details.outline.variants.map((each) => [each, each])),
            })}
          </select>
        </Field>
      )}
      {details?.outline.calls_model && (
        <div className="connection-fields">
          <ConnectionPicker
            label="Connection"
            value={connection || (details.outline.connections[0]?.connection ?? "")}
            onChange={setConnection}
          />
          <Field label="Model or deployment">
            <input
              placeholder="As the flow or the connection says"
              {...bind(settings.model, (model) => setSettings({ ...settings, model }))}
            />
          </Field>
        </div>
      )}
      <Field label="Also redact" hint="Regular expressions, one on each line. The flow sees traces after redaction.">
        <textarea className="mono" placeholder="ORD-\d+" {...bind(patterns, setPatterns)} />
      </Field>
    </FormDialog>
  );
}
