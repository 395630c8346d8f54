"""What can be measured: the names of metrics, their aggregates, and the SQL that computes one from cells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple

from evalog.projections.filters.sql import Sql
from evalog.projections.rollups.minutes import (
    OCCASIONAL_METRICS,
    TRACE_METRICS,
    UNPRICED_CALLS,
    metric_names,
)
from evalog.projections.storage.clickhouse import Database
from evalog.projections.visibility import Visibility
from evalog.schemas.errors import InvalidInputError

_AGGREGATES = {
    "count": "sum(count)",
    "sum": "sum(sum)",
    "mean": "sum(sum) / sum(count)",
    "min": "min(min)",
    "max": "max(max)",
}
_SYNONYMS = {"avg": "mean", "median": "p50"}
# Every trace has a latency, so its cells also count traces and errors.
_COUNTS = {
    "traces": "sum(count)",
    "errors": "sumIf(count, error)",
    "error_rate": "sumIf(count, error) / sum(count)",
}
DISTINCT = {"users": "user_id", "sessions": "session_id"}
# A family is all the metrics whose names start with one of these prefixes. Users choose the rest of the name.
FAMILIES = ("scores.", "feedback.", "reviews.", "runs.")
BUILT_IN_METRICS = (*_COUNTS, *TRACE_METRICS, *DISTINCT)


class Measure(NamedTuple):
    """A metric and how to aggregate it.

    `metric` is a full name, or a prefix in FAMILIES to get that whole family.
    """

    metric: str
    aggregate: str | None = None


@dataclass
class MeasureValues:
    """The values of one measure. Each point is (minutes since 1970, group, value).

    `total` is the measure over the whole range and all groups. The group None is `other_groups` groups together.
    """

    total: float | None = None
    points: list[tuple[int, str | None, float]] = field(default_factory=list)
    # How many values each group has.
    sizes: Counter[str | None] = field(default_factory=Counter)
    other_groups: int = 0


ValuesByMeasure = dict[Measure, MeasureValues]


def full_name(database: Database, metric: str, visibility: Visibility) -> str:
    if metric in FAMILIES:
        raise InvalidInputError(f"the metric {metric!r} lacks a name after the dot")
    if metric in (*BUILT_IN_METRICS, *OCCASIONAL_METRICS) or metric.startswith(FAMILIES):
        return metric
    known = metric_names(database, visibility)
    meant = [family + metric for family in FAMILIES if family + metric in known]
    # A reviewer's first click must not make a name ambiguous that an alert or a panel is using.
    meant = [name for name in meant if not name.startswith("reviews.")] or meant
    if len(meant) == 1:
        return meant[0]
    if meant:
        raise InvalidInputError(f"{metric!r} could mean {' or '.join(meant)}; give the full name")
    nearest = get_close_matches(metric, [*BUILT_IN_METRICS, *OCCASIONAL_METRICS, *known], 1, 0)[0]
    raise InvalidInputError(f"unknown metric {metric!r}; the nearest is {nearest!r}")


def _aggregate(measure: Measure) -> str:
    return measure.aggregate or ("sum" if measure.metric == UNPRICED_CALLS else "mean")


def is_additive(measure: Measure) -> bool:
    """Whether the measure is a count or a sum, for which no data means zero."""
    return measure.metric in ("traces", "errors", *DISTINCT) or _aggregate(measure) in ("count", "sum")


def adds_up_over_groups(measure: Measure) -> bool:
    """Whether the groups' values add up to the whole. Distinct counts do not, as one user can be in two groups."""
    return is_additive(measure) and measure.metric not in DISTINCT


def matters_at_both_ends(measure: Measure) -> bool:
    """Whether low may be as bad as high. A metric's name does not tell helpfulness from toxicity."""
    return measure.metric.startswith(FAMILIES) and not is_additive(measure)


def _stored_as(metric: str) -> str:
    return "latency_ms" if metric in _COUNTS else metric


def is_one_of(metrics: Iterable[str], sql: Sql) -> str:
    tests = [
        f"startsWith(metric, '{name}')" if name in FAMILIES else f"metric = {sql.bind(name, 'String')}"
        for name in sorted(set(map(_stored_as, metrics)))
    ]
    return f"({' OR '.join(tests)})"


def served_by(metric: str, measures: Sequence[Measure]) -> Iterator[tuple[int, Measure]]:
    """Yields the place and the full name of each measure that is computed from the cells of a stored metric."""
    for at, each in enumerate(measures):
        if each.metric in FAMILIES and metric.startswith(each.metric):
            yield at, Measure(metric, each.aggregate)
        elif metric == _stored_as(each.metric):
            yield at, each


def values_sql(measures: Sequence[Measure], sql: Sql) -> str:
    """Returns SQL that aggregates cells into the columns `size` and, for each measure, `value_0`, `value_1`, …"""
    levels = {each: level for each in measures if (level := _percentile_level(each)) is not None}
    values = [_aggregate_sql(each) for each in measures]
    if levels:
        # One histogram serves every percentile, and is built only for the metrics that need one.
        ordered, needed = sorted(set(levels.values())), is_one_of((each.metric for each in levels), sql)
        quantiles = (
            f"quantilesExactWeightedArrayIf({', '.join(map(str, ordered))})(buckets, bucket_counts, {needed})"
        )
        for each, level in levels.items():
            quantile = f"{quantiles}[{ordered.index(level) + 1}]"
            values[measures.index(each)] = f"greatest(min(min), least(max(max), {quantile}))"
    return "sum(count) AS size, " + ", ".join(
        f"toFloat64({value}) AS value_{at}" for at, value in enumerate(values)
    )


def _percentile_level(measure: Measure) -> float | None:
    """The level of a percentile, such as 0.95 for p95, or None for any other aggregate."""
    aggregate = _SYNONYMS.get(measure.aggregate or "", measure.aggregate)
    percentile = re.fullmatch(r"p([0-9]{1,2}(?:\.[0-9]{1,3})?)", aggregate or "")
    return float(percentile[1]) / 100 if percentile else None


def _aggregate_sql(measure: Measure) -> str:
    """The SQL that aggregates the measure. It is empty for a percentile, whose SQL `values_sql` writes."""
    metric, aggregate = measure.metric, _SYNONYMS.get(measure.aggregate or "", measure.aggregate)
    if metric in _COUNTS or metric in DISTINCT:
        if aggregate not in ((None, "mean") if metric == "error_rate" else (None, "count", "sum")):
            raise InvalidInputError(f"{metric} has no {aggregate}; leave the aggregate out")
        return _COUNTS.get(metric, "uniqExact(member)")
    if _percentile_level(measure) is not None:
        return ""
    if aggregate not in (None, *_AGGREGATES):
        raise InvalidInputError(
            f"unknown aggregate {aggregate!r}; use {', '.join(_AGGREGATES)} or one like p95"
        )
    return _AGGREGATES[aggregate or _aggregate(measure)]
