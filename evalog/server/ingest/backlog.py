"""Slowing exporters to the processors' pace. The log alone acknowledges spans, so lag could grow without limit."""

import time
from collections import deque
from collections.abc import Callable

from evalog.schemas.errors import UnavailableError

_LATE_SECONDS = 5
# With no progress for this long the tables are down, and the log is the place for spans to wait.
_OUTAGE_SECONDS = 20
# While it is late, this share of what is processed goes to catching up, and new messages may take the rest.
_CATCH_UP_SHARE = 0.25
# About one batch, since progress comes in batches.
_SLACK_MESSAGES = 100


class Backlog:
    """`measure` gives the counts of messages appended and processed, by all processes together."""

    def __init__(
        self, measure: Callable[[], tuple[int, int]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._measure = measure
        self._clock = clock
        # When the log was seen at each length that the processors have not yet reached.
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
