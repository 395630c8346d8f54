"""Finds the time up to which everything that was appended to the log is in the tables."""

from typing import NamedTuple

from evalog.projections.storage.tables import Tables
from evalog.schemas.names import now_ms
from evalog.streams.logs.base import Log

_MARK_MS = 500

Offsets = dict[tuple[str, int], int]


class Progress(NamedTuple):
    """`complete_until` is in Unix milliseconds, and None until the processors have once been seen to catch up."""

    tables: Tables
    positions: Offsets
    complete_until: int | None


class Watermark:
    """Notes where the log ends, then watches for the checkpoints to pass that mark.

    It reads only the log and the tables, so it is right no matter which process runs the processors.
    """

    def __init__(self, log: Log, *topics: str) -> None:
        self._log = log
        self._topics = topics
        self._tables: Tables | None = None
        self._marks: list[tuple[int, Offsets]] = []
        self._marked = 0
        self._complete_until: int | None = None

    def read(self, tables: Tables) -> Progress:
        if tables is not self._tables:
            self._tables, self._complete_until = tables, None
        if abs((now := now_ms()) - self._marked) >= _MARK_MS:
            ends = {
                (topic, at): end for topic in self._topics for at, end in enumerate(self._log.ends(topic))
            }
            # We keep the oldest marks, which will be passed next, and the newest, which shows when the lag is over.
            self._marks, self._marked = [*self._marks[:8], (now, ends)], now
        positions = {
            (topic, at): each.next_offset
            for topic in self._topics
            for at, each in tables.checkpoints.of(topic).items()
        }
        while self._marks and self._has_passed(positions, self._marks[0][1]):
            self._complete_until, _ = self._marks.pop(0)
        return Progress(tables, positions, self._complete_until)

    def _has_passed(self, positions: Offsets, ends: Offsets) -> bool:
        # After a rebuild, a partition whose traces have all expired has no checkpoint.
        return all(
            positions[topic, at] >= end
            if (topic, at) in positions
            else not end or self._log.starts(topic)[at] >= end
            for (topic, at), end in ends.items()
        )
