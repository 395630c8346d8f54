"""Threads for blocking handlers, with a queue that is bounded in length and in time."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from evalog.schemas.errors import UnavailableError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

BUSY = "the server is busy; try again shortly"
_MOST_WAITING = 512
# Exporters give up on a request after 10 s, and work for a caller who has left is wasted.
_LONGEST_WAIT_SECONDS = 5


class BoundedThreadPool(ThreadPoolExecutor):
    def __init__(self, threads: int, name: str) -> None:
        super().__init__(threads, name)
        self._places = threading.Semaphore(threads + _MOST_WAITING)

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        if not self._places.acquire(blocking=False):
            raise UnavailableError(BUSY)
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS

        def unless_stale() -> Result:
            if time.monotonic() > deadline:
                raise UnavailableError(BUSY)
            return fn(*args, **kwargs)

        future = super().submit(unless_stale)
        future.add_done_callback(lambda _: self._places.release())
        return future
