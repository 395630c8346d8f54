"""Does blocking work in a thread, while the `async` functions that it calls run on the caller's event loop.

An async client belongs to the loop on which it was first used. Using it on another breaks it, for the caller too.
"""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from evalog.schemas.errors import InvalidInputError
from evalog.user_code.awaiting import callers_loop

Result = TypeVar("Result")

# Jupyter's answer to an interrupt does not wake a loop that is asleep, so it is woken this often.
_WAKE_SECONDS = 0.1


class CallersLoop(Generic[Result]):
    """Building it starts `work`. Then the caller either awaits `wait`, or calls `block`."""

    def __init__(self, work: Callable[[], Result], *, blocks: bool) -> None:
        self._loop = asyncio.get_running_loop()
        # Only asyncio's own loops can be run from inside one of their callbacks.
        self._refuses = blocks and not isinstance(self._loop, asyncio.BaseEventLoop)
        self._lock = threading.Lock()
        self._calls: set[Future[Any]] = set()
        self._closed = False
        self._stops: list[Callable[[], object]] = []
        self.interrupted = False
        # It is set once the work has something for the loop to do, or has ended.
        self._needed = threading.Event()
        self._result: Future[Result] = Future()
        # It never holds an exception, which asyncio would log if nobody read it.
        self._ended: Future[None] = Future()
        self._waiting = asyncio.wrap_future(self._ended)
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._work, work), name="evalog-work", daemon=True).start()

    def _work(self, work: Callable[[], Result]) -> None:
        callers_loop.set(self)
        try:
            self._result.set_result(work())
        except BaseException as error:
            self._result.set_exception(error)
        with self._lock:
            self._closed = True
            # These calls took too long, or the work was interrupted. Nobody waits for them any more.
            for call in list(self._calls):
                call.cancel()
        self._ended.set_result(None)
        self._needed.set()

    def run(self, start: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        """Runs the coroutine that `start` makes on the loop, and returns its value. The work's threads call it."""
        with self._lock:
            if self._closed or self._refuses:
                raise InvalidInputError(
                    "this event loop cannot run async functions while it is blocked; "
                    "use `await evalog.evaluate_async(…)`"
                )
            call = asyncio.run_coroutine_threadsafe(start(), self._loop)
            self._calls.add(call)
        self._needed.set()
        try:
            return call.result()
        finally:
            self._calls.discard(call)

    def when_interrupted(self, stop: Callable[[], object]) -> None:
        """Has `stop` called if the caller is cancelled or interrupted, or has been already."""
        self._stops.append(stop)
        if self.interrupted:
            stop()

    def _interrupt(self) -> None:
        self.interrupted = True
        for stop in self._stops:
            stop()

    def _pass_on_notes(self, interruption: BaseException) -> None:
        """The work's own error says where its results so far are."""
        for note in getattr(self._result.exception(), "__notes__", ()):
            interruption.add_note(note)

    async def wait(self) -> Result:
        """Returns the work's result. If the task is cancelled, it first stops the work and lets it clean up."""
        try:
            while not self._waiting.done():
                await asyncio.wait([self._waiting], timeout=_WAKE_SECONDS)
        except BaseException as interruption:
            self._interrupt()
            await asyncio.wait([self._waiting])
            self._pass_on_notes(interruption)
            raise
        return self._result.result()

    def block(self) -> Result:
        """Returns the work's result. The loop stays still unless the work calls something `async`."""
        task = asyncio.current_task()
        cancellations = task.cancelling() if task else 0

        def has_ended() -> bool:
            # `asyncio.run` and Jupyter answer Ctrl-C by cancelling the task, which is not awaiting anything now.
            if task and task.cancelling() > cancellations:
                raise asyncio.CancelledError
            return self._ended.done()

        try:
            while not (self._needed.wait(_WAKE_SECONDS) or has_ended()):
                continue
            if not has_ended():
                _run_from_inside(self._loop, has_ended)
        except BaseException as interruption:
            self._interrupt()
            self._pass_on_notes(interruption)
            raise
        return self._result.result()


def _run_from_inside(loop: Any, is_done: Callable[[], object]) -> None:
    """Runs a loop from inside one of its own callbacks. asyncio has no public way to do that."""
    tasks: Any = asyncio.tasks
    task, due = asyncio.current_task(), len(loop._ready)
    # Jupyter runs all cells in one context, and Python cannot enter that twice. So the next cell has to wait.
    held = []
    if task:
        tasks._leave_task(loop, task)
    try:
        while not is_done():
            for handle in [each for each in loop._ready.copy() if _is_entered(each._context)]:
                loop._ready.remove(handle)
                held.append(handle)
            alarm = loop.call_later(_WAKE_SECONDS, lambda: None)
            loop._run_once()
            alarm.cancel()
    finally:
        loop._ready.extendleft(reversed(held))
        if task:
            tasks._enter_task(loop, task)
        # The turn of the loop that was interrupted has counted its callbacks, and will take that many.
        for _ in range(due):
            loop.call_soon(lambda: None)


def _is_entered(context: contextvars.Context | None) -> bool:
    try:
        return context is not None and context.run(bool)
    except RuntimeError:
        return True
