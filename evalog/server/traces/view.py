"""A trace as its window shows it: each span read by its convention, in the order of the tree."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from evalog.formats.traces.content.messages import ChatMessage
from evalog.formats.traces.conventions.step import Step, StepKind
from evalog.formats.traces.costs.tokens import Tokens, tokens_of
from evalog.formats.traces.tree import Tree
from evalog.schemas.traces import Document, Trace
from evalog.schemas.values import JsonObject


class SpanView(msgspec.Struct):
    """`start_ms` counts from the start of the trace."""

    span_id: str
    name: str
    kind: StepKind
    depth: int
    start_ms: float
    duration_ms: float
    error: str | None
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    inputs: Any
    outputs: Any
    messages: list[ChatMessage]
    documents: list[Document]
    attributes: JsonObject
    events: list[JsonObject]


class TraceView(msgspec.Struct):
    """`trace` comes without its spans and log records. `reviews` has the consensus for each name."""

    trace: Trace
    spans: list[SpanView]
    reviews: JsonObject


def _depth_first(tree: Tree) -> Iterator[tuple[Step, int]]:
    children = defaultdict(list)
    for step in tree.steps:
        children[id(tree.parent(step))].append(step)
    seen: set[int] = set()
    # Spans whose parents form a ring hang from no root, so they come last.
    pending = [(step, 0) for step in reversed([*children[id(None)], *tree.steps])]
    while pending:
        step, depth = pending.pop()
        if id(step) not in seen:
            seen.add(id(step))
            yield step, depth
            pending += [(child, depth + 1) for child in reversed(children[id(step)])]


def _span_view(step: Step, depth: int, origin_ns: int) -> SpanView:
    span, tokens = step.span, tokens_of(step) or Tokens()
    return SpanView(
        span_id=span.span_id,
        name=span.name,
        kind=step.kind,
        depth=depth,
        start_ms=max(span.start_ns - origin_ns, 0) / 1e6,
        duration_ms=max(span.end_ns - span.start_ns, 0) / 1e6,
        error=(step.error_message() or "The span failed.") if step.failed() else None,
        model=step.model(),
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        inputs=step.inputs(),
        outputs=step.outputs(),
        messages=[*step.prompt(), *step.reply()] if step.kind == "model" else [],
        documents=step.documents() if step.kind == "retriever" else [],
        attributes=span.attributes,
        events=span.events,
    )


def view_of(trace: Trace) -> TraceView:
    steps = _depth_first(Tree(trace.spans, trace.logs))
    spans = [_span_view(step, depth, trace.start_ns) for step, depth in steps]
    return TraceView(msgspec.structs.replace(trace, spans=[], logs=[]), spans, trace.values("review"))
