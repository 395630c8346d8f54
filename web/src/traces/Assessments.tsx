import { ThumbsDown, ThumbsUp } from "lucide-react";
import { type SubmitEvent, useState } from "react";
import { api, type Api } from "../api/client";
import { useAction } from "../api/queries";
import { exact, verbatim } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { RESERVED } from "../records/PlainExpectations";
import { Badge, bind, Button, Field, options, Section, Segmented, Time } from "../ui/controls";
import { Problem } from "../ui/states";

const KINDS = { feedback: "Feedback", expectation: "Expectation" };
const OTHER = "";
const EXPECTATIONS = {
  ...Object.fromEntries(Object.entries(RESERVED).map(([name, { label }]) => [name, label])),
  [OTHER]: "Other…",
};

/** A number, true, false, a list or an object if the text is one; otherwise the text. */
function valueOf(text: string): unknown {
  try {
    JSON.parse(text);
    return verbatim(text);
  } catch {
    return text;
  }
}

function AssessmentForm({ traceId }: { traceId: string }) {
  const [kind, setKind] = useState<keyof typeof KINDS>("feedback");
  const [expectation, setExpectation] = useState("expected_response");
  const [name, setName] = useState("");
  const [value, setValue] = useState("");
  const [rationale, setRationale] = useState("");
  const reserved = kind === "expectation" ? RESERVED[expectation] : undefined;
  const log = useAction(async (judgement: { name: string; value: unknown }) => {
    const body = { kind, rationale: rationale || null, ...judgement };
    await api.post("/traces/{trace_id}/assessments", { path: { trace_id: traceId }, body });
    setRationale("");
  });
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = event.currentTarget;
    const judgement = reserved
      ? { name: expectation, value: reserved.toValue(value) }
      : { name, value: valueOf(value) };
    log.mutate(judgement, { onSuccess: () => form.reset() });
  };
  const clear = () => {
    setName("");
    setValue("");
  };
  const thumb = (label: string, icon: typeof ThumbsUp, up: boolean) => (
    <Button
      className="grow"
      icon={icon}
      disabled={log.isPending}
      onClick={({ currentTarget: { form } }) =>
        log.mutate({ name: "thumbs_up", value: up }, { onSuccess: () => name || value || form?.reset() })
      }
    >
      {label}
    </Button>
  );
  return (
    <form className="stack" aria-label="New assessment" onSubmit={submit} onReset={clear}>
      <Segmented label="Kind" choices={KINDS} value={kind} onChange={setKind} />
      {kind === "feedback" ? (
        <div className="row">
          {thumb("Good", ThumbsUp, true)}
          {thumb("Bad", ThumbsDown, false)}
        </div>
      ) : (
        <Field label="What is expected">
          {/* It belongs to no form, so that resetting this one leaves the choice alone. */}
          <select form="" {...bind(expectation, setExpectation)}>
            {options(EXPECTATIONS)}
          </select>
        </Field>
      )}
      {!reserved && (
        <Field label="Name">
          <input required placeholder="tone" {...bind(name, setName)} />
        </Field>
      )}
      <Field label="Value">
        <textarea
          required
          placeholder={reserved ? reserved.hint : "Text, a number, true or false"}
          {...bind(value, setValue)}
        />
      </Field>
      <Field label="Reason (optional)">
        <textarea {...bind(rationale, setRationale)} />
      </Field>
      <Problem error={log.error} />
      <Button type="submit" disabled={log.isPending}>
        Add {kind}
      </Button>
    </form>
  );
}

export function Assessments({ trace }: { trace: Api["Trace"] }) {
  const { assessments = [] } = trace;
  return (
    <div>
      <Section title="Assessments">
        {assessments.length === 0 && <p className="hint">Nobody has judged this trace yet.</p>}
        {assessments.toReversed().map((each) => (
          <article key={each.assessment_id} className="card stack">
            <span className="row">
              <strong className="clip grow">{each.name}</strong>
              <Badge tone={each.kind === "expectation" ? "accent" : undefined}>{each.kind}</Badge>
            </span>
            <JsonView json={exact(each, "value")} />
            {each.rationale && <p className="prose muted">{each.rationale}</p>}
            <p className="hint">
              {each.author && `${each.author} · `}
              <Time value={each.time} />
            </p>
          </article>
        ))}
      </Section>
      <AssessmentForm traceId={trace.trace_id} />
    </div>
  );
}
