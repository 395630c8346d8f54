"""Reading who did what to a run, and finding where its rows differ from those of a fresh replay."""

import msgspec

from evalog.projections.runs.lines import LineRow
from evalog.projections.runs.states import RunRow, RunState
from evalog.projections.storage.clickhouse import Database
from evalog.projections.storage.differences import first_differing_row
from evalog.schemas.api.run_audit import RunLogEntry
from evalog.schemas.errors import IntegrityError

_read_entry = msgspec.json.Decoder(RunLogEntry).decode


def run_log(database: Database, run: RunState) -> list[RunLogEntry]:
    rows = database.query(
        f"""SELECT log_entry FROM runs WHERE run_id = {{id:String}} AND log_offset <= {run.offset} AND log_entry != ''
            ORDER BY log_offset LIMIT 1 BY log_offset""",
        {"id": run.info.run_id},
    )
    return [_read_entry(row[0]) for row in rows]


def first_difference(stored: Database, replayed: Database, run_id: str, before: int) -> IntegrityError | None:
    condition = f"run_id = {{id:String}} AND log_offset < {before}"
    for table, row_type, number in (("run_lines", LineRow, "number"), ("runs", RunRow, "NULL")):
        found = first_differing_row(
            stored, replayed, table, row_type, condition, {"id": run_id}, place=number
        )
        if found:
            where = "in the run's own facts" if found.place is None else f"at line {found.place}"
            return IntegrityError(
                f"the tables differ from the log {where}: {table} {found.fault}", line=found.place
            )
    return None
