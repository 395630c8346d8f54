"""pandas and Arrow tables as rows of JSON values. A missing value in a table becomes an absent key."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec

from evalog.dependencies import require_libraries
from evalog.formats.files.columns.names import split_name
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.values import JsonObject, loads

BATCH_ROWS = 1000

_Convert = Callable[[Any], Any]


def rows_from_table(table: Any) -> Iterator[JsonObject]:
    """Yields the rows of a DataFrame or of an Arrow table, batch or reader.

    A column `inputs.x` goes in `inputs`. The items of a pandas Series are rows already.
    """
    is_frame = hasattr(table, "iloc")
    if is_frame and table.ndim == 1:
        if "inputs" in table.index or not all(isinstance(row, dict) for row in table):
            raise InvalidInputError(
                "a Series must hold one dict for each row; for one row, give [row.to_dict()]"
            )
        yield from table
        return
    names = [str(name) for name in (table.columns if is_frame else table.schema.names)]
    check_names(names)
    nested = {name: place for name in names if (place := split_name(name))}
    for number, row in enumerate(_frame_rows(table, names) if is_frame else _arrow_rows(table), 1):
        for name, (field, key) in nested.items():
            if name in row:
                whole = row.get(field, {})
                if not isinstance(whole, dict):
                    raise InvalidInputError(f"row {number}: {field} must be an object, as {name} is set too")
                # The object in the cell belongs to the caller, so it is copied and not changed.
                row[field] = {**whole, key: row.pop(name)}
        yield row


def check_names(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidInputError(f"{count} columns are named {name!r}; rename them")


def batch_rows(batch: Any, first_row: int) -> Iterator[JsonObject]:
    names = batch.schema.names
    columns = [
        _arrow_values(array, name, first_row) for name, array in zip(names, batch.columns, strict=True)
    ]
    return _join(names, columns)


def _join(names: list[str], columns: list[list[Any]]) -> Iterator[JsonObject]:
    for values in zip(*columns, strict=True):
        yield {name: value for name, value in zip(names, values, strict=True) if value is not None}


def _arrow_rows(table: Any) -> Iterator[JsonObject]:
    first_row = 1
    for batch in [table] if hasattr(table, "slice") else table:
        for start in range(0, batch.num_rows, BATCH_ROWS):
            yield from batch_rows(batch.slice(start, BATCH_ROWS), first_row + start)
        first_row += batch.num_rows


def _frame_rows(frame: Any, names: list[str]) -> Iterator[JsonObject]:
    # Column by column: reading a row at a time would turn integers into floats.
    for start in range(0, len(frame), BATCH_ROWS):
        part = frame.iloc[start : start + BATCH_ROWS]
        columns = [_series_values(part.iloc[:, index], name, start + 1) for index, name in enumerate(names)]
        yield from _join(names, columns)


def _series_values(series: Any, name: str, first_row: int) -> list[Any]:
    if hasattr(series.dtype, "pyarrow_dtype") or str(series.dtype).lower() == "float32":
        require_libraries("pyarrow", needed_by=f"reading the {series.dtype} column {name!r}")
        import pyarrow as pa

        return _arrow_values(pa.array(series), name, first_row)
    values = [
        None if gap else value for value, gap in zip(series.tolist(), series.isna().tolist(), strict=True)
    ]
    return _convert_all(values, _json_scalar, name, first_row)


def _arrow_values(array: Any, name: str, first_row: int) -> list[Any]:
    import pyarrow as pa

    if isinstance(array.type, pa.JsonType):
        # Reading the text underneath is several times faster than going through the extension type.
        values = array.cast(array.type.storage_type).to_pylist()
    else:
        values = array.to_pylist()
    if pa.types.is_floating(array.type):
        values = [value if value == value else None for value in values]
    convert = _converter(array.type)
    return _convert_all(values, convert, name, first_row) if convert else values


def _convert_all(values: list[Any], convert: _Convert, name: str, first_row: int) -> list[Any]:
    converted = []
    try:
        for value in values:
            converted.append(None if value is None else convert(value))
    except (ValueError, RecursionError) as error:
        row = first_row + len(converted)
        cause = "it holds bytes that are not UTF-8 text" if isinstance(error, UnicodeError) else str(error)
        raise InvalidInputError(
            f"row {row}, column {name!r}: {cause}", row=row, column=name, cause=cause
        ) from None
    return converted


def _converter(kind: Any) -> _Convert | None:
    """Returns a function that converts values of this Arrow type to JSON values, or None if none is needed."""
    import pyarrow as pa

    if isinstance(kind, pa.JsonType):
        return loads
    if pa.types.is_struct(kind):
        fields = {field.name: _converter(field.type) for field in kind}
        return lambda value: {
            key: _apply(fields[key], item) for key, item in value.items() if item is not None
        }
    if pa.types.is_map(kind):
        convert = _converter(kind.item_type)
        return lambda pairs: {str(_json_scalar(key)): _apply(convert, item) for key, item in pairs}
    if pa.types.is_dictionary(kind):
        return _converter(kind.value_type)
    if pa.types.is_nested(kind) and hasattr(kind, "value_type"):
        convert = _converter(kind.value_type)
        return (lambda items: [_apply(convert, item) for item in items]) if convert else None
    if pa.types.is_float32(kind):
        require_libraries("numpy", needed_by="reading float32 values")
        import numpy as np

        # The shortest decimal that is the same float32: 0.3, not 0.30000001192092896.
        return lambda value: float(str(np.float32(value)))
    native = (pa.types.is_string, pa.types.is_large_string, pa.types.is_integer, pa.types.is_floating)
    return None if any(is_kind(kind) for is_kind in native) else _json_scalar


def _apply(convert: _Convert | None, value: Any) -> Any:
    return value if convert is None or value is None else convert(value)


def _json_scalar(value: Any) -> Any:
    if type(value) in (str, dict, int, float, bool, list):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return msgspec.to_builtins(timedelta(value.days, value.seconds, value.microseconds))
    if isinstance(value, Decimal):
        if value.is_finite() and value == value.to_integral_value():
            return int(value)
        # A decimal that no float holds stays exact as text.
        return float(value) if Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, UUID):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value
