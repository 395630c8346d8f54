"""Lays records out as a sheet for a person to edit: one column for each top-level key."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from evalog.formats.files.columns.names import KEY_ORDER, RECORD_ID, Heading, column_name
from evalog.formats.files.sheets.cells import split_cell, write_cell
from evalog.formats.files.source import ExportedVersion
from evalog.schemas.records import CONTENT_FIELDS, Record
from evalog.schemas.values import JsonObject

# A field with more or longer keys than this is no use as columns; it gets one column of JSON.
_MAX_KEYS = 250
_MAX_KEY_LENGTH = 250
# Text shorter than this fits one cell, however it is escaped.
_SHORT_TEXT = 2000

# What a column holds: a field and one of its keys, or None as the key for the whole field.
_Slot = tuple[str, str | None]


@dataclass
class _SheetColumn:
    typed: bool = False
    parts: int = 1


class _KeyOrder:
    """Finds an order for the columns of one field that matches the key order of as many records as it can.

    `too_many_keys` means that the field is written as one column of JSON. `orders_differ` means that some
    record has its keys in another order, which the sheet then keeps in the column `key_order`.
    """

    def __init__(self) -> None:
        self.keys: list[str] = []
        self.too_many_keys = False
        self.orders_differ = False
        self.most_parts = 1
        self._rank: dict[str, int] = {}

    def add(self, value: JsonObject) -> None:
        if not self.too_many_keys and not value.keys() <= self._rank.keys():
            self.too_many_keys = len(value.keys() | self._rank.keys()) > _MAX_KEYS
            self.too_many_keys |= max(map(len, value)) > _MAX_KEY_LENGTH
            if not self.too_many_keys:
                self._insert(list(value))
        if not self.too_many_keys and not self.agrees_with(value):
            self.orders_differ = True

    def agrees_with(self, value: JsonObject) -> bool:
        return len(value) < 2 or list(value) == sorted(value, key=self._rank.__getitem__)

    def _insert(self, keys: list[str]) -> None:
        position = len(self.keys)
        for key in reversed(keys):
            if key in self._rank:
                position = self.keys.index(key)
            else:
                self.keys.insert(position, key)
        self._rank = {key: rank for rank, key in enumerate(self.keys)}


class SheetLayout:
    """The columns that some records need, found by reading them once."""

    def __init__(self, records: Iterable[Record], origin: ExportedVersion, *, guessing: bool) -> None:
        self._guessing = guessing
        self._orders = {field: _KeyOrder() for field in CONTENT_FIELDS}
        found = self._survey(records)
        slots: list[_Slot] = []
        for field, order in self._orders.items():
            slots += [(field, None)] if order.too_many_keys else [(field, key) for key in (None, *order.keys)]
        slots += [(RECORD_ID, None), ("source", None)]
        if any(order.orders_differ for order in self._orders.values()):
            slots.append((KEY_ORDER, None))
        self._columns = {slot: found[slot] for slot in slots if slot in found}
        self.headings = [
            Heading(column_name(field, key), column.typed, origin=origin if field == RECORD_ID else None)
            for (field, key), column in self._columns.items()
        ]
        # The columns that continue long values go last, out of the reader's way.
        self._long = [(index, column.parts) for index, column in enumerate(self._columns.values())]
        self._long = [(index, parts) for index, parts in self._long if parts > 1]
        for index, parts in self._long:
            self.headings += [Heading(self.headings[index].name, part=part) for part in range(2, parts + 1)]

    def rows(self, records: Iterable[Record]) -> Iterator[list[str]]:
        """The header, then one row for each record."""
        yield [str(heading) for heading in self.headings]
        for record in records:
            values = self._values(record)
            cells = [
                write_cell(values[slot], typed=column.typed, guessing=self._guessing)
                if slot in values
                else ""
                for slot, column in self._columns.items()
            ]
            for index, parts in self._long:
                cells[index], *rest = split_cell(cells[index])
                cells += rest + [""] * (parts - 1 - len(rest))
            yield cells

    def _survey(self, records: Iterable[Record]) -> dict[_Slot, _SheetColumn]:
        found: dict[_Slot, _SheetColumn] = {
            (RECORD_ID, None): _SheetColumn(),
            ("source", None): _SheetColumn(typed=True),
        }
        for record in records:
            for field, order in self._orders.items():
                if isinstance(value := getattr(record, field), dict):
                    order.add(value)
                    # Later records may yet force the field into one column, which must then have room for this
                    # whole value.
                    order.most_parts = max(order.most_parts, self._count_parts(value))
            for slot, value in self._values(record).items():
                column = found.get(slot) or found.setdefault(slot, _SheetColumn())
                column.typed |= not isinstance(value, str)
                column.parts = max(column.parts, self._count_parts(value))
        for field, order in self._orders.items():
            if order.too_many_keys:
                found[field, None].parts = max(found[field, None].parts, order.most_parts)
        return found

    def _count_parts(self, value: Any) -> int:
        if isinstance(value, str) and len(value) < _SHORT_TEXT:
            return 1
        # Whether the column is typed is not known yet.
        kinds = (False, True) if isinstance(value, str) else (True,)
        return max(
            len(split_cell(write_cell(value, typed=typed, guessing=self._guessing))) for typed in kinds
        )

    def _values(self, record: Record) -> dict[_Slot, Any]:
        values: dict[_Slot, Any] = {(RECORD_ID, None): record.dataset_record_id}
        if record.source:
            values["source", None] = record.source
        for field, order in self._orders.items():
            value = getattr(record, field)
            if isinstance(value, dict) and value and not order.too_many_keys:
                for key, item in value.items():
                    values[field, key] = item
                if order.orders_differ and not order.agrees_with(value):
                    values.setdefault((KEY_ORDER, None), {})[field] = list(value)
            elif value or (field == "outputs" and value is not None):
                values[field, None] = value
        return values
