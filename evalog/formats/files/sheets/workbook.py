"""xlsx workbooks as grids. openpyxl reads them and XlsxWriter writes them, both a row at a time."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from itertools import chain, count, islice
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile
from zlib import error as ZlibError

import msgspec

from evalog.formats.files.columns.names import Heading
from evalog.formats.files.sheets.cells import PLAIN_NUMBER
from evalog.formats.files.sheets.grid import Grid, GridRows

SHEET_ROWS = 1_048_576
_SHEET_NAME = re.compile(r"records(?: \d+)?")
_NOTES_NAME = re.compile(r"read[ _-]?me|notes?|instructions|about|help|legend|cover", re.IGNORECASE)
# openpyxl leaves these escapes of control characters in the text.
_CONTROL_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_UNREADABLE = (BadZipFile, ZlibError, ParseError, KeyError, EOFError)


class WorkbookGrid(Grid):
    """The cells of a workbook. If a long export spans several worksheets, line numbers continue across them."""

    text_only = False
    _fraction = 0.0

    @property
    def progress(self) -> float:
        return self._fraction

    def name_line(self, line: int) -> str:
        sheet, row = divmod(line - 1, SHEET_ROWS)
        return f"sheet {sheet + 1}, row {row + 1}" if sheet else f"row {line}"

    def cells(self) -> GridRows:
        try:
            with self.path.open("rb") as stream, closing(_load(stream)) as workbook:
                sheets = self._choose_sheets(workbook.worksheets)
                total, done = sum(sheet.max_row or SHEET_ROWS for sheet in sheets), count(1)
                for index, sheet in enumerate(sheets):
                    # Some programs record a wrong size, which would hide rows.
                    sheet.reset_dimensions()
                    with closing(self._formulas(sheet.title, index * SHEET_ROWS + 1)) as formulas:
                        for line, cells in enumerate(sheet.iter_rows(), index * SHEET_ROWS + 1):
                            self._fraction = min(next(done) / total, 1.0)
                            self._refuse_uncalculated(line, cells, formulas)
                            yield line, [self._value(cell, line) for cell in cells]
        except _UNREADABLE:
            raise self.error(
                "the file is not a readable workbook; save it as .xlsx with no password"
            ) from None

    def _choose_sheets(self, sheets: list[Any]) -> list[Any]:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        if named := [sheet for sheet in visible if _SHEET_NAME.fullmatch(sheet.title.lower())]:
            return named
        filled = [sheet for sheet in visible if len(visible) == 1 or _has_cells(sheet)]
        filled = [sheet for sheet in filled if not _NOTES_NAME.fullmatch(sheet.title.strip())] or filled
        if len(filled) > 1:
            titles = ", ".join(repr(sheet.title) for sheet in filled)
            raise self.error(f"several sheets hold data ({titles}); rename the one to read 'records'")
        return filled

    def _formulas(self, title: str, first_line: int) -> GridRows:
        """Reads a sheet again for its formulas, since openpyxl gives either formulas or results but not both."""
        with self.path.open("rb") as stream, closing(_load(stream, results=False)) as workbook:
            workbook[title].reset_dimensions()
            yield from enumerate(workbook[title].iter_rows(), first_line)

    def _refuse_uncalculated(self, line: int, cells: Any, formulas: GridRows) -> None:
        """Raises for a formula with no stored result, as scripts write them. It would be read as an empty cell."""
        # Cells that are not in the file at all have no column.
        empty = [c for c in cells if c.value is None and c.data_type == "n" and hasattr(c, "column")]
        written = next(row for number, row in formulas if number == line) if empty else []
        for cell in empty:
            if written[cell.column - 1].data_type == "f":
                cause = "the formula has no result yet; open the workbook in a spreadsheet and save it"
                raise self.error(cause, line, cell.column_letter)

    def _value(self, cell: Any, line: int) -> Any:
        value = cell.value
        if value is None:
            return ""
        if cell.data_type == "e":
            raise self.error(f"the cell shows the error {value}", line, cell.column_letter)
        if isinstance(value, str):
            return (
                _CONTROL_ESCAPE.sub(lambda found: chr(int(found[1], 16)), value) if "_x" in value else value
            )
        if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
            value = value.date()
        if isinstance(value, date | time | timedelta):
            return msgspec.to_builtins(value)
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value)
        # A number shown with leading zeros is a code, such as 007.
        if type(value) is int and len(shown := cell.number_format) > 1 and not shown.strip("0"):
            return str(value).zfill(len(shown))
        return value


def _load(stream: BinaryIO, *, results: bool = True) -> Any:
    import openpyxl

    # Its warnings are about styles and extensions that would be lost on saving.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return openpyxl.load_workbook(stream, read_only=True, data_only=results, keep_links=False)


def _has_cells(sheet: Any) -> bool:
    return any(value is not None for row in sheet.iter_rows(values_only=True) for value in row)


def write_workbook(stream: BinaryIO, rows: Iterator[list[str]]) -> None:
    """Writes a header and its rows, on as many worksheets as they need."""
    import xlsxwriter

    header = next(rows)
    typed = [Heading.parse(text).typed for text in header]
    with TemporaryDirectory() as scratch:
        workbook = xlsxwriter.Workbook(
            stream, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        # In a cell formatted as text, even what a person types later stays text.
        text = workbook.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        number = workbook.add_format({"valign": "top"})
        bold = workbook.add_format({"num_format": "@", "bold": True, "bottom": 1})
        for sheet_number in count(1):
            sheet = workbook.add_worksheet("records" if sheet_number == 1 else f"records {sheet_number}")
            sheet.set_column(0, len(header) - 1, 40, text)
            sheet.freeze_panes(1, 0)
            for column, heading in enumerate(header):
                sheet.write_string(0, column, heading, bold)
            for row, cells in enumerate(islice(rows, SHEET_ROWS - 1), 1):
                for column, cell in enumerate(cells):
                    if typed[column] and PLAIN_NUMBER.fullmatch(cell):
                        sheet.write_number(row, column, float(cell), number)
                    elif cell:
                        sheet.write_string(row, column, cell, text)
            if (following := next(rows, None)) is None:
                break
            rows = chain([following], rows)
        workbook.close()
