"""A streaming map over threads, for calls that mostly wait.

ThreadPoolExecutor does not fit: it cannot give up on a call, and joins a hung thread at exit.
"""

import contextvars
import threading
import time
from collections.abc import Callable, Generator, Iterable
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from evalog.schemas.errors import InvalidInputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# This many items are queued ahead, so that threads carry on while the consumer stores a batch of results.
_READ_AHEAD = 256
_POLL_SECONDS = 0.05


def map_unordered(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    concurrency: int,
    cancel: threading.Event | None = None,
    timeout: tuple[float, Callable[[Item], Result]] | None = None,
) -> Generator[Result, None, None]:
    """Yields results as they finish. `items` is read lazily, in the consumer's thread.

    `timeout` holds the seconds that a call may take, and a function that makes the result of a call that
    takes longer. The thread of such a call is abandoned.
    Once `cancel` is set, no further call starts and calls under way are not waited for.
    """
    if concurrency < 1:
        raise InvalidInputError("concurrency must be at least 1")
    threads = _Threads(function, cancel or threading.Event())
    source = iter(items)
    outstanding = 0
    next_check = 0.0
    try:
        while not threads.cancel.is_set():
            if outstanding <= concurrency + _READ_AHEAD // 2:
                for item in source:
                    threads.todo.put((item,))
                    outstanding += 1
                    if threads.size < concurrency:
                        threads.add_thread()
                    if outstanding >= concurrency + _READ_AHEAD:
                        break
            if not outstanding:
                return
            if timeout and (now := time.monotonic()) > next_check:
                next_check = now + _POLL_SECONDS
                for item in threads.abandon_calls_begun_before(now - timeout[0]):
                    outstanding -= 1
                    yield timeout[1](item)
            try:
                finished = threads.done.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            outstanding -= 1
            yield _unwrap(finished)
        for _ in range(threads.done.qsize()):
            yield _unwrap(threads.done.get())
    finally:
        threads.stop()


def _unwrap(finished: tuple[Result] | BaseException) -> Result:
    if isinstance(finished, BaseException):
        raise finished
    return finished[0]


class _Threads(Generic[Item, Result]):
    def __init__(self, function: Callable[[Item], Result], cancel: threading.Event) -> None:
        self.cancel = cancel
        self.todo: SimpleQueue[tuple[Item] | None] = SimpleQueue()
        self.done: SimpleQueue[tuple[Result] | BaseException] = SimpleQueue()
        self.size = 0
        self._function = function
        self._stopped = False
        # The calls under way, with their start times. Either a call's thread or the timeout removes it,
        # and only the one that does so reports a result.
        self._calls: dict[object, tuple[float, Item]] = {}

    def add_thread(self) -> None:
        self.size += 1
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._work,), name="evalog-line", daemon=True).start()

    def abandon_calls_begun_before(self, moment: float) -> list[Item]:
        late = []
        for call, (began, item) in self._calls.copy().items():
            if began < moment and self._calls.pop(call, None) is not None:
                late.append(item)
                self.size -= 1
                self.add_thread()
        return late

    def stop(self) -> None:
        self._stopped = True
        for _ in range(self.size):
            self.todo.put(None)

    def _work(self) -> None:
        while (task := self.todo.get()) and not self._stopped and not self.cancel.is_set():
            call = object()
            self._calls[call] = (time.monotonic(), task[0])
            finished: tuple[Result] | BaseException
            try:
                finished = (self._function(task[0]),)
            except BaseException as error:
                finished = error
            if self._calls.pop(call, None) is None:
                return
            self.done.put(finished)
