"""Choosing the traces that a reactor acts on: those that have settled, and a sample of them."""

import time
from collections import deque

from evalog.projections.storage.tables import Tables
from evalog.projections.traces.outcomes import cursors
from evalog.projections.traces.search import REMOTE_ROOT_SECONDS, OffsetWindow
from evalog.schemas.events.traces import ReactorProgressed
from evalog.schemas.hashes import hash_of
from evalog.schemas.names import now_ms
from evalog.streams.logs.base import TRACES
from evalog.streams.logs.topic import Topic

# A trace has settled once its root has ended and nothing more has come for this long.
QUIET_SECONDS = 1.0
_OFFSETS_PER_WINDOW = 200
# A reactor's cursor is the offset before which it has looked at everything. Looking again is harmless, so a cursor
# is stored only now and then, to save work after a restart. Storing one is itself an event, so it must have moved
# by several offsets first. Otherwise two reactors would keep storing cursors in answer to each other's.
_CURSOR_SECONDS = 10
_CURSOR_STEP = 20


def is_sampled(trace_id: str, rate: float) -> bool:
    """The choice depends on the trace id alone, so a higher rate takes every trace that a lower one takes."""
    return rate >= 1 or int.from_bytes(hash_of("sample", trace_id)[:8]) < rate * (1 << 64)


class SettledWindows:
    """Gives a reactor windows, which are ranges of offsets in `traces`, once their traces have had time to settle.

    Each range is given twice. The first pass is for most traces. The second is for traces whose root has a parent
    in another service, since the rest of such a trace may take longer to arrive.
    """

    def __init__(self, reactor: str) -> None:
        self._reactor = reactor
        self._stored: dict[int, int] = {}
        self._passes = {False: _Pass(QUIET_SECONDS), True: _Pass(REMOTE_ROOT_SECONDS)}
        self._stored_at = time.monotonic()

    def pending(self, tables: Tables, partitions: set[int]) -> list[OffsetWindow]:
        if partitions != self._stored.keys():
            stored = cursors(tables, self._reactor)
            self._stored = {at: stored.get(at, 0) for at in partitions}
        positions = tables.checkpoints.positions(TRACES)
        windows = []
        for remote, each in self._passes.items():
            each.observe(positions)
            each.cursors = {at: max(each.cursors.get(at, 0), cursor) for at, cursor in self._stored.items()}
            ends = {
                at: min(each.settled.get(at, 0), start + _OFFSETS_PER_WINDOW)
                for at, start in each.cursors.items()
            }
            windows += [
                OffsetWindow(at, each.cursors[at], end, remote)
                for at, end in ends.items()
                if end > each.cursors[at]
            ]
        return windows

    def advance(self, windows: list[OffsetWindow], topic: Topic) -> bool:
        """Marks the windows as done, once their outcomes are in the log. Returns whether more windows are ready."""
        for window in windows:
            self._passes[window.remote].cursors[window.partition] = window.end
        if time.monotonic() - self._stored_at > _CURSOR_SECONDS:
            done = {at: min(each.cursors[at] for each in self._passes.values()) for at in self._stored}
            moved = {at: cursor for at, cursor in done.items() if cursor >= self._stored[at] + _CURSOR_STEP}
            topic.append_each(
                (at, ReactorProgressed([], cursor, self._reactor, time=now_ms()))
                for at, cursor in moved.items()
            )
            self._stored, self._stored_at = self._stored | moved, time.monotonic()
        return any(window.end < self._passes[window.remote].settled[window.partition] for window in windows)


class _Pass:
    """Follows the processor at a fixed distance in time."""

    def __init__(self, quiet_seconds: float) -> None:
        self._quiet_seconds = quiet_seconds
        self._observed: deque[tuple[float, dict[int, int]]] = deque()
        self.cursors: dict[int, int] = {}
        # Where the processor was in each partition, `quiet_seconds` ago.
        self.settled: dict[int, int] = {}

    def observe(self, positions: dict[int, int]) -> None:
        now = time.monotonic()
        self._observed.append((now, positions))
        while self._observed and self._observed[0][0] <= now - self._quiet_seconds:
            _, self.settled = self._observed.popleft()
