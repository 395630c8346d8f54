"""Downloading a run's lines as a table."""

from collections.abc import Iterator
from typing import Any, BinaryIO, Literal

from litestar.response import Stream

from evalog.formats.files.sheets.cells import PLAIN_NUMBER, write_cell
from evalog.formats.files.sheets.delimited import write_delimited
from evalog.projections.runs.lines import LineQuery
from evalog.schemas.api.runs import in_column_order, line_columns
from evalog.schemas.limits import MAX_PAGE_SIZE
from evalog.schemas.values import JsonObject, dumps
from evalog.server.access.guard import Access
from evalog.server.http.downloads import download
from evalog.server.http.routes import API, Routes
from evalog.server.runs.service import Runs

routes = Routes(API, tags=["runs"])


def _rows(runs: Runs, query: LineQuery) -> Iterator[JsonObject]:
    page = runs.lines(query, None, 0, MAX_PAGE_SIZE)
    yield from map(line_columns, page.lines)
    while page.next_page:
        page = runs.lines(query, page.next_page, 0, MAX_PAGE_SIZE)
        yield from map(line_columns, page.lines)


def _cell(value: Any) -> str:
    if value is None or value == "":
        return ""
    # Nobody reads this file back into a run, so the answer "8" needs no mark that it is text: it shows as 8 either way.
    if isinstance(value, str) and PLAIN_NUMBER.fullmatch(value):
        return value
    # Scores are there to be calculated with, so they stay numbers even if a spreadsheet rounds them.
    return repr(value) if isinstance(value, float) else write_cell(value, typed=False, guessing=True)


def _table(runs: Runs, query: LineQuery) -> Iterator[list[str]]:
    """The query names the state of each run, so both passes read the same lines."""
    found = dict.fromkeys(name for row in _rows(runs, query) for name in row)
    names = in_column_order(found or ["number"])
    yield list(map(_cell, names))
    for row in _rows(runs, query):
        yield [_cell(row.get(name)) for name in names]


@routes.get(
    "/runs/{run_id:str}/export",
    access=Access.DATA,
    media_type="application/octet-stream",
    description="`evaluation`, `filter` and `sort` are as for the run's lines.",
)
def export_run(
    runs: Runs,
    run_id: str,
    evaluation: list[str] | None = None,
    filter: str | None = None,
    sort: str | None = None,
    format: Literal["jsonl", "csv", "tsv"] = "jsonl",
) -> Stream:
    query = runs.line_query(run_id, evaluation or (), filter, sort)

    def write(file: BinaryIO) -> None:
        if format == "jsonl":
            file.writelines(f"{dumps(row)}\n".encode() for row in _rows(runs, query))
        else:
            write_delimited(file, _table(runs, query), format)

    return download(write, f"{query.run.info.run_id}.{format}")
