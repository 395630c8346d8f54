"""The rows around a sheet's data that are no records: units under the header, and totals at the foot."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from evalog.formats.files.columns.names import RECORD_ID
from evalog.formats.files.source import Rows, RowSource
from evalog.schemas.values import JsonObject

_TOTAL = re.compile(
    r"(?i)\s*(?:(?:grand |sub-? ?)?totals?|sum|average|avg|mean|overall|count|pass rate|summe|gesamt|totale|totaal"
    r"|moyenne|promedio|итого|合计|合計|总计)(?: (?:score|cost|rows|questions|cases|tests|passed))?\s*:?\s*"
)
_NUMBER = re.compile(r"[-+$€£ ]*\d[\d.,'/\s]*(?:%|[$€£]|ms|s)?\s*")
_UNIT = re.compile(
    r"(?i)\([^()]{1,30}\)|\[[^\d\W][^\[\]]{0,30}\]|[%$€£]|ms|secs?|seconds|minutes|hours|days|usd|eur|gbp|tokens|kg|km"
    r"|(?:free )?text|string|number|integer|int|float|bool(?:ean)?|y/n|yes/no|required|optional"
)
_MOST_TOTALS = 5
_LONGEST_LABEL = 30


def without_margins(source: RowSource, remark: Callable[[str], None]) -> Rows:
    """Yields the rows that are data. A remark names each row that is left out, and each that is kept in doubt."""
    rows = _without_units(source, remark)
    above: JsonObject | None = None
    foot: list[tuple[int, JsonObject]] = []
    for line, row in rows:
        if above is not None and len(foot) < _MOST_TOTALS and _total_label(row):
            foot.append((line, row))
        elif foot:
            # Such labels are data in this file, since rows follow them.
            yield from foot
            yield line, row
            yield from rows
            return
        else:
            above = row
            yield line, row
    for line, row in foot:
        place, label = source.file.name_line(line), _total_label(row)
        if above and _only_sums(row, above):
            remark(f"Left out {place}, {label!r}, as a row of totals.")
        else:
            remark(f"Took {place}, {label!r}, for a record. If it is a row of totals, delete it.")
            yield line, row


def _without_units(source: RowSource, remark: Callable[[str], None]) -> Iterator[tuple[int, JsonObject]]:
    rows = source.rows()
    top = list(islice(rows, 2))
    if len(source.columns) > 1 and [_has_only_units(row) for _, row in top] == [True, False]:
        line, row = top.pop(0)
        remark(f"Left out {source.file.name_line(line)}, {_filled(row)[0]!r}, as a row of units.")
    return chain(top, rows)


def _filled(row: JsonObject) -> list[Any]:
    return [cell for cell in row.values() if cell != ""]


def _has_only_units(row: JsonObject) -> bool:
    cells = _filled(row)
    return bool(cells) and all(isinstance(cell, str) and _UNIT.fullmatch(cell.strip()) for cell in cells)


def _total_label(row: JsonObject) -> str | None:
    for cell in row.values():
        if cell != "":
            is_label = isinstance(cell, str) and len(cell) < _LONGEST_LABEL and _TOTAL.fullmatch(cell)
            return cell if is_label and not row.get(RECORD_ID) else None
    return None


def _only_sums(row: JsonObject, above: JsonObject) -> bool:
    """Whether numbers alone follow the label, and the row lacks a cell that the last row of data has."""
    figures = _filled(row)[1:]
    has_gap = any(cell != "" and row.get(column, "") == "" for column, cell in above.items())
    return has_gap and bool(figures) and all(_NUMBER.fullmatch(str(cell)) for cell in figures)
