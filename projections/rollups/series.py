"""Aggregating the cells that a query selects into a series for each measure and group."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evalog.projections.filters.sql import Sql
from evalog.projections.rollups.measures import (
    Measure,
    MeasureValues,
    ValuesByMeasure,
    matters_at_both_ends,
    served_by,
    values_sql,
)
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.errors import TooLargeError

MAX_POINTS = 200_000
# Past this many points, it is quicker to have ClickHouse rank the groups than to fetch them all.
_POINTS_WORTH_FETCHING = 10_000


def read_series(
    database: Database,
    measures: Sequence[Measure],
    every: int,
    source: str,
    sql: Sql,
    limit: int = MAX_POINTS,
) -> ValuesByMeasure:
    values = values_sql(measures, sql)
    found = _by_step(database, key="metric", values=values, every=every, source=source, sql=sql, limit=limit)
    return {
        measure: _reading(rows, at)
        for metric, rows in found.items()
        for at, measure in served_by(metric, measures)
    }


def read_ranked_series(
    database: Database, measures: Sequence[Measure], every: int, source: str, sql: Sql, most: int
) -> ValuesByMeasure:
    """Like `read_series`, but each measure keeps only the `most` groups in which it is highest over the whole range.

    Where either end may be the bad one, it keeps the highest half and the lowest half of that number.
    The cells of the other groups are aggregated together, so their mean, rate or percentile is a true one.
    """
    with suppress(TooLargeError):
        readings = read_series(database, measures, every, source, sql, _POINTS_WORTH_FETCHING)
        if all(len(each.sizes) <= most for each in readings.values()):
            return readings
    values = values_sql(measures, sql)
    kept_groups = ", ".join(_kept_hashes(each, f"value_{at}", most) for at, each in enumerate(measures))
    ranked = database.query(
        f"""SELECT metric, count(), [{kept_groups}]
            FROM (SELECT metric, label, {values} FROM ({source}) GROUP BY metric, label) GROUP BY metric""",
        sql.parameters,
    )
    # Measures of one metric keep different groups, so each gets its own copy of the cells, numbered from 1.
    copies: list[tuple[int, Measure, int]] = []
    kept: list[list[int]] = []
    copies_of: dict[str, list[int]] = defaultdict(list)
    for metric, groups, hashes in ranked:
        for at, measure in served_by(metric, measures):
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


def _kept_hashes(measure: Measure, value: str, most: int) -> str:
    """SQL for the hashes of the groups to keep. Of groups with the same value, one with more data comes first."""

    def first(number: int, rank: str) -> str:
        return f"arrayMap(top -> cityHash64(top.3), groupArraySorted({number})(({rank}, -size, label)))"

    if not matters_at_both_ends(measure):
        return first(most, f"-{value}")
    ends = f"arrayConcat({first(most // 2, f'-{value}')}, {first(most, value)})"
    distinct = f"arrayFilter((_, occurrence) -> occurrence = 1, {ends}, arrayEnumerateUniq({ends}))"
    return f"arraySlice({distinct}, 1, {most})"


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
