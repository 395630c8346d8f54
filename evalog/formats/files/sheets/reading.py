"""Turns a grid into rows with named columns, whether a person or an export made it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from evalog.formats.files.columns.lists import read_structure
from evalog.formats.files.columns.names import Heading
from evalog.formats.files.sheets.cells import join_cell, read_cell
from evalog.formats.files.sheets.grid import Grid, GridRow, find_header, is_blank, top_rows
from evalog.formats.files.source import Rows, RowSource, first_values
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.values import JsonObject, dumps

_IN_EVERY_EXPORT = str(Heading("source", typed=True))


class SheetSource(RowSource):
    def __init__(self, grid: Grid) -> None:
        self.file = self._grid = grid
        with closing(grid.cells()) as cells:
            top = list(top_rows(cells))
        if not top:
            raise grid.error("the file is empty")
        if _as_text(top[0][1][0]).startswith("```"):
            raise grid.error("remove the Markdown fence, ```, around the data", top[0][0])
        self._header_line, self._header = top[find_header(top)]
        texts = [_as_text(cell).strip() for cell in self._header]
        self._check_header(texts)
        while texts and not texts[-1]:
            texts.pop()
        self._width = len(texts)
        # Unnamed columns before the first named one are a margin, or the index that pandas writes.
        first_named = next((index for index, text in enumerate(texts) if text), 0)
        self._unnamed = [index for index in range(first_named, self._width) if not texts[index]]

        headings = {index: Heading.parse(text) for index, text in enumerate(texts) if text}
        self._headings = [(index, heading) for index, heading in headings.items() if heading.part == 1]
        self._parts: dict[str, list[int]] = {}
        for index, heading in sorted(headings.items(), key=lambda item: item[1].part):
            if heading.part > 1:
                self._parts.setdefault(heading.name, []).append(index)
        self.columns = [heading.name for _, heading in self._headings]
        self._check_header(self.columns)
        self.origin = next((heading.origin for heading in headings.values() if heading.origin), None)
        self.exported = any(heading != Heading(heading.name) for heading in headings.values())
        self.typed = frozenset(heading.name for heading in headings.values() if heading.typed)
        self.hand_typed = not self.exported
        below = (cells for line, cells in top if line > self._header_line)
        first = first_values(dict(zip(texts, cells, strict=False)) for cells in below)
        self.examples = {
            name: read_structure(cell) if isinstance(cell, str) else cell for name, cell in first.items()
        }

    def _check_header(self, names: list[str]) -> None:
        for name, count in Counter(names).items():
            if "\0" in name:
                raise self.file.error(f"the file is not UTF-8 text; {self.file.not_utf8_advice}")
            if name and count > 1:
                raise self.file.error(f"{count} columns have this name; rename them", self._header_line, name)

    def rows(self) -> Rows:
        named = [(index, heading.name) for index, heading in self._headings]
        for line, cells in self._body():
            if self.exported:
                yield line, self._decode(line, cells)
            elif self._grid.text_only:
                yield line, {name: cells[index] for index, name in named}
            else:
                yield line, {name: cells[index] for index, name in named if cells[index] != ""}

    def _body(self) -> Iterator[GridRow]:
        for line, cells in self._grid.cells():
            # The header comes again where files were joined, and on each further worksheet.
            if line <= self._header_line or is_blank(cells) or (cells == self._header and self._width > 1):
                continue
            if not self.exported and _IN_EVERY_EXPORT in cells:
                raise self.file.error("the header is among the rows; move it back to the top", line)
            if len(cells) != self._width or self._unnamed:
                self._fit_to_header(line, cells)
            yield line, cells

    def _fit_to_header(self, line: int, cells: list[Any]) -> None:
        advice = "; put quotes around a cell that holds the separator or a line break" * self._grid.text_only
        if len(cells) < self._width and self._grid.text_only and not self.exported:
            cause = f"the row has {len(cells)} of the {self._width} cells that line {self._header_line} names"
            raise self.file.error(cause + advice, line)
        cells += [""] * (self._width - len(cells))
        for index in (*self._unnamed, *range(self._width, len(cells))):
            if not is_blank([cells[index]]):
                header = self.file.name_line(self._header_line)
                text = _as_text(cells[index])[:40]
                cause = f"cell {index + 1} holds {text!r} but has no name in the header, {header}"
                raise self.file.error(cause + advice, line)

    def _decode(self, line: int, cells: list[Any]) -> JsonObject:
        row = {}
        for index, (name, typed, _, _) in self._headings:
            cell = cells[index]
            if not isinstance(cell, str):
                cell = _as_text(cell)
            # Clearing the first cell of a long value clears the value.
            if not cell or cell.isspace():
                continue
            if name in self._parts:
                cell = join_cell(cell, [_as_text(cells[part]) for part in self._parts[name]])
            try:
                # Exports escape carriage returns, so these came from an editor.
                row[name] = read_cell(cell.replace("\r\n", "\n") if "\r" in cell else cell, typed=typed)
            except InvalidInputError as error:
                raise self.file.error(error, line, name) from None
        return row


def _as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else dumps(cell)
