"""The statistics of one run's scores."""

import msgspec

from evalog.schemas.lines import Direction


class Bucket(msgspec.Struct):
    """One bar of a histogram. `low` and `high` are the smallest and the largest value in it."""

    low: float
    high: float
    count: int


class ScoreStatistics(msgspec.Struct):
    """Over the `count` lines that have the score. `low` and `high` bound the mean with 95% confidence."""

    count: int
    mean: float | None
    median: float | None
    stddev: float | None
    low: float | None
    high: float | None
    min: float
    max: float
    direction: Direction
    distribution: list[Bucket]
