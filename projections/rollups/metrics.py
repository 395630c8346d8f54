"""Time series of any metric: from the rollups where they can answer, otherwise from the traces."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from evalog.projections.filters.sql import Sql
from evalog.projections.rollups.cells import (
    ROLLED_UP_GROUPS,
    matching_traces,
    recounted_cells,
    rolled_up_cells,
)
from evalog.projections.rollups.latecomers import is_latecomer
from evalog.projections.rollups.measures import (
    DISTINCT,
    Measure,
    MeasureValues,
    ValuesByMeasure,
    full_name,
    is_one_of,
)
from evalog.projections.rollups.series import read_ranked_series, read_series
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.schemas.api.traces import MetricPoint
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.names import to_datetime


class MetricQuery(NamedTuple):
    """Asks for one metric in steps of `every` minutes. The bounds of `traces` are widened to whole minutes."""

    metric: str
    aggregate: str | None
    every: int
    group_by: str | None
    traces: TraceQuery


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
    rolled_up = not traces.filter and group_by in (None, *ROLLED_UP_GROUPS)
    if not rolled_up and any(each.metric.startswith("runs.") for each in measures):
        raise InvalidInputError("run scores take no filter, and group only by experiment")

    def late(some: Sequence[Measure], sql: Sql) -> str | None:
        names = [each.metric for each in some]
        return is_latecomer(traces, names, search.compiler(Sql()), sql) if latecomers else None

    def read(some: Sequence[Measure], source: str, sql: Sql) -> ValuesByMeasure:
        if group_by and most_groups:
            return read_ranked_series(database, some, every=every, source=source, sql=sql, most=most_groups)
        return read_series(database, some, every=every, source=source, sql=sql)

    readings: ValuesByMeasure = {}
    if summed := [each for each in dict.fromkeys(measures) if each.metric not in DISTINCT]:
        sql = Sql()
        wanted, also = is_one_of((each.metric for each in summed), sql), late(summed, sql)
        if rolled_up:
            visible = f"{wanted} AND {search.visibility.of_rollups(sql)}"
            source = rolled_up_cells(
                database, traces, every=every, group_by=group_by, wanted=visible, sql=sql
            )
            if also:
                condition = f"{search.condition(traces._replace(since=None), sql)} AND {also}"
                source += f" UNION ALL {recounted_cells(*matching_traces(search, condition, group_by, sql), wanted)}"
        else:
            condition = _condition(search, traces, also, sql)
            source = recounted_cells(*matching_traces(search, condition, group_by, sql), wanted)
        readings |= read(summed, source, sql)
    for each in {each for each in measures if each.metric in DISTINCT}:
        sql = Sql()
        keys, rows = matching_traces(
            search, _condition(search, traces, late([each], sql), sql), group_by, sql
        )
        source = f"""SELECT {keys}, '{each.metric}' AS metric, 1 AS count, {DISTINCT[each.metric]} AS member
                     FROM {rows} WHERE member != ''"""
        readings |= read([each], source, sql)
    return readings


def _condition(search: TraceSearch, traces: TraceQuery, late: str | None, sql: Sql) -> str:
    """A condition for the matching traces that started in the range, or else meet the condition `late`."""
    if late is None:
        return search.condition(traces, sql)
    started = search.condition(TraceQuery(since=traces.since), sql)
    return f"{search.condition(traces._replace(since=None), sql)} AND ({started} OR {late})"
