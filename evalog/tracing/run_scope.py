"""Knows which run the current code is working for, so that its spans never count as production traffic.

This module does not import OpenTelemetry, which many runs never need.
"""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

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
    """Makes all that is done inside belong to the run, in the tasks and threads that it starts too."""
    _follow_threads()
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


@functools.cache
def _follow_threads() -> None:
    """Python hands context variables on to tasks but not to threads, so the two ways into a thread are wrapped."""
    start = threading.Thread.start
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_for_run(thread: threading.Thread) -> None:
        if run_id := current_run_id():
            vars(thread)["_evalog_run_id"] = run_id
        start(thread)

    @functools.wraps(submit)
    def submit_for_run(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        # Work from outside any run is marked too, since a run may have started the thread that takes it.
        if _active_runs:
            function = functools.partial(_call_for, current_run_id(), function)
        return submit(pool, function, *args, **kwargs)

    threading.Thread.start = start_for_run  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_for_run  # type: ignore[method-assign,assignment]
