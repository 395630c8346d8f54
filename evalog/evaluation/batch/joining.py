"""Pairs the lines of a base run with rows of other data."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from evalog.evaluation.batch.sources import Base, Data, data_columns, is_record, received_columns
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult


class Pairing(NamedTuple):
    # Maps the number of each base line to that of its data row. Lines with no partner are left out.
    rows: dict[int, int]
    # The base lines whose record now has other inputs, so that its ground truth answers another question.
    edited: frozenset[int] = frozenset()
    by_position: bool = False


def join(base: Base, data: Data, join_on: Sequence[str]) -> Pairing:
    if join_on:
        pairing, how = Pairing(_by_columns(base, data, join_on)), ", ".join(join_on)
    elif data.is_dataset or (data.holds_records and base.holds_records):
        pairing, how = _by_record(base, data), "record id or inputs"
    else:
        pairing, how = Pairing(_by_number(base, data), by_position=data.by_position), "line number"
    if not pairing.rows and pairing.edited:
        raise InvalidInputError("the inputs of every matching record have changed since the base run")
    if not pairing.rows:
        raise InvalidInputError(
            f"no line of the base run matches the data by {how}; name a column that they share with join_on"
        )
    return pairing


def _by_number(base: Base, data: Data) -> dict[int, int]:
    if base.by_position and data.by_position and len(base.lines) != len(data.rows) * base.trials:
        raise InvalidInputError(
            f"the data has {len(data.rows)} rows and the base run {len(base.lines)} lines, so they cannot "
            "be paired by position; add a line_number column or use join_on"
        )
    return {number: row for number in base.lines if (row := number // base.trials) in data.rows}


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
    # Numbers are compared as text, so that the cell "7" of a CSV file matches the number 7.
    return _fingerprint([str(_canonical(each)) if isinstance(each, int | float) else each for each in values])


def _by_record(base: Base, data: Data) -> Pairing:
    by_id: dict[str | None, tuple[int, bytes]] = {}
    by_inputs: dict[bytes, int] = {}
    input_names: set[frozenset[str]] = set()
    for number in data.rows:
        row, record_id = data.rows[number]
        inputs = _fingerprint(row["inputs"])
        if record_id is not None:
            by_id[record_id] = (number, inputs)
        by_inputs.setdefault(inputs, number)
        input_names.add(frozenset(row["inputs"]))
    fullest_first = sorted(filter(None, input_names), key=lambda names: (-len(names), sorted(names)))

    def find(line: LineResult) -> int | None:
        match, inputs = by_id.get(line.record_id, (None, None))
        if is_record(line.data):
            received = _fingerprint(line.data["inputs"])
            return match if received == inputs else by_inputs.get(received)
        if match is not None:
            return match
        # A file's row does not say which of its columns are inputs, so each set of input names is tried.
        row = received_columns(line)
        keys = (_fingerprint({n: row[n] for n in names}) for names in fullest_first if names <= row.keys())
        return next((by_inputs[key] for key in keys if key in by_inputs), None)

    rows = {number: match for number in base.lines if (match := find(base.lines[number])) is not None}
    unmatched = (number for number in base.lines if number not in rows)
    return Pairing(rows, frozenset(number for number in unmatched if base.lines[number].record_id in by_id))


def _fingerprint(value: Any) -> bytes:
    text = json.dumps(_canonical(value), sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
