"""Time series of any metric: from the rollups where they can answer, otherwise from the traces."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from evalog.projections.filters.sql import Sql
from evalog.projections.filters.syntax import split_path
from evalog.projections.rollups import tiers as rollup_tiers
from evalog.projections.rollups.latecomers import is_latecomer
from evalog.projections.rollups.minutes import (
    BUCKET,
    OCCASIONAL_METRICS,
    TRACE_MEASUREMENTS,
    TRACE_METRICS,
    TRACE_MINUTE,
    UNPRICED_CALLS,
    metric_names,
)
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.projections.visibility import Visibility
from evalog.schemas.api.traces import MetricPoint
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.names import to_datetime

MAX_POINTS = 200_000
# Past this many points, it is quicker to have ClickHouse rank the groups than to fetch them all.
_POINTS_WORTH_FETCHING = 10_000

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
_CELL = "metric, error, count, sum, min, max, buckets, bucket_counts"
_DISTINCT = {"users": "user_id", "sessions": "session_id"}
_ROLLED_UP_GROUPS = {"experiment": "experiment", "model": "model", "status": "if(error, 'error', 'ok')"}
# A family is all the metrics whose names start with one of these prefixes. Users choose the rest of the name.
FAMILIES = ("scores.", "feedback.", "reviews.", "runs.")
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

    `total` is the measure over the whole range and all groups. The group None is `other_groups` groups together.
    """

    total: float | None = None
    points: list[tuple[int, str | None, float]] = field(default_factory=list)
    # How many values each group has.
    sizes: Counter[str | None] = field(default_factory=Counter)
    other_groups: int = 0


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
    *,
    most_groups: int | None = None,
    latecomers: bool = False,
) -> ValuesByMeasure:
    """Reads all the measures in one query, plus one for each count of distinct users or sessions.

    A measure with no data is left out of the result. With `most_groups`, each measure keeps the groups in which
    it is highest, and the rest become one. With `latecomers`, the traces that started before the range also count
    if they ended or were assessed in it.
    """
    traces = traces._replace(
        since=traces.since and traces.since // 60_000 * 60_000,
        until=traces.until and -(-traces.until // 60_000) * 60_000,
        production=True,
    )
    rolled_up = not traces.filter and group_by in (None, *_ROLLED_UP_GROUPS)
    if not rolled_up and any(each.metric.startswith("runs.") for each in measures):
        raise InvalidInputError("run scores take no filter, and group only by experiment")

    def late(some: Sequence[Measure], sql: Sql) -> str | None:
        names = [each.metric for each in some]
        return is_latecomer(traces, names, search.compiler(Sql()), sql) if latecomers else None

    def read(some: Sequence[Measure], source: str, sql: Sql) -> ValuesByMeasure:
        if group_by and most_groups:
            return _read_highest(database, some, every=every, source=source, sql=sql, most=most_groups)
        return _read(database, some, every=every, source=source, sql=sql)

    readings: ValuesByMeasure = {}
    if summed := [each for each in dict.fromkeys(measures) if each.metric not in _DISTINCT]:
        sql = Sql()
        wanted, also = _is_one_of((each.metric for each in summed), sql), late(summed, sql)
        if rolled_up:
            visible = f"{wanted} AND {search.visibility.of_rollups(sql)}"
            source = _rolled_up(database, traces, every=every, group_by=group_by, wanted=visible, sql=sql)
            if also:
                condition = f"{search.condition(traces._replace(since=None), sql)} AND {also}"
                source += f" UNION ALL {_recounted(*_matching(search, condition, group_by, sql), wanted)}"
        else:
            condition = _condition(search, traces, also, sql)
            source = _recounted(*_matching(search, condition, group_by, sql), wanted)
        readings |= read(summed, source, sql)
    for each in {each for each in measures if each.metric in _DISTINCT}:
        sql = Sql()
        keys, rows = _matching(search, _condition(search, traces, late([each], sql), sql), group_by, sql)
        source = f"""SELECT {keys}, '{each.metric}' AS metric, 1 AS count, {_DISTINCT[each.metric]} AS member
                     FROM {rows} WHERE member != ''"""
        readings |= read([each], source, sql)
    return readings


def _condition(search: TraceSearch, traces: TraceQuery, late: str | None, sql: Sql) -> str:
    """A condition for the matching traces that started in the range, or else meet the condition `late`."""
    if late is None:
        return search.condition(traces, sql)
    started = search.condition(TraceQuery(since=traces.since), sql)
    return f"{search.condition(traces._replace(since=None), sql)} AND ({started} OR {late})"


def _stored_as(metric: str) -> str:
    return "latency_ms" if metric in _COUNTS else metric


def _is_one_of(metrics: Iterable[str], sql: Sql) -> str:
    tests = [
        f"startsWith(metric, '{name}')" if name in FAMILIES else f"metric = {sql.bind(name, 'String')}"
        for name in sorted(set(map(_stored_as, metrics)))
    ]
    return f"({' OR '.join(tests)})"


def _values_sql(measures: Sequence[Measure], sql: Sql) -> str:
    """Returns SQL that aggregates cells into the columns `size` and, for each measure, `value_0`, `value_1`, …"""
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
    return "sum(count) AS size, " + ", ".join(
        f"toFloat64({value}) AS value_{at}" for at, value in enumerate(values)
    )


def _served_by(metric: str, measures: Sequence[Measure]) -> Iterator[tuple[int, Measure]]:
    """Yields the place and the full name of each measure that is computed from the cells of a stored metric."""
    for at, each in enumerate(measures):
        if each.metric in FAMILIES and metric.startswith(each.metric):
            yield at, Measure(metric, each.aggregate)
        elif metric == _stored_as(each.metric):
            yield at, each


def _by_step(
    database: Database, *, key: str, values: str, every: int, source: str, sql: Sql, limit: int
) -> dict[Any, list[Sequence[Any]]]:
    """Aggregates the cells of each `key` that the query `source` selects, by step and group and also in total."""
    rows = database.query(
        f"""SELECT {key}, grouping(step) AS whole, step, label, {values}
            FROM (SELECT *, intDiv(minutes, {every}) * {every} AS step FROM ({source}))
            GROUP BY GROUPING SETS (({key}, step, label), ({key}))
            ORDER BY step, label LIMIT {limit + 1}""",
        sql.parameters,
    )
    if len(rows) > limit:
        raise TooLargeError(f"that is more than {limit} points; ask for a longer step or a shorter time")
    by_key = defaultdict(list)
    for row in rows:
        by_key[row[0]].append(row)
    return by_key


def _reading(rows: list[Sequence[Any]], at: int) -> MeasureValues:
    """Collects the values of one measure from rows of `_by_step`."""
    reading = MeasureValues()
    for _, whole, step, label, size, *measured in rows:
        if whole:
            reading.total = measured[at]
        else:
            reading.points.append((step, label, measured[at]))
            reading.sizes[label] += size
    return reading


def _read(
    database: Database,
    measures: Sequence[Measure],
    every: int,
    source: str,
    sql: Sql,
    limit: int = MAX_POINTS,
) -> ValuesByMeasure:
    values = _values_sql(measures, sql)
    found = _by_step(database, key="metric", values=values, every=every, source=source, sql=sql, limit=limit)
    return {
        measure: _reading(rows, at)
        for metric, rows in found.items()
        for at, measure in _served_by(metric, measures)
    }


def _read_highest(
    database: Database, measures: Sequence[Measure], every: int, source: str, sql: Sql, most: int
) -> ValuesByMeasure:
    """Like `_read`, but each measure keeps only the `most` groups in which it is highest over the whole range.

    The cells of the other groups are aggregated together, so their mean, rate or percentile is a true one.
    """
    with suppress(TooLargeError):
        readings = _read(database, measures, every, source, sql, _POINTS_WORTH_FETCHING)
        if all(len(each.sizes) <= most for each in readings.values()):
            return readings
    values = _values_sql(measures, sql)
    # Of groups with the same value, the one with more data ranks higher.
    highest = ", ".join(
        f"arrayMap(top -> cityHash64(top.3), groupArraySorted({most})((-value_{at}, -size, label)))"
        for at in range(len(measures))
    )
    ranked = database.query(
        f"""SELECT metric, count(), [{highest}]
            FROM (SELECT metric, label, {values} FROM ({source}) GROUP BY metric, label) GROUP BY metric""",
        sql.parameters,
    )
    # Measures of one metric keep different groups, so each gets its own copy of the cells, numbered from 1.
    copies: list[tuple[int, Measure, int]] = []
    kept: list[list[int]] = []
    copies_of: dict[str, list[int]] = defaultdict(list)
    for metric, groups, hashes in ranked:
        for at, measure in _served_by(metric, measures):
            copies.append((at, measure, max(groups - most, 0)))
            kept.append(list(hashes[at]))
            copies_of[metric].append(len(copies))
    of_metric = f"{list(copies_of.values())}[indexOf({sql.bind(list(copies_of), 'Array(String)')}, metric)]"
    source = f"""SELECT * REPLACE (if(has({kept}[copy], cityHash64(label)), label, NULL) AS label)
                 FROM (SELECT *, arrayJoin({of_metric}) AS copy FROM ({source}))"""
    found = _by_step(
        database, key="copy", values=values, every=every, source=source, sql=sql, limit=MAX_POINTS
    )
    return {
        measure: replace(_reading(found[copy], at), other_groups=others)
        for copy, (at, measure, others) in enumerate(copies, 1)
    }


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
    return measure.metric in ("traces", "errors", *_DISTINCT) or _aggregate(measure) in ("count", "sum")


def adds_up_over_groups(measure: Measure) -> bool:
    """Whether the groups' values add up to the whole. Distinct counts do not, as one user can be in two groups."""
    return is_additive(measure) and measure.metric not in _DISTINCT


def _percentile_level(measure: Measure) -> float | None:
    """The level of a percentile, such as 0.95 for p95, or None for any other aggregate."""
    aggregate = _SYNONYMS.get(measure.aggregate or "", measure.aggregate)
    percentile = re.fullmatch(r"p([0-9]{1,2}(?:\.[0-9]{1,3})?)", aggregate or "")
    return float(percentile[1]) / 100 if percentile else None


def _aggregate_sql(measure: Measure) -> str:
    """The SQL that aggregates the measure. It is empty for a percentile, whose SQL `_values_sql` writes."""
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
    return _AGGREGATES[aggregate or _aggregate(measure)]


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
    return f"SELECT minutes, {label} AS label, {_CELL} FROM ({cells})"


def _matching(search: TraceSearch, condition: str, group_by: str | None, sql: Sql) -> tuple[str, str]:
    """Returns SQL for the columns `minutes` and `label`, and SQL for the matching traces to select them from."""
    matching = f"FROM traces FINAL WHERE {condition}"
    label, joined = "''", ""
    if group_by:
        operand = search.compiler(sql).operand(split_path(group_by))
        label = operand.as_label()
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
