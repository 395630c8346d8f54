"""CSV and TSV files as grids."""

import codecs
import csv
import re
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from evalog.formats.files.grid import Grid, GridRow, GridRows, find_header, top_rows
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_RECORD_BYTES

DELIMITERS = {"csv": ",", "tsv": "\t"}
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?\r?\n?', re.IGNORECASE)
_BAD_QUOTES = 'a quoted cell is not closed properly; inside quotes, write a quote as ""'


class _Dialect(NamedTuple):
    delimiter: str
    quoted: bool = True


class DelimitedGrid(Grid):
    text_only = True
    not_utf8_advice = 'save it with the UTF-8 encoding (in Excel, as "CSV UTF-8" or as .xlsx)'

    def __init__(self, path: Path, format: str) -> None:
        super().__init__(path)
        # The limit is one for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
        with self.open_text(newline="") as text:
            declared = _DECLARED_DELIMITER.fullmatch(text.readline(16))
        self._declares_delimiter = bool(declared)
        if declared:
            self._dialect = _Dialect(declared[1])
            return
        # csv.Sniffer is thrown by titles and by prose. The first of equally good dialects wins.
        dialects = [_Dialect(delimiter) for delimiter in dict.fromkeys(DELIMITERS[format] + ",;\t|")]
        self._dialect = max([*dialects, _Dialect("\t", quoted=False)], key=self._fit)

    def cells(self) -> GridRows:
        return self._read(self._dialect)

    def _read(self, dialect: _Dialect) -> GridRows:
        with self.open_text(newline="") as text:
            reader = csv.reader(
                text,
                delimiter=dialect.delimiter,
                quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
                strict=True,
            )
            if self._declares_delimiter:
                next(reader)
            line = reader.line_num + 1
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                too_long = "field limit" in str(error)
                raise self.error(
                    f"a cell is too long, or {_BAD_QUOTES}" if too_long else _BAD_QUOTES, line
                ) from None

    def _fit(self, dialect: _Dialect) -> tuple[bool, bool, float]:
        """How well the dialect makes a table of the top of the file; more is better."""
        rows: list[GridRow] = []
        parses = False
        with closing(self._read(dialect)) as cells, suppress(InvalidInputError):
            top_rows(rows.append(row) or row for row in cells)  # type: ignore[func-returns-value]
            parses = True
        if not (top := top_rows(rows)):
            return False, False, 0.0
        widths = [len(cells) for _, cells in top[find_header(top) :]]
        regular = widths.count(widths[0]) / len(widths)
        if widths[0] == 1 or not (dialect.quoted or regular == 1):
            return False, False, 0.0
        return True, parses, regular


def write_delimited(stream: BinaryIO, rows: Iterable[list[str]], format: str) -> None:
    # Without the byte order mark Excel reads the file in a legacy encoding.
    stream.write(codecs.BOM_UTF8)
    # Quoting every cell stops a spreadsheet that also splits at ";" from finding a formula inside one.
    text = codecs.getwriter("utf-8")(stream)
    csv.writer(text, delimiter=DELIMITERS[format], quoting=csv.QUOTE_ALL).writerows(rows)
