"""JSON Lines and JSON arrays, one row in memory at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, TextIO

import msgspec

from evalog.formats.files.source import DataFile, Rows, RowSource
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.limits import MAX_DEPTH, MAX_RECORD_BYTES, MAX_REQUEST_BYTES, MIB
from evalog.schemas.records import Record
from evalog.schemas.values import JsonObject, check_value, dumps, loads

_PEEK = 4096
_CHUNK = MIB // 4
# Indentation and escapes can make a record's text several times its stored size.
_MAX_ROW_TEXT = MAX_REQUEST_BYTES // 2
_TOO_LARGE = f"the row is larger than {MAX_RECORD_BYTES // MIB} MiB"
_TOO_DEEP = f"the row is nested more than {MAX_DEPTH} levels deep"
# Joining files that each start with a byte order mark leaves marks between rows.
_SPACE = " \t\r\n\ufeff"
_NOT_SPACE = re.compile(f"[^{_SPACE}]")


class JsonSource(RowSource):
    """Reads JSON Lines or a JSON array, whichever the file holds, since the extension is often wrong."""

    has_header = False

    def __init__(self, path: Path, *, lines: bool) -> None:
        self.file = DataFile(path)
        self._lines = lines
        with closing(self.rows()) as rows:
            self.first_row: JsonObject = next((row for _, row in rows), {})
        self.columns = list(self.first_row)

    def rows(self) -> Rows:
        with self.file.open_text(newline=None) as text:
            start = text.read(_PEEK).lstrip(_SPACE)
            text.seek(0)
            if not start and not self._lines and self.file.path.stat().st_size < _PEEK:
                raise self.file.error("the file is empty")
            if start.startswith("["):
                texts = _ValueScanner(text, self.file).array_items()
            elif self._lines and not start.startswith("{\n"):
                texts = self._split_lines(text)
            else:
                texts = self._refuse_wrapper(_ValueScanner(text, self.file).values())
            for line, row_text in texts:
                yield line, self._parse(row_text, line)

    def _split_lines(self, text: TextIO) -> Iterator[tuple[int, str]]:
        for line, row_text in enumerate(iter(lambda: text.readline(_MAX_ROW_TEXT), ""), 1):
            if len(row_text) == _MAX_ROW_TEXT:
                raise self.file.error(TooLargeError(_TOO_LARGE), line)
            if row_text := row_text.strip(_SPACE):
                yield line, row_text

    def _refuse_wrapper(self, texts: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """Refuses a file whose only object seems to wrap all the rows or columns, such as {"data": [...]}."""
        first, second = next(texts, None), next(texts, None)
        if first and not second:
            row = self._parse(first[1], first[0])
            if "inputs" not in row and any(isinstance(value, list | dict) for value in row.values()):
                raise self.file.error(
                    "the file is one object; save the rows as a top-level array, [{…}, {…}]"
                )
        yield from filter(None, (first, second))
        yield from texts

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
            return self.file.error(_syntax_fault(error), line)
        except RecursionError:
            return self.file.error(_TOO_DEEP, line)
        except ValueError:
            row = None
        for column, value in row.items() if isinstance(row, dict) else ():
            try:
                check_value(value, column)
            except InvalidInputError as error:
                return self.file.error(error, line, column)
        return self.file.error(f"not valid JSON: {cause}", line)


class _ValueScanner:
    """Splits a stream into the text of each JSON value, with the line that the value starts on.

    ijson is not used, because it gives no line numbers and turns half a surrogate pair into "?".
    """

    _decode = json.JSONDecoder(parse_int=str).raw_decode

    def __init__(self, text: TextIO, file: DataFile) -> None:
        self._text = text
        self._file = file
        self._buffer = ""
        self._position = 0
        self._line = 1

    def values(self) -> Iterator[tuple[int, str]]:
        while self._peek():
            yield self._take_value()

    def array_items(self) -> Iterator[tuple[int, str]]:
        self._take("[")
        while self._peek() not in ("]", ""):
            yield self._take_value()
            if not self._take(","):
                break
        if not self._take("]"):
            cause = "expected ',' or ']'" if self._peek() else "the file ends before the array does"
            raise self._file.error(f"not valid JSON: {cause}", self._line)
        if self._peek():
            raise self._file.error("not valid JSON: there is more after the end of the array", self._line)

    def _peek(self) -> str:
        """The next character that is not space, or "" at the end of the file."""
        while not (found := _NOT_SPACE.search(self._buffer, self._position)):
            self._advance(len(self._buffer))
            if not self._read_more():
                return ""
        self._advance(found.start())
        return found[0]

    def _take(self, character: str) -> bool:
        found = self._peek() == character
        self._position += found
        return found

    def _take_value(self) -> tuple[int, str]:
        while True:
            try:
                _, end = self._decode(self._buffer, self._position)
            except RecursionError:
                raise self._file.error(_TOO_DEEP, self._line) from None
            except json.JSONDecodeError as error:
                may_be_cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                if may_be_cut_off and self._read_more():
                    continue
                self._advance(error.pos)
                raise self._file.error(_syntax_fault(error), self._line) from None
            value = self._line, self._buffer[self._position : end]
            self._advance(end)
            return value

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        unread = len(self._buffer) - self._position
        if unread > _MAX_ROW_TEXT:
            raise self._file.error(TooLargeError(_TOO_LARGE), self._line)
        # Doubling keeps the repeated parsing of one long value linear.
        if more := self._text.read(max(_CHUNK, unread)):
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)


def _syntax_fault(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 30].partition("\n")[0]
    if rest.startswith("```"):
        return "not valid JSON: remove the Markdown fence, ```, around the data"
    if rest.startswith(("//", "/*", "#")):
        return "not valid JSON: remove the comment"
    if error.doc[: error.pos].rstrip().endswith(",") and rest.startswith(("}", "]")):
        return f"not valid JSON: remove the comma before {rest[0]!r}"
    return f"not valid JSON: {error.msg.removesuffix(' at')} at {repr(rest) if rest else 'the end'}"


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
