"""CSV and TSV files as grids."""

import codecs
import csv
import re
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from evalog.formats.files.sheets.grid import Grid, GridRow, GridRows, find_header, top_rows
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_RECORD_BYTES

DELIMITERS = {"csv": ",", "tsv": "\t"}
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?\r?\n?', re.IGNORECASE)
_BAD_QUOTES = 'a quoted cell is not closed properly; inside quotes, write a quote as ""'


class _Dialect(NamedTuple):
    delimiter: str
    quoted: bool = True
    spaced: bool = False
    """Whether a space follows each delimiter, as in `a, b, c`."""


class DelimitedGrid(Grid):
    text_only = True
    not_utf8_advice = 'save it with the UTF-8 encoding (in Excel, as "CSV UTF-8" or as .xlsx)'

    def __init__(self, path: Path, format: str) -> None:
        super().__init__(path)
        # The csv module has one limit for the whole process, so it is only ever raised here.
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
        with self.open_text(newline="") as text:
            declared = _DECLARED_DELIMITER.fullmatch(text.readline(16))
        self._declares_delimiter = bool(declared)
        if declared:
            self._dialect = _Dialect(declared[1])
            return
        # csv.Sniffer is confused by titles and by prose, so each dialect is tried. In a tie, the first one wins.
        delimiters = dict.fromkeys(DELIMITERS[format] + ",;\t|")
        dialects = [self._with_spacing(_Dialect(delimiter)) for delimiter in delimiters]
        self._dialect = max([*dialects, _Dialect("\t", quoted=False)], key=self._fit)

    def cells(self) -> GridRows:
        return self._read(self._dialect)

    def _read(self, dialect: _Dialect) -> GridRows:
        with self.open_text(newline="") as text:
            reader = csv.reader(
                text,
                delimiter=dialect.delimiter,
                quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
                skipinitialspace=dialect.spaced,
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

    def _sample(self, dialect: _Dialect) -> tuple[list[GridRow], bool]:
        """Returns the top rows up to the first one that does not parse, and whether they all parsed."""
        rows: list[GridRow] = []
        with closing(self._read(dialect)) as cells, suppress(InvalidInputError):
            rows.extend(top_rows(cells))
            return rows, True
        return rows, False

    def _with_spacing(self, dialect: _Dialect) -> _Dialect:
        """Detects files written like `a, b, c`, where the space after a delimiter is not part of the cell.

        That is assumed if a space follows every delimiter in the header and at least one in the first row.
        """
        top, _ = self._sample(dialect)
        if not top:
            return dialect
        header, *rows = (cells[1:] for _, cells in top[find_header(top) :])
        spaced = bool(header) and all(name.startswith(" ") for name in header)
        spaced &= all(any(cell.startswith(" ") for cell in cells) for cells in rows[:1])
        return dialect._replace(spaced=spaced)

    def _fit(self, dialect: _Dialect) -> tuple[bool, float]:
        """How well the dialect makes a table of the top of the file; more is better."""
        top, parses = self._sample(dialect)
        if not top:
            return False, 0.0
        header = find_header(top)
        widths = [len(cells) for _, cells in top[header:]]
        regular = widths.count(widths[0]) / len(widths)
        # In a file with one column, a line that happens to contain the delimiter can look like a header below a
        # title.
        stray = header > 0 and (len(widths) == 1 or regular < 0.6)
        if widths[0] == 1 or stray or not (dialect.quoted or regular == 1):
            return False, 0.0
        return parses, regular


def write_delimited(stream: BinaryIO, rows: Iterable[list[str]], format: str) -> None:
    # Without the byte order mark Excel reads the file in a legacy encoding.
    stream.write(codecs.BOM_UTF8)
    # Quoting every cell stops a spreadsheet that also splits at ";" from finding a formula inside one.
    text = codecs.getwriter("utf-8")(stream)
    csv.writer(text, delimiter=DELIMITERS[format], quoting=csv.QUOTE_ALL).writerows(rows)
