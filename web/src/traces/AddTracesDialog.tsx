import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, type Api } from "../api/client";
import { describeCommit, settled } from "../api/commits";
import { DatasetPicker } from "../datasets/DatasetPicker";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { RecordFacts } from "../rules/RulePreview";
import { Badge, bind, Field, Section, type Tone } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { count, plural, sentence } from "../ui/format";
import { useDebounced } from "../ui/hooks";
import { Loading, Problem } from "../ui/states";

type Addition = Api["TraceAddition"];
type Chosen = { trace_id: string; question?: string | null; name?: string };

const LEFT_OUT = { label: "Left out", tone: "danger" } as const;
const RESULTS: Record<Addition["result"], { label: string; tone?: Tone }> = {
  added: { label: "New record", tone: "success" },
  updated: { label: "Updates a record", tone: "accent" },
  duplicate: { label: "Already there" },
  clashed: LEFT_OUT,
  unmappable: LEFT_OUT,
  missing: LEFT_OUT,
};

const isLeftOut = (item: Addition) => RESULTS[item.result] === LEFT_OUT;

function Check(props: { checked: boolean; onChange: (checked: boolean) => void; children: string }) {
  return (
    <label className="row">
      <input type="checkbox" checked={props.checked} onChange={() => props.onChange(!props.checked)} />
      {props.children}
    </label>
  );
}

function Item(props: { item: Addition; trace?: Chosen; answer: string; onAnswer: (answer: string) => void }) {
  const { item, trace } = props;
  const { label, tone } = RESULTS[item.result];
  return (
    <article className="card stack">
      <span className="row">
        <Badge tone={tone}>{label}</Badge>
        <strong className="clip grow">{trace?.question || trace?.name}</strong>
        <span className="hint">Trace {item.trace_id.slice(0, 8)}</span>
      </span>
      {item.reason && <p className="danger prose">{sentence(item.reason)}</p>}
      {item.record_left_out && <p className="hint">The record is too large to show here.</p>}
      {item.record && <RecordFacts record={item.record} />}
      {Object.keys(item.redacted_expectations ?? {}).length > 0 && (
        <div className="hint">
          This expectation may hold personal data: <JsonView json={exact(item, "redacted_expectations")} />
        </div>
      )}
      {(!isLeftOut(item) || props.answer) && (
        <Field label="Expected response (optional)">
          <textarea rows={1} {...bind(props.answer, props.onAnswer)} />
        </Field>
      )}
    </article>
  );
}

/** Shows the record that each trace would make, and names the traces that would make none. */
export function AddTracesDialog(props: { traces: Chosen[]; onAdded?: () => void; onClose: () => void }) {
  const [chosen] = useState(() => new Map(props.traces.map((trace) => [trace.trace_id, trace])));
  const [dataset_id, setDatasetId] = useState("");
  const [answers, setAnswers] = useState<Record<string, string>>({});
  const [redactTyped, setRedactTyped] = useState(false);
  const [redactLogged, setRedactLogged] = useState(true);
  const isTyped = (traceId: string) => Boolean(answers[traceId]?.trim());
  const request: Api["AddTraces"] = {
    traces: [...chosen.keys()].map((trace_id) => ({
      trace_id,
      expectations: isTyped(trace_id) ? { expected_response: answers[trace_id] } : {},
    })),
    redact_typed: redactTyped,
    redact_logged: redactLogged,
  };
  const text = useDebounced(JSON.stringify(request), 350);
  const path = { dataset_id };
  const preview = useQuery({
    queryKey: ["addition preview", dataset_id, text],
    queryFn: ({ signal }) =>
      api.post("/datasets/{dataset_id}/traces/preview", { path, body: JSON.parse(text) as typeof request, signal }),
    placeholderData: keepPreviousData,
    enabled: dataset_id !== "",
  });
  const items = (dataset_id && preview.data) || [];
  const [leftOut, taken] = [items.filter(isLeftOut), items.filter((item) => !isLeftOut(item))];
  const hasLoggedToRedact = items.some(({ trace_id, redacted_expectations = {} }) =>
    Object.keys(redacted_expectations).some((name) => name !== "expected_response" || !isTyped(trace_id)),
  );
  const add = async () => {
    const reply = await api.post("/datasets/{dataset_id}/traces", { path, body: request });
    const version = await settled(dataset_id, Promise.resolve(reply));
    const number = reply.traces.filter(isLeftOut).length;
    props.onAdded?.();
    return describeCommit(version) + (number > 0 ? `. ${plural(number, "trace")} left out.` : "");
  };
  return (
    <FormDialog
      title={`Add ${plural(chosen.size, "trace")} to a dataset`}
      size="medium"
      submitLabel="Add"
      disabled={items.length > 0 && taken.length === 0}
      onSubmit={add}
      onClose={props.onClose}
    >
      <DatasetPicker value={dataset_id} onChange={setDatasetId} />
      {hasLoggedToRedact && (
        <Check checked={redactLogged} onChange={setRedactLogged}>
          Redact the expectations that were logged on the traces
        </Check>
      )}
      <Section title="Preview">
        <p className="hint">
          {dataset_id ? "Nothing is stored yet." : "Choose a dataset to see the records."} The traces’ text is redacted,
          and redactions are <mark>marked</mark>.
        </p>
        <Problem error={preview.error} />
        {preview.isLoading && <Loading />}
        {leftOut.length > 0 && (
          <p role="status" className="notice warning">
            {count(leftOut.length)} of {plural(items.length, "trace")} cannot be added, and will be left out.
          </p>
        )}
        {[...leftOut, ...taken].map((item) => (
          <Item
            key={item.trace_id}
            item={item}
            trace={chosen.get(item.trace_id)}
            answer={answers[item.trace_id] ?? ""}
            onAnswer={(answer) => setAnswers({ ...answers, [item.trace_id]: answer })}
          />
        ))}
      </Section>
      {[...chosen.keys()].some(isTyped) && (
        <Check checked={redactTyped} onChange={setRedactTyped}>
          Redact the expected responses that I typed here
        </Check>
      )}
    </FormDialog>
  );
}
