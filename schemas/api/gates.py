"""What a gate is asked, and its verdict."""

from typing import Annotated

import msgspec

from evalog.schemas.api.comparisons import ScoreComparison
from evalog.schemas.api.runs import Natural

Drop = Annotated[float, msgspec.Meta(ge=0)]


class GateRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Thresholds name a metric, or a score for its mean.

    `scores` limits the checks of scores to those named. `lower` and `higher` name scores in which that is better.
    `max_drop` is the change for the worse that the run must rule out, in every score or by score.
    """

    baseline: str | None = None
    min: dict[str, float] = {}
    max: dict[str, float] = {}
    max_failed: Natural = 0
    max_drop: Drop | dict[str, Drop] | None = None
    scores: list[str] = []
    lower: list[str] = []
    higher: list[str] = []
    allow_changed_scorers: bool = False


class JudgedRun(msgspec.Struct):
    """A run that a verdict rests on. With the seal, anyone can check later that it is still the same."""

    run_id: str
    name: str
    experiment: str | None
    seal: str | None

    def describe(self) -> str:
        return f"{self.name} ({self.run_id}), {f'seal {self.seal}' if self.seal else 'no seal'}"


class GateVerdict(msgspec.Struct, kw_only=True):
    passed: bool
    reasons: list[str]
    # What the verdict rests on and leaves open: for each score, its pairs and the drop that could have been missed.
    notes: list[str] = []
    run: JudgedRun
    baseline: JudgedRun | None = None
    # The scores that were compared with the baseline's.
    scores: dict[str, ScoreComparison] = {}

    def __bool__(self) -> bool:
        return self.passed

    def describe(self) -> list[str]:
        """The verdict as lines of text: the runs, the notes, and then the outcome."""
        runs = [f"Run: {self.run.describe()}"]
        if self.baseline:
            runs.append(f"Baseline: {self.baseline.describe()}")
        return runs + self.notes + ([f"Failed: {reason}" for reason in self.reasons] or ["Passed"])
