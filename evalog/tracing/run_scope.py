"""Knows which run the current code is working for, so that its spans never count as production traffic.

This module does not import OpenTelemetry, which many runs never need.
"""

import functools
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote

from evalog.schemas.traces import RUN_ID_ATTRIBUTE

_RESOURCE_VARIABLE = "OTEL_RESOURCE_ATTRIBUTES"
_ARGUMENTS_BEFORE_ENV = 10

_run_id: ContextVar[str | None] = ContextVar("evalog_run_id")
_active_runs: list[str] = []
# The experiment of each run that this process has executed.
experiments: dict[str, str] = {}


def current_run_id() -> str | None:
    try:
        return _run_id.get()
    except LookupError:
        # A thread that a run started may go on to serve the app, so it belongs to the run only while that lasts.
        started_by = _active_runs and getattr(threading.current_thread(), "_evalog_run_id", None)
        return str(started_by) if started_by in _active_runs else None


@contextmanager
def working_for(run_id: str) -> Iterator[None]:
    """Makes all that is done inside belong to the run, in other tasks, threads and processes too."""
    _follow_work()
    with ExitStack() as stack:
        stack.callback(_run_id.reset, _run_id.set(run_id))
        _active_runs.append(run_id)
        stack.callback(_active_runs.remove, run_id)
        if otel := sys.modules.get("opentelemetry.trace"):
            # A run may be started by a traced request. Its spans must not join the trace of that request.
            stack.enter_context(otel.use_span(otel.INVALID_SPAN))
        yield


def _call_for(run_id: str | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = _run_id.set(run_id)
    try:
        return function(*args, **kwargs)
    finally:
        _run_id.reset(token)


def marked_environment(environment: Mapping[str, str], run_id: str) -> dict[str, str]:
    """Returns variables under which a program's spans belong to the run, whichever OpenTelemetry SDK it uses."""
    mark = f"{RUN_ID_ATTRIBUTE}={quote(run_id)}"
    others = environment.get(_RESOURCE_VARIABLE, "").split(",")
    kept = [each for each in others if each and not each.startswith(f"{RUN_ID_ATTRIBUTE}=")]
    return {**environment, _RESOURCE_VARIABLE: ",".join([*kept, mark])}


def _join(run_id: str) -> None:
    _follow_work()
    _run_id.set(run_id)
    _active_runs.append(run_id)


class _Invitation:
    """Makes the process that unpickles it work for a run. A forked process needs none, as it has the context."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id

    def __reduce__(self) -> tuple[Any, ...]:
        return _join, (self._run_id,)


def _mark_what_starts(kind: Any, mark: Callable[[str], object]) -> None:
    start = kind.start

    @functools.wraps(start)
    def start_for_run(self: Any) -> None:
        if run_id := current_run_id():
            vars(self)["_evalog_run_id"] = mark(run_id)
        start(self)

    kind.start = start_for_run


def _mark_work(pool: type, method: str) -> None:
    give = getattr(pool, method)

    @functools.wraps(give)
    def give_for_run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Work from outside any run is marked too, since a run may have started the worker that takes it.
        if args:
            args = (functools.partial(_call_for, current_run_id(), args[0]), *args[1:])
        elif "func" in kwargs:
            kwargs["func"] = functools.partial(_call_for, current_run_id(), kwargs["func"])
        return give(self, *args, **kwargs)

    setattr(pool, method, give_for_run)


def _mark_programs() -> None:
    start: Callable[..., None] = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_for_run(self: Any, /, *args: Any, **kwargs: Any) -> None:
        if (run_id := current_run_id()) and len(args) <= _ARGUMENTS_BEFORE_ENV:
            given = kwargs.get("env")
            kwargs["env"] = marked_environment(os.environ if given is None else given, run_id)
        start(self, *args, **kwargs)

    subprocess.Popen.__init__ = start_for_run  # type: ignore[method-assign,assignment]


@functools.cache
def _follow_work() -> None:
    """Python hands context variables on only to tasks, so its other ways of handing work on are wrapped."""
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from multiprocessing.pool import Pool
    from multiprocessing.process import BaseProcess

    _mark_what_starts(threading.Thread, str)
    _mark_what_starts(BaseProcess, _Invitation)
    _mark_work(ThreadPoolExecutor, "submit")
    _mark_work(ProcessPoolExecutor, "submit")
    for method in ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"):
        _mark_work(Pool, method)
    if isinstance(subprocess.Popen, type):  # A user's test may have put a mock in its place.
        _mark_programs()
