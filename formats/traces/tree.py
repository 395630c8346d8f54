"""A trace's spans as a tree of steps. Parent ids are the sender's word: they may dangle or form cycles."""

from collections import defaultdict
from operator import attrgetter

import msgspec

from evalog.formats.traces.conventions import read_step
from evalog.formats.traces.conventions.genai import MESSAGE_EVENTS
from evalog.formats.traces.conventions.step import Step
from evalog.schemas.traces import LogRecord, Span

# OTLP's flags for "whether the parent is remote is known" and "it is".
_REMOTE_PARENT = 0x300

span_order = attrgetter("start_ns", "span_id")


def unique_logs(logs: list[LogRecord]) -> list[LogRecord]:
    """Oldest first, without what a resent request repeated."""
    # Of equal records the last stays: under a coarse clock, a user's second "yes" is still the last word.
    unique = list({msgspec.json.encode(log): log for log in reversed(logs)}.values())
    return sorted(unique[::-1], key=attrgetter("time_ns"))


class Tree:
    """`spans` must be in `span_order`, and `logs` unique."""

    __slots__ = ("by_id", "models", "root", "steps")

    def __init__(self, spans: list[Span], logs: list[LogRecord]) -> None:
        self.steps = _read_with_logs(spans, logs) if logs else list(map(read_step, spans))
        self.by_id: dict[str, Step] = {}
        self.models: list[Step] = []
        self.root: Step | None = None
        for step in self.steps:
            self.by_id[step.span.span_id] = step
            if step.kind == "model":
                self.models.append(step)
            if self.root is None and not step.span.parent_span_id:
                self.root = step
        if self.root is None:
            self.root = next(filter(self._has_remote_parent, self.steps), None)

    def path_to(self, step: Step) -> list[Step]:
        """The step's ancestors from the top down, then the step."""
        path = {step.span.span_id: step}
        while (parent := self.by_id.get(step.span.parent_span_id)) and parent.span.span_id not in path:
            step = path[parent.span.span_id] = parent
        return list(reversed(path.values()))

    def innermost(self, steps: list[Step]) -> list[Step]:
        """Those of the steps that have none of the others below them. Wrappers repeat what they wrap."""
        if len(steps) < 2:
            return steps
        wrappers: set[str] = set()
        for step in steps:
            own, above = step.span.span_id, step.span.parent_span_id
            if own not in wrappers:
                while above != own and above not in wrappers and above in self.by_id:
                    wrappers.add(above)
                    above = self.by_id[above].span.parent_span_id
        return [step for step in steps if step.span.span_id not in wrappers]

    def _has_remote_parent(self, step: Step) -> bool:
        return (
            step.span.flags & _REMOTE_PARENT == _REMOTE_PARENT and step.span.parent_span_id not in self.by_id
        )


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
    """A model call whose messages have come but whose span has not. Its parent is unknown, not absent."""
    attributes = {"gen_ai.operation.name": log.attributes.get("gen_ai.operation.name", "chat")}
    return Span(log.trace_id, log.span_id, "unknown", "", log.time_ns, log.time_ns, attributes)
