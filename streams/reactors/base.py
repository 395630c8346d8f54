"""Running a reactor, and choosing the traces that it acts on."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from evalog.projections.storage.tables import Tables
from evalog.projections.traces.outcomes import cursors
from evalog.projections.traces.search import REMOTE_ROOT_SECONDS, Window
from evalog.schemas.errors import EvalogError, cause_of
from evalog.schemas.events.traces import ReactorProgressed
from evalog.schemas.hashes import hash_of
from evalog.schemas.names import now_ms
from evalog.streams.logs.base import TRACES
from evalog.streams.logs.topic import Topic

# A trace has settled once its root has ended and nothing more has come for this long.
QUIET_SECONDS = 1.0
_OFFSETS_PER_WINDOW = 200
# Looking again is harmless, so a cursor is stored only to save work after a restart. The step also keeps
# reactors from storing cursors for ever in answer to each other's.
_CURSOR_SECONDS = 10
_CURSOR_STEP = 20

logger = logging.getLogger(__name__)


def is_sampled(trace_id: str, rate: float) -> bool:
    """Depends on the trace id alone, so a higher rate takes every trace that a lower one does."""
    return rate >= 1 or int.from_bytes(hash_of("sample", trace_id)[:8]) < rate * (1 << 64)


class Loop(threading.Thread):
    """Repeats a step until stopped. The step returns True if it has more to do at once."""

    def __init__(
        self, name: str, step: Callable[[], bool | None], pause: float, stopping: threading.Event
    ) -> None:
        super().__init__(name=name)
        self._step = step
        self._pause = pause
        self._stopping = stopping
        self.problem: str | None = None

    def run(self) -> None:
        more = True
        while not self._stopping.wait(0 if more else self._pause):
            try:
                more, self.problem = bool(self._step()), None
            except Exception as error:
                if self.problem is None and not self._stopping.is_set():
                    logger.warning(
                        "%s will try again: %s",
                        self.name,
                        cause_of(error),
                        exc_info=not isinstance(error, EvalogError),
                    )
                more, self.problem = False, cause_of(error)


class SettledWindows:
    """The stretches of the traces topic that a reactor has yet to look at and that have had their quiet time.

    Each stretch comes twice: soon for most traces, and later for those whose root has a remote parent.
    """

    def __init__(self, reactor: str) -> None:
        self._reactor = reactor
        self._stored: dict[int, int] = {}
        self._passes = {False: _Pass(QUIET_SECONDS), True: _Pass(REMOTE_ROOT_SECONDS)}
        self._stored_at = time.monotonic()

    def pending(self, tables: Tables, partitions: set[int]) -> list[Window]:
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
                Window(at, each.cursors[at], end, remote)
                for at, end in ends.items()
                if end > each.cursors[at]
            ]
        return windows

    def advance(self, windows: list[Window], topic: Topic) -> bool:
        """Call it once the windows' outcomes are in the log. Returns whether more has already settled."""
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
    def __init__(self, quiet_seconds: float) -> None:
        self._quiet_seconds = quiet_seconds
        self._observed: deque[tuple[float, dict[int, int]]] = deque()
        self.cursors: dict[int, int] = {}
        # The processor's positions as they were the quiet time ago.
        self.settled: dict[int, int] = {}

    def observe(self, positions: dict[int, int]) -> None:
        now = time.monotonic()
        self._observed.append((now, positions))
        while self._observed and self._observed[0][0] <= now - self._quiet_seconds:
            _, self.settled = self._observed.popleft()
