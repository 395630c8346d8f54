import { ThumbsDown, ThumbsUp } from "lucide-react";
import type { SubmitEvent } from "react";
import { api } from "../api/client";
import { useAction } from "../api/queries";
import { verbatim } from "../json/exact";
import { RESERVED } from "../records/PlainExpectations";
import { bind, Button, Field, options, Segmented } from "../ui/controls";
import { Problem } from "../ui/states";
import { readStored, useStored } from "../ui/stored";

// Feedback is not among them: it belongs to the app's users, and the newest would replace theirs.
const KINDS = { review: "Review", expectation: "Expectation" };
const OTHER = "";
const EXPECTATIONS = {
  ...Object.fromEntries(Object.entries(RESERVED).map(([name, { label }]) => [name, label])),
  [OTHER]: "Other…",
};
const BLANK = {
  kind: "review" as keyof typeof KINDS,
  expectation: "expected_response",
  name: "",
  value: "",
  rationale: "",
};

type Draft = typeof BLANK;
type Text = Exclude<keyof Draft, "kind">;

/** A number, true, false, a list or an object if the text is one; otherwise the text. */
function valueOf(text: string): unknown {
  try {
    JSON.parse(text);
    return verbatim(text);
  } catch {
    return text;
  }
}

/** What is typed lasts as long as the browser tab, so that closing the trace, Back or a reload loses nothing. */
export function AssessmentForm({ traceId }: { traceId: string }) {
  const key = `assessment.${traceId}`;
  const [draft, setDraft] = useStored(key, BLANK, "tab");
  const { kind } = draft;
  const bound = (field: Text) => bind(draft[field], (text) => setDraft({ ...draft, [field]: text }));
  const reserved = kind === "expectation" ? RESERVED[draft.expectation] : undefined;
  const log = useAction(async ({ name, value, uses }: { name: string; value: unknown; uses: Text[] }) => {
    const body = { kind, name, value, rationale: draft.rationale.trim() || null };
    await api.post("/traces/{trace_id}/assessments", { path: { trace_id: traceId }, body });
    // A field that was typed in while the request ran is left as it is.
    const now = { ...readStored(key, BLANK, "tab") };
    for (const field of uses) if (now[field] === draft[field]) now[field] = "";
    setDraft(now);
  });
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    log.mutate(
      reserved
        ? { name: draft.expectation, value: reserved.toValue(draft.value), uses: ["value", "rationale"] }
        : { name: draft.name.trim(), value: valueOf(draft.value), uses: ["name", "value", "rationale"] },
    );
  };
  const thumb = (label: string, icon: typeof ThumbsUp, up: boolean) => (
    <Button
      className="grow"
      icon={icon}
      disabled={log.isPending}
      onClick={() => log.mutate({ name: "thumbs_up", value: up, uses: ["rationale"] })}
    >
      {label}
    </Button>
  );
  return (
    // The dialog is not told of the typing, since it need not ask before it closes.
    <form className="stack" aria-label="New assessment" onSubmit={submit} onInput={(event) => event.stopPropagation()}>
      <Segmented label="Kind" choices={KINDS} value={kind} onChange={(next) => setDraft({ ...draft, kind: next })} />
      {kind === "review" ? (
        <>
          <div className="row">
            {thumb("Good", ThumbsUp, true)}
            {thumb("Bad", ThumbsDown, false)}
          </div>
          <p className="hint">Your review is kept beside the user’s feedback and other people’s reviews.</p>
        </>
      ) : (
        <Field label="What is expected">
          <select {...bound("expectation")}>{options(EXPECTATIONS)}</select>
        </Field>
      )}
      {!reserved && (
        <Field label="Name">
          <input required placeholder="tone" {...bound("name")} />
        </Field>
      )}
      <Field label="Value">
        <textarea
          required
          placeholder={reserved ? reserved.hint : "Text, a number, true or false"}
          {...bound("value")}
        />
      </Field>
      <Field label="Reason (optional)">
        <textarea {...bound("rationale")} />
      </Field>
      <Problem error={log.error} />
      <Button type="submit" disabled={log.isPending || !draft.value.trim()}>
        Add {kind}
      </Button>
    </form>
  );
}
