"""Adding chosen traces to a dataset, and previewing that."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from evalog.schemas.api.datasets import CommitOptions, CommitReply, VersionNumber
from evalog.schemas.records import RecordInput
from evalog.schemas.traces import RecordMapping
from evalog.schemas.values import JsonObject

AdditionResult = Literal["added", "updated", "duplicate", "clashed", "unmappable", "missing"]


class ChosenTrace(msgspec.Struct, forbid_unknown_fields=True):
    trace_id: str
    expectations: Annotated[
        JsonObject,
        Meta(
            description='What a person typed for this trace, such as {"expected_response": "…"}. It wins over '
            "whatever is logged on a trace, now or later. Text of only spaces is refused."
        ),
    ] = {}


class AddTraces(CommitOptions, kw_only=True):
    """Makes a redacted record of each trace, all in one version. A trace that makes none does not stop the others.

    A preview takes the same request, and stores nothing.
    """

    traces: list[ChosenTrace]
    mapping: RecordMapping = msgspec.field(default_factory=RecordMapping)
    redact_patterns: Annotated[
        list[str], Meta(description="RE2 patterns to redact on top of the usual ones.")
    ] = []
    redact_typed: Annotated[
        bool,
        Meta(description="Whether to redact the expectations in `traces`. By default they stay as typed."),
    ] = False
    redact_logged: Annotated[
        bool,
        Meta(
            description="Whether to redact the expectations that are logged on the traces. Send false to keep them "
            "as they were typed there; a preview's `redacted_expectations` shows what that would keep."
        ),
    ] = True
    base_version: VersionNumber | None = None


class TraceAddition(msgspec.Struct, kw_only=True):
    """What became of one trace or, in a preview, what would.

    added: it makes a new record.
    updated: a record has its question already, and gets its expectations.
    duplicate: a record has its question already, and it brings nothing new.
    clashed: left out, because only redaction makes its inputs the same as those of another question's record.
    unmappable: left out, because it makes no valid record, as when it has no inputs.
    missing: left out, because there is no such trace, or the caller may not read it.
    """

    trace_id: str
    result: AdditionResult
    reason: Annotated[str, Meta(description="Why the trace is left out, for people. Empty if it is not.")] = (
        ""
    )
    dataset_record_id: Annotated[
        str | None,
        Meta(description="The stored record that it made, updates, repeats or clashes with, if any."),
    ] = None
    other_trace_id: Annotated[
        str | None,
        Meta(description="The source of the record that it updates, repeats or clashes with, if any."),
    ] = None
    record: Annotated[
        RecordInput | None,
        Meta(
            description="Only in a preview: the record that the trace makes, redacted as it would be stored."
        ),
    ] = None
    redacted_expectations: Annotated[
        JsonObject,
        Meta(
            description="Only in a preview: the typed or logged expectations that redaction changes, unredacted."
        ),
    ] = {}
    record_left_out: Annotated[
        bool,
        Meta(
            description="True if the record is not shown, because the preview's would be over 16 MiB with it."
        ),
    ] = False

    @property
    def is_left_out(self) -> bool:
        return self.result in ("clashed", "unmappable", "missing")


class AddedTraces(CommitReply):
    """`traces` has an item for each trace of the request, in its order."""

    traces: list[TraceAddition]
