"""Events of the `traces` and `rollups` topics."""

from typing import Literal

import msgspec

from evalog.schemas.events.base import Actor, Event
from evalog.schemas.prices import Price
from evalog.schemas.traces import AssessmentKind

CaptureResult = Literal["captured", "duplicate", "clashed", "sampled_out", "capped", "unmappable"]
# An unmappable trace has cost no call, so it is looked at again when more of it arrives.
ScoringResult = Literal["scored", "failed", "skipped", "unmappable"]


class TraceEvent(Event, kw_only=True):
    # When the server received it. Retention counts from here.
    time: int


class SentEvent(TraceEvent, kw_only=True):
    # The experiments that the sender was allowed to add to at the time, or None if it was allowed all.
    sender_experiments: list[str] | None = None


class EncodedSpan(msgspec.Struct, gc=False):
    """A span. `attributes` is JSON, and so is `details`: events, links and trace state, or empty."""

    trace_id: str
    span_id: str
    parent_span_id: str = ""
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    kind: int = 0
    flags: int = 0
    status_code: int = 0
    status_message: str = ""
    attributes: str = ""
    details: str = ""
    # Which of the event's `span_prices` it has, counting from 1. It is 0 for a span with no price.
    price: int = 0


class SpanGroup(msgspec.Struct, gc=False):
    """Spans that share a resource and a scope, both given as JSON."""

    experiment: str
    resource: str
    scope: str
    spans: list[EncodedSpan]


class SpansReceived(SentEvent):
    """The spans of one request that belong to one partition, with their prices.

    Version 1 has `prices`, by model. Later ones have `span_prices` instead, since a model's price also depends on
    the call's provider and time.
    """

    prices: dict[str, Price]
    groups: list[SpanGroup]
    span_prices: list[Price] | None = None


class EncodedLog(msgspec.Struct, gc=False):
    """A log record. `record` is JSON."""

    trace_id: str
    record: str


class LogsReceived(SentEvent):
    """Log records that belong to traces, in the order they were sent."""

    records: list[EncodedLog]


class AssessmentLogged(SentEvent):
    """Feedback, a review, a score or an expectation; `value` is JSON. It replaces an earlier one with its id."""

    trace_id: str
    assessment_id: str
    kind: AssessmentKind
    name: str
    value: str
    actor: Actor
    rationale: str | None
    span_id: str | None


class TraceAnnotated(SentEvent):
    """Tags, metadata and links that arrive apart from the spans. `annotation` is JSON."""

    trace_id: str
    actor: Actor
    annotation: str


class TracesDeleted(TraceEvent):
    """Hides the traces, and any part of them that arrives later."""

    actor: Actor
    trace_ids: list[str]


class RuleOutcome(msgspec.Struct, gc=False):
    rule_id: str
    trace_id: str
    result: Literal[CaptureResult, ScoringResult]
    reason: str = ""


class ReactorProgressed(TraceEvent):
    """What the rules did, and the offset in this partition before which they have seen everything.

    A backfill reports outcomes with no cursor.
    """

    outcomes: list[RuleOutcome]
    cursor: int | None
    # Whose rules and cursor these are: "capture" or "scoring".
    reactor: str


class RollupCell(msgspec.Struct, gc=False):
    """One metric of one group in one minute. `buckets` are its values to three significant digits."""

    experiment: str
    model: str
    error: bool
    metric: str
    count: int
    sum: float
    min: float
    max: float
    buckets: list[float]
    bucket_counts: list[int]


class RollupMinute(msgspec.Struct, gc=False):
    """`minute` is in Unix seconds; `log_offset` is the last event that it counts."""

    minute: int
    log_offset: int
    cells: list[RollupCell]


class RollupsSealed(Event):
    """Rollups of the traces that reached one partition on one day (days since 1970), kept past them."""

    source: str
    day: int
    minutes: list[RollupMinute]
