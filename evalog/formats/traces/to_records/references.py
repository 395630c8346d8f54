"""References such as ${trace.question} and ${span.inputs.query}, for capture and for online scoring."""

import difflib
import re
from collections.abc import Callable
from typing import Any

import msgspec

from evalog.formats.traces.content.json_text import decode_structure
from evalog.formats.traces.content.payloads import split_arguments
from evalog.formats.traces.conventions.step import Step
from evalog.formats.traces.exchange import answer_of, question_of
from evalog.formats.traces.tree import Tree, retrieved_text
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.traces import Trace

REFERENCE = re.compile(r"\$\{([^${}]*)\}")


class UnmappableTrace(InvalidInputError):
    """The trace lacks what was asked of it. The message never holds any of the trace's text."""


_TRACE_FIELDS = (
    *("trace_id", "experiment", "name", "question", "answer", "model", "request_model", "llm_calls"),
    *("input_tokens", "output_tokens", "cost", "latency_ms", "error", "error_message"),
    *("cached_input_tokens", "unpriced_calls"),
    *("session_id", "user_id", "run_id", "inputs", "outputs", "documents", "tool_calls"),
)
_ASSESSMENT_KINDS = ("feedback", "expectations", "scores", "reviews")
_SPAN_FIELDS: dict[str, Callable[[Step], Any]] = {
    "span_id": lambda step: step.span.span_id,
    "name": lambda step: step.span.name,
    "inputs": lambda step: step.inputs(),
    "outputs": lambda step: step.outputs(),
    "question": lambda step: question_of(step, step.inputs()),
    "answer": lambda step: answer_of(step, step.outputs()),
    "model": lambda step: step.model(),
    "documents": lambda step: step.documents() if step.kind == "retriever" else [],
    "latency_ms": lambda step: max(step.span.end_ns - step.span.start_ns, 0) / 1e6,
    "error": lambda step: step.failed(),
    "attributes": lambda step: _attributes([step]),
    "resource": lambda step: step.span.resource,
}
_NAMES = [
    *(f"trace.{name}" for name in (*_TRACE_FIELDS, *_ASSESSMENT_KINDS, "context", "attributes", "resource")),
    *(f"span.{name}" for name in _SPAN_FIELDS),
]
_WITH_PARTS = ("inputs", "outputs", "documents", "tool_calls", "attributes", "resource", *_ASSESSMENT_KINDS)


def resolve(reference: str, trace: Trace, span: str | None = None) -> Any:
    """The value of a reference, given with or without "${}". `span` names the span; None is the root.

    Raises UnmappableTrace if this trace has no such value, and InvalidInputError if none could have.
    """
    owner, field, path = parse_reference(reference)
    value = _trace_field(trace, field) if owner == "trace" else _SPAN_FIELDS[field](find_step(trace, span))
    if field in ("documents", "tool_calls"):
        value = msgspec.to_builtins(value)
    if (value := _follow(value, path)) is None:
        raise UnmappableTrace(f"the trace has no ${{{'.'.join([owner, field, *path])}}}")
    return value


def parse_reference(reference: str) -> tuple[str, str, list[str]]:
    """The owner (trace or span), its field, and the path within the field."""
    text = (match[1] if (match := REFERENCE.fullmatch(reference)) else reference).strip()
    parts = re.sub(r"\[(-?\d+)\]", r".\1", text).split(".")
    name, path = ".".join(parts[:2]), parts[2:]
    if name not in _NAMES:
        guess = name if parts[0] in ("trace", "span") else f"trace.{parts[:2][-1]}"
        [nearest] = difflib.get_close_matches(guess[:80], _NAMES, 1, 0)
        raise InvalidInputError(
            f"unknown reference ${{{text[:200]}}}; the nearest is ${{{nearest}}}", nearest=nearest
        )
    if path and parts[1] not in _WITH_PARTS:
        raise InvalidInputError(f"${{{text[:200]}}} is not valid: ${{{name}}} has no parts", nearest=name)
    if "" in path:
        raise InvalidInputError(f"${{{text[:200]}}} is not valid: a part of its path is empty", nearest=name)
    return parts[0], parts[1], path


def find_step(trace: Trace, span: str | None) -> Step:
    """The first span of that name, or the root."""
    tree = Tree(trace.spans, trace.logs)
    found = tree.root if span is None else next((step for step in tree.steps if step.span.name == span), None)
    if found is None:
        raise UnmappableTrace(
            "the root span has not arrived" if span is None else f"no span is named {span!r}"
        )
    return found


def _trace_field(trace: Trace, field: str) -> Any:
    match field:
        case "feedback":
            return trace.values("feedback")
        case "expectations":
            return trace.values("expectation")
        case "scores":
            return trace.values("score")
        case "reviews":
            return trace.values("review")
        case "context":
            return retrieved_text(trace)
        case "attributes" | "resource":
            tree = Tree(trace.spans, trace.logs)
            # Later steps overwrite earlier ones below, so the root's value wins, and after it the earliest
            # span's.
            steps = [*reversed(tree.steps), *filter(None, [tree.root])]
            if field == "attributes":
                return _attributes(steps)
            return {key: value for step in steps for key, value in step.span.resource.items()}
    return getattr(trace, field)


def _attributes(steps: list[Step]) -> dict[str, Any]:
    return {key: step.attribute(key) for step in steps for key in step.attributes}


def _follow(value: Any, path: list[str]) -> Any:
    """Follows a path into a value, decoding any JSON text on the way.

    Keys may hold dots, so the longest match wins.
    """
    while path and value is not None:
        value = decode_structure(value)
        taken = 1
        if isinstance(value, dict):
            if (arguments := split_arguments(value)) and path[0] not in value:
                value = arguments[1]
            taken = next((count for count in range(len(path), 1, -1) if ".".join(path[:count]) in value), 1)
            value = value.get(".".join(path[:taken]))
        elif isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", path[0]):
            index = int(path[0])
            value = value[index] if -len(value) <= index < len(value) else None
        else:
            value = None
        path = path[taken:]
    return value
