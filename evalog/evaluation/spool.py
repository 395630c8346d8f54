"""Keeps values in a temporary file, so that memory does not grow with a run."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

from evalog.schemas.limits import MIB

Value = TypeVar("Value")


class Spool(Generic[Value]):
    """Maps numbers to values, and iterates over the numbers in order. Only one thread may use it at a time."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(4 * MIB)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[int, tuple[int, int]] = {}
        self._end = 0

    def __setitem__(self, number: int, value: Value) -> None:
        if self._file.tell() != self._end:
            self._file.seek(self._end)
        size = self._file.write(pickle.dumps(value))
        self._places[number] = (self._end, size)
        self._end += size

    def __getitem__(self, number: int) -> Value:
        start, size = self._places[number]
        self._file.seek(start)
        value: Value = pickle.loads(self._file.read(size))
        return value

    def get(self, number: int) -> Value | None:
        return self[number] if number in self._places else None

    def __contains__(self, number: int) -> bool:
        return number in self._places

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._places))

    def __len__(self) -> int:
        return len(self._places)
