"""Time series of any metric: from the rollups where they can answer, otherwise from the traces."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple

from evalog.projections.filters.sql import Sql
from evalog.projections.filters.syntax import split_path
from evalog.projections.rollups import tiers as rollup_tiers
from evalog.projections.rollups.minutes import (
    BUCKET,
    TRACE_MEASUREMENTS,
    TRACE_METRICS,
    TRACE_MINUTE,
    metric_names,
)
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.projections.visibility import Visibility
from evalog.schemas.api.traces import MetricPoint
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.names import to_datetime

MAX_POINTS = 200_000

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
_DISTINCT = {"users": "user_id", "sessions": "session_id"}
_ROLLED_UP_GROUPS = {"experiment": "experiment", "model": "model", "status": "if(error, 'error', 'ok')"}
# A family is all the metrics whose names start with one of these prefixes. Users choose the rest of the name.
FAMILIES = ("scores.", "feedback.", "runs.")
BUILT_IN_METRICS = (*_COUNTS, *TRACE_METRICS, *_DISTINCT)


class MetricQuery(NamedTuple):
    """Asks for one metric in steps of `every` minutes. The bounds of `traces` are widened to whole minutes."""

    metric: str
    aggregate: str | None
    every: int
    group_by: str | None
    traces: TraceQuery


class Measure(NamedTuple):
    """A metric and how to aggregate it.

    `metric` is a full name, or a prefix in FAMILIES to get that whole family.
    """

    metric: str
    aggregate: str | None = None


@dataclass
class MeasureValues:
    """The values of one measure. Each point is (minutes since 1970, group, value).

    `total` is the measure over the whole range and all groups.
    """

    total: float | None = None
    points: list[tuple[int, str, float]] = field(default_factory=list)
    # How many values each group has.
    sizes: Counter[str] = field(default_factory=Counter)


ValuesByMeasure = dict[Measure, MeasureValues]


def query_metric(database: Database, search: TraceSearch, query: MetricQuery) -> list[MetricPoint]:
    """Returns the points in time order. A step with no data has no point."""
    wanted = Measure(full_name(database, query.metric, search.visibility), query.aggregate)
    readings = read_measures(
        database, search, [wanted], every=query.every, group_by=query.group_by, traces=query.traces
    )
    points = readings.get(wanted, MeasureValues()).points
    return [MetricPoint(to_datetime(step * 60_000), label or None, value) for step, label, value in points]


def read_measures(
    database: Database,
    search: TraceSearch,
    measures: Collection[Measure],
    every: int,
    group_by: str | None,
    traces: TraceQuery,
) -> ValuesByMeasure:
    """Reads all the measures in one query, plus one for each count of distinct users or sessions.

    A measure with no data is left out of the result.
    """
    traces = traces._replace(
        since=traces.since and traces.since // 60_000 * 60_000,
        until=traces.until and -(-traces.until // 60_000) * 60_000,
        production=True,
    )
    rolled_up = not traces.filter and group_by in (None, *_ROLLED_UP_GROUPS)
    if not rolled_up and any(each.metric.startswith("runs.") for each in measures):
        raise InvalidInputError("run scores take no filter, and group only by experiment")
    readings: ValuesByMeasure = {}
    if summed := [each for each in measures if each.metric not in _DISTINCT]:
        sql = Sql()
        wanted = _is_one_of((each.metric for each in summed), sql)
        if rolled_up:
            wanted += f" AND {search.visibility.of_rollups(sql)}"
            source = _rolled_up(database, traces, every=every, group_by=group_by, wanted=wanted, sql=sql)
        else:
            keys, rows = _matching(search, traces, group_by, sql)
            source = _recounted(keys=keys, rows=rows, wanted=wanted)
        readings |= _read(database, summed, every=every, source=source, sql=sql)
    for each in {each for each in measures if each.metric in _DISTINCT}:
        sql = Sql()
        keys, rows = _matching(search, traces, group_by, sql)
        source = f"""SELECT {keys}, '{each.metric}' AS metric, 1 AS count, {_DISTINCT[each.metric]} AS member
                     FROM {rows} WHERE member != ''"""
        readings |= _read(database, [each], every=every, source=source, sql=sql)
    return readings


def _stored_as(metric: str) -> str:
    return "latency_ms" if metric in _COUNTS else metric


def _is_one_of(metrics: Iterable[str], sql: Sql) -> str:
    tests = [
        f"startsWith(metric, '{name}')" if name in FAMILIES else f"metric = {sql.bind(name, 'String')}"
        for name in sorted(set(map(_stored_as, metrics)))
    ]
    return f"({' OR '.join(tests)})"


def _read(
    database: Database, measures: Sequence[Measure], every: int, source: str, sql: Sql
) -> ValuesByMeasure:
    """Aggregates the cells that the query `source` selects, by step and group and also in total."""
    measures = list(dict.fromkeys(measures))
    levels = {each: level for each in measures if (level := _percentile_level(each)) is not None}
    values = [_aggregate_sql(each) for each in measures]
    if levels:
        # One histogram serves every percentile, and is built only for the metrics that need one.
        ordered, needed = sorted(set(levels.values())), _is_one_of((each.metric for each in levels), sql)
        quantiles = (
            f"quantilesExactWeightedArrayIf({', '.join(map(str, ordered))})(buckets, bucket_counts, {needed})"
        )
        for each, level in levels.items():
            quantile = f"{quantiles}[{ordered.index(level) + 1}]"
            values[measures.index(each)] = f"greatest(min(min), least(max(max), {quantile}))"
    rows = database.query(
        f"""SELECT metric, grouping(step) AS whole, step, label, sum(count),
                   {", ".join(f"toFloat64({value})" for value in values)}
            FROM (SELECT *, intDiv(minutes, {every}) * {every} AS step FROM ({source}))
            GROUP BY GROUPING SETS ((metric, step, label), (metric))
            ORDER BY step, label LIMIT {MAX_POINTS + 1}""",
        sql.parameters,
    )
    if len(rows) > MAX_POINTS:
        raise TooLargeError(f"that is more than {MAX_POINTS} points; ask for a longer step or a shorter time")
    readings: ValuesByMeasure = {}
    for at, each in enumerate(measures):
        stored, is_family = _stored_as(each.metric), each.metric in FAMILIES
        found: ValuesByMeasure = {}
        for metric, whole, step, label, size, *measured in rows:
            if metric.startswith(stored) if is_family else metric == stored:
                key = Measure(metric, each.aggregate) if is_family else each
                reading = found.get(key) or found.setdefault(key, MeasureValues())
                if whole:
                    reading.total = measured[at]
                else:
                    reading.points.append((step, label, measured[at]))
                    reading.sizes[label] += size
        readings |= found
    return readings


def full_name(database: Database, metric: str, visibility: Visibility) -> str:
    if metric in FAMILIES:
        raise InvalidInputError(f"the metric {metric!r} lacks a name after the dot")
    if metric in BUILT_IN_METRICS or metric.startswith(FAMILIES):
        return metric
    known = metric_names(database, visibility)
    meant = [family + metric for family in FAMILIES if family + metric in known]
    if len(meant) == 1:
        return meant[0]
    if meant:
        raise InvalidInputError(f"{metric!r} could mean {' or '.join(meant)}; give the full name")
    nearest = get_close_matches(metric, [*BUILT_IN_METRICS, *known], 1, 0)[0]
    raise InvalidInputError(f"unknown metric {metric!r}; the nearest is {nearest!r}")


def is_additive(measure: Measure) -> bool:
    """Whether the measure is a count or a sum, for which no data means zero."""
    return measure.metric in ("traces", "errors", *_DISTINCT) or measure.aggregate in ("count", "sum")


def _percentile_level(measure: Measure) -> float | None:
    """The level of a percentile, such as 0.95 for p95, or None for any other aggregate."""
    aggregate = _SYNONYMS.get(measure.aggregate or "", measure.aggregate)
    percentile = re.fullmatch(r"p([0-9]{1,2}(?:\.[0-9]{1,3})?)", aggregate or "")
    return float(percentile[1]) / 100 if percentile else None


def _aggregate_sql(measure: Measure) -> str:
    """The SQL that aggregates the measure. It is empty for a percentile, whose SQL `_read` writes."""
    metric, aggregate = measure.metric, _SYNONYMS.get(measure.aggregate or "", measure.aggregate)
    if metric in _COUNTS or metric in _DISTINCT:
        if aggregate not in ((None, "mean") if metric == "error_rate" else (None, "count", "sum")):
            raise InvalidInputError(f"{metric} has no {aggregate}; leave the aggregate out")
        return _COUNTS.get(metric, "uniqExact(member)")
    if _percentile_level(measure) is not None:
        return ""
    if aggregate not in (None, *_AGGREGATES):
        raise InvalidInputError(
            f"unknown aggregate {aggregate!r}; use {', '.join(_AGGREGATES)} or one like p95"
        )
    return _AGGREGATES[aggregate or "mean"]


def _rolled_up(
    database: Database, traces: TraceQuery, every: int, group_by: str | None, wanted: str, sql: Sql
) -> str:
    """Returns a SELECT of cells from the stored rollups."""
    if traces.experiment is not None:
        wanted += f" AND experiment = {sql.bind(traces.experiment, 'String')}"
    until = rollup_tiers.END_OF_TIME if traces.until is None else traces.until // 60_000
    cells = rollup_tiers.cells(
        database, since=(traces.since or 0) // 60_000, until=until, step=every, condition=wanted
    )
    label = _ROLLED_UP_GROUPS.get(group_by or "", "''")
    return f"SELECT *, {label} AS label FROM ({cells})"


def _matching(search: TraceSearch, traces: TraceQuery, group_by: str | None, sql: Sql) -> tuple[str, str]:
    """Returns SQL for the columns `minutes` and `label`, and SQL for the matching traces to select them from."""
    matching = f"FROM traces FINAL WHERE {search.condition(traces, sql)}"
    label, joined = "''", ""
    if group_by:
        operand = search.compiler(sql).operand(split_path(group_by))
        label = operand.as_text()
        if operand.field.within != "$condition":
            # A trace is grouped by the first of its spans that has the value.
            values = f"SELECT trace_id, argMin({label}, start_ns) AS found FROM trace_parts "
            values += f"WHERE kind = 'span' AND trace_id IN (SELECT trace_id {matching}) AND {label} != '' "
            values += "GROUP BY trace_id"
            label, joined = "found", f"LEFT JOIN ({values}) AS spans USING trace_id"
    return f"{TRACE_MINUTE} AS minutes, {label} AS label", f"(SELECT * {matching}) AS matching {joined}"


def _recounted(keys: str, rows: str, wanted: str) -> str:
    """Returns a SELECT that computes cells from the traces, for filters and groups that rollups cannot answer."""
    return f"""SELECT minutes, label, metric, error, count() AS count, sum(value) AS sum, min(value) AS min,
                      max(value) AS max, [{BUCKET}] AS buckets, [count] AS bucket_counts
               FROM (SELECT minutes, label, error, measured.1 AS metric, assumeNotNull(measured.2) AS value
                     FROM (SELECT {keys}, error, arrayJoin({TRACE_MEASUREMENTS}) AS measured FROM {rows})
                     WHERE isNotNull(measured.2) AND {wanted})
               GROUP BY minutes, label, metric, error, buckets"""
