"""Finding the traces of a record, a user or a run, and the records that came from a trace."""

from collections.abc import Collection

import msgspec

from evalog.projections.erasure.sql import IDS, OF_DATASET, PLAIN_TRACE_ID, query_in_batches
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.values import dumps

# The traces that a revision names as the source of its record, and of its own change.
_SOURCES = (
    "arrayJoin(arrayMap(text -> JSONExtractString(text, 'trace', 'trace_id'), [source, change_source]))"
)


class RecordSource(msgspec.Struct, frozen=True):
    """Ties a record to a trace. `is_made` is false if the trace only added expectations to an existing record."""

    trace_id: str
    dataset_id: str
    record_id: str
    is_made: bool


_RECORD_SOURCES = f"""(
    SELECT trace_id, dataset_id, record_id, added AS is_made FROM trace_copies
    UNION ALL SELECT {PLAIN_TRACE_ID.format(_SOURCES)} AS trace_id, dataset_id, record_id,
        trace_id = {PLAIN_TRACE_ID.format("JSONExtractString(source, 'trace', 'trace_id')")} FROM revisions)"""


def records_of_traces(database: Database, trace_ids: Collection[str]) -> set[RecordSource]:
    sql = f"SELECT DISTINCT trace_id, dataset_id, record_id, is_made FROM {_RECORD_SOURCES} WHERE trace_id IN {IDS}"
    return {
        RecordSource(trace_id=trace_id, dataset_id=dataset_id, record_id=record_id, is_made=is_made)
        for trace_id, dataset_id, record_id, is_made in query_in_batches(database, sql, trace_ids)
    }


def source_traces(database: Database, dataset_id: str, record_id: str | None) -> set[str]:
    """The ids of the traces that one record came from or, without a record id, that any record ever came from."""
    of_record = "1" if record_id is None else "record_id = {record:String}"
    sql = f"SELECT DISTINCT trace_id FROM {_RECORD_SOURCES} WHERE {OF_DATASET} AND {of_record} AND trace_id != ''"
    return {
        trace_id for (trace_id,) in database.query(sql, {"dataset": dataset_id, "record": record_id or ""})
    }


def traces_of_user(database: Database, user_id: str) -> set[str]:
    """The ids of the user's traces, including deleted ones and those of which only a dataset's copy is left."""
    rows = database.query(
        """SELECT trace_id FROM traces WHERE user_id = {user:String}
           UNION DISTINCT SELECT trace_id FROM trace_copies
           WHERE user_hash = SHA256(concat('["user","', trace_id, '",', {quoted:String}, ']'))""",
        {"user": user_id, "quoted": dumps(user_id)},
    )
    return {trace_id for (trace_id,) in rows}


def deleted_traces_containing(database: Database, text: str) -> list[str]:
    """The ids of the deleted traces that contain the text.

    A deleted trace has no user in its summary, so only its parts can show whose it was.
    """
    rows = database.query(
        """SELECT DISTINCT trace_id FROM trace_parts
           WHERE trace_id IN (SELECT trace_id FROM trace_parts WHERE kind = 'deletion')
             AND position(concat(attributes, resource, details), {text:String}) > 0""",
        {"text": dumps(text)[1:-1]},
    )
    return [trace_id for (trace_id,) in rows]


def traces_of_runs(database: Database, run_ids: Collection[str]) -> set[str]:
    sql = f"SELECT DISTINCT trace_id FROM traces WHERE run_id IN {IDS}"
    return {trace_id for (trace_id,) in query_in_batches(database, sql, run_ids)}


def known_traces(database: Database, trace_ids: Collection[str]) -> set[str]:
    sql = f"""SELECT trace_id FROM trace_parts WHERE trace_id IN {IDS}
              UNION DISTINCT SELECT trace_id FROM trace_copies WHERE trace_id IN {IDS}"""
    return {trace_id for (trace_id,) in query_in_batches(database, sql, trace_ids)}
