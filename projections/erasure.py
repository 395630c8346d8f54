"""Queries that find every place that holds the text of a record, a trace or a user.

Nothing may write to the tables while they run.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec

from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import Revision
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.parts import in_batches
from evalog.projections.visibility import RUN_DATASET
from evalog.schemas.values import dumps

_IDS = "{ids:Array(String)}"
_OF_DATASET = "dataset_id = {dataset:String}"
# The traces that a revision names as the source of its record, and of its own change.
_SOURCES = (
    "arrayJoin(arrayMap(text -> JSONExtractString(text, 'trace', 'trace_id'), [source, change_source]))"
)
_PLAIN_ID = "lower(replaceRegexpOne({}, '^tr-', ''))"


class Link(msgspec.Struct, frozen=True):
    """Ties a record to a trace. `is_made` is false if the trace only added expectations to an existing record."""

    trace_id: str
    dataset_id: str
    record_id: str
    is_made: bool


_LINKS = f"""(
    SELECT trace_id, dataset_id, record_id, added AS is_made FROM trace_copies
    UNION ALL SELECT {_PLAIN_ID.format(_SOURCES)} AS trace_id, dataset_id, record_id,
        trace_id = {_PLAIN_ID.format("JSONExtractString(source, 'trace', 'trace_id')")} FROM revisions)"""


def _each(database: Database, sql: str, ids: Collection[str], **parameters: Any) -> Iterator[Sequence[Any]]:
    """Runs the query once for each batch of the ids, which it receives as the parameter `ids`."""
    for some in in_batches(list(ids)):
        yield from database.query(sql, {"ids": some, **parameters})


def links_of_traces(database: Database, trace_ids: Collection[str]) -> set[Link]:
    sql = f"SELECT DISTINCT trace_id, dataset_id, record_id, is_made FROM {_LINKS} WHERE trace_id IN {_IDS}"
    return {
        Link(trace_id=trace_id, dataset_id=dataset_id, record_id=record_id, is_made=is_made)
        for trace_id, dataset_id, record_id, is_made in _each(database, sql, trace_ids)
    }


def source_traces(database: Database, dataset_id: str, record_id: str | None) -> set[str]:
    """The ids of the traces that one record came from or, without a record id, that any record ever came from."""
    of_record = "1" if record_id is None else "record_id = {record:String}"
    sql = f"SELECT DISTINCT trace_id FROM {_LINKS} WHERE {_OF_DATASET} AND {of_record} AND trace_id != ''"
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


def deleted_traces_naming(database: Database, text: str) -> list[str]:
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
    sql = f"SELECT DISTINCT trace_id FROM traces WHERE run_id IN {_IDS}"
    return {trace_id for (trace_id,) in _each(database, sql, run_ids)}


def known_traces(database: Database, trace_ids: Collection[str]) -> set[str]:
    sql = f"""SELECT trace_id FROM trace_parts WHERE trace_id IN {_IDS}
              UNION DISTINCT SELECT trace_id FROM trace_copies WHERE trace_id IN {_IDS}"""
    return {trace_id for (trace_id,) in _each(database, sql, trace_ids)}


class Line(msgspec.Struct, frozen=True):
    """Identifies one line of a run, with the id of its trace if it has one."""

    run_id: str
    number: int
    trace_id: str


_LINES = "SELECT DISTINCT run_id, number, trace_id FROM run_lines WHERE"
_RUNS_ON = f"SELECT DISTINCT run_id FROM runs WHERE {RUN_DATASET} = {{dataset:String}}"


def _lines(rows: Iterable[Sequence[Any]]) -> set[Line]:
    return {Line(run_id, number, trace_id) for run_id, number, trace_id in rows}


def lines_of_runs(database: Database, run_ids: Collection[str]) -> set[Line]:
    return _lines(_each(database, f"{_LINES} run_id IN {_IDS}", run_ids))


def lines_of_traces(database: Database, trace_ids: Collection[str]) -> set[Line]:
    """The lines that produced or scored one of the traces, or that ran an app on the inputs of one."""
    source = _PLAIN_ID.format("JSONExtractString(details, 'data', 'source', 'trace', 'trace_id')")
    sql = f"{_LINES} trace_id IN {_IDS} OR {source} IN {_IDS}"
    return _lines(_each(database, sql, trace_ids))


def runs_on(database: Database, dataset_id: str) -> set[str]:
    """The ids of the runs that have ever named the dataset, even if they named another one later."""
    return {run_id for (run_id,) in database.query(_RUNS_ON, {"dataset": dataset_id})}


def lines_without_record(database: Database, run_ids: Collection[str]) -> Iterator[tuple[Line, str]]:
    """Yields each line of the runs that has no record id, with its inputs as JSON."""
    sql = f"SELECT run_id, number, trace_id, inputs FROM run_lines WHERE run_id IN {_IDS} AND record_id = ''"
    return (
        (Line(run_id, number, trace_id), inputs)
        for run_id, number, trace_id, inputs in _each(database, sql, run_ids)
    )


def traces_without_line(database: Database, run_ids: Collection[str]) -> Iterator[Sequence[Any]]:
    """Yields the id and the inputs, as JSON, of each trace of the runs that none of their lines names."""
    sql = f"""SELECT trace_id, inputs FROM traces WHERE run_id IN {_IDS}
              AND trace_id NOT IN (SELECT trace_id FROM run_lines WHERE run_id IN {_IDS})"""
    return _each(database, sql, run_ids)


def lines_of_records(database: Database, dataset_id: str, record_ids: Collection[str] | None) -> set[Line]:
    """The lines that were run on the records or, if `record_ids` is None, on any record of the dataset.

    Runs on the dataset are searched. So are runs that name no dataset, since their rows may have been read
    out of this one, but there only ids that evalog generated count: a user's own id could be from anywhere.
    """
    on_none = f"SELECT run_id FROM runs GROUP BY run_id HAVING max({RUN_DATASET}) = ''"
    sql = f"""{_LINES} (run_id IN ({_RUNS_ON})
                        OR startsWith(record_id, 'dr-') AND run_id IN ({on_none})) AND record_id IN"""
    if record_ids is None:
        rows = database.query(
            f"{sql} (SELECT record_id FROM revisions WHERE {_OF_DATASET})", {"dataset": dataset_id}
        )
        return _lines(rows)
    return _lines(_each(database, f"{sql} {_IDS}", record_ids, dataset=dataset_id))


def paired_inputs(database: Database, run_id: str) -> Iterator[tuple[Line, str]]:
    """Yields each line of an evaluation, with the inputs, as JSON, of the record that it was paired with."""
    rows = database.query(
        """SELECT number, trace_id, JSONExtractRaw(details, 'data', 'inputs') AS paired FROM run_lines
           WHERE run_id = {run:String} AND paired != ''""",
        {"run": run_id},
    )
    return ((Line(run_id, number, trace_id), inputs) for number, trace_id, inputs in rows)


def revisions_of_records(revisions: Revisions, record_ids: Collection[str]) -> Iterator[Revision]:
    """Yields every revision of the records. The revisions of one record come oldest first."""
    rest = (
        f"FROM revisions WHERE {revisions.where} AND record_id IN {_IDS} ORDER BY seq, log_offset, position"
    )
    for some in in_batches(list(record_ids)):
        yield from revisions.database.select(Revision, rest, {**revisions.parameters, "ids": some})


def holders(revisions: Revisions, inputs_keys: list[int]) -> Iterator[Sequence[Any]]:
    """Yields the record id, offset and position of each revision whose `inputs_key` is one of the keys."""
    sql = f"""SELECT record_id, log_offset, position FROM revisions
              WHERE {revisions.where} AND toString(inputs_key) IN {_IDS}"""
    return _each(revisions.database, sql, list(map(str, inputs_keys)), **revisions.parameters)
