"""Traces: the parts that arrive, and the one model that every convention is read into."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

import msgspec

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.reviews import consensus
from evalog.schemas.values import JsonObject

STATUS_ERROR = 2
# The span attribute that marks a trace as made by an evaluation run rather than by production.
RUN_ID_ATTRIBUTE = "evalog.run_id"

AssessmentKind = Literal["feedback", "review", "score", "expectation"]


class Span(msgspec.Struct, gc=False):
    """An OpenTelemetry span, whole. Ids are lower-case hex, and a span with no parent has ""."""

    trace_id: str
    span_id: str
    parent_span_id: str
    name: str
    start_ns: int
    end_ns: int
    attributes: JsonObject
    # `kind`, `flags` and `status_code` are OTLP's numbers.
    kind: int = 0
    flags: int = 0
    status_code: int = 0
    status_message: str = ""
    trace_state: str = ""
    # Each event is {name, time_ns, attributes}; each link is {trace_id, span_id, trace_state, attributes}.
    events: list[JsonObject] = []
    links: list[JsonObject] = []
    # Spans that arrived together share these two objects.
    resource: JsonObject = {}
    scope: JsonObject = {}


class LogRecord(msgspec.Struct, gc=False):
    """An OpenTelemetry log record that belongs to a trace."""

    trace_id: str
    span_id: str
    event_name: str
    time_ns: int
    body: Any
    attributes: JsonObject
    resource: JsonObject = {}


class Assessment(msgspec.Struct):
    """A judgement of a trace: a user's feedback, a team member's review, a judge's score or the expected result."""

    assessment_id: str
    trace_id: str
    kind: AssessmentKind
    name: str
    value: Any
    time: datetime
    author: str = ""
    author_verified: bool = False
    rationale: str | None = None
    span_id: str | None = None


class Annotation(msgspec.Struct, omit_defaults=True):
    """What a client says about a trace apart from its spans. Each key replaces that key alone.

    It is kept out of `Trace`, so the copy that a dataset keeps of a trace never holds it.
    """

    # A null tag is removed.
    tags: dict[str, str | None] = {}
    metadata: dict[str, str] = {}
    # Runs that evaluated the trace without having made it.
    linked_runs: list[str] = []
    # By assessment id: what `Assessment` has no field for, or null to remove the assessment.
    assessments: dict[str, JsonObject | None] = {}

    def add(self, later: "Annotation") -> None:
        self.tags |= later.tags
        self.metadata |= later.metadata
        self.linked_runs += later.linked_runs
        self.assessments |= later.assessments

    def without_removed(self, assessments: Iterable[Assessment]) -> list[Assessment]:
        return [each for each in assessments if self.assessments.get(each.assessment_id, {}) is not None]


class Document(msgspec.Struct):
    content: str
    id: str | None = None
    score: float | None = None
    metadata: JsonObject = {}


class ToolCall(msgspec.Struct):
    name: str
    arguments: Any = None
    result: Any = None
    id: str | None = None


class Trace(msgspec.Struct, kw_only=True, gc=False):
    """What a trace says, whichever library sent it. None means that the data does not say."""

    trace_id: str
    experiment: str = ""
    name: str = ""
    # None until the span that began the request has arrived.
    root_span_id: str | None = None
    start_ns: int = 0
    latency_ms: float = 0.0
    inputs: Any = None
    outputs: Any = None
    question: str | None = None
    answer: str | None = None
    model: str | None = None
    request_model: str | None = None
    # Up to ten of the models that its calls used.
    models: list[str] = []
    llm_calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    # The part of `input_tokens` that was read from the provider's cache.
    cached_input_tokens: int | None = None
    # In US dollars, for the calls that have a price. The others are counted, and up to ten of their models named.
    cost: float | None = None
    unpriced_calls: int | None = None
    unpriced_models: list[str] = []
    error: bool = False
    error_message: str | None = None
    session_id: str | None = None
    user_id: str | None = None
    run_id: str | None = None
    documents: list[Document] = []
    tool_calls: list[ToolCall] = []
    spans: list[Span] = []
    logs: list[LogRecord] = []
    assessments: list[Assessment] = []
    # How many spans, log records and assessments were left out because their sender may not add to it.
    refused_parts: int = 0
    # True for the copy that a dataset keeps of a record's source.
    redacted: bool = False

    @property
    def context(self) -> str:
        """The text of the retrieved documents, joined."""
        return "\n\n".join(document.content for document in self.documents)

    def values(self, kind: AssessmentKind) -> JsonObject:
        """The value that counts for each name: the consensus of reviews, and the newest of any other kind."""
        given: dict[str, list[Any]] = {}
        for each in self.assessments:
            if each.kind == kind:
                given.setdefault(each.name, []).append(each.value)
        return {name: consensus(values) if kind == "review" else values[-1] for name, values in given.items()}


class RecordMapping(msgspec.Struct, forbid_unknown_fields=True):
    """How a trace becomes a record. Values are literals or references such as "${trace.question}"."""

    # None picks inputs that can be fed straight back to the app.
    inputs: JsonObject | None = None
    expectations: JsonObject = {}
    tags: JsonObject = {}
    # The name of the span that "${span.…}" and the default inputs read; None means the root.
    span: str | None = None


def parse_trace_id(text: str) -> str:
    """The 32 lower-case hex digits of a trace id given with or without "tr-"."""
    if match := re.fullmatch(r"(?:tr-)?([0-9a-fA-F]{32})", text):
        return match[1].lower()
    raise InvalidInputError(f"{text[:80]!r} is not a trace id: expected 32 hex digits, with or without 'tr-'")
