"""The comparison of a run with a baseline."""

import msgspec

from evalog.schemas.lines import Direction


class WorseLine(msgspec.Struct):
    record_id: str | None
    baseline_number: int
    candidate_number: int
    baseline: float
    candidate: float


class ScoreComparison(msgspec.Struct):
    """`difference` is the candidate's mean minus the baseline's; `low` and `high` are its 95% interval.

    It has `regressed` when the whole interval is on the worse side. `worse_lines` has the worst first.
    """

    pairs: int
    baseline_mean: float | None
    candidate_mean: float | None
    difference: float | None
    low: float | None
    high: float | None
    direction: Direction
    better: int
    worse: int
    regressed: bool
    worse_lines: list[WorseLine]
    # True when nothing says which way is better, so that higher was taken to be.
    direction_assumed: bool = False


class Comparison(msgspec.Struct):
    """`changed` counts the pairs left out because their inputs or expectations differ."""

    baseline_id: str
    candidate_id: str
    pairs: int
    changed: int
    only_baseline: int
    only_candidate: int
    scores: dict[str, ScoreComparison]
