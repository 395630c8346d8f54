"""Finding the rows of one write that are for the same record, and whether they agree.

A dataset has one record for each set of inputs, so of two rows that give one question two answers, only one answer
can stay. The rows wait in a temporary file. Memory holds a few numbers for each, and only those rows whose record
repeats are read again.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, Protocol, Self

import msgspec
from msgspec import UNSET

from evalog.schemas.api.datasets import Edit
from evalog.schemas.api.importing import FieldChange, OnDisagreement, RepeatedRow, Row, RowCounts, brief
from evalog.schemas.limits import MIB
from evalog.schemas.sequences import batches
from evalog.schemas.values import JsonObject

_IN_MEMORY_BYTES = 8 * MIB
_DISAGREEMENTS_NAMED = 20
_MERGES_NAMED = 5
_DIFFERENCES_NAMED = 5
_RECORDS_AT_ONCE = 25_000
_BUCKETS = 256

_sorted_json = msgspec.json.Encoder(order="sorted").encode
_decode_edit = msgspec.json.Decoder(Edit).decode


def _key_of(value: object) -> int:
    """64 bits that are equal for equal values. As in a dataset, key order does not matter and types do."""
    return hash(_sorted_json(value))


class Identified(Protocol):
    dataset_record_id: str | None
    inputs: Any


class GivenRows:
    """The rows of one write, as they were given. Their file has no name, so nothing can leave it behind."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        # Where each row starts in the file, and where the last one ends.
        self._starts = array("q", [0])
        # For each row, the hash of its record's id and the key of its inputs, or 0 if it has none.
        self.ids = array("q")
        self._inputs = array("q")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self.ids)

    def add(self, rows: Sequence[Identified], encoded: Sequence[bytes]) -> None:
        """Takes many rows at once, each also as JSON, since a call for each row would slow every write."""
        self.ids.extend([hash(row.dataset_record_id or "") for row in rows])
        self._inputs.extend([0 if row.inputs is None else hash(_sorted_json(row.inputs)) for row in rows])
        self._starts.extend(accumulate(map(len, encoded), initial=self._starts.pop()))
        self._file.write(b"".join(encoded))

    def edit(self, index: int) -> Edit:
        self._file.seek(start := self._starts[index])
        return _decode_edit(self._file.read(self._starts[index + 1] - start))

    @property
    def are_mixed(self) -> bool:
        """Whether some rows name their record by id and others by inputs."""
        return any(self.ids) and not all(self.ids)

    @property
    def share_inputs(self) -> bool:
        return any(_repeated(self._inputs))

    def record_keys(self) -> Sequence[int]:
        """For each row, a number that stands for its record, or 0 if that cannot be told."""
        if not self.are_mixed:
            return self.ids if any(self.ids) else self._inputs
        unnamed = {inputs for record, inputs in zip(self.ids, self._inputs, strict=True) if not record}
        named = {
            inputs: record
            for record, inputs in zip(self.ids, self._inputs, strict=True)
            if record and inputs and inputs in unnamed
        }
        pairs = zip(self.ids, self._inputs, strict=True)
        return array("q", (record or named.get(inputs, inputs) for record, inputs in pairs))


def _repeated(keys: Iterable[int]) -> Iterator[int]:
    """Yields each key other than 0 that occurs more than once. One set of them all would take 70 bytes a key."""
    buckets = [array("q") for _ in range(_BUCKETS)]
    for key in keys:
        buckets[key % _BUCKETS].append(key)
    for bucket in buckets:
        if len(set(bucket)) < len(bucket):
            yield from (key for key, count in Counter(bucket).items() if key and count > 1)


class _Repeat(NamedTuple):
    later: int
    earlier: int
    fields: list[str]


