"""Finding the runs and the lines that hold the text of a record or a trace."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec

from evalog.projections.erasure.sql import IDS, OF_DATASET, PLAIN_TRACE_ID, query_in_batches
from evalog.projections.storage.clickhouse import Database
from evalog.projections.visibility import RUN_DATASET


class LineRef(msgspec.Struct, frozen=True):
    """Identifies one line of a run, with the id of its trace if it has one."""

    run_id: str
    number: int
    trace_id: str


_LINES = "SELECT DISTINCT run_id, number, trace_id FROM run_lines WHERE"
_RUNS_ON = f"SELECT DISTINCT run_id FROM runs WHERE {RUN_DATASET} = {{dataset:String}}"


def _lines(rows: Iterable[Sequence[Any]]) -> set[LineRef]:
    return {LineRef(run_id, number, trace_id) for run_id, number, trace_id in rows}


def lines_of_runs(database: Database, run_ids: Collection[str]) -> set[LineRef]:
    return _lines(query_in_batches(database, f"{_LINES} run_id IN {IDS}", run_ids))


def lines_of_traces(database: Database, trace_ids: Collection[str]) -> set[LineRef]:
    """The lines that produced or scored one of the traces, or that ran an app on the inputs of one."""
    source = PLAIN_TRACE_ID.format("JSONExtractString(details, 'data', 'source', 'trace', 'trace_id')")
    sql = f"{_LINES} trace_id IN {IDS} OR {source} IN {IDS}"
    return _lines(query_in_batches(database, sql, trace_ids))


def runs_on(database: Database, dataset_id: str) -> set[str]:
    """The ids of the runs that have ever named the dataset, even if they named another one later."""
    return {run_id for (run_id,) in database.query(_RUNS_ON, {"dataset": dataset_id})}


def lines_without_record(database: Database, run_ids: Collection[str]) -> Iterator[tuple[LineRef, str]]:
    """Yields each line of the runs that has no record id, with its inputs as JSON."""
    sql = f"SELECT run_id, number, trace_id, inputs FROM run_lines WHERE run_id IN {IDS} AND record_id = ''"
    return (
        (LineRef(run_id, number, trace_id), inputs)
        for run_id, number, trace_id, inputs in query_in_batches(database, sql, run_ids)
    )


def traces_without_line(database: Database, run_ids: Collection[str]) -> Iterator[Sequence[Any]]:
    """Yields the id and the inputs, as JSON, of each trace of the runs that none of their lines names."""
    sql = f"""SELECT trace_id, inputs FROM traces WHERE run_id IN {IDS}
              AND trace_id NOT IN (SELECT trace_id FROM run_lines WHERE run_id IN {IDS})"""
    return query_in_batches(database, sql, run_ids)


def lines_of_records(database: Database, dataset_id: str, record_ids: Collection[str] | None) -> set[LineRef]:
    """The lines that were run on the records or, if `record_ids` is None, on any record of the dataset.

    Runs on the dataset are searched. So are runs that name no dataset, since their rows may have been read
    out of this one, but there only ids that evalog generated count: a user's own id could be from anywhere.
    """
    on_none = f"SELECT run_id FROM runs GROUP BY run_id HAVING max({RUN_DATASET}) = ''"
    sql = f"""{_LINES} (run_id IN ({_RUNS_ON})
                        OR startsWith(record_id, 'dr-') AND run_id IN ({on_none})) AND record_id IN"""
    if record_ids is None:
        rows = database.query(
            f"{sql} (SELECT record_id FROM revisions WHERE {OF_DATASET})", {"dataset": dataset_id}
        )
        return _lines(rows)
    return _lines(query_in_batches(database, f"{sql} {IDS}", record_ids, dataset=dataset_id))


def paired_inputs(database: Database, run_id: str) -> Iterator[tuple[LineRef, str]]:
    """Yields each line of an evaluation, with the inputs, as JSON, of the record that it was paired with."""
    rows = database.query(
        """SELECT number, trace_id, JSONExtractRaw(details, 'data', 'inputs') AS paired FROM run_lines
           WHERE run_id = {run:String} AND paired != ''""",
        {"run": run_id},
    )
    return ((LineRef(run_id, number, trace_id), inputs) for number, trace_id, inputs in rows)
