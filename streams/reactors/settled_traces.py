"""Choosing the traces that a reactor acts on: those that have settled, and a sample of them."""

import time
from abc import ABC, abstractmethod
from collections import deque
from typing import ClassVar

from evalog.projections.storage.tables import Tables
from evalog.projections.traces.outcomes import cursors
from evalog.projections.traces.search import (
    MISSING_ROOT_SECONDS,
    REMOTE_ROOT_SECONDS,
    OffsetWindow,
    RootKind,
    first_offsets_since,
)
from evalog.schemas.events.traces import ReactorProgressed
from evalog.schemas.hashes import hash_of
from evalog.schemas.names import now_ms
from evalog.streams.logs.base import TRACES
from evalog.streams.logs.topic import Topic

# A trace has settled once its root has ended and nothing more has come for this long.
QUIET_SECONDS = 1.0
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

    Each range is given three times. The first pass is for most traces. The second is for traces whose root has a parent
    in another service, since the rest of such a trace may take longer to arrive. The third is for traces whose root
    has not come at all, as when the request's process died.
    """

    def __init__(self, reactor: str, topic: Topic) -> None:
        self._reactor = reactor
        self._topic = topic
        self._passes: dict[RootKind, _Pass] = {
            "local": _TrailingPass(QUIET_SECONDS),
            "remote": _TrailingPass(REMOTE_ROOT_SECONDS),
            "missing": _MissingRootPass(topic),
        }
        # The third pass is far behind the others. It has a cursor of its own, so that a restart repeats little.
        self._rootless = f"{reactor}/rootless"
        self._cursor_names = {"local": reactor, "remote": reactor, "missing": self._rootless}
        self._partitions: set[int] = set()
        # The cursors that are in the log, by name and partition.
        self._stored: dict[tuple[str, int], int] = {}
        self._stored_at = time.monotonic()

    def pending(self, tables: Tables, partitions: set[int]) -> list[OffsetWindow]:
        if partitions != self._partitions:
            self._load_cursors(tables, partitions)
        positions = tables.checkpoints.positions(TRACES)
        windows = []
        for root, each in self._passes.items():
            name = self._cursor_names[root]
            each.cursors = {at: max(each.cursors.get(at, 0), self._stored[name, at]) for at in partitions}
            each.observe(tables, positions)
            for at, start in each.cursors.items():
                if (end := min(each.settled.get(at, 0), start + each.offsets_per_window)) > start:
                    windows.append(OffsetWindow(at, start, end, root))
        return windows

    def _load_cursors(self, tables: Tables, partitions: set[int]) -> None:
        main, rootless = cursors(tables, self._reactor), cursors(tables, self._rootless)
        # A release without the third pass has left only one cursor. The pass starts there, and not at the log's start.
        self._store({(self._rootless, at): main[at] for at in partitions & main.keys() - rootless.keys()})
        self._stored = {(self._reactor, at): main.get(at, 0) for at in partitions}
        self._stored |= {(self._rootless, at): (main | rootless).get(at, 0) for at in partitions}
        self._partitions = set(partitions)

    def advance(self, windows: list[OffsetWindow]) -> bool:
        """Marks the windows as done, once their outcomes are in the log. Returns whether more windows are ready."""
        for window in windows:
            self._passes[window.root].cursors[window.partition] = window.end
        if time.monotonic() - self._stored_at > _CURSOR_SECONDS:
            moved: dict[tuple[str, int], int] = {}
            for at in self._partitions:
                local, remote, missing = (each.cursors[at] for each in self._passes.values())
                # The third pass's cursor goes first, so that the other is never in the log without it.
                done = {(self._rootless, at): missing, (self._reactor, at): min(local, remote)}
                if any(cursor >= self._stored[key] + _CURSOR_STEP for key, cursor in done.items()):
                    moved |= done
            self._store(moved)
            self._stored, self._stored_at = self._stored | moved, time.monotonic()
        return any(window.end < self._passes[window.root].settled[window.partition] for window in windows)

    def _store(self, moved: dict[tuple[str, int], int]) -> None:
        self._topic.append_each(
            (at, ReactorProgressed([], cursor, name, time=now_ms())) for (name, at), cursor in moved.items()
        )


class _Pass(ABC):
    offsets_per_window: ClassVar[int]

    def __init__(self) -> None:
        self.cursors: dict[int, int] = {}
        # The offset in each partition before which this pass's traces have settled.
        self.settled: dict[int, int] = {}

    @abstractmethod
    def observe(self, tables: Tables, positions: dict[int, int]) -> None:
        """Moves `settled` on. `positions` says how far the processor is."""


class _TrailingPass(_Pass):
    """Follows the processor at a fixed distance in time."""

    offsets_per_window = 200

    def __init__(self, quiet_seconds: float) -> None:
        super().__init__()
        self._quiet_seconds = quiet_seconds
        self._observed: deque[tuple[float, dict[int, int]]] = deque()

    def observe(self, tables: Tables, positions: dict[int, int]) -> None:
        now = time.monotonic()
        self._observed.append((now, positions))
        while self._observed and self._observed[0][0] <= now - self._quiet_seconds:
            _, self.settled = self._observed.popleft()


class _MissingRootPass(_Pass):
    """Goes by the times at which parts arrived, so the wait for a root goes on across a restart.

    It works in rounds. A round notes the time and the log's ends, and is judged once the processor has passed those,
    so that no root is still waiting in the log. It also lasts a while, in which exporters can resend what they kept
    during an outage.
    """

    # Few traces lack a root, so a long window is little work.
    offsets_per_window = 20_000

    def __init__(self, topic: Topic) -> None:
        super().__init__()
        self._topic = topic
        self._round: tuple[float, int, list[int]] | None = None

    def observe(self, tables: Tables, positions: dict[int, int]) -> None:
        if not self.cursors:
            return
        if self._round:
            began, began_ms, ends = self._round
            if time.monotonic() < began + REMOTE_ROOT_SECONDS:
                return
            if not (
                caught_up := {
                    at: start for at, start in self.cursors.items() if positions.get(at, 0) >= ends[at]
                }
            ):
                return
            waiting = first_offsets_since(tables, began_ms - MISSING_ROOT_SECONDS * 1000, caught_up)
            self.settled |= {at: min(waiting.get(at, ends[at]), ends[at]) for at in caught_up}
        self._round = (time.monotonic(), now_ms(), self._topic.log.ends(TRACES))
