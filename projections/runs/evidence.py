"""Reading all of a run's lines and the records that they used, a few megabytes at a time."""

from collections.abc import Iterator

from evalog.projections.datasets.reading.records import VersionReader
from evalog.projections.datasets.rows import Revision
from evalog.projections.runs.lines import LineRow, current_lines
from evalog.projections.runs.states import RunState
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.hashes import digest_term, format_digest
from evalog.schemas.limits import MIB
from evalog.schemas.sequences import sized_batches

_SIZES_AT_ONCE = 20_000
_ROWS_AT_ONCE = 5000
_BYTES_AT_ONCE = 8 * MIB


def every_line(database: Database, run: RunState) -> Iterator[LineRow]:
    size, start = "length(inputs) + length(outputs) + length(error) + length(details)", 0
    while sized := database.query(
        f"SELECT number, {size} FROM {current_lines(run, f'number >= {start}', _SIZES_AT_ONCE)} ORDER BY number"
    ):
        for some in sized_batches(sized, lambda row: row[1], _BYTES_AT_ONCE, _ROWS_AT_ONCE):
            lines = current_lines(run, f"number BETWEEN {some[0][0]} AND {some[-1][0]}")
            yield from database.select(LineRow, f"FROM {lines} ORDER BY number")
        start = sized[-1][0] + 1


class UsedRecords(VersionReader):
    """Once `of` has been read to its end, `digest_of_unused` is the rest of the version's digest."""

    digest_of_unused = format_digest(0)

    def of(self, run: RunState) -> Iterator[Revision]:
        used, unused = f"record_id IN (SELECT record_id FROM {current_lines(run)})", 0
        for first in range(0, self._end, _SIZES_AT_ONCE):
            source = self._live(
                "record_id, size, content_hash", f"seq >= {first} AND seq < {first + _SIZES_AT_ONCE}"
            )
            rows = self._database.query(
                f"SELECT seq, size, hex(content_hash), {used} FROM {source} ORDER BY seq",
                self._revisions.parameters,
            )
            unused += sum(digest_term(bytes.fromhex(row[2])) for row in rows if not row[3])
            for some in sized_batches(
                (row for row in rows if row[3]), lambda row: row[1], _BYTES_AT_ONCE, _ROWS_AT_ONCE
            ):
                yield from self._revisions.newest([row[0] for row in some], self.version).values()
        self.digest_of_unused = format_digest(unused)
