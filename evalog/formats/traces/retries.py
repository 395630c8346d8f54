"""Tells the failures that a trace recovered from, by trying again, from those that stand."""

from collections.abc import Hashable, Iterator
from itertools import takewhile

from evalog.formats.traces.content.json_text import as_text
from evalog.formats.traces.content.messages import first_of, last_question
from evalog.formats.traces.conventions.step import Step
from evalog.formats.traces.tree import Tree

# What a span with no inputs, such as an HTTP client's or a database driver's, was asked to do.
_TARGETS = ("url.full", "http.url", "db.query.text", "db.statement")


def standing_failures(tree: Tree, failed: list[Step]) -> list[Step]:
    """Those of the failed steps that no later attempt made good. The root's failure always stands."""
    if any(step is tree.root for step in failed):
        return failed
    attempts = _Attempts(tree, failed)
    recovered: set[int] = set()
    for step in failed:
        if retry := attempts.retry_of(step):
            # The exception also ended the spans around the attempt, up to the one that tried again.
            above: Step | None = step
            while above and id(above) not in recovered and above.failed():
                if above is not step and above.span.end_ns > retry.span.start_ns:
                    break
                recovered.add(id(above))
                above = tree.parent(above)
    # What failed inside an attempt is made good with it.
    tops = [step for step in failed if id(step) in recovered]
    recovered |= tree.ids_below(tops)
    return [step for step in failed if id(step) not in recovered]


class _Attempts:
    """The steps that succeeded and could be a failed one's retry. Of those that are alike, the last is kept."""

    def __init__(self, tree: Tree, failed: list[Step]) -> None:
        self._models = tree.models
        self._latest: dict[Hashable, Step] = {}
        operations, failed_ids = set(map(_operation, failed)), set(map(id, failed))
        for step in tree.steps:
            if id(step) not in failed_ids and _operation(step) in operations:
                self._latest.update(dict.fromkeys(_keys(step), step))

    def retry_of(self, step: Step) -> Step | None:
        operation, request, span = _operation(step), _request(step), step.span
        same = self._latest.get(("request", operation, request))
        if same and same.span.start_ns > span.start_ns:
            return same
        # If either has no recorded request, a retry is the same operation in the same place, afterwards.
        sibling = self._latest.get(("place" if request is None else "place alone", operation, _place(step)))
        if sibling and sibling.span.start_ns >= max(span.end_ns, span.start_ns + 1):
            return sibling
        # A model that is told of a tool's error corrects the arguments and calls it again.
        if step.kind == "tool" and (again := self._latest.get(("operation", operation))):
            between = range(span.end_ns, again.span.start_ns + 1)
            if any(call.span.start_ns in between for call in self._models):
                return again
        return None


def _keys(step: Step) -> Iterator[Hashable]:
    operation, request = _operation(step), _request(step)
    yield "operation", operation
    yield "place", operation, _place(step)
    yield ("place alone", operation, _place(step)) if request is None else ("request", operation, request)


def _operation(step: Step) -> tuple[str, str]:
    """All model calls are one operation, since a retry may fall back on another model."""
    if step.kind == "model":
        return step.kind, ""
    return step.kind, step.tool_name() if step.kind == "tool" else step.span.name


def _place(step: Step) -> tuple[str, str]:
    return step.span.parent_span_id, as_text(first_of(step.attributes, _TARGETS))


def _request(step: Step) -> Hashable | None:
    if step.kind != "model":
        inputs = step.inputs()
        return None if inputs is None else as_text(inputs)
    # A retry may shorten the history, so a call is known by its last question and how much follows that.
    prompt = step.prompt()
    since = takewhile(lambda message: message.role != "user", reversed(prompt))
    return (last_question(prompt), len(list(since))) if prompt else None
