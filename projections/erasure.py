"""Queries that find everything which holds a record's, a trace's or a user's text. The tables must be at rest."""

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
    """A trace that a record `is_made` from, or that only gave it expectations."""

    trace_id: str
    dataset_id: str
    record_id: str
    is_made: bool


_LINKS = f"""(
    SELECT trace_id, dataset_id, record_id, added AS is_made FROM trace_copies
    UNION ALL SELECT {_PLAIN_ID.format(_SOURCES)} AS trace_id, dataset_id, record_id,
        trace_id = {_PLAIN_ID.format("JSONExtractString(source, 'trace', 'trace_id')")} FROM revisions)"""


def _each(database: Database, sql: str, ids: Collection[str], **parameters: Any) -> Iterator[Sequence[Any]]:
    for some in in_batches(list(ids)):
        yield from database.query(sql, {"ids": some, **parameters})


def links_of_traces(database: Database, trace_ids: Collection[str]) -> set[Link]:
    sql = f"SELECT DISTINCT trace_id, dataset_id, record_id, is_made FROM {_LINKS} WHERE trace_id IN {_IDS}"
    return {
        Link(trace_id=trace_id, dataset_id=dataset_id, record_id=record_id, is_made=is_made)
        for trace_id, dataset_id, record_id, is_made in _each(database, sql, trace_ids)
    }


def source_traces(database: Database, dataset_id: str, record_id: str | None) -> set[str]:
    """Of one record, or of all that the dataset has had."""
    of_record = "1" if record_id is None else "record_id = {record:String}"
    sql = f"SELECT DISTINCT trace_id FROM {_LINKS} WHERE {_OF_DATASET} AND {of_record} AND trace_id != ''"
    return {
        trace_id for (trace_id,) in database.query(sql, {"dataset": dataset_id, "record": record_id or ""})
    }


def traces_of_user(database: Database, user_id: str) -> set[str]:
    """Those that are listed, those that were deleted, and those of which only a dataset's copy is left."""
    rows = database.query(
        """SELECT trace_id FROM traces WHERE user_id = {user:String}
           UNION DISTINCT SELECT trace_id FROM trace_copies
           WHERE user_hash = SHA256(concat('["user","', trace_id, '",', {quoted:String}, ']'))""",
        {"user": user_id, "quoted": dumps(user_id)},
    )
    return {trace_id for (trace_id,) in rows}


def deleted_traces_naming(database: Database, text: str) -> list[str]:
    """A deleted trace has no summary, so only its parts can tell whose it was."""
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
    """Those that made or judged one of the traces, or put its inputs to an app."""
    source = _PLAIN_ID.format("JSONExtractString(details, 'data', 'source', 'trace', 'trace_id')")
    sql = f"{_LINES} trace_id IN {_IDS} OR {source} IN {_IDS}"
    return _lines(_each(database, sql, trace_ids))


def runs_on(database: Database, dataset_id: str) -> set[str]:
    """Also those that named another dataset later."""
    return {run_id for (run_id,) in database.query(_RUNS_ON, {"dataset": dataset_id})}


def lines_without_record(database: Database, run_ids: Collection[str]) -> Iterator[tuple[Line, str]]:
    """Each with its inputs, as JSON."""
    sql = f"SELECT run_id, number, trace_id, inputs FROM run_lines WHERE run_id IN {_IDS} AND record_id = ''"
    return (
        (Line(run_id, number, trace_id), inputs)
        for run_id, number, trace_id, inputs in _each(database, sql, run_ids)
    )


def traces_without_line(database: Database, run_ids: Collection[str]) -> Iterator[Sequence[Any]]:
    """The id of each, and its inputs as JSON."""
    sql = f"""SELECT trace_id, inputs FROM traces WHERE run_id IN {_IDS}
              AND trace_id NOT IN (SELECT trace_id FROM run_lines WHERE run_id IN {_IDS})"""
    return _each(database, sql, run_ids)


def lines_of_records(database: Database, dataset_id: str, record_ids: Collection[str] | None) -> set[Line]:
    """In runs on the dataset; and, for ids that evalog made, in runs on rows that were read out of it."""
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
    """Each line of an evaluation, with the inputs of the record that it was paired with, as JSON."""
    rows = database.query(
        """SELECT number, trace_id, JSONExtractRaw(details, 'data', 'inputs') AS paired FROM run_lines
           WHERE run_id = {run:String} AND paired != ''""",
        {"run": run_id},
    )
    return ((Line(run_id, number, trace_id), inputs) for number, trace_id, inputs in rows)


def revisions_of_records(revisions: Revisions, record_ids: Collection[str]) -> Iterator[Revision]:
    """Each record's are oldest first."""
    rest = (
        f"FROM revisions WHERE {revisions.where} AND record_id IN {_IDS} ORDER BY seq, log_offset, position"
    )
    for some in in_batches(list(record_ids)):
        yield from revisions.database.select(Revision, rest, {**revisions.parameters, "ids": some})


def holders(revisions: Revisions, inputs_keys: list[int]) -> Iterator[Sequence[Any]]:
    """The record id, offset and position of each revision that has one of the keys."""
    sql = f"""SELECT record_id, log_offset, position FROM revisions
              WHERE {revisions.where} AND toString(inputs_key) IN {_IDS}"""
    return _each(revisions.database, sql, list(map(str, inputs_keys)), **revisions.parameters)
