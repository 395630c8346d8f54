"""CSV and TSV files as grids."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

from evalog.formats.files.sheets.grid import Grid, GridRow, GridRows, find_header, top_rows
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.limits import MAX_RECORD_BYTES, MIB

DELIMITERS = {"csv": ",", "tsv": "\t"}
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?\r?\n?', re.IGNORECASE)
_MOSTLY = 0.6
_LONGEST_LINE = 4 * MAX_RECORD_BYTES
_BAD_QUOTES = 'a quoted cell is not closed properly; inside quotes, write a quote as ""'


class _Dialect(NamedTuple):
    delimiter: str
    quoted: bool = True
    spaced: bool = False
    """Whether a space follows each delimiter, as in `a, b, c`."""


class _Fit(NamedTuple):
    """How well a dialect makes a table of the top of the file."""

    parses: bool = False
    regular: float = 0.0
    """The share of the rows that are as wide as the header."""
    delimiter: str = ""
    spaced: bool = False
    rows: Sequence[GridRow] = ()
    """The header and the rows below it."""

    @property
    def is_table(self) -> bool:
        return self.regular >= _MOSTLY and (self.parses or len(self.rows) > 1)

    @property
    def could_be_title(self) -> bool:
        """Whether the header is prose with a comma, above a blank line."""
        return self.delimiter == "," and len(self.rows) > 1 and self.rows[1][0] > self.rows[0][0] + 1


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
        fits = {dialect: self._fit(dialect) for dialect in [*dialects, _Dialect("\t", quoted=False)]}
        tables = [fit for dialect, fit in fits.items() if fit.is_table and dialect.quoted]
        real = [dialect for dialect in fits if not any(_only_seems(fits[dialect], other) for other in tables)]
        self._dialect = max(real or fits, key=lambda dialect: (fits[dialect].parses, fits[dialect].regular))

    def cells(self) -> GridRows:
        return self._read(self._dialect)

    def _read(self, dialect: _Dialect) -> GridRows:
        with self.open_text(newline="") as text:
            reader = csv.reader(
                self._short_lines(text) if self.is_gzip else text,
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

    def _short_lines(self, text: TextIO) -> Iterator[str]:
        """A small gzip file can hold a line that would not fit in memory."""
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise self.error(
                    TooLargeError(f"the row is larger than {MAX_RECORD_BYTES // MIB} MiB"), number
                )
            yield line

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

    def _fit(self, dialect: _Dialect) -> _Fit:
        top, parses = self._sample(dialect)
        if not top:
            return _Fit()
        header = find_header(top)
        widths = [len(cells) for _, cells in top[header:]]
        regular = widths.count(widths[0]) / len(widths)
        # In a file with one column, a line that happens to contain the delimiter can look like a header below a
        # title.
        stray = header > 0 and (len(widths) == 1 or regular < _MOSTLY)
        if widths[0] == 1 or stray or not (dialect.quoted or regular == 1):
            return _Fit()
        return _Fit(parses, regular, dialect.delimiter, dialect.spaced, top[header:])


def _only_seems(fit: _Fit, other: _Fit) -> bool:
    """Whether a separator only seems to make a table, because each row of another table has it as often.

    The commas of `Where is it?;Soon;12,50` do, if the real header, which has none, is taken for a title.
    """
    if not fit.rows or fit.delimiter == other.delimiter:
        return False
    line, header = fit.rows[0]
    cuts_header = other.delimiter in "".join(header)
    if line > other.rows[0][0]:
        return not other.could_be_title and (cuts_header or fit.regular <= other.regular)
    is_prose = fit.delimiter == "," and all(
        fit.spaced or right.startswith(" ") or (left[-1:].isdigit() and right[:1].isdigit())
        for _, cells in fit.rows[1:]
        for left, right in pairwise(cells)
    )
    return is_prose and other.regular >= fit.regular and (cuts_header or fit.could_be_title)


def write_delimited(stream: BinaryIO, rows: Iterable[list[str]], format: str) -> None:
    # Without the byte order mark Excel reads the file in a legacy encoding.
    stream.write(codecs.BOM_UTF8)
    # Quoting every cell stops a spreadsheet that also splits at ";" from finding a formula inside one.
    text = codecs.getwriter("utf-8")(stream)
    csv.writer(text, delimiter=DELIMITERS[format], quoting=csv.QUOTE_ALL).writerows(rows)
