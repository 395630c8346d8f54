"""Reading the splits of one version, and the groups of records that belong in one split."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from evalog.projections.datasets.reading.records import RECORD_FIELDS, VersionReader
from evalog.projections.datasets.rows import unpack_ledger
from evalog.projections.filters.sql import Compiler, Sql
from evalog.projections.filters.syntax import split_path
from evalog.schemas.api.splits import BY_CONVERSATION, SplitCounts
from evalog.schemas.splits import SPLIT_TAG

_RECORDS_AT_ONCE = 20_000
# A record with no tag for its conversation, as release 0.1.0 captured them, has the one in its trace's copy. An id
# that was redacted to a placeholder tells no conversations apart.
_SESSIONS_OF_COPIES = r"""SELECT record_id, any(session_id) AS copied FROM trace_copies
    WHERE dataset_id = {dataset:String} AND added AND session_id != '' AND NOT match(session_id, '\\[[A-Z_]+\\]')
    GROUP BY record_id"""


class Unassigned(NamedTuple):
    """A record with no split. `group` is empty if it stands alone."""

    record_id: str
    group: str
    inputs_hash: bytes


class SplitReader(VersionReader):
    """A split or a group that is null or empty counts as none."""

    def _records(self, sql: Sql, group_by: str, condition: str = "1") -> str:
        """SQL for the version's records, with the columns seq, record_id, ledger, split and grouped."""
        compiler = Compiler(RECORD_FIELDS, sql)

        def text(field: str) -> str:
            operand = compiler.operand(split_path(field))
            is_null = f"JSONType({operand.sql}) = 'Null'" if operand.is_json else "0"
            return f"if({is_null}, '', {operand.as_text()})"

        columns = f"record_id, ledger, {text(f'tags.{SPLIT_TAG}')} AS split, {text(group_by)} AS own"
        live = f"(SELECT * FROM {self._live(columns, condition)})"
        if group_by != BY_CONVERSATION:
            return f"(SELECT *, own AS grouped FROM {live})"
        return f"""(SELECT seq, record_id, ledger, split, if(own != '', own, copied) AS grouped
                    FROM {live} AS records LEFT JOIN ({_SESSIONS_OF_COPIES}) AS copies USING record_id)"""

    def counts(self, group_by: str) -> SplitCounts:
        sql = Sql(**self._revisions.parameters)
        records = self._records(sql, group_by)
        by_split = f"SELECT split, count() AS size FROM {records} GROUP BY split ORDER BY size DESC, split"
        divided = f"""SELECT count() FROM (SELECT 1 FROM {records} WHERE grouped != '' AND split != ''
                      GROUP BY grouped HAVING min(split) != max(split))"""
        sizes = {row[0]: row[1] for row in self._database.query(by_split, sql.parameters)}
        return SplitCounts(
            version=self.version,
            unassigned=sizes.pop("", 0),
            records=sizes,
            divided_groups=self._database.query(divided, sql.parameters)[0][0],
        )

    def splits_of_groups(self, group_by: str, groups: Collection[str] | None = None) -> dict[str, str]:
        """The split of each group that has one, which is that of its earliest record. None asks for every group."""
        sql = Sql(**self._revisions.parameters)
        wanted = (
            "grouped != ''" if groups is None else f"grouped IN {sql.bind(list(groups), 'Array(String)')}"
        )
        query = f"""SELECT grouped, argMin(split, seq) FROM {self._records(sql, group_by)}
                    WHERE split != '' AND {wanted} GROUP BY grouped"""
        return {row[0]: row[1] for row in self._database.query(query, sql.parameters)}

    def unassigned(self, group_by: str) -> Iterator[list[Unassigned]]:
        for first in range(0, max(self._end, 1), _RECORDS_AT_ONCE):
            sql = Sql(**self._revisions.parameters)
            records = self._records(sql, group_by, f"seq >= {first} AND seq < {first + _RECORDS_AT_ONCE}")
            rows = self._database.query(
                f"SELECT record_id, grouped, hex(ledger) FROM {records} WHERE split = '' ORDER BY seq",
                sql.parameters,
            )
            yield [
                Unassigned(record_id, group, unpack_ledger(bytes.fromhex(ledger)).inputs_hash)
                for record_id, group, ledger in rows
            ]
