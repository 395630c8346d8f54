"""The records on which two runs differ."""

from typing import Any, Literal, get_args

import msgspec

from evalog.schemas.lines import LineStatus
from evalog.schemas.values import JsonObject

# How a record changed. Records are listed in this order, and one that changed in several ways takes the first.
#   lost    It had a score and now lacks it.
#   failed  It fails now, and had no score to lose.
#   moved   A score differs, and nothing says which way is better, or its scorer differs too.
#   gained  It lacked a score and now has it.
#   answer  Only its answer differs.
RecordChangeKind = Literal["lost", "failed", "worse", "moved", "better", "gained", "answer"]
RECORD_CHANGE_KINDS: tuple[RecordChangeKind, ...] = get_args(RecordChangeKind)

MAX_CHANGES_PER_PAGE = 100


class ScoreChange(msgspec.Struct):
    """A record's score in each run, as the mean of its trials. It is None where no trial has it."""

    kind: RecordChangeKind
    baseline: float | None
    candidate: float | None


class Answer(msgspec.Struct, kw_only=True):
    """What one run made of a record. Of several trials, it is the one that shows the change best.

    For an evaluation, the line and the outputs are those of the run that it evaluated.
    """

    run_id: str
    number: int
    trials: int
    status: LineStatus
    outputs: Any
    error: str | None
    # Why the scorers gave the scores that changed, by score.
    rationales: dict[str, str]
    trace_id: str | None
    # Addresses in the web app. The server gives paths, and the SDK makes them whole.
    line_url: str
    trace_url: str | None


class ChangedRecord(msgspec.Struct, kw_only=True):
    """`scores` has only those that changed."""

    kind: RecordChangeKind
    record_id: str | None
    inputs: JsonObject
    expectations: Any
    scores: dict[str, ScoreChange]
    baseline: Answer
    candidate: Answer


class ChangedRecordPage(msgspec.Struct):
    """`counts` is over all pages."""

    records: list[ChangedRecord]
    counts: dict[RecordChangeKind, int]
    next_page: str | None
