"""The result of one line of a run, whether a flow or a set of scorers produced it."""

from typing import Any, Literal

import msgspec

from evalog.schemas.limits import MIB
from evalog.schemas.values import JsonObject

MAX_LINE_BYTES = 16 * MIB

EndStatus = Literal["completed", "failed", "cancelled"]
RunStatus = Literal["running", EndStatus]
LineStatus = Literal["completed", "failed", "skipped"]
# Which way a score is better.
Direction = Literal["higher", "lower"]


class ScorerNote(msgspec.Struct, omit_defaults=True, gc=False):
    """What a scorer had to say about a line besides a number."""

    status: LineStatus = "completed"
    rationale: str | None = None
    # Why the scorer failed or skipped the line.
    error: str | None = None


class LineResult(msgspec.Struct, omit_defaults=True, gc=False):
    """One finished line. Every field is plain JSON: no NaN, no half surrogate pair."""

    number: int
    status: LineStatus
    record_id: str | None = None
    inputs: JsonObject = {}
    outputs: Any = None
    # Why the line failed or was skipped.
    error: str | None = None
    # Finite numbers only; true and false are 1 and 0.
    scores: dict[str, float] = {}
    # By scorer or score name. A score that came with no rationale has no note.
    notes: dict[str, ScorerNote] = {}
    duration_ms: float = 0.0
    # The row the line was made from: a file's row, or a record's inputs, expectations, outputs and tags.
    data: JsonObject = {}
    trace_id: str | None = None
    bypassed: list[str] = []
    # What aggregation needs from this line, kept for resuming. None if JSON cannot hold it.
    carried: JsonObject | None = None
    # In an evaluation of a run, a hash of the evaluated line's inputs. It is set only if `data` lacks them.
    base_case: str | None = None
    # Which repeat of its row this is, from 0. The trials of a row have consecutive numbers.
    trial: int = 0
    # What scorers said in a word instead of a number, such as {"tone": "warm"}.
    categories: dict[str, str] = {}
    # The scorer that gave each score or category which is not named after its scorer.
    given_by: dict[str, str] = {}
    # True if the scorers got outputs that JSON cannot hold exactly, such as an object or a tuple.
    converted: bool = False


class LineCounts(msgspec.Struct):
    completed: int = 0
    failed: int = 0
    skipped: int = 0

    def add(self, status: LineStatus, lines: int = 1) -> None:
        setattr(self, status, getattr(self, status) + lines)

    @property
    def total(self) -> int:
        return self.completed + self.failed + self.skipped

    def describe(self, planned: int | None = None) -> str:
        """The counts to show beside a metric, such as "3 of 6 scored, 1 failed, 2 skipped"."""
        return f"{self.completed} of {planned or self.total} scored, {self.failed} failed, {self.skipped} skipped"
