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
from evalog.projections.rollups.latecomers import RUNNING_MS, has_ended, is_latecomer, waits_for_roots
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

    A measure with no data is left out of the result. With `most_groups`, each measure keeps that many groups, and
    the rest become one. With `latecomers`, the traces that started before the range also count if they ended or
    were assessed in it, and requests that are still running have no error rate or latency.
    """
    traces = traces._replace(
        since=traces.since and traces.since // 60_000 * 60_000,
        until=traces.until and -(-traces.until // 60_000) * 60_000,
        production=True,
    )
    rolled_up = not traces.filter and group_by in (None, *ROLLED_UP_GROUPS)
    if not rolled_up and any(each.metric.startswith("runs.") for each in measures):
        raise InvalidInputError("run scores take no filter, and group only by experiment")

    waits = latecomers and waits_for_roots(database, search, traces, [each.metric for each in measures])

    def matching(some: Sequence[Measure], since: int | None, sql: Sql) -> tuple[str, str]:
        """Selects the traces that started from `since` to the end of the range, and the range's latecomers."""
        if not latecomers:
            return matching_traces(search, search.condition(traces, sql), group_by, sql)
        counted = is_latecomer(
            traces, [each.metric for each in some], search.compiler(Sql()), sql, waits=waits
        )
        if since != traces.until:
            counted = f"({search.condition(TraceQuery(since=since), sql)} OR {counted})"
        terms = [search.condition(traces._replace(since=None), sql), counted]
        return matching_traces(
            search, " AND ".join([*terms, has_ended(traces)] if waits else terms), group_by, sql
        )

    def read(some: Sequence[Measure], source: str, sql: Sql) -> ValuesByMeasure:
        if group_by and most_groups:
            return read_ranked_series(database, some, every=every, source=source, sql=sql, most=most_groups)
        return read_series(database, some, every=every, source=source, sql=sql)

    readings: ValuesByMeasure = {}
    if summed := [each for each in dict.fromkeys(measures) if each.metric not in DISTINCT]:
        sql = Sql()
        wanted, sources = is_one_of((each.metric for each in summed), sql), []
        # The rollups answer up to this time. They cannot tell which requests are still running.
        recount_from = traces.until if rolled_up else traces.since
        if rolled_up and waits:
            recount_from = max(traces.since or 0, (traces.until or 0) - RUNNING_MS)
        if rolled_up and not (waits and recount_from == traces.since):
            visible = f"{wanted} AND {search.visibility.of_rollups(sql)}"
            earlier = traces._replace(until=recount_from)
            sources.append(
                rolled_up_cells(database, earlier, every=every, group_by=group_by, wanted=visible, sql=sql)
            )
        if latecomers or not rolled_up:
            sources.append(recounted_cells(*matching(summed, recount_from, sql), wanted))
        readings |= read(summed, " UNION ALL ".join(sources), sql)
    for each in {each for each in measures if each.metric in DISTINCT}:
        sql = Sql()
        keys, rows = matching([each], traces.since, sql)
        source = f"""SELECT {keys}, '{each.metric}' AS metric, 1 AS count, {DISTINCT[each.metric]} AS member
                     FROM {rows} WHERE member != ''"""
        readings |= read([each], source, sql)
    return readings
