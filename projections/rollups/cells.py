"""Queries that select cells, from the stored rollups or by recounting traces. See minutes.py for what a cell is."""

from evalog.projections.filters.sql import Sql
from evalog.projections.filters.syntax import split_path
from evalog.projections.rollups import tiers as rollup_tiers
from evalog.projections.rollups.minutes import (
    BUCKET,
    TRACE_MEASUREMENTS,
    TRACE_MINUTE,
)
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.search import TraceQuery, TraceSearch

_CELL = "metric, error, count, sum, min, max, buckets, bucket_counts"
ROLLED_UP_GROUPS = {"experiment": "experiment", "model": "model", "status": "if(error, 'error', 'ok')"}


def rolled_up_cells(
    database: Database, traces: TraceQuery, every: int, group_by: str | None, wanted: str, sql: Sql
) -> str:
    """Returns a SELECT of cells from the stored rollups."""
    if traces.experiment is not None:
        wanted += f" AND experiment = {sql.bind(traces.experiment, 'String')}"
    until = rollup_tiers.END_OF_TIME if traces.until is None else traces.until // 60_000
    cells = rollup_tiers.cells(
        database, since=(traces.since or 0) // 60_000, until=until, step=every, condition=wanted
    )
    label = ROLLED_UP_GROUPS.get(group_by or "", "''")
    return f"SELECT minutes, {label} AS label, {_CELL} FROM ({cells})"


def matching_traces(search: TraceSearch, condition: str, group_by: str | None, sql: Sql) -> tuple[str, str]:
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


def recounted_cells(keys: str, rows: str, wanted: str) -> str:
    """Returns a SELECT that computes cells from the traces, for filters and groups that rollups cannot answer."""
    return f"""SELECT minutes, label, metric, error, count() AS count, sum(value) AS sum, min(value) AS min,
                      max(value) AS max, [{BUCKET}] AS buckets, [count] AS bucket_counts
               FROM (SELECT minutes, label, error, measured.1 AS metric, assumeNotNull(measured.2) AS value
                     FROM (SELECT {keys}, error, arrayJoin({TRACE_MEASUREMENTS}) AS measured FROM {rows})
                     WHERE isNotNull(measured.2) AND {wanted})
               GROUP BY minutes, label, metric, error, buckets"""
