"""Starts the processes that run flows, so that users' code never runs in the server's own."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any

import msgspec

from evalog.schemas.api.jobs import Answer, Order
from evalog.schemas.errors import ERRORS_BY_CODE, ConflictError, EvalogError

_MOST_AT_ONCE = 16
_room = threading.Semaphore(_MOST_AT_ONCE)


async def carry_out(order: AbstractContextManager[Order], url: str, origin: str) -> Any:
    """Returns the process's answer, which may come long before it ends. `order` stays open until it ends."""
    # The server's own settings may hold its token, its key or a database's password.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EVALOG_")}
    environment |= {"EVALOG_URL": url, "EVALOG_ORIGIN": origin}
    if not _room.acquire(blocking=False):
        raise ConflictError(
            f"the server is running {_MOST_AT_ONCE} flows already; wait for one, or cancel one"
        )
    reply: Future[bytes] = Future()
    reply.set_running_or_notify_cancel()
    # A daemon, so that a flow that hangs cannot hold up the server's stop.
    threading.Thread(target=_attend, args=(order, environment, reply), name="flow-job", daemon=True).start()
    if not (line := await asyncio.wrap_future(reply)):
        raise EvalogError("the process that runs the flow ended without an answer")
    answer = msgspec.json.decode(line, type=Answer)
    if answer.error:
        code, message = answer.error
        raise ERRORS_BY_CODE[code](message)
    return answer.value


def _attend(
    ordering: AbstractContextManager[Order], environment: dict[str, str], reply: Future[bytes]
) -> None:
    try:
        with (
            ordering as order,
            subprocess.Popen(
                [sys.executable, "-P", "-m", "evalog.sdk.runs.job_process"],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # What a flow prints may quote a record, so it stays out of the server's log.
                stderr=subprocess.DEVNULL,
                # Ctrl-C is for the server. The process ends when its standard input closes, even after a crash.
                start_new_session=True,
            ) as process,
        ):
            assert process.stdin
            assert process.stdout
            process.stdin.write(msgspec.json.encode(order) + b"\n")
            process.stdin.flush()
            reply.set_result(process.stdout.readline())
            process.wait()
    except OSError as error:
        if not reply.done():
            reply.set_exception(EvalogError(f"cannot start a process to run the flow: {error}"))
    finally:
        _room.release()
