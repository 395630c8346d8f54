"""The statistics of one run's scores."""

import msgspec

from evalog.schemas.lines import Direction


class Bucket(msgspec.Struct):
    """One bar of a histogram. `low` and `high` are the smallest and the largest value in it."""

    low: float
    high: float
    count: int


class FlippedRecord(msgspec.Struct):
    """A record whose trials disagree, with each trial's line number and score."""

    record_id: str | None
    numbers: list[int]
    values: list[float]


class ScoreStatistics(msgspec.Struct):
    """`mean` is over records, each with its trials averaged, and `low` and `high` bound it with 95% confidence.

    The other figures are over the `count` lines that have the score.
    """

    count: int
    records: int
    # How many independent pieces of evidence the records are. The turns of one conversation are one.
    clusters: int
    mean: float | None
    median: float | None
    stddev: float | None
    low: float | None
    high: float | None
    min: float
    max: float
    direction: Direction
    # True when nothing says which way is better, so that `direction` means nothing.
    direction_assumed: bool
    distribution: list[Bucket]
    # How many records have trials that disagree. Those that disagree most are listed.
    flipped: int
    flipped_records: list[FlippedRecord]
