"""Pairs the lines of a base run with rows of other data."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from evalog.flows.sources import Base, Data, data_columns, is_record, received_columns
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult


def join(base: Base, data: Data, join_on: Sequence[str]) -> dict[int, int]:
    """The number of the data row for each base line that has one."""
    if join_on:
        pairs, how = _by_columns(base, data, join_on), ", ".join(join_on)
    elif data.is_dataset or (data.holds_records and base.holds_records):
        pairs, how = _by_record(base, data), "record id or inputs"
    else:
        pairs, how = _by_number(base, data), "line number"
    if not pairs:
        raise InvalidInputError(
            f"no line of the base run matches the data by {how}; name a column that they share with join_on"
        )
    return pairs


def _by_number(base: Base, data: Data) -> dict[int, int]:
    if base.by_position and data.by_position and len(base.lines) != len(data.rows):
        raise InvalidInputError(
            f"the data has {len(data.rows)} rows and the base run {len(base.lines)} lines, so they cannot "
            "be paired by position; add a line_number column or use join_on"
        )
    return {number: number for number in base.lines if number in data.rows}


def _by_columns(base: Base, data: Data, names: Sequence[str]) -> dict[int, int]:
    for name in names:
        for side, columns in (("data", data.columns), ("base run", base.input_columns)):
            if name not in columns:
                raise InvalidInputError(f"join_on: the {side} has no column {name!r}")
    index: dict[bytes, int] = {}
    for number in data.rows:
        row = data_columns(data.rows[number][0])
        if all(row.get(name) is not None for name in names):
            values = [row[name] for name in names]
            if index.setdefault(_column_key(values), number) != number:
                raise InvalidInputError(f"join_on: two rows of the data have {', '.join(names)} = {values}")
    pairs = {}
    for number in base.lines:
        received = received_columns(base.lines[number])
        if (match := index.get(_column_key([received.get(name) for name in names]))) is not None:
            pairs[number] = match
    return pairs


def _column_key(values: list[Any]) -> bytes:
    # Every cell of a CSV file is text, and must still find the number that it spells.
    return _fingerprint([str(_canonical(each)) if isinstance(each, int | float) else each for each in values])


def _by_record(base: Base, data: Data) -> dict[int, int]:
    by_id: dict[str | None, int] = {}
    by_inputs: dict[bytes, int] = {}
    input_names: set[frozenset[str]] = set()
    for number in data.rows:
        row, record_id = data.rows[number]
        if record_id is not None:
            by_id[record_id] = number
        by_inputs.setdefault(_fingerprint(row["inputs"]), number)
        input_names.add(frozenset(row["inputs"]))
    fullest_first = sorted(filter(None, input_names), key=lambda names: (-len(names), sorted(names)))

    def find(line: LineResult) -> int | None:
        if line.record_id in by_id:
            return by_id[line.record_id]
        if is_record(line.data):
            return by_inputs.get(_fingerprint(line.data["inputs"]))
        # A file's row does not say which of its columns are inputs.
        row = received_columns(line)
        keys = (_fingerprint({n: row[n] for n in names}) for names in fullest_first if names <= row.keys())
        return next((by_inputs[key] for key in keys if key in by_inputs), None)

    return {number: match for number in base.lines if (match := find(base.lines[number])) is not None}


def _fingerprint(value: Any) -> bytes:
    text = json.dumps(_canonical(value), sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
