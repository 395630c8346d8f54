"""Queries on the `commits` table. Each one looks only at the commits before a given offset in the log."""

from collections.abc import Collection, Mapping

from evalog.projections.datasets.rows import CommitRow
from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.sequences import batches

_MADE_VERSION = "added + updated + removed > 0"


class Commits:
    """The commits of one dataset whose offset is less than `before`."""

    def __init__(self, database: Database, dataset_id: str, before: int) -> None:
        self._database = database
        self._dataset_id = dataset_id
        self._source = f"FROM commits WHERE dataset_id = {{dataset:String}} AND log_offset < {before}"

    def _select(self, condition: str, limit: int, *, newest: bool, **parameters: object) -> list[CommitRow]:
        return self._database.select(
            CommitRow,
            f"{self._source} AND {condition} "
            f"ORDER BY log_offset {'DESC' if newest else 'ASC'} LIMIT 1 BY log_offset LIMIT {limit}",
            {"dataset": self._dataset_id, **parameters},
        )

    def _last(self, condition: str, **parameters: object) -> CommitRow | None:
        return next(iter(self._select(condition, 1, newest=True, **parameters)), None)

    def head(self) -> CommitRow:
        return self._last("1") or CommitRow.empty(self._dataset_id)

    def with_id(self, commit_id: str) -> CommitRow | None:
        return self._last("commit_id = {id:String}", id=commit_id)

    def id_keys(self) -> list[int]:
        """Returns the `text_key` of each commit's id."""
        sql = f"SELECT CRC32(commit_id) {self._source}"
        return [key for (key,) in self._database.query(sql, {"dataset": self._dataset_id})]

    def with_chain(self, chain: str) -> CommitRow | None:
        return self._last(f"{_MADE_VERSION} AND chain = {{chain:String}}", chain=chain)

    def version_at(self, time: int) -> CommitRow | None:
        return self._last(f"{_MADE_VERSION} AND toUnixTimestamp64Milli(time) <= {time}")

    def versions(self, numbers: Collection[int]) -> dict[int, CommitRow]:
        condition = f"{_MADE_VERSION} AND version IN {{numbers:Array(UInt32)}}"
        rows = self._select(condition, len(numbers), newest=False, numbers=list(numbers))
        return {row.version: row for row in rows}

    def version_range(self, first: int, last: int) -> list[CommitRow]:
        condition = f"{_MADE_VERSION} AND version BETWEEN {first} AND {last}"
        return self._select(condition, max(last - first + 1, 0), newest=False)

    def changes(self, before: int, limit: int) -> list[CommitRow]:
        """The newest commits before an offset, newest first, leaving out those that changed nothing."""
        return self._select(f"changed AND log_offset < {before}", limit, newest=True)


def heads(database: Database, before: Mapping[str, int]) -> dict[str, CommitRow]:
    """Returns the head of each dataset. `before` maps a dataset's id to the first offset to leave out."""
    found = {dataset_id: CommitRow.empty(dataset_id) for dataset_id in before}
    for some in batches(before, IDS_PER_QUERY):
        rows = database.select(
            CommitRow,
            """FROM commits WHERE (dataset_id, log_offset) IN (
                SELECT dataset_id, max(log_offset) FROM commits
                WHERE dataset_id IN {ids:Array(String)}
                    AND log_offset < transform(dataset_id, {ids:Array(String)}, {before:Array(UInt64)}, toUInt64(0))
                GROUP BY dataset_id)""",
            {"ids": some, "before": [before[dataset_id] for dataset_id in some]},
        )
        found.update({row.dataset_id: row for row in rows})
    return found