class RepeatedRows:
    """`counts` says what was found. Where `keep` is "first" or "last", each row to leave out has a 1 in `left_out`."""

    def __init__(self, rows: GivenRows, keep: OnDisagreement | None = None) -> None:
        self._rows, self._keep = rows, keep
        self.counts = RowCounts(rows=len(rows))
        self.left_out = bytearray(len(rows))
        merges: list[_Repeat] = []
        disagreements: list[_Repeat] = []
        keys = rows.record_keys()
        for some in batches(_repeated(keys), _RECORDS_AT_ONCE):
            for repeat in self._repeats(keys, set(some)):
                if repeat.fields:
                    self.counts.disagreeing += 1
                    _keep_if_early(disagreements, repeat, _DISAGREEMENTS_NAMED)
                else:
                    self.counts.merged += 1
                    _keep_if_early(merges, repeat, _MERGES_NAMED)
        self.counts.merges = list(map(self._example, merges))
        self.counts.disagreements = list(map(self._example, disagreements))

    def _repeats(self, keys: Sequence[int], wanted: set[int]) -> Iterator[_Repeat]:
        # For each record, the row that was read first, and for each field its value's key and the row that gave it.
        records: dict[int, tuple[int, dict[str, tuple[int | None, int]]]] = {}
        order = reversed(range(len(keys))) if self._keep == "last" else range(len(keys))
        for index in (index for index in order if keys[index] in wanted):
            first, known = records.setdefault(keys[index], (index, {}))
            values = _values(self._rows.edit(index))
            given = {field: None if value is UNSET else _key_of(value) for field, value in values.items()}
            differing = [
                field
                for field, key in given.items()
                if field in known and _loses_a_value(known[field], (key, index))
            ]
            other = known[differing[0]][1] if differing else first
            if index != other:
                fields = [field for field in differing if known[field][1] == other]
                yield _Repeat(max(index, other), min(index, other), fields)
            if differing and self._keep in ("first", "last"):
                self.left_out[index] = 1
                continue
            for field, key in given.items():
                if field not in known or field in differing or known[field][0] is None:
                    known[field] = (key, index)

    def _example(self, repeat: _Repeat) -> RepeatedRow:
        earlier, later = (_values(self._rows.edit(index)) for index in (repeat.earlier, repeat.later))
        return RepeatedRow(
            row=Row.at(repeat.later),
            earlier=Row.at(repeat.earlier),
            inputs=brief(earlier["inputs"]),
            differences=[
                FieldChange(
                    field,
                    *(None if each[field] is UNSET else brief(each[field]) for each in (earlier, later)),
                )
                for field in repeat.fields[:_DIFFERENCES_NAMED]
            ],
        )


def _loses_a_value(one: tuple[int | None, int], other: tuple[int | None, int]) -> bool:
    """Each is a value's key with its row. Nothing is lost if it is the earlier row that has no value."""
    earlier, later = (one[0], other[0]) if one[1] < other[1] else (other[0], one[0])
    return earlier not in (None, later)


def _keep_if_early(kept: list[_Repeat], repeat: _Repeat, most: int) -> None:
    if len(kept) < most or repeat < kept[-1]:
        kept[:] = sorted([*kept, repeat])[:most]


def _values(edit: Edit) -> JsonObject:
    """What a row says about its record's fields. UNSET means that it removes the value."""
    # Only in a row that names its record does an empty cell remove anything.
    values: JsonObject = dict.fromkeys(edit.remove or () if edit.dataset_record_id else (), UNSET)
    values["inputs"] = edit.inputs or {}
    for field, keys in (("expectations", edit.expectations), ("tags", edit.tags)):
        values |= {f"{field}.{key}": value for key, value in (keys or {}).items()}
    if edit.outputs is not UNSET:
        values["outputs"] = UNSET if edit.outputs is None else edit.outputs
    return values


def describe_disagreements(count: int, examples: Sequence[RepeatedRow]) -> str:
    """A heading, and a line for each example."""
    rows = "1 row disagrees" if count == 1 else f"{count:,} rows disagree"
    lines = [f"{rows} with another row for the same record:", *(f"  {each}" for each in examples)]
    if count > len(examples):
        lines.append(f"  and {count - len(examples):,} more")
    return "\n".join(lines)
