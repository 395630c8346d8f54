"""The outcome of decoding a request, and the checks that both OTLP encodings share."""

import math
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from evalog.schemas.limits import MAX_DEPTH
from evalog.schemas.traces import Span
from evalog.schemas.values import JsonObject

T = TypeVar("T")

MAX_TIME_NS = 2**63 - 1
NO_TRACE = "0" * 32
NO_SPAN = "0" * 16


@dataclass
class Decoded(Generic[T]):
    """The valid items of a request, in order, with the number of rejected ones and the first one's problem."""

    items: list[T] = field(default_factory=list)
    rejected: int = 0
    problem: str = ""

    def reject(self, what: str, cause: Exception, count: int = 1) -> None:
        if count:
            self.rejected += count
            self.problem = self.problem or f"{what}: {cause}"[:300]


def checked_span(span: Span) -> Span:
    """Raises ValueError for an id or a time that cannot be stored."""
    check_trace_id(span.trace_id)
    if len(span.span_id) != 16 or span.span_id == NO_SPAN:
        raise ValueError("the span id must be 8 bytes (16 hex digits), not all zero")
    span.parent_span_id = optional_span_id(span.parent_span_id)
    if not (0 <= span.start_ns <= MAX_TIME_NS and 0 <= span.end_ns <= MAX_TIME_NS):
        raise ValueError("its start or end time does not fit a signed 64-bit count of nanoseconds")
    return span


def check_trace_id(trace_id: str) -> None:
    if len(trace_id) != 32 or trace_id == NO_TRACE:
        raise ValueError(
            "the trace id must be 16 bytes (32 hex digits), not all zero"
            if trace_id
            else "it has no trace id"
        )


def optional_span_id(span_id: str) -> str:
    if not span_id or span_id == NO_SPAN:
        return ""
    if len(span_id) != 16:
        raise ValueError("the id of the span it belongs to must be 8 bytes (16 hex digits)")
    return span_id


def checked_time(time_ns: int) -> int:
    if not 0 <= time_ns <= MAX_TIME_NS:
        raise ValueError("a time does not fit a signed 64-bit count of nanoseconds")
    return time_ns


def one_level_down(depth: int) -> int:
    if depth >= MAX_DEPTH:
        raise ValueError(f"a value is nested more than {MAX_DEPTH} levels deep")
    return depth + 1


def finite_or_text(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def scope_object(name: str | None, version: str | None, attributes: JsonObject) -> JsonObject:
    scope = {"name": name, "version": version, "attributes": attributes}
    return {key: value for key, value in scope.items() if value}


def event_name_of(name: str | None, attributes: JsonObject) -> str:
    """Returns a log record's event name. Older senders put it in an attribute, since it had no field then."""
    found = name or attributes.get("event.name")
    return found if isinstance(found, str) else ""
