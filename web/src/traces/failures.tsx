// Which spans of a trace failed first, as opposed to those that only passed a failure on.
import { CircleAlert } from "lucide-react";
import type { Api } from "../api/client";
import { plural } from "../ui/format";

type Span = Api["SpanView"];

const MOST_NAMED = 3;

/** The failed spans with no failed span under them. `spans` come in the order of the tree. */
function originsOf(spans: Span[]): Span[] {
  const origins = new Set<Span>();
  const ancestors: Span[] = [];
  for (const span of spans) {
    ancestors.length = span.depth;
    if (span.error) {
      ancestors.forEach((each) => origins.delete(each));
      origins.add(span);
    }
    ancestors.push(span);
  }
  return [...origins];
}

/** Where a failed trace went wrong. Of several failures the last is likeliest, as the app outlived the others. */
export function causeOf({ trace, spans }: Api["TraceView"]): Span | undefined {
  const origins = trace.error ? originsOf(spans) : [];
  return origins.findLast((span) => span.error === trace.error_message) ?? origins.at(-1);
}

/** Names the child spans that failed, also when the trace recovered from them. */
export function Failures({ view, onChoose }: { view: Api["TraceView"]; onChoose: (span: Span) => void }) {
  const cause = causeOf(view);
  const others = originsOf(view.spans).filter((span) => span !== cause);
  const failed = [...(cause ? [cause] : []), ...others].filter((span) => span !== view.spans[0]);
  if (failed.length === 0) return null;
  return (
    <div role="note" aria-label="Failed spans" className={`notice failures ${view.trace.error ? "danger" : "warning"}`}>
      <CircleAlert />
      <div className="grow">
        {failed.slice(0, MOST_NAMED).map((span) => (
          <button key={span.span_id} type="button" className="clip" onClick={() => onChoose(span)}>
            <strong>{span.name}</strong> failed: {span.error}
          </button>
        ))}
        {failed.length > MOST_NAMED && <p>And {plural(failed.length - MOST_NAMED, "more span")}, marked in red.</p>}
        {!view.trace.error && <p>The request went on, and did not end in an error.</p>}
      </div>
    </div>
  );
}
