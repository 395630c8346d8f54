"""What the readers of all formats share: numbered rows, and errors that say where in the file the fault is."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from evalog.formats.files.compression import BROKEN_GZIP, ExpandsTooFar, is_gzip, open_plain
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.values import JsonObject

Rows = Generator[tuple[int, JsonObject], None, None]

_EXAMPLE_ROWS = 100


@dataclass(frozen=True)
class ExportedVersion:
    """The dataset version that a sheet was exported from."""

    dataset_id: str
    version: int


class DataFile:
    """A file being read: its name for messages, and how far the reading has got."""

    not_utf8_advice = "save it with the UTF-8 encoding"
    row_word = "line"

    def __init__(self, path: Path) -> None:
        self.path = path
        self._size = max(path.stat().st_size, 1)
        self._bytes: BinaryIO | None = None
        self.is_gzip = is_gzip(path)

    @property
    def progress(self) -> float:
        if self._bytes is None or self._bytes.closed:
            return 0.0
        return self._bytes.tell() / self._size

    def name_line(self, line: int) -> str:
        return f"{self.row_word} {line}"

    def place(self, line: int, column: str | None = None) -> str:
        return self.name_line(line) + ("" if column is None else f", column {column!r}")

    def error(
        self,
        cause: str | InvalidInputError,
        line: int | None = None,
        column: str | None = None,
    ) -> InvalidInputError:
        """Makes an error that names the file, line and column.

        If `cause` is an error, its class and details are kept.
        """
        where = self.path.name if line is None else f"{self.path.name}, {self.place(line, column)}"
        original = InvalidInputError(cause) if isinstance(cause, str) else cause
        details = {**original.details, "file": str(self.path), "line": line, "column": column}
        return type(original)(f"{where}: {original}", **details)

    @contextmanager
    def open_text(self, newline: str | None) -> Iterator[TextIO]:
        with self.path.open("rb") as self._bytes:
            try:
                plain = open_plain(self._bytes, self._size)
            except InvalidInputError as error:
                raise self.error(error) from None
            with TextIOWrapper(plain, encoding="utf-8-sig", newline=newline) as text, self._explaining():
                yield text

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except BROKEN_GZIP as error:
            raise self.error(f"the gzip file is damaged or cut off: {error}") from None
        except ExpandsTooFar as error:
            raise self.error(TooLargeError(str(error))) from None
        except UnicodeDecodeError:
            raise self.error(f"the file is not UTF-8 text; {self.not_utf8_advice}") from None


class RowSource(ABC):
    """The rows of a file. `rows` starts from the top each time, and nothing stays open in between."""

    file: DataFile
    columns: list[str]
    """The column names; in JSON, the keys of the first rows."""
    examples: JsonObject
    """A value of each column from the first rows, which shows whether it holds objects or conversations."""
    remarks: tuple[str, ...] = ()
    """What the reader assumed or left out, in sentences for the user."""

    has_header = True
    """Whether `columns` is complete."""
    hand_typed = False
    """Whether a person typed the file. If so, case and spaces in names are ignored, and "" is a missing value."""
    exported = False
    """Whether this is a sheet that evalog wrote."""
    origin: ExportedVersion | None = None
    typed: frozenset[str] = frozenset()
    """The columns of an exported sheet whose cells hold JSON."""
    unused: frozenset[str] = frozenset()
    """Columns that the caller will not look at, which a reader may leave out."""

    @abstractmethod
    def rows(self) -> Rows: ...


def first_values(rows: Iterable[JsonObject]) -> JsonObject:
    """Each column's first value that is not empty, or None. A faulty row is left for the real reading to report."""
    values: dict[str, Any] = {}
    with suppress(InvalidInputError):
        for row in islice(rows, _EXAMPLE_ROWS):
            for column, value in row.items():
                if values.get(column) is None:
                    values[column] = None if value in ("", [], {}) else value
    return values
