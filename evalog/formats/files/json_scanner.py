"""Splits JSON text into values without holding more than one of them."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from evalog.formats.files.source import DataFile
from evalog.schemas.errors import TooLargeError
from evalog.schemas.limits import MAX_DEPTH, MAX_RECORD_BYTES, MAX_REQUEST_BYTES, MIB
from evalog.schemas.values import JsonObject

_OUTLINE_ITEMS = 2
_CHUNK = MIB // 4
# Indentation and escapes can make a record's text several times its stored size.
MAX_ROW_TEXT = MAX_REQUEST_BYTES // 2
TOO_LARGE = f"the row is larger than {MAX_RECORD_BYTES // MIB} MiB"
TOO_DEEP = f"the row is nested more than {MAX_DEPTH} levels deep"
# Joining files that each start with a byte order mark leaves marks between rows.
SPACE = " \t\r\n\ufeff"
_NOT_SPACE = re.compile(f"[^{SPACE}]")


class ValueScanner:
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
        yield from self._items()
        self._end()

    def outline(self) -> JsonObject | None:
        """If the text is one object and no more, returns it with each of its lists cut to the first items."""
        outline = {}
        for key in self._keys():
            if self._peek() == "[":
                items = self._items()
                text = f"[{','.join(item for _, item in islice(items, _OUTLINE_ITEMS))}]"
                deque(items, maxlen=0)
            else:
                _, text = self._take_value()
            outline[key] = json.loads(text, parse_int=str)
        return None if self._peek() else outline

    def items_under(self, wanted: str) -> Iterator[tuple[int, str]]:
        """The items of the list that the text, which is one object, has under a key."""
        for key in self._keys():
            if self._peek() != "[":
                self._take_value()
            elif key == wanted:
                yield from self._items()
            else:
                deque(self._items(), maxlen=0)

    def _keys(self) -> Iterator[str]:
        """Yields each key of an object. The caller takes its value."""
        self._take("{")
        while self._peek() == '"':
            _, key = self._take_value()
            if not self._take(":"):
                raise self._file.error("not valid JSON: expected ':'", self._line)
            self._peek()
            yield json.loads(key)
            if not self._take(","):
                break
        if not self._take("}"):
            cause = (
                "expected a key in double quotes, ',' or '}'" if self._peek() else "the file ends too soon"
            )
            raise self._file.error(f"not valid JSON: {cause}", self._line)

    def _items(self) -> Iterator[tuple[int, str]]:
        self._take("[")
        while self._peek() not in ("]", ""):
            yield self._take_value()
            if not self._take(","):
                break
        if not self._take("]"):
            cause = "expected ',' or ']'" if self._peek() else "the file ends before the array does"
            raise self._file.error(f"not valid JSON: {cause}", self._line)

    def _end(self) -> None:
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
                raise self._file.error(TOO_DEEP, self._line) from None
            except json.JSONDecodeError as error:
                may_be_cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                if may_be_cut_off and self._read_more():
                    continue
                self._advance(error.pos)
                raise self._file.error(syntax_fault(error), self._line) from None
            # A number at the end of the buffer may go on after it.
            if end > len(self._buffer) - 3 and self._buffer[end - 1].isdigit() and self._read_more():
                continue
            value = self._line, self._buffer[self._position : end]
            self._advance(end)
            return value

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        unread = len(self._buffer) - self._position
        if unread > MAX_ROW_TEXT:
            raise self._file.error(TooLargeError(TOO_LARGE), self._line)
        # Doubling keeps the repeated parsing of one long value linear.
        if more := self._text.read(max(_CHUNK, unread)):
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)


def syntax_fault(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 30].partition("\n")[0]
    if rest.startswith("```"):
        return "not valid JSON: remove the Markdown fence, ```, around the data"
    if rest.startswith(("//", "/*", "#")):
        return "not valid JSON: remove the comment"
    if error.doc[: error.pos].rstrip().endswith(",") and rest.startswith(("}", "]")):
        return f"not valid JSON: remove the comma before {rest[0]!r}"
    return f"not valid JSON: {error.msg.removesuffix(' at')} at {repr(rest) if rest else 'the end'}"
