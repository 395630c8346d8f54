"""Lets threads call user functions without caring whether they are `async`."""

import functools
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from evalog.schemas.errors import InvalidInputError

if TYPE_CHECKING:
    import asyncio

    from evalog.user_code.callers_loop import CallersLoop

Result = TypeVar("Result")

_starting = threading.Lock()
# The event loop of whoever started this work, if they have one. Awaitables run there and not on the shared loop.
callers_loop: "ContextVar[CallersLoop[Any] | None]" = ContextVar("evalog_callers_loop", default=None)


def resolve(result: Any) -> Any:
    """Waits for `result` if it is awaitable, and returns its value. It sees the caller's context variables."""
    if not hasattr(type(result), "__await__"):
        return result
    import asyncio  # It is imported late because that takes longer than a small flow takes to run.

    if caller := callers_loop.get():
        try:
            value, error = caller.run(lambda: _outcome(result))
        except InvalidInputError:
            # The loop refused it. Python would add a warning about a coroutine that was never awaited.
            if asyncio.iscoroutine(result):
                result.close()
            raise
    else:
        with _starting:
            loop = _shared_loop(os.getpid())
        value, error = asyncio.run_coroutine_threadsafe(_outcome(result), loop).result()
    if error is not None:
        raise error
    return value


def on_callers_loop(work: Callable[[], Result]) -> Result:
    """Does blocking work. If this thread is running an event loop, whatever the work resolves runs on that loop."""
    if "asyncio" not in sys.modules or not sys.modules["asyncio"]._get_running_loop():
        return work()
    from evalog.user_code.callers_loop import CallersLoop

    return CallersLoop(work, blocks=True).block()


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    # Tasks that the user's code starts inherit this context, and may outlive the work.
    callers_loop.set(None)
    # SystemExit escaping from a task would stop the loop for everyone.
    try:
        return await awaitable, None
    except BaseException as error:
        return None, error


@functools.cache
def _shared_loop(process_id: int) -> "asyncio.AbstractEventLoop":
    """Returns the one loop of this process. There is only one because async clients stay bound to their first loop."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="evalog-async", daemon=True).start()
    return loop
