"""The comparison of a run with a baseline."""

from typing import Literal

import msgspec

from evalog.schemas.lines import Direction

Verdict = Literal[
    "regressed", "lost scores", "improved", "no clear change", "too few pairs", "scorer changed"
]


class WorseLine(msgspec.Struct):
    """A record that got worse. With trials, the scores are means and the lines are its best before and worst now."""

    record_id: str | None
    baseline_number: int
    candidate_number: int
    baseline: float
    candidate: float


class LostLine(msgspec.Struct):
    """A line of the candidate that lacks a score which its record has in the baseline."""

    record_id: str | None
    baseline_number: int
    candidate_number: int
    baseline: float


class ScoreComparison(msgspec.Struct, kw_only=True):
    """A pair is a record that has the score in both runs, with its trials averaged.

    `difference` is the mean change over the pairs, and `low` and `high` are its 95% interval.
    """

    pairs: int
    # How many independent pieces of evidence the pairs are. The turns of one conversation are one.
    clusters: int
    # How many records have the score in the baseline, whether or not they are paired.
    baseline_records: int
    # Each run's own mean, as in its statistics.
    baseline_mean: float | None
    candidate_mean: float | None
    # The means over the pairs alone, which are `difference` apart.
    paired_baseline_mean: float | None
    paired_candidate_mean: float | None
    difference: float | None
    low: float | None
    high: float | None
    direction: Direction
    # True when nothing says which way is better. There is no verdict then, and `better` counts the pairs that rose.
    direction_assumed: bool
    better: int
    worse: int
    # Lines that had the score and now lack it, and how many of those lines failed.
    lost: int
    lost_by_failing: int
    # How often chance alone would give such a change, corrected for the number of scores.
    p_value: float | None
    # Whether the score moved by more than chance explains, whichever way.
    changed: bool
    regressed: bool
    verdict: Verdict | None
    # The largest change for the worse that the interval allows. With no direction, it is the largest either way.
    possible_drop: float | None
    # The worst come first.
    worse_lines: list[WorseLine]
    lost_lines: list[LostLine]

    def describe(self) -> str:
        """The verdict, with what it leaves open."""
        if self.verdict is None:
            return "none, as it states no direction"
        if self.verdict == "no clear change" and self.possible_drop:
            worsening = "drop" if self.direction == "higher" else "rise"
            return f"no clear change; a {worsening} of up to {self.possible_drop:.3g} could have been missed"
        return self.verdict


class Comparison(msgspec.Struct):
    """The counts are of records. `changed` were left out because their inputs or expectations differ."""

    baseline_id: str
    candidate_id: str
    pairs: int
    changed: int
    only_baseline: int
    only_candidate: int
    scores: dict[str, ScoreComparison]
    # By each value of the tag that was asked for, and then by score. Records without the tag are under "".
    slices: dict[str, dict[str, ScoreComparison]] = {}
