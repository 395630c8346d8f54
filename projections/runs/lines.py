"""The `run_lines` table. A line is a run's result for one row of its data.

Lines are read in pages, together with the results that evaluations of the run gave for them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from evalog.projections.filters.sql import IDS_PER_QUERY, Compiler, FilterField, Sql
from evalog.projections.filters.syntax import split_path
from evalog.projections.runs.states import RunState
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.runs import Line, LineEvaluation
from evalog.schemas.lines import LineStatus
from evalog.schemas.sequences import batches
from evalog.schemas.values import loads

SCORE_PAIRS = "JSONExtractKeysAndValues(scores, 'Float64')"
_CATEGORIES = "JSONExtractRaw(details, 'categories')"

_FIELDS = {
    **{name: FilterField(name, "text") for name in ("record_id", "trace_id", "error")},
    **{name: FilterField(name, "number") for name in ("number", "duration_ms")},
    **{name: FilterField(name, "json") for name in ("inputs", "outputs")},
    "status": FilterField("status", "text", choices=("completed", "failed", "skipped")),
    "text": FilterField("concat(inputs, '\\n', outputs, '\\n', error)", "text"),
    "trial": FilterField("JSONExtractUInt(details, 'trial')", "number"),
    "categories": FilterField(_CATEGORIES, "keyed"),
    "data": FilterField("JSONExtractRaw(details, 'data')", "json"),
}
# Where evaluations are shown, a line that one of them failed on counts as failed, with that error.
_EVALUATED_FIELDS = {
    "status": _FIELDS["status"]._replace(sql="if(any_failed, 'failed', status)"),
    "error": FilterField("all_errors", "text"),
    "categories": FilterField("all_categories", "keyed"),
    "text": FilterField("concat(inputs, '\\n', outputs, '\\n', all_errors)", "text"),
}
_read_details = msgspec.json.Decoder(Line).decode


class LineRow(msgspec.Struct, gc=False):
    run_id: str
    number: int
    log_offset: int
    first_minute: int
    status: LineStatus
    record_id: str
    trace_id: str
    case_hash: str
    duration_ms: float
    scores: str
    inputs: str
    outputs: str
    error: str
    details: str
    cluster: str
    content_hash: bytes
    line_hash: bytes
    erased: bool
    refused: bool

    def line(self) -> Line:
        rest = self.details[1:-1]
        line = _read_details(
            f"""{{"number":{self.number},"status":"{self.status}","scores":{self.scores},"inputs":{self.inputs}
                 {"," if rest else ""}{rest}}}"""
        )
        line.record_id, line.trace_id, line.error = (
            self.record_id or None,
            self.trace_id or None,
            self.error or None,
        )
        line.outputs, line.duration_ms = loads(self.outputs), self.duration_ms
        return line


class LineQuery(NamedTuple):
    """Says which lines of a run to read. `sort` is a field, with "-" before it for descending order.

    The filter and the sort also see the scores and the failures that the runs in `evaluations` gave to each line.
    """

    run: RunState
    evaluations: Sequence[RunState] = ()
    filter: str | None = None
    sort: str | None = None


def current_lines(run: RunState, condition: str = "1", limit: int | None = None) -> str:
    """Returns a subquery for the newest row of each of the run's lines.

    A line that was recorded again has several rows, so `condition` may test only columns in which they all
    agree.
    """
    # Run ids are checked before they reach the log. Written as hex, one cannot break out of its quotes anyway.
    run_id = f"unhex('{run.info.run_id.encode().hex()}')"
    return f"""(SELECT * FROM run_lines WHERE run_id = {run_id} AND log_offset <= {run.offset} AND NOT refused
                AND {condition}
                ORDER BY run_id, number, log_offset DESC LIMIT 1 BY number {f"LIMIT {limit}" if limit else ""})"""


def _merged(column: str) -> str:
    """Joins JSON objects. Of equal keys JSON functions find the first, which is the run's own, or else the newest."""
    members = f"groupArrayIf((rank, substring({column}, 2, length({column}) - 2)), length({column}) > 2)"
    return f"concat('{{', arrayStringConcat(arraySort({members}).2, ','), '}}')"


