"""What a gate is asked, and its verdict."""

import msgspec

from evalog.schemas.api.runs import Natural


class GateRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Thresholds name a metric, or a score for its mean.

    `scores` limits the checks of scores to those named. In those of `lower`, lower is better.
    """

    baseline: str | None = None
    min: dict[str, float] = {}
    max: dict[str, float] = {}
    max_failed: Natural = 0
    scores: list[str] = []
    lower: list[str] = []


class GateVerdict(msgspec.Struct):
    passed: bool
    reasons: list[str]
    # What the verdict rests on: the number of pairs, and any direction that was assumed.
    notes: list[str] = []

    def __bool__(self) -> bool:
        return self.passed
