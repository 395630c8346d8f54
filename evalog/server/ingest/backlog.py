"""Slowing exporters to the processors' pace. The log alone acknowledges spans, so lag could grow without limit."""

import time
from collections import deque
from collections.abc import Callable

from evalog.schemas.errors import UnavailableError
from evalog.streams.logs.base import TRACES
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import Reactor

_LATE_SECONDS = 5
# With no progress for this long, the tables are taken to be down. Spans are then accepted, and wait in the log.
_OUTAGE_SECONDS = 20
# While the processor is late, this share of its work goes to catching up. New messages may use the rest.
_CATCH_UP_SHARE = 0.25
# The backlog may pass its ceiling by about one batch, since progress comes in batches.
_SLACK_MESSAGES = 100


class Backlog:
    """Refuses new spans while the processor is late and not catching up.

    `measure` gives how many messages all processes together have appended, and how many they have processed.
    """

    def __init__(
        self, measure: Callable[[], tuple[int, int]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._measure = measure
        self._clock = clock
        # Lengths of the log that the processors have not reached yet, each with the time when it was seen.
        self._unreached: deque[tuple[float, int]] = deque(maxlen=10_000)
        self._processed: int | None = None
        self._progressed = clock()
        self._ceiling: float | None = None
        self._is_full = self._was_asked = False

    def admit(self) -> None:
        self._was_asked = True
        if self._is_full and self._clock() - self._progressed < _OUTAGE_SECONDS:
            raise UnavailableError("traces are arriving faster than they can be processed; try again shortly")

    def observe(self) -> None:
        if not (self._was_asked or self._unreached):
            return
        self._was_asked = False
        try:
            appended, processed = self._measure()
        except UnavailableError:
            self._is_full, self._ceiling = False, None
            raise
        now, waiting = self._clock(), appended - processed
        step, self._processed = 0 if self._processed is None else processed - self._processed, processed
        self._unreached.append((now, appended))
        while self._unreached and self._unreached[0][1] <= processed:
            self._unreached.popleft()
        if step > 0:
            self._progressed = now
        is_late = bool(self._unreached) and now - self._unreached[0][0] > _LATE_SECONDS
        if not is_late or now - self._progressed > _OUTAGE_SECONDS:
            self._ceiling = None
        elif step > 0:
            lowered = waiting if self._ceiling is None else self._ceiling - _CATCH_UP_SHARE * step
            self._ceiling = max(lowered, 0)
        self._is_full = self._ceiling is not None and waiting > self._ceiling + _SLACK_MESSAGES


class BacklogWatch(Reactor):
    """Keeps the backlog of the topic `traces` measured."""

    name = "backlog"
    pause_seconds = 0.25

    def __init__(self, processors: Processors) -> None:
        self.backlog = Backlog(lambda: processors.counts(TRACES))

    def step(self) -> None:
        self.backlog.observe()
