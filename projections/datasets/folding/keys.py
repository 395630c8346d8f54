"""An index in memory from the 32-bit key of a record's id or inputs to its seq.

With it, the fold finds an existing record without scanning the table, and needs no query to see that a record
is new.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evalog.projections.datasets.rows import Revision
from evalog.projections.storage.clickhouse import Database

# A sorted array in which each number has a key in its upper 32 bits and a seq in its lower 32 bits.
Entries = NDArray[np.uint64]

_SEQ_MASK = 0xFFFFFFFF
_NEWER_ENTRIES = 32_768
_STORED = """
    SELECT DISTINCT bitShiftLeft(toUInt64(arrayJoin([inputs_key, id_key])), 32) + seq AS entry FROM revisions
    WHERE dataset_id = {dataset:String} AND log_offset < {before:UInt64} ORDER BY entry"""


class RecordKeys:
    """Every key that the records of one dataset have ever had, in 16 bytes a record.

    Keys can collide, so a look-up may return extra records, but it never misses one. Only one thread may call
    `add`, while any thread may call `seqs`.
    """

    def __init__(self, entries: bytes = b"") -> None:
        # New entries go into a small second array, so that adding a few does not copy all the others.
        self._runs: tuple[Entries, Entries] = np.frombuffer(entries, "<u8"), np.empty(0, np.uint64)

    @classmethod
    def stored(cls, database: Database, dataset_id: str, before: int) -> Self:
        return cls(database.raw(_STORED, {"dataset": dataset_id, "before": before}, "RowBinary"))

    def add(self, revisions: Sequence[Revision]) -> None:
        keys = np.array([[row.inputs_key for row in revisions], [row.id_key for row in revisions]], np.uint64)
        entries = np.sort(keys << 32 | np.array([row.seq for row in revisions], np.uint64), axis=None)
        older, newer = self._runs
        newer = _merged(newer, entries)
        if len(newer) > max(_NEWER_ENTRIES, len(older) // 64):
            older, newer = _merged(older, newer), np.empty(0, np.uint64)
        self._runs = older, newer

    def seqs(self, keys: Sequence[int]) -> set[int]:
        lowest = np.sort(np.array(keys, np.uint64)) << np.uint64(32)
        return set(chain.from_iterable(_seqs_in(run, lowest) for run in self._runs))


def _merged(run: Entries, entries: Entries) -> Entries:
    """Inserts the entries that the array lacks. It already has most, since a revision rarely changes a key."""
    places = run.searchsorted(entries)
    is_new = places == run.searchsorted(entries, "right")
    return np.insert(run, places[is_new], entries[is_new]) if is_new.any() else run


def _seqs_in(run: Entries, lowest: Entries) -> list[int]:
    starts, ends = run.searchsorted(lowest), run.searchsorted(lowest | _SEQ_MASK, "right")
    found = starts < ends
    spans = zip(starts[found].tolist(), ends[found].tolist(), strict=True)
    return [entry & _SEQ_MASK for start, end in spans for entry in run.data[start:end]]
