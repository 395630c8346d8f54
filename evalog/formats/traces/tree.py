"""A trace's spans as a tree of steps. Parent ids are not trusted: they may name no span, or form cycles."""

from collections import defaultdict
from operator import attrgetter

import msgspec

from evalog.formats.traces.content.messages import name_or_id
from evalog.formats.traces.conventions import read_step
from evalog.formats.traces.conventions.genai import MESSAGE_EVENTS
from evalog.formats.traces.conventions.step import Step
from evalog.schemas.traces import LogRecord, Span, Trace

# OTLP's flags for "whether the parent is remote is known" and "it is".
_REMOTE_PARENT = 0x300

span_order = attrgetter("start_ns", "span_id")


def unique_logs(logs: list[LogRecord]) -> list[LogRecord]:
    """Sorts log records oldest first, and drops the duplicates that a resent request leaves."""
    # Of equal records, the last is kept. With a coarse clock, a user's second "yes" then stays the last message.
    unique = list({msgspec.json.encode(log): log for log in reversed(logs)}.values())
    unique.reverse()
    return sorted(unique, key=attrgetter("time_ns"))


class Tree:
    """The steps of one trace. `spans` must be sorted by `span_order`, and `logs` must come from `unique_logs`."""

    __slots__ = ("_by_id", "_twins", "models", "root", "steps")

    def __init__(self, spans: list[Span], logs: list[LogRecord]) -> None:
        self.steps = _read_with_logs(spans, logs) if logs else list(map(read_step, spans))
        self.models: list[Step] = []
        self.root: Step | None = None
        self._by_id: dict[str, Step] = {}
        for step in self.steps:
            self._by_id[step.span.span_id] = step
            if step.kind == "model":
                self.models.append(step)
            if self.root is None and not step.span.parent_span_id:
                self.root = step
        if self.root is None:
            self.root = next(filter(self._has_remote_parent, self.steps), None)
        self._twins = _find_twins(self.models) if len(self.models) > 1 else {}

    def parent(self, step: Step) -> Step | None:
        return self._twins.get(step.span.span_id) or self._by_id.get(step.span.parent_span_id)

    def path_to(self, step: Step) -> list[Step]:
        """The step's ancestors from the top down, then the step."""
        path = {id(step): step}
        while (parent := self.parent(step)) and id(parent) not in path:
            step = path[id(parent)] = parent
        return list(reversed(path.values()))

    def innermost(self, steps: list[Step]) -> list[Step]:
        """Those of the steps that do not merely wrap others of them.

        Google ADK runs tools and other agents inside a model call's span. Such a call is one of its own.
        """
        if len(steps) < 2:
            return steps
        above = self._ids_above(steps)
        if not any(step.kind == "model" and id(step) in above for step in steps):
            return [step for step in steps if id(step) not in above]
        around = self._ids_above(steps, within_one_call=True)
        return [step for step in steps if id(step) not in (around if step.kind == "model" else above)]

    def leaves(self, steps: list[Step]) -> list[Step]:
        """Those of the steps that have none of the others below them."""
        if len(steps) < 2:
            return steps
        above = self._ids_above(steps)
        return [step for step in steps if id(step) not in above]

    def _ids_above(self, steps: list[Step], *, within_one_call: bool = False) -> set[int]:
        found: set[int] = set()
        for step in steps:
            above = None if id(step) in found else self.parent(step)
            while above and above is not step and id(above) not in found:
                if within_one_call and above.does_own_calls():
                    break
                found.add(id(above))
                above = self.parent(above)
        return found

    def outermost(self, steps: list[Step]) -> list[Step]:
        """Those of the steps that have none of the others above them."""
        if len(steps) < 2:
            return steps
        wrapped = self.ids_below(steps)
        return [step for step in steps if id(step) not in wrapped]

    def ids_below(self, steps: list[Step]) -> set[int]:
        """The `id` of each step that is below one of these."""
        children = defaultdict(list)
        for step in self.steps:
            children[id(self.parent(step))].append(step)
        wrapped: set[int] = set()
        for step in steps:
            pending = [] if id(step) in wrapped else [step]
            while pending:
                below = [each for each in children.pop(id(pending.pop()), ()) if each is not step]
                wrapped.update(map(id, below))
                pending += below
        return wrapped

    def wrapper(self, call: Step) -> Step | None:
        """Returns another library's span around the same model call, if any.

        It may have details that `call` lacks.
        """
        parent = self.parent(call)
        return parent if parent and parent.kind == "model" and parent is not call else None

    def _has_remote_parent(self, step: Step) -> bool:
        return (
            step.span.flags & _REMOTE_PARENT == _REMOTE_PARENT and step.span.parent_span_id not in self._by_id
        )


def _find_twins(models: list[Step]) -> dict[str, Step]:
    """Finds model calls that two libraries recorded side by side.

    The result maps the later span's id to the earlier step, which is then treated as its parent.
    """
    latest: dict[str, Step] = {}
    twins = {}
    for step in models:
        if response_id := name_or_id(step.attributes.get("gen_ai.response.id")):
            other = latest.get(response_id)
            if other and step.span.start_ns < other.span.end_ns and step.span.scope != other.span.scope:
                twins[step.span.span_id] = other
            latest[response_id] = step
    return twins


def _read_with_logs(spans: list[Span], logs: list[LogRecord]) -> list[Step]:
    by_span = defaultdict(list)
    for log in logs:
        if log.event_name in MESSAGE_EVENTS:
            by_span[log.span_id].append(log)
    steps = [read_step(span, by_span.pop(span.span_id, ())) for span in spans]
    if not any(step.kind == "model" for step in steps):
        steps += [read_step(_stand_in(records[0]), records) for records in by_span.values()]
    return steps


def _stand_in(log: LogRecord) -> Span:
    """Makes a span for a model call whose log records have arrived but whose own span has not.

    It gets a made-up parent id, so that it is not taken for the root.
    """
    attributes = {"gen_ai.operation.name": log.attributes.get("gen_ai.operation.name", "chat")}
    return Span(
        trace_id=log.trace_id,
        span_id=log.span_id,
        parent_span_id="unknown",
        name="",
        start_ns=log.time_ns,
        end_ns=log.time_ns,
        attributes=attributes,
    )


def retrieved_text(trace: Trace) -> str | None:
    """Returns the text of the retrieved documents. It is "" if a retriever found nothing, and None if none ran."""
    if trace.documents or any(step.kind == "retriever" for step in Tree(trace.spans, trace.logs).steps):
        return trace.context
    return None
