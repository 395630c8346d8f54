"""Traces, capture rules and metrics as the API shows them."""

from datetime import datetime
from typing import Annotated, Any, Self

import msgspec
from msgspec import UNSET, Meta, UnsetType

from evalog.schemas.events.traces import CaptureResult
from evalog.schemas.prices import Price, PriceTier
from evalog.schemas.records import RecordInput
from evalog.schemas.settings.capture import CaptureSettingsV1, RecordMappingV1
from evalog.schemas.traces import AssessmentKind, RecordMapping
from evalog.schemas.values import JsonObject

Cap = Annotated[int, Meta(ge=0, lt=1 << 62)]


class TraceSummary(msgspec.Struct, gc=False):
    """A row of a trace listing. The question, answer and error message are cut short."""

    trace_id: str
    experiment: str
    name: str
    start_time: datetime
    latency_ms: float
    question: str
    answer: str
    model: str
    input_tokens: int | None
    output_tokens: int | None
    cached_input_tokens: int | None
    cost: float | None
    unpriced_calls: int
    error: bool
    session_id: str
    user_id: str
    run_id: str
    span_count: int
    feedback: JsonObject
    scores: JsonObject
    # The reviewers' consensus for each name, which is null where they have none.
    reviews: JsonObject = {}
    error_message: str = ""


class TracePage(msgspec.Struct):
    traces: list[TraceSummary]
    next_page: str | None


class TraceCount(msgspec.Struct):
    """`run_traces_left_out` are the matching traces of evaluation runs that `count` does not include."""

    count: int
    run_traces_left_out: int = 0


class TraceIds(msgspec.Struct, forbid_unknown_fields=True):
    trace_ids: Annotated[list[str], Meta(max_length=1000)]


class NewAssessment(msgspec.Struct, forbid_unknown_fields=True):
    """A client that makes the `assessment_id` can repeat the request safely. A review gets its id from the server."""

    kind: AssessmentKind
    name: str
    value: Any
    rationale: str | None = None
    span_id: str | None = None
    assessment_id: Annotated[str, Meta(min_length=1, max_length=255)] | None = None


class AssessmentId(msgspec.Struct, forbid_unknown_fields=True):
    assessment_id: str


class NewPriceTier(PriceTier, frozen=True, forbid_unknown_fields=True):
    """A tier in a request, where a misspelt rate must not pass for one that was left out."""


class NewPrice(Price, frozen=True, forbid_unknown_fields=True):
    tiers: Annotated[tuple[NewPriceTier, ...], Meta(max_length=10)] = ()


class ModelPrice(msgspec.Struct, forbid_unknown_fields=True):
    """A null price leaves the model with none, or with `use_list_price`, gives it its list price again."""

    model: str
    price: NewPrice | None
    use_list_price: bool = False


class Retention(msgspec.Struct, forbid_unknown_fields=True):
    days: Annotated[int, Meta(ge=1, le=36_500)]


class RuleSettings(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """What a capture rule takes and how it maps it. With no experiment, it looks at all its owner may read."""

    filter: str | None = None
    experiment: str | None = None
    sample_rate: Annotated[float, Meta(ge=0, le=1)] = 1.0
    mapping: RecordMapping = msgspec.field(default_factory=RecordMapping)
    max_per_day: Cap | None = None
    max_total: Cap | None = None
    redact: bool = True
    redact_patterns: list[str] = []
    # It is left out of a reply unless it is set, since the SDK of 0.1.0 refuses a field that it does not know.
    splits: dict[str, float] | UnsetType | None = UNSET
    paused: bool = False

    def to_stored(self) -> CaptureSettingsV1:
        return CaptureSettingsV1(
            filter=self.filter,
            experiment=self.experiment,
            sample_rate=self.sample_rate,
            mapping=RecordMappingV1(
                inputs=self.mapping.inputs,
                expectations=self.mapping.expectations,
                tags=self.mapping.tags,
                span=self.mapping.span,
            ),
            max_per_day=self.max_per_day,
            max_total=self.max_total,
            redact=self.redact,
            redact_patterns=self.redact_patterns,
            splits=self.splits or None,
            paused=self.paused,
        )

    @classmethod
    def from_stored(cls, stored: CaptureSettingsV1) -> Self:
        return cls(
            filter=stored.filter,
            experiment=stored.experiment,
            sample_rate=stored.sample_rate,
            mapping=RecordMapping(
                inputs=stored.mapping.inputs,
                expectations=stored.mapping.expectations,
                tags=stored.mapping.tags,
                span=stored.mapping.span,
            ),
            max_per_day=stored.max_per_day,
            max_total=stored.max_total,
            redact=stored.redact,
            redact_patterns=stored.redact_patterns,
            splits=stored.splits or UNSET,
            paused=stored.paused,
        )


class SaveRule(msgspec.Struct, forbid_unknown_fields=True):
    """`revision` is that of the rule being edited. A client that makes `rule_id` can repeat a create."""

    name: str
    dataset: str
    settings: RuleSettings = msgspec.field(default_factory=RuleSettings)
    rule_id: Annotated[str, Meta(pattern=r"^r-[0-9a-f]{32}\Z")] | None = None
    revision: Cap | None = None


class RulePause(msgspec.Struct):
    """A time in which a rule skipped traces. `until` is None while the rule is still paused."""

    since: datetime
    until: datetime | None


class RuleInfo(msgspec.Struct):
    rule_id: str
    revision: int
    name: str
    dataset_id: str
    dataset: str
    settings: RuleSettings
    create_time: datetime
    created_by: str
    # Why it cannot capture now: its dataset is deleted, or its owner lacks a right.
    blocked: str | None = None
    last_pause: RulePause | None = None


class RuleCounts(msgspec.Struct):
    """Each matched trace is counted once, under what became of it. `reasons` explains `unmappable`.

    A trace has `clashed` if only redaction made its inputs the same as a record's. It gives that record nothing.
    """

    matched: int = 0
    captured: int = 0
    duplicate: int = 0
    clashed: int = 0
    sampled_out: int = 0
    capped: int = 0
    unmappable: int = 0
    reasons: dict[str, int] = {}


class BackfillCounts(RuleCounts):
    """What a backfill did. `captured` is `added` plus `already_captured`."""

    # Records that this call added.
    added: int = 0
    # Traces of which the rule had made a record before this call.
    already_captured: int = 0
    # How often this call gave a record new expectations.
    updated: int = 0


class PreviewRequest(msgspec.Struct, forbid_unknown_fields=True):
    """With a dataset, the preview also shows duplicates and what its JSON Schemas would refuse."""

    settings: RuleSettings
    dataset: str | None = None
    # A saved rule, whose captures so far count towards the caps.
    rule_id: str | None = None
    since: str | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


class PreviewItem(msgspec.Struct):
    """What a rule would do with a trace: the record it would make, or why it would make none."""

    trace_id: str
    result: CaptureResult
    record: RecordInput | None = None
    reason: str = ""
    # True if the record is not shown, because the preview's records would be over 16 MiB with it.
    record_left_out: bool = False


class BackfillRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Each bound is an ISO 8601 time or a duration ago. `since` and `until` bound the start of a trace."""

    since: str | None = None
    until: str | None = None
    # Takes only the traces that arrived or got an assessment since then, however long ago they started.
    changed_since: str | None = None


class MetricPoint(msgspec.Struct, gc=False):
    time: datetime
    group: str | None
    value: float
    # On a point of `cost`: how many calls it leaves out. It is null if that was not counted for every trace.
    unpriced_calls: int | None = None
