"""Finding where a dataset's rows differ from those of a fresh replay."""

from evalog.projections.datasets.rows import CommitRow, Revision, SheetRow, TraceCopy
from evalog.projections.storage.clickhouse import Database
from evalog.projections.storage.differences import first_differing_row
from evalog.schemas.errors import IntegrityError

# Each table with its row type, and the SQL for a row's version and record id. Where a row has no version,
# that is looked up from its offset.
_TABLES = (
    ("revisions", Revision, "version", "record_id"),
    ("commits", CommitRow, "version", "''"),
    ("trace_copies", TraceCopy, "NULL", "record_id"),
    ("sheet_rows", SheetRow, "NULL", "record_id"),
)


def first_difference(
    stored: Database, replayed: Database, dataset_id: str, before: int
) -> IntegrityError | None:
    """Returns an error that describes the earliest row in which the two databases differ, or None."""
    condition, parameters = (
        f"dataset_id = {{dataset:String}} AND log_offset < {before}",
        {"dataset": dataset_id},
    )
    found = []
    for table, row_type, version, record_id in _TABLES:
        if row := first_differing_row(
            stored, replayed, table, row_type, condition, parameters, place=record_id, detail=version
        ):
            found.append((row, table))
    if not found:
        return None
    (offset, record, number, fault), table = min(found, key=lambda each: each[0].log_offset)
    if number is None:
        number = version_at(replayed, dataset_id, offset)
    where = f"version {number}" + (f", record {record}" if record else "")
    return IntegrityError(
        f"the tables differ from the log at {where}: {table} {fault}",
        version=number,
        dataset_record_id=record or None,
    )


def version_at(database: Database, dataset_id: str, offset: int) -> int:
    sql = f"SELECT max(version) FROM commits WHERE dataset_id = {{dataset:String}} AND log_offset <= {offset}"
    return int(database.query(sql, {"dataset": dataset_id})[0][0])
