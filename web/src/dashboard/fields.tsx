// The choices that panels and alerts share.
import { useQuery } from "@tanstack/react-query";
import { api } from "../api/client";
import { useExperiment } from "../shell/ExperimentPage";
import { FilterInput, traceFieldsQuery } from "../traces/FilterInput";
import { bind, Field } from "../ui/controls";

const AGGREGATES = ["mean", "p50", "p90", "p95", "p99", "min", "max", "sum", "count"];
const DATASET_METRICS = ["records_captured", "dataset_records"];
const WITHOUT_AGGREGATE = ["traces", "errors", "error_rate", "users", "sessions", ...DATASET_METRICS];
const USUAL_GROUPS = ["model", "status", "name", "user_id", "session_id"];

interface Measure {
  metric: string;
  aggregate?: string | null;
  filter?: string | null;
}

export const isOfTraces = (metric: string) => !DATASET_METRICS.includes(metric) && !metric.startsWith("runs.");

/** The chosen value is always among them, even if it was set through the SDK. */
export const choices = (values: string[], chosen?: string | null, prefix = "") =>
  [...new Set(chosen ? [...values, chosen] : values)].map((each) => (
    <option key={each} value={each}>
      {prefix + each}
    </option>
  ));

export function MeasureFields({ value, onChange }: { value: Measure; onChange: (change: Partial<Measure>) => void }) {
  const { data: names = [] } = useQuery({ queryKey: ["metrics"], queryFn: () => api.get("/dashboard/metrics", {}) });
  const plain = WITHOUT_AGGREGATE.includes(value.metric);
  const choose = (metric: string) =>
    onChange({
      metric,
      aggregate: WITHOUT_AGGREGATE.includes(metric) ? null : (value.aggregate ?? "mean"),
      filter: isOfTraces(metric) ? value.filter : null,
    });
  return (
    <>
      <div className="fields">
        <Field label="Metric">
          <select {...bind(value.metric, choose)}>{choices(names, value.metric)}</select>
        </Field>
        <Field label="Aggregate">
          <select
            disabled={plain}
            {...bind(plain ? "" : (value.aggregate ?? "mean"), (aggregate) => onChange({ aggregate }))}
          >
            {plain ? <option value="">Not needed</option> : choices(AGGREGATES, value.aggregate)}
          </select>
        </Field>
      </div>
      {isOfTraces(value.metric) && (
        <div className="field">
          <span>Only traces that match</span>
          <FilterInput value={value.filter ?? ""} onChange={(filter) => onChange({ filter })} />
        </div>
      )}
    </>
  );
}

export function GroupSelect(props: { id?: string; none: string; value: string; onChange: (field: string) => void }) {
  const { name: experiment } = useExperiment();
  const { data: fields = {} } = useQuery(traceFieldsQuery(experiment));
  const keyed = Object.keys(fields).filter((name) => /^(attributes|resource|feedback|reviews|scores)\../.test(name));
  return (
    <select id={props.id} className="group-select" aria-label="Group by" {...bind(props.value, props.onChange)}>
      <option value="">{props.none}</option>
      {choices([...USUAL_GROUPS, ...keyed], props.value, "By ")}
    </select>
  );
}
