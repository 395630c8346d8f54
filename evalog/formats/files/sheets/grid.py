"""Rows of cells, as CSV, TSV and xlsx files hold them, and where their header is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import Any

from evalog.formats.files.columns.meanings import Meaning, meaning_of
from evalog.formats.files.source import DataFile

# A line number and its cells. An empty cell is "".
GridRow = tuple[int, list[Any]]
GridRows = Generator[GridRow, None, None]

_SAMPLE_ROWS = 30
_WORDS_IN_A_NAME = 3
_USUAL_NAME = re.compile(r"(?i:questions?|prompts?|query|queries|inputs?|text)")
_COLUMN_NAME = re.compile(rf"[a-z_][\w.]*|{_USUAL_NAME.pattern}")


class Grid(DataFile, ABC):
    text_only: bool
    """Whether every cell is text, and empty cells are written out."""

    @abstractmethod
    def cells(self) -> GridRows: ...


def is_blank(cells: list[Any]) -> bool:
    for cell in cells:  # noqa: SIM110 - this runs for every row, and a generator takes three times as long
        if not isinstance(cell, str) or cell.strip():
            return False
    return True


def top_rows(rows: Iterable[GridRow]) -> Iterator[GridRow]:
    """Yields the first rows that are not blank, enough of them to tell the header from a title above it."""
    return islice((row for row in rows if not is_blank(row[1])), _SAMPLE_ROWS)


def find_header(top: list[GridRow]) -> int:
    """The index in `top` of the first row that is not part of a title."""
    filled = [[str(cell).strip() for cell in cells if not is_blank([cell])] for _, cells in top]
    starts_at_left = not is_blank(top[0][1][:1])
    if (
        starts_at_left
        and len(filled[0]) == 1
        and _COLUMN_NAME.fullmatch(filled[0][0])
        and not _gap_after(top, 0)
    ):
        return 0
    if len(top) > 1 and not _gap_after(top, 0) and _heads_prose(filled[0], filled[1]):
        return 0
    for index in range(1, min(len(top), _SAMPLE_ROWS // 3)):
        # A question is data, not a title.
        if filled[index - 1][0].endswith("?"):
            break
        widest_above = max(map(len, filled[:index]))
        set_apart = _gap_after(top, index - 1)
        if _is_comment(filled[index]) or not _could_be_names(filled[index]):
            continue
        if all(map(_is_comment, filled[:index])) and len(filled[index]) > 1:
            return index
        if len(filled[index]) > widest_above and (set_apart or (widest_above == 1 and starts_at_left)):
            return index
        if set_apart and _is_lone_column(filled, index):
            return index
    return 0


def _gap_after(top: list[GridRow], index: int) -> bool:
    line, cells = top[index]
    height = 1 + sum(str(cell).count("\n") for cell in cells)
    return index + 1 < len(top) and top[index + 1][0] > line + height


def _heads_prose(first: list[str], second: list[str]) -> bool:
    """Whether a lone name, such as "Customer question", is followed by text with commas and not by a header."""
    is_name = len(first) == 1 and meaning_of(first[0]) in (Meaning.QUESTION, Meaning.TEXT)
    return is_name and not any(map(_is_known_name, second))


def _is_known_name(text: str) -> bool:
    return len(text.split()) <= _WORDS_IN_A_NAME and meaning_of(text) is not Meaning.UNKNOWN


def _is_comment(texts: list[str]) -> bool:
    return texts[0].startswith("# ")


def _could_be_names(texts: list[str]) -> bool:
    return any(character.isalpha() for character in texts[0])


def _is_lone_column(filled: list[list[str]], index: int) -> bool:
    """Whether the row is the header of a single column. It is as wide as a title, so its wording has to decide."""
    return max(map(len, filled[index:])) == 1 and bool(_USUAL_NAME.fullmatch(filled[index][0]))
