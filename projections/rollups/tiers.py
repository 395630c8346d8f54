"""Hours and days merged from the per-minute rollups, so that a long range reads few rows.

Minutes, hours and days are the three tiers, and one merged hour or day is a block. A block's version is
computed from the versions of its minutes, so it rises whenever one of them changes. A block is read only
while its stored version is still the current one. Otherwise its minutes are read, so merging changes how long
an answer takes but never the answer. minutes.py explains cells.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import msgspec

from evalog.projections.storage.clickhouse import Database

HOUR = 60
DAY = 24 * HOUR
# Times here are minutes since 1970, and ClickHouse's DateTime ends at this one.
END_OF_TIME = (1 << 32) // 60

_CELL = ("model", "error", "count", "sum", "min", "max", "buckets", "bucket_counts")


class _Block(msgspec.Struct, frozen=True):
    """An hour or a day. `span` is its length in minutes."""

    span: int
    start: int
    version: int


def _between(since: int, until: int) -> str:
    return f"toUInt32(minute) >= {since * 60} AND toUInt32(minute) < {until * 60}"


def _blocks(database: Database, since: int, until: int) -> tuple[list[_Block], set[_Block]]:
    """Returns the range's blocks with their current versions, days first, and the set of merged blocks."""
    hours = database.query(
        f"""SELECT intDiv(toUInt32(minute), 3600) * {HOUR} AS start, sum(version + 1) FROM rollups FINAL
            WHERE {_between(since, until)} GROUP BY start ORDER BY start"""
    )
    days: Counter[int] = Counter()
    for start, version in hours:
        days[start // DAY * DAY] += version
    merged = database.select(_Block, f"FROM merged_blocks WHERE start >= {since} AND start < {until}")
    current = [_Block(span=DAY, start=start, version=version) for start, version in days.items()]
    current += [_Block(span=HOUR, start=start, version=version) for start, version in hours]
    return current, set(merged)


def _unpacked(columns: tuple[str, ...]) -> str:
    return "ARRAY JOIN " + ", ".join(f"cells.{name} AS {name}" for name in columns)


def cells(database: Database, *, since: int, until: int, step: int, condition: str = "1") -> str:
    """Returns a SELECT of the cells in the range, from the coarsest tiers whose blocks fit inside a `step`.

    `condition` may test the metric and the experiment.
    """
    since, until = (min(max(bound, 0), END_OF_TIME) for bound in (since, until))
    columns = f"experiment, metric, {', '.join(_CELL)}"
    minutes = f"""SELECT toUInt32(intDiv(toUInt32(minute), 60)) AS minutes, {columns}
                  FROM rollups FINAL {_unpacked(("experiment", "metric", *_CELL))}
                  WHERE {_between(since, until)} AND {condition}"""
    if step % HOUR or until - since < HOUR:
        return minutes
    current, merged = _blocks(database, since, until)
    chosen: dict[int, dict[int, int]] = {DAY: {}, HOUR: {}}
    loose_hours = []
    for block in current:
        if block.start // DAY * DAY in chosen[DAY]:
            continue
        if block in merged and step % block.span == 0 and since <= block.start <= until - block.span:
            chosen[block.span][block.start] = block.version
        elif block.span == HOUR:
            loose_hours.append(block.start * 60)
    selects = [
        f"{minutes} AND toUInt32(toStartOfHour(minute)) IN {loose_hours}"
        if loose_hours
        else f"{minutes} AND 0"
    ]
    # A row with an older version is left over from a metric or an experiment that is no longer in the block.
    selects += [
        f"""SELECT start AS minutes, {columns} FROM rollup_blocks FINAL {_unpacked(_CELL)}
            WHERE span = {span} AND start IN {list(versions)} AND {condition}
              AND version >= transform(start, {list(versions)}, {list(versions.values())}, toUInt64(0))"""
        for span, versions in chosen.items()
        if versions
    ]
    return " UNION ALL ".join(selects)


def merge_finished(database: Database, now: int) -> Iterator[None]:
    """Merges the blocks that ended before the minute `now` and have changed. Yields after each statement."""
    current, merged = _blocks(database, 0, now)
    due = [block for block in current if block not in merged and block.start + block.span < now]
    # Hours first, since days are merged from them.
    due.sort(key=lambda block: (block.span, block.start))
    for _, together in groupby(due, key=lambda block: (block.span, block.start // DAY)):
        _merge(database, list(together))
        yield


def _merge(database: Database, blocks: list[_Block]) -> None:
    """Merges blocks of one length.

    Their versions were read before their cells are. If a minute changes in between, the block looks out of
    date and is merged again. It can never look newer than it is.
    """
    span, starts = blocks[0].span, [block.start for block in blocks]
    source = cells(database, since=starts[0], until=starts[-1] + span, step=HOUR if span == DAY else 1)
    if span == HOUR:
        source += f" AND toUInt32(toStartOfHour(minute)) IN {[start * 60 for start in starts]}"
    database.command(
        f"""INSERT INTO rollup_blocks
            SELECT {span}, metric, experiment, block,
                   transform(block, {starts}, {[block.version for block in blocks]}, toUInt64(0)),
                   groupArray((model, error, n, total, least, most, histogram.1, histogram.2))
            FROM (SELECT metric, experiment, intDiv(minutes, {span}) * {span} AS block, model, error,
                         sum(count) AS n, sum(sum) AS total, min(min) AS least, max(max) AS most,
                         sumMap(buckets, bucket_counts) AS histogram
                  FROM ({source}) GROUP BY metric, experiment, block, model, error)
            GROUP BY metric, experiment, block"""
    )
    database.insert("merged_blocks", blocks)
