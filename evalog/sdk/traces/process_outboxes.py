"""The outboxes of this process, and emptying them however the process ends."""

import atexit
import functools
import os
import sys
import time
from typing import NoReturn

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MIB
from evalog.sdk.client import current_client
from evalog.sdk.traces.outbox import PATIENCE_SECONDS, Outbox

_DEFAULT_BUFFER_MB = "256"
# Python imports one of these when it first starts a worker process.
_WORKER_STARTERS = ("multiprocessing.popen_fork", "multiprocessing.popen_spawn_win32")
_LAST_CHANCE_SECONDS = 0.2

_outboxes: dict[tuple[str, ...], Outbox] = {}
_is_exiting = False


def current_outbox() -> Outbox:
    """Returns the outbox for the server and the token that the EVALOG_ variables name now."""
    client = current_client()
    if (key := (client.url, *client.headers.values())) not in _outboxes:
        setting = os.environ.get("EVALOG_TRACE_BUFFER_MB") or _DEFAULT_BUFFER_MB
        if not (setting.isdecimal() and int(setting)):
            raise InvalidInputError(f"EVALOG_TRACE_BUFFER_MB must be a whole number above 0, not {setting!r}")
        _watch_process()
        _outboxes.setdefault(key, Outbox(client, int(setting) * MIB))
    return _outboxes[key]


def flush_before_exit() -> None:
    """Sends what is waiting. Several hooks call this as a process ends, and together they give up only once."""
    outboxes = list(_outboxes.values())
    # A process first waits for its workers, which have just spent this long on the same silent server.
    has_workers = any(name in sys.modules for name in _WORKER_STARTERS)
    waited = PATIENCE_SECONDS - _LAST_CHANCE_SECONDS if has_workers else 0
    for outbox in outboxes:
        now = time.monotonic()
        gave_up = any(each.gave_up and now - each.gave_up < PATIENCE_SECONDS for each in outboxes)
        # Once Python is finalizing, other threads no longer run.
        outbox.flush(patience=0 if gave_up or sys.is_finalizing() else PATIENCE_SECONDS, waited=waited)


def may_end_unannounced() -> bool:
    """Whether no hook will run between now and the end of this process.

    That is so once the exit hooks have run, and in a worker of `multiprocessing.Pool`, which the end of a
    `with` block kills as soon as its last result is in.
    """
    processes = sys.modules.get("multiprocessing.process")
    return _is_exiting or bool(processes and "PoolWorker" in processes.current_process().name)


def flush_while_answering(outbox: Outbox) -> None:
    """Sends what is waiting, unless an earlier wait gave up and the server has taken nothing since."""
    outbox.flush(patience=0 if outbox.gave_up or sys.is_finalizing() else PATIENCE_SECONDS)


def flush_all_while_answering() -> None:
    for outbox in list(_outboxes.values()):
        flush_while_answering(outbox)


@functools.cache
def _watch_process() -> None:
    exit_at_once = os._exit

    # Forked workers end with os._exit, which runs no exit hook.
    def flush_and_exit(status: int) -> NoReturn:
        try:
            flush_before_exit()
        finally:
            exit_at_once(status)

    def on_exit() -> None:
        global _is_exiting
        _is_exiting = True
        flush_before_exit()

    def after_fork() -> None:
        for outbox in _outboxes.values():
            outbox.reset()

    functools.update_wrapper(flush_and_exit, exit_at_once).__module__ = "os"  # Pickle finds it by its name.
    os._exit = flush_and_exit
    atexit.register(on_exit)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=after_fork)
