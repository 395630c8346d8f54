"""Lets threads call user functions without caring whether they are `async`."""

import functools
import os
import threading
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

_starting = threading.Lock()


def resolve(result: Any) -> Any:
    """Waits for `result` if it is awaitable, and returns its value. It sees the caller's context variables."""
    if not hasattr(type(result), "__await__"):
        return result
    import asyncio  # It is imported late because that takes longer than a small flow takes to run.

    with _starting:
        loop = _shared_loop(os.getpid())
    value, error = asyncio.run_coroutine_threadsafe(_outcome(result), loop).result()
    if error is not None:
        raise error
    return value


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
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