def _evaluated(query: LineQuery) -> str:
    """A subquery for what the run and its evaluations together made of each line."""
    # The details are large, so they are read only if the query may need them.
    categories = _CATEGORIES if "categories" in f"{query.filter} {query.sort}" else "''"
    columns = f"scores, {categories} AS categories, status, error"
    every = " UNION ALL ".join(
        f"SELECT number, {rank} AS rank, {columns} FROM {current_lines(run)}"
        for rank, run in enumerate((query.run, *query.evaluations))
    )
    errors = "arraySort(groupArrayIf((rank, error), error != '' AND (rank = 0 OR status = 'failed'))).2"
    return f"""(SELECT number, {_merged("scores")} AS all_scores, {_merged("categories")} AS all_categories,
                       max(status = 'failed') AS any_failed, arrayStringConcat({errors}, '; ') AS all_errors
                FROM ({every}) GROUP BY number)"""


def _matching(database: Database, query: LineQuery, sql: Sql) -> tuple[str, Compiler]:
    source, scores, fields = f"{current_lines(query.run)} AS lines", "scores", _FIELDS
    if query.evaluations:
        source += f" JOIN {_evaluated(query)} AS scored USING number"
        scores, fields = "all_scores", _FIELDS | _EVALUATED_FIELDS

    def score_names() -> list[str]:
        return [
            row[0]
            for row in database.query(f"SELECT DISTINCT arrayJoin(JSONExtractKeys({scores})) FROM {source}")
        ]

    compiler = Compiler(fields | {"scores": FilterField(scores, "keyed")}, sql, score_names)
    return f"FROM {source} WHERE {compiler.condition(query.filter)}", compiler


def count_lines(database: Database, query: LineQuery) -> int:
    sql = Sql()
    return int(database.query(f"SELECT count() {_matching(database, query, sql)[0]}", sql.parameters)[0][0])


def read_lines(database: Database, query: LineQuery, start: int, limit: int) -> tuple[list[Line], int | None]:
    """Returns a page of lines, and the `start` of the next page if there is one.

    `start` is a line number or, if the query is sorted, the number of lines to skip.
    """
    sql = Sql()
    if query.sort:
        matching, compiler = _matching(database, query, sql)
        operand = compiler.operand(split_path(query.sort.removeprefix("-")))
        keys = [operand.sql]
        if operand.is_json:
            keys = [f"toFloat64OrNull(JSONExtractRaw({operand.sql}))", operand.as_text()]
        order = ", ".join(
            f"{key} {'DESC' if query.sort.startswith('-') else 'ASC'} NULLS LAST" for key in keys
        )
        rest = f"{matching} ORDER BY {order}, number LIMIT {limit + 1} OFFSET {start}"
    elif query.filter:
        rest = f"{_matching(database, query, sql)[0]} AND number >= {start} ORDER BY number LIMIT {limit + 1}"
    else:
        rest = f"FROM {current_lines(query.run, f'number >= {start}', limit + 1)} ORDER BY number"
    rows = database.select(LineRow, rest, sql.parameters)
    lines = {row.number: row.line() for row in rows[:limit]}
    for run in query.evaluations if lines else ():
        wanted = current_lines(run, "number IN {numbers:Array(UInt64)}")
        for each in map(LineRow.line, database.select(LineRow, f"FROM {wanted}", {"numbers": list(lines)})):
            verdict = LineEvaluation(
                status=each.status,
                scores=each.scores,
                outputs=each.outputs,
                error=each.error,
                notes=each.notes,
                categories=each.categories,
            )
            lines[each.number].evaluations[run.info.run_id] = verdict
    following = None if len(rows) <= limit else start + limit if query.sort else rows[limit].number
    return list(lines.values()), following


class _HashedLine(msgspec.Struct):
    number: int
    line_hash: bytes


def line_hashes(database: Database, run: RunState, numbers: Sequence[int]) -> dict[int, bytes]:
    return {
        row.number: row.line_hash
        for some in batches(numbers, IDS_PER_QUERY)
        for row in database.select(
            _HashedLine, f"FROM {current_lines(run, 'number IN {numbers:Array(UInt64)}')}", {"numbers": some}
        )
    }
