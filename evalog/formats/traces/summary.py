"""Reads the spans and log records of one trace, whichever library sent them, into a `Trace`."""

from evalog.formats.traces.content.messages import ChatMessage, name_or_id
from evalog.formats.traces.conventions import SESSION_KEYS, USER_KEYS, read_step
from evalog.formats.traces.conventions.mlflow import RUN_KEY
from evalog.formats.traces.conventions.step import Step
from evalog.formats.traces.costs.totals import SpanPrices, add_up_usage
from evalog.formats.traces.exchange import read_request, read_response
from evalog.formats.traces.retries import standing_failures
from evalog.formats.traces.scores.in_spans import SCORE_KEYS, read_scores
from evalog.formats.traces.tool_calls import join_tool_calls
from evalog.formats.traces.tree import Tree, span_order, unique_logs
from evalog.schemas.traces import RUN_ID_ATTRIBUTE, Document, LogRecord, Span, Trace

_RUN_KEYS = (RUN_ID_ATTRIBUTE, RUN_KEY)


def summarize(trace_id: str, spans: list[Span], logs: list[LogRecord], prices: SpanPrices) -> Trace:
    """Builds a trace from its spans, which must be unique by id.

    The result does not depend on the order of the spans, and nothing that they hold makes this raise.
    """
    spans = sorted(spans, key=span_order)
    logs = unique_logs(logs) if logs else []
    trace = Trace(trace_id=trace_id, spans=spans, logs=logs)
    tree = Tree(spans, logs)
    if spans:
        trace.start_ns = spans[0].start_ns
        if tree.root:
            root = tree.root.span
            trace.root_span_id, trace.name, start, end = root.span_id, root.name, root.start_ns, root.end_ns
        else:
            trace.name, start, end = spans[0].name, trace.start_ns, max(span.end_ns for span in spans)
        # A start of 0 is one that was not set.
        trace.latency_ms = max(end - start, 0) / 1e6 if start else 0.0
    trace.inputs, trace.question = read_request(tree)
    trace.outputs, trace.answer = read_response(tree)

    keys: set[str] = set()
    has_events = False
    retrievers, tools, failed = [], [], []
    for step in tree.steps:
        keys.update(step.attributes)
        has_events = has_events or bool(step.span.events)
        if step.kind == "retriever":
            retrievers.append(step)
        elif step.kind == "tool":
            tools.append(step)
        if step.failed():
            failed.append(step)

    calls = tree.innermost(tree.models)
    trace.llm_calls = len(calls)
    _name_model(trace, tree, calls)
    add_up_usage(trace, tree, prices)
    if len(calls) < len(tree.models):
        calls = [call if call.reply() else tree.wrapper(call) or call for call in calls]
        calls = list({id(call): call for call in calls}.values())
    trace.tool_calls = join_tool_calls(calls, tools)
    if retrievers:
        trace.documents = _documents(tree, retrievers)
    if failed and (failed := standing_failures(tree, failed)):
        trace.error = True
        failed.sort(key=lambda step: step is not tree.root)
        trace.error_message = next(filter(None, (step.error_message() for step in failed)), None)
    trace.session_id = _first_id(tree, SESSION_KEYS, keys)
    trace.user_id = _first_id(tree, USER_KEYS, keys)
    trace.run_id = _first_id(tree, _RUN_KEYS, keys)
    for span in spans:
        if RUN_ID_ATTRIBUTE in span.resource:
            trace.run_id = trace.run_id or name_or_id(span.resource[RUN_ID_ATTRIBUTE]) or None
    if logs or has_events or not SCORE_KEYS.isdisjoint(keys):
        trace.assessments = read_scores(trace_id, spans, logs)
    return trace


def messages_of(span: Span, logs: list[LogRecord]) -> tuple[list[ChatMessage], list[ChatMessage]]:
    """The prompt and the reply of a model call; both are empty for other spans. `logs` are the trace's."""
    step = read_step(span, unique_logs([log for log in logs if log.span_id == span.span_id]))
    return (step.prompt(), step.reply()) if step.kind == "model" else ([], [])


def _name_model(trace: Trace, tree: Tree, calls: list[Step]) -> None:
    """Sets the trace's model to that of the last call, which gave the answer, or else to any that a span names."""
    for step in reversed(tree.steps + calls):
        if model := step.model():
            trace.model, trace.request_model = model, step.request_model()
            return


def _documents(tree: Tree, retrievers: list[Step]) -> list[Document]:
    """Returns the documents of the outermost retrievers, which have merged or filtered what inner ones found."""
    if len(retrievers) == 1:
        return retrievers[0].documents()
    fruitful = [step for step in retrievers if step.documents()]
    return [document for step in tree.outermost(fruitful) for document in step.documents()]


def _first_id(tree: Tree, wanted: tuple[str, ...], present: set[str]) -> str | None:
    """Returns the value of the first key in `wanted` that any span has, preferring the root span's value."""
    if present.isdisjoint(wanted):
        return None
    for key in wanted:
        if key in present:
            for step in (tree.root, *tree.steps):
                if step and (value := name_or_id(step.attribute(key))):
                    return value
    return None
