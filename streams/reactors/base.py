"""Running a reactor, and choosing the traces that it acts on."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from evalog.projections.store import Tables
from evalog.projections.traces.outcomes import cursors
from evalog.projections.traces.search import Window
from evalog.schemas.errors import EvalogError
from evalog.schemas.hashes import hash_of
from evalog.streams.logs.base import TRACES

# A trace has settled once its root has ended and nothing more has come for this long.
QUIET_SECONDS = 1.0
_OFFSETS_PER_WINDOW = 200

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
                        "%s will try again: %s", self.name, error, exc_info=not isinstance(error, EvalogError)
                    )
                more, self.problem = False, str(error)


class SettledWindows:
    """The stretches of the traces topic that a reactor has yet to look at and that have had their quiet time."""

    def __init__(self, reactor: str) -> None:
        self._reactor = reactor
        self._cursors: dict[int, int] = {}
        self._seen_at: deque[tuple[float, dict[int, int]]] = deque()
        self._settled: dict[int, int] = {}

    def pending(self, tables: Tables, partitions: set[int]) -> list[Window]:
        now = time.monotonic()
        self._seen_at.append(
            (now, {at: each.next_offset for at, each in tables.checkpoints.of(TRACES).items()})
        )
        while self._seen_at and self._seen_at[0][0] <= now - QUIET_SECONDS:
            _, self._settled = self._seen_at.popleft()
        if partitions != self._cursors.keys():
            stored = cursors(tables, self._reactor)
            self._cursors = {at: self._cursors.get(at, stored.get(at, 0)) for at in partitions}
        ends = {
            at: min(self._settled.get(at, 0), start + _OFFSETS_PER_WINDOW)
            for at, start in self._cursors.items()
        }
        return [Window(at, self._cursors[at], end) for at, end in ends.items() if end > self._cursors[at]]

    def advance(self, windows: list[Window]) -> bool:
        """Returns whether more has already settled."""
        self._cursors.update({window.partition: window.end for window in windows})
        return any(window.end < self._settled[window.partition] for window in windows)
