"""Rollups of traces and runs by the minute.

A row of `rollups` holds one minute of one source, which is a partition of the traces topic or a run. The row
is a list of cells. A cell has the count, sum, minimum, maximum and histogram of one metric, for one
experiment, model and status.

A minute is always recomputed from the deduplicated rows and never added to, so a repeated event cannot count
twice. Before a day's traces expire, its minutes are sealed: they are appended to the `rollups` topic, so that
a rebuild still has them. A row's version is twice the last offset that it covers, plus one once it is sealed.
"""

from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from evalog.projections.filters.sql import Sql
from evalog.projections.rollups import tiers as rollup_tiers
from evalog.projections.storage.clickhouse import Database, Parameters
from evalog.projections.visibility import EVERYTHING, Visibility
from evalog.schemas.events.traces import RollupCell, RollupMinute, RollupsSealed
from evalog.schemas.sequences import batches

MINUTE_NS = 60_000_000_000
_MINUTES_PER_STATEMENT = 5000
_MINUTES_PER_SEAL = 60

# A histogram rounds `value` to three significant digits, which keeps percentiles within 0.5%.
BUCKET = "round(value, toInt16(2 - floor(log10(greatest(abs(value), 1e-100)))))"


def _assessed(column: str) -> str:
    number = "multiIf(pair.2 = 'true', 1., pair.2 = 'false', 0., toFloat64OrNull(pair.2))"
    return f"arrayMap(pair -> (concat('{column}.', pair.1), {number}), JSONExtractKeysAndValuesRaw({column}))"


TOTAL_TOKENS = "coalesce(input_tokens + output_tokens, input_tokens, output_tokens)"
TRACE_METRICS = {name: name for name in ("latency_ms", "input_tokens", "output_tokens", "cost")} | {
    "tokens": TOTAL_TOKENS
}
# These can always be read, but are listed only once a trace has had some. Every trace has a value for
# `unpriced_calls`, even if it is 0, which tells it from those that were sealed before there was such a count.
UNPRICED_CALLS = "unpriced_calls"
OCCASIONAL_METRICS = {name: name for name in ("cached_input_tokens", UNPRICED_CALLS)}
_OWN_MEASUREMENTS = ", ".join(
    f"('{name}', toNullable(toFloat64({sql})))" for name, sql in (TRACE_METRICS | OCCASIONAL_METRICS).items()
)
_ASSESSED = ", ".join(map(_assessed, ("feedback", "scores", "reviews")))
# SQL for every (metric, value) of a row of `traces`. The value is null if the trace does not report it.
TRACE_MEASUREMENTS = f"arrayConcat([{_OWN_MEASUREMENTS}], {_ASSESSED})"
TRACE_MINUTE = f"intDiv(-recency, {MINUTE_NS})"


def recompute(database: Database, measurements: str, parameters: Parameters) -> None:
    """Replaces every minute that the query `measurements` has rows for.

    The query must select minute, source, day, log_offset, experiment, model, error, metric and value. A row
    whose value is null is not counted, but it still raises the minute's version.
    """
    database.command(
        f"""INSERT INTO rollups SELECT minute, source, day, 2 * max(cell_offset), groupArrayIf(cell, counted) FROM (
                SELECT minute, source, day, counted, max(last_offset) AS cell_offset,
                       (experiment, model, error, metric, sum(n), sum(total), min(least), max(most),
                        groupArray(bucket), groupArray(n)) AS cell
                FROM (SELECT minute, source, day, experiment, model, error, metric, counted, {BUCKET} AS bucket,
                             max(log_offset) AS last_offset, count() AS n, sum(value) AS total,
                             min(value) AS least, max(value) AS most
                      FROM (SELECT * EXCEPT value, isNotNull(m.value) AS counted, ifNull(m.value, 0) AS value
                            FROM ({measurements}) AS m)
                      GROUP BY ALL)
                GROUP BY minute, source, day, experiment, model, error, metric, counted)
            GROUP BY minute, source, day""",
        parameters,
    )


