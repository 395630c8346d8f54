"""Rows as columns. fastavro writes an array of strings many times faster than as many fields of records."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec


def to_columns(row_type: type[msgspec.Struct], rows: Sequence[msgspec.Struct]) -> dict[str, Sequence[Any]]:
    """A column is left empty if all its values are empty, false or null, as each field's default must be."""
    columns: dict[str, Sequence[Any]] = dict.fromkeys(row_type.__struct_fields__, ())
    for name, column in zip(columns, zip(*map(msgspec.structs.astuple, rows), strict=True), strict=False):
        if example := next(filter(None, column), None):
            is_nested = isinstance(example, msgspec.Struct)
            columns[name] = msgspec.to_builtins(column, builtin_types=(bytes,)) if is_nested else column
    return columns


def from_columns(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Raises ValueError if the columns that are not empty differ in length."""
    given = {name: column for name, column in columns.items() if column}
    return [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
