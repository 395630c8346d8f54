"""Time series of any metric: from the rollups where they can answer, otherwise from the traces."""

import re
from difflib import get_close_matches
from typing import NamedTuple

from evalog.projections.clickhouse import Database
from evalog.projections.filters.sql import Sql
from evalog.projections.filters.syntax import split_path
from evalog.projections.rollups import (
    BUCKET,
    TRACE_MEASUREMENTS,
    TRACE_METRICS,
    TRACE_MINUTE,
    metric_names,
)
from evalog.projections.traces.search import TraceQuery, TraceSearch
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
_FAMILIES = ("scores.", "feedback.", "runs.")
BUILT_IN_METRICS = (*_COUNTS, *TRACE_METRICS, *_DISTINCT)


class MetricQuery(NamedTuple):
    """`every` is in minutes. The bounds of `traces` are widened to whole minutes."""

    metric: str
    aggregate: str | None
    every: int
    group_by: str | None
    traces: TraceQuery


def query_metric(database: Database, search: TraceSearch, query: MetricQuery) -> list[MetricPoint]:
    """Points in time order. A step with no data has no point."""
    metric = _full_name(database, query.metric)
    traces = query.traces._replace(
        since=query.traces.since and query.traces.since // 60_000 * 60_000,
        until=query.traces.until and -(-query.traces.until // 60_000) * 60_000,
        production=True,
    )
    sql = Sql(metric="latency_ms" if metric in _COUNTS else metric)
    value = _value(metric, query.aggregate)
    if not traces.filter and query.group_by in (None, *_ROLLED_UP_GROUPS) and metric not in _DISTINCT:
        source = _rolled_up(traces, query.group_by, sql)
    elif metric.startswith("runs."):
        raise InvalidInputError("run scores take no filter, and group only by experiment")
    else:
        source = _recounted(search, traces, query.group_by, metric, sql)
    rows = database.query(
        f"""SELECT intDiv(minutes, {query.every}) * {query.every} AS step, label, toFloat64({value}) FROM ({source})
            GROUP BY step, label ORDER BY step, label LIMIT {MAX_POINTS + 1}""",
        sql.parameters,
    )
    if len(rows) > MAX_POINTS:
        raise TooLargeError(f"that is more than {MAX_POINTS} points; ask for a longer step or a shorter time")
    return [MetricPoint(to_datetime(step * 60_000), label or None, value) for step, label, value in rows]


def _full_name(database: Database, metric: str) -> str:
    if metric in BUILT_IN_METRICS or metric.startswith(_FAMILIES):
        return metric
    known = metric_names(database)
    meant = [family + metric for family in _FAMILIES if family + metric in known]
    if len(meant) == 1:
        return meant[0]
    if meant:
        raise InvalidInputError(f"{metric!r} could mean {' or '.join(meant)}; give the full name")
    nearest = get_close_matches(metric, [*BUILT_IN_METRICS, *known], 1, 0)[0]
    raise InvalidInputError(f"unknown metric {metric!r}; the nearest is {nearest!r}")


def _value(metric: str, aggregate: str | None) -> str:
    aggregate = _SYNONYMS.get(aggregate or "", aggregate)
    if metric in _COUNTS or metric in _DISTINCT:
        if aggregate not in ((None, "mean") if metric == "error_rate" else (None, "count", "sum")):
            raise InvalidInputError(f"{metric} has no {aggregate}; leave the aggregate out")
        return _COUNTS.get(metric, "uniqExact(member)")
    if percentile := re.fullmatch(r"p(\d{1,2}(?:\.\d{1,3})?)", aggregate or ""):
        quantile = f"quantileExactWeightedArray({float(percentile[1]) / 100})(buckets, bucket_counts)"
        return f"greatest(min(min), least(max(max), {quantile}))"
    if aggregate not in (None, *_AGGREGATES):
        raise InvalidInputError(
            f"unknown aggregate {aggregate!r}; use {', '.join(_AGGREGATES)} or one like p95"
        )
    return _AGGREGATES[aggregate or "mean"]


def _rolled_up(traces: TraceQuery, group_by: str | None, sql: Sql) -> str:
    terms = ["metric = {metric:String}"]
    if traces.experiment is not None:
        terms.append(f"experiment = {sql.bind(traces.experiment, 'String')}")
    if traces.since is not None:
        terms.append(f"toUInt32(minute) >= {traces.since // 1000}")
    if traces.until is not None:
        terms.append(f"toUInt32(minute) < {traces.until // 1000}")
    label = _ROLLED_UP_GROUPS.get(group_by or "", "''")
    cell = (
        "experiment",
        "model",
        "error",
        "metric",
        "count",
        "sum",
        "min",
        "max",
        "buckets",
        "bucket_counts",
    )
    return f"""SELECT intDiv(toUInt32(minute), 60) AS minutes, {label} AS label, {", ".join(cell)}
               FROM rollups FINAL ARRAY JOIN {", ".join(f"cells.{name} AS {name}" for name in cell)}
               WHERE {" AND ".join(terms)}"""


def _recounted(search: TraceSearch, traces: TraceQuery, group_by: str | None, metric: str, sql: Sql) -> str:
    matching = f"FROM traces FINAL WHERE {search.condition(traces, sql)}"
    label, joined = "''", ""
    if group_by:
        operand = search.compiler(sql).operand(split_path(group_by))
        label = operand.as_text()
        if operand.field.within != "$condition":
            # A trace is grouped by the first of its spans that has the value.
            values = f"SELECT trace_id, argMin({label}, start_ns) AS found FROM trace_parts "
            values += f"WHERE trace_id IN (SELECT trace_id {matching}) AND {label} != '' GROUP BY trace_id"
            label, joined = "found", f"LEFT JOIN ({values}) AS spans USING trace_id"
    rows = f"(SELECT * {matching}) AS matching {joined}"
    keys = f"{TRACE_MINUTE} AS minutes, {label} AS label"
    if metric in _DISTINCT:
        return f"SELECT {keys}, {_DISTINCT[metric]} AS member FROM {rows} WHERE member != ''"
    measured = f"arrayFirst(each -> each.1 = {{metric:String}}, {TRACE_MEASUREMENTS}).2"
    return f"""SELECT minutes, label, error, count() AS count, sum(value) AS sum, min(value) AS min,
                      max(value) AS max, [{BUCKET}] AS buckets, [count] AS bucket_counts
               FROM (SELECT {keys}, error, {measured} AS measured, assumeNotNull(measured) AS value FROM {rows}
                     WHERE isNotNull(measured))
               GROUP BY minutes, label, error, buckets"""
