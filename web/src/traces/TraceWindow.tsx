import { useQuery } from "@tanstack/react-query";
import { Binary, Box, DatabaseZap, FileSearch, type LucideIcon, Sparkles, Wrench } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import { useMayAddRecords } from "../access/queries";
import { api, type Api } from "../api/client";
import { POLL_MS } from "../api/queries";
import { Badge, Button, CopyButton, Facts } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { cost, duration, moment, plural } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { Loaded } from "../ui/states";
import { AddTracesDialog } from "./AddTracesDialog";
import { Assessments } from "./Assessments";
import { causeOf, Failures } from "./failures";
import { SpanDetails, tokensOf } from "./SpanDetails";

type Span = Api["SpanView"];

const ICONS: Record<Span["kind"], LucideIcon> = {
  app: Box,
  model: Sparkles,
  embedding: Binary,
  tool: Wrench,
  retriever: FileSearch,
};
const DEEPEST_INDENT = 10;

function stepThrough({ key, target }: KeyboardEvent) {
  const item = target as HTMLElement;
  const next = key === "ArrowDown" ? item.nextElementSibling : key === "ArrowUp" ? item.previousElementSibling : null;
  if (next instanceof HTMLElement) {
    next.focus();
    next.click();
  }
}

const reveal = (item: HTMLElement | null) => item?.scrollIntoView({ block: "nearest" });

function SpanTree({ spans, chosen, onChoose }: { spans: Span[]; chosen?: Span; onChoose: (span: Span) => void }) {
  const length = spans.reduce((longest, span) => Math.max(longest, span.start_ms + span.duration_ms), 1e-6);
  const share = (milliseconds: number) => `${(100 * milliseconds) / length}%`;
  return (
    <div role="tree" aria-label="Spans" className="span-tree" onKeyDown={stepThrough}>
      {spans.map((span) => {
        const Icon = ICONS[span.kind];
        return (
          <button
            key={span.span_id}
            type="button"
            role="treeitem"
            aria-level={span.depth + 1}
            aria-selected={span === chosen}
            ref={span === chosen ? reveal : undefined}
            tabIndex={span === chosen ? 0 : -1}
            className={span.error ? "failed" : span.kind}
            onClick={() => onChoose(span)}
          >
            <span className="row" style={{ paddingLeft: 14 * Math.min(span.depth, DEEPEST_INDENT) }}>
              <Icon />
              <span className="clip grow">{span.name}</span>
              {span.error && <Badge tone="danger">Failed</Badge>}
              <span className="hint">{duration(span.duration_ms)}</span>
            </span>
            <span className="timing">
              <span style={{ marginLeft: share(span.start_ms), width: share(span.duration_ms) }} />
            </span>
          </button>
        );
      })}
    </div>
  );
}

function TracePanes({ view }: { view: Api["TraceView"] }) {
  const { trace, spans } = view;
  const [params, setParams] = useUrlState();
  const chosen = spans.find((span) => span.span_id === params.get("span")) ?? causeOf(view) ?? spans[0];
  const choose = (span: Span) => setParams({ span: span.span_id }, { replace: true });
  const facts = {
    Started: moment((trace.start_ns ?? 0) / 1e6),
    Latency: duration(trace.latency_ms ?? 0),
    Model: trace.model,
    Tokens: tokensOf(trace),
    Cost: typeof trace.cost === "number" && cost(trace.cost),
    "No price":
      trace.unpriced_calls &&
      [plural(trace.unpriced_calls, "call"), trace.unpriced_models?.join(", ")].filter(Boolean).join(": "),
    Session: trace.session_id,
    User: trace.user_id,
    "Left out": trace.refused_parts && `${plural(trace.refused_parts, "part")} from senders with no right to it`,
  };
  return (
    <>
      <Failures view={view} onChoose={choose} />
      {!trace.root_span_id && (
        <p role="status" className="notice warning">
          Its root span has not arrived: the request is still running, or it crashed. The figures cover only these
          spans.
        </p>
      )}
      <div className="trace-panes">
        <div>
          <SpanTree spans={spans} chosen={chosen} onChoose={choose} />
          <Facts facts={facts} />
        </div>
        {chosen && <SpanDetails key={chosen.span_id} span={chosen} trace={chosen === spans[0] ? trace : undefined} />}
        <Assessments view={view} />
      </div>
    </>
  );
}

export function TraceWindow({ traceId, onClose }: { traceId: string; onClose: () => void }) {
  const query = useQuery({
    queryKey: ["trace", traceId],
    queryFn: () => api.get("/traces/{trace_id}/view", { path: { trace_id: traceId } }),
    // Spans and scores may still be on their way.
    refetchInterval: ({ state }) => state.data && 2 * POLL_MS,
  });
  const mayAdd = useMayAddRecords();
  const [adding, setAdding] = useState(false);
  const subtitle = (
    <>
      <span className="mono clip">{traceId}</span>
      <CopyButton label="Copy the trace ID" text={traceId} />
      {query.data?.trace.error && <Badge tone="danger">Error</Badge>}
      {query.data?.trace.redacted && <Badge tone="warning">Redacted copy: the original is gone</Badge>}
      <span className="grow" />
      {mayAdd && (
        <Button icon={DatabaseZap} disabled={!query.data} onClick={() => setAdding(true)}>
          Add to dataset
        </Button>
      )}
    </>
  );
  return (
    <Dialog title="Trace" subtitle={subtitle} size="full" onClose={onClose}>
      <Loaded query={query}>{(view) => <TracePanes view={view} />}</Loaded>
      {adding && query.data && <AddTracesDialog traces={[query.data.trace]} onClose={() => setAdding(false)} />}
    </Dialog>
  );
}
