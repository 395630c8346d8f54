"""Finding where a dataset's rows differ from those of a fresh replay."""

from typing import Any

from evalog.projections.datasets.rows import CommitRow, Revision, SheetRow, TraceCopy
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.errors import IntegrityError
from evalog.schemas.limits import MIB

# Each table with its row type, and the SQL for a row's version and record id. Where a row has no version,
# that is looked up from its offset.
_TABLES = (
    ("revisions", Revision, "version", "record_id"),
    ("commits", CommitRow, "version", "''"),
    ("trace_copies", TraceCopy, "NULL", "record_id"),
    ("sheet_rows", SheetRow, "NULL", "record_id"),
)
# When matching the rows' hashes needs more memory than this, ClickHouse does it on disk.
_GROUPING_BYTES = 64 * MIB


def first_difference(
    stored: Database, replayed: Database, dataset_id: str, before: int
) -> IntegrityError | None:
    """Returns an error that describes the earliest row in which the two databases differ, or None.

    Exact duplicates of a row are not a difference. A retry leaves them behind, and no read can see them.
    """
    found: list[tuple[Any, ...]] = []
    for table, row_type, version, record_id in _TABLES:
        sides = " UNION ALL ".join(
            f"SELECT {side} AS side, log_offset, {version} AS number, {record_id} AS record, "
            f"SHA256(toString(({', '.join(row_type.__struct_fields__)}))) AS hash FROM {database.name}.{table} "
            f"WHERE dataset_id = {{dataset:String}} AND log_offset < {before}"
            for side, database in ((1, stored), (2, replayed))
        )
        rows = stored.query(
            f"""SELECT log_offset, any(number), record, groupBitOr(seen_on) FROM (
                    SELECT any(log_offset) AS log_offset, any(number) AS number, any(record) AS record,
                           groupBitOr(side) AS seen_on
                    FROM ({sides}) GROUP BY hash HAVING seen_on != 3)
                GROUP BY log_offset, record ORDER BY log_offset, record LIMIT 1
                SETTINGS max_bytes_before_external_group_by = {_GROUPING_BYTES}""",
            {"dataset": dataset_id},
        )
        found += [(*row, table) for row in rows]
    if not found:
        return None
    offset, number, record, sides_seen, table = min(found, key=lambda row: row[0])
    if number is None:
        number = version_at(replayed, dataset_id, offset)
    fault = {1: "has a row that the log does not explain", 2: "lacks a row", 3: "has an altered row"}[
        sides_seen
    ]
    where = f"version {number}" + (f", record {record}" if record else "")
    return IntegrityError(
        f"the tables differ from the log at {where}: {table} {fault}",
        version=number,
        dataset_record_id=record or None,
    )


def version_at(database: Database, dataset_id: str, offset: int) -> int:
    sql = f"SELECT max(version) FROM commits WHERE dataset_id = {{dataset:String}} AND log_offset <= {offset}"
    return int(database.query(sql, {"dataset": dataset_id})[0][0])
