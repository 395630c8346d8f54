"""JSON Lines and JSON files, one row in memory at a time."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, TextIO

import msgspec

from evalog.formats.files.json_scanner import (
    MAX_ROW_TEXT,
    SPACE,
    TOO_DEEP,
    TOO_LARGE,
    ValueScanner,
    syntax_fault,
)
from evalog.formats.files.json_wrappers import is_squad_article, key_of_rows, rows_inside, squad_questions
from evalog.formats.files.source import DataFile, Rows, RowSource, first_values
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.records import Record
from evalog.schemas.values import JsonObject, check_value, dumps, loads

_PEEK = 4096


class JsonSource(RowSource):
    """Reads JSON Lines, a JSON array or one object, whichever the file holds, since the extension is often wrong."""

    has_header = False

    def __init__(self, path: Path, *, lines: bool) -> None:
        self.file = DataFile(path)
        self._lines = lines
        self._key_of_rows: str | None = None
        self._rows_inside: list[JsonObject] | None = None
        self._look_for_wrapper()
        with closing(self._parsed_rows()) as rows:
            self.first_row: JsonObject = next((row for _, row in rows), {})
        self._is_squad = is_squad_article(self.first_row)
        with closing(self.rows()) as rows:
            self.examples = first_values(row for _, row in rows)
        self.columns = list(self.examples)

    def rows(self) -> Rows:
        return self._squad_rows() if self._is_squad else self._parsed_rows()

    def _squad_rows(self) -> Rows:
        for line, row in self._parsed_rows():
            for question in squad_questions(row) if is_squad_article(row) else [row]:
                yield line, question

    def _parsed_rows(self) -> Rows:
        if self._rows_inside is not None:
            yield from (
                (number, self._parse(dumps(row), number)) for number, row in enumerate(self._rows_inside, 1)
            )
            return
        with self.file.open_text(newline=None) as text:
            start = _start_of(text)
            if not start and not self._lines and self.file.path.stat().st_size < _PEEK:
                raise self.file.error("the file is empty")
            if self._key_of_rows is not None:
                texts = ValueScanner(text, self.file).items_under(self._key_of_rows)
            elif start.startswith("["):
                texts = ValueScanner(text, self.file).array_items()
            elif self._is_by_lines(start):
                texts = self._split_lines(text)
            else:
                texts = ValueScanner(text, self.file).values()
            for line, row_text in texts:
                yield line, self._parse(row_text, line)

    def _is_by_lines(self, start: str) -> bool:
        return self._lines and not start.startswith("{\n")

    def _look_for_wrapper(self) -> None:
        """Finds the rows of a file that is one object. A line of JSON Lines is a row, unless a key holds rows."""
        with self.file.open_text(newline=None) as text:
            start = _start_of(text)
            if not start.startswith("{"):
                return
            try:
                outline = ValueScanner(text, self.file).outline()
            except InvalidInputError:
                # Reading by lines gives the better account of the fault.
                if self._is_by_lines(start):
                    return
                raise
        if outline is None:
            return
        try:
            self._key_of_rows = key = key_of_rows(outline, any_key=not self._is_by_lines(start))
            if key is None and not self._is_by_lines(start):
                [(_, whole)] = self._parsed_rows()
                self._rows_inside = rows_inside(whole)
        except InvalidInputError as error:
            raise error if "file" in error.details else self.file.error(error) from None
        if key is not None:
            others = ", ".join(repr(other[:60]) for other in list(outline)[:30] if other != key)
            self.remarks = (f"The rows are those under {key!r}." + f" Left out: {others}." * bool(others),)
        elif self._rows_inside is not None:
            self.file.row_word = "row"

    def _split_lines(self, text: TextIO) -> Iterator[tuple[int, str]]:
        for line, row_text in enumerate(iter(lambda: text.readline(MAX_ROW_TEXT), ""), 1):
            if len(row_text) == MAX_ROW_TEXT:
                raise self.file.error(TooLargeError(TOO_LARGE), line)
            if row_text := row_text.strip(SPACE):
                yield line, row_text

    def _parse(self, text: str, line: int) -> JsonObject:
        try:
            row = loads(text)
        except (msgspec.DecodeError, RecursionError) as error:
            raise self._explain(text, line, str(error)) from None
        if not isinstance(row, dict):
            raise self.file.error(f"a row must be a JSON object, not {dumps(row)[:40]}", line)
        return row

    def _explain(self, text: str, line: int, cause: str) -> InvalidInputError:
        """Makes the error for a row that could not be parsed.

        The standard library's parser accepts NaN and half surrogate pairs, so it is used to find the column
        that has one.
        """
        try:
            row = json.loads(text)
        except json.JSONDecodeError as error:
            return self.file.error(syntax_fault(error), line)
        except RecursionError:
            return self.file.error(TOO_DEEP, line)
        except ValueError:
            row = None
        for column, value in row.items() if isinstance(row, dict) else ():
            try:
                check_value(value, column)
            except InvalidInputError as error:
                return self.file.error(error, line, column)
        return self.file.error(f"not valid JSON: {cause}", line)


def _start_of(text: TextIO) -> str:
    start = text.read(_PEEK).lstrip(SPACE)
    text.seek(0)
    return start


def write_json_lines(stream: BinaryIO, records: Iterable[Record]) -> None:
    for record in records:
        stream.write(_one_line(record) + b"\n")


def write_json_array(stream: BinaryIO, records: Iterable[Record]) -> None:
    stream.write(b"[")
    for index, record in enumerate(records):
        stream.write((b",\n" if index else b"\n") + _one_line(record))
    stream.write(b"\n]\n")


def _one_line(record: Record) -> bytes:
    """Escapes the characters that JSON allows raw but that other tools split lines at."""
    text = dumps(record)
    if not text.isascii():
        text = text.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
    return text.encode()