def recompute_traces(
    database: Database, partitions: Collection[int], days: Collection[int], minutes: Collection[int]
) -> None:
    """Recomputes the given minutes from `traces`. `minutes` and `days` count from 1970."""
    for some in batches(sorted(minutes), _MINUTES_PER_STATEMENT):
        recompute(
            database,
            f"""SELECT toDateTime(least({TRACE_MINUTE} * 60, 4294967280), 'UTC') AS minute,
                       concat('traces/', toString(log_partition)) AS source, day, log_offset, experiment, model, error,
                       measurement.1 AS metric, if(listed AND run_id = '', measurement.2, NULL) AS value
                FROM traces FINAL ARRAY JOIN {TRACE_MEASUREMENTS} AS measurement
                WHERE ({_ranges(some)}) AND toUInt16(day) IN {{days:Array(UInt16)}}
                  AND log_partition IN {{partitions:Array(UInt16)}}""",
            {"days": list(days), "partitions": list(partitions)},
        )


def _ranges(minutes: list[int]) -> str:
    """A condition on `recency` that selects these minutes: one range for each, or one for all if they are many."""
    spans = [(minute, minute) for minute in minutes] if len(minutes) <= 16 else [(minutes[0], minutes[-1])]
    ranges = (
        f"(recency <= {-first * MINUTE_NS} AND recency > {-(last + 1) * MINUTE_NS})" for first, last in spans
    )
    return f"({' OR '.join(ranges)}) AND {TRACE_MINUTE} IN ({', '.join(map(str, minutes))})"


def metric_names(database: Database, visibility: Visibility = EVERYTHING) -> list[str]:
    sql = Sql()
    cells = rollup_tiers.cells(
        database,
        since=0,
        until=rollup_tiers.END_OF_TIME,
        step=rollup_tiers.DAY,
        condition=visibility.of_rollups(sql),
    )
    listed = f"max > 0 OR metric NOT IN {tuple(OCCASIONAL_METRICS)}"
    names = f"SELECT DISTINCT metric FROM ({cells}) WHERE {listed} ORDER BY metric"
    return [name for (name,) in database.query(names, sql.parameters)]


class _RollupRow(msgspec.Struct):
    minute: int
    source: str
    day: int
    version: int
    cells: list[Any]


def trace_source(partition: int) -> str:
    return f"traces/{partition}"


def sealing_events(database: Database, partition: int, before_day: int) -> Iterator[RollupsSealed]:
    """Yields the events that seal a partition's minutes before `before_day`, unless they are sealed already."""
    source = trace_source(partition)
    rest = (
        f"FROM rollups FINAL WHERE source = '{source}' AND toUInt16(day) < {before_day} AND version % 2 = 0"
    )
    for day, first, last in database.query(
        f"""SELECT day, min(minute), max(minute) FROM (
                SELECT day, minute, intDiv(row_number() OVER (ORDER BY day, minute), {_MINUTES_PER_SEAL}) AS run {rest})
            GROUP BY day, run ORDER BY day, run"""
    ):
        rows = database.select(
            _RollupRow, f"{rest} AND toUInt16(day) = {day} AND minute BETWEEN {first} AND {last}"
        )
        minutes = [
            RollupMinute(
                minute=row.minute,
                log_offset=row.version // 2,
                cells=[RollupCell(**cell) for cell in row.cells],
            )
            for row in rows
        ]
        yield RollupsSealed(source, day, minutes)


def write_sealed(database: Database, events: list[RollupsSealed]) -> None:
    """Stores sealed minutes.

    Their odd version makes them win over the same minute when it is recomputed from traces that have partly
    expired.
    """
    rows = [
        _RollupRow(
            minute=each.minute,
            source=event.source,
            day=event.day,
            version=2 * each.log_offset + 1,
            cells=[msgspec.structs.astuple(cell) for cell in each.cells],
        )
        for event in events
        for each in event.minutes
    ]
    database.insert("rollups", rows)
