"""Streaming a run to the server while this process executes it."""

import logging
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from evalog.evaluation.loop import RunLoop
from evalog.flows.execution.keyring import own_keyring
from evalog.flows.execution.model_usage import take_usage
from evalog.schemas.api.runs import NewRun, RunEnd, RunInfo
from evalog.schemas.errors import ConflictError, EvalogError, InvalidInputError
from evalog.schemas.limits import MIB
from evalog.schemas.lines import MAX_LINE_BYTES, LineResult
from evalog.schemas.traces import RUN_ID_ATTRIBUTE, Span
from evalog.sdk.client import Client
from evalog.sdk.runs.results import Run
from evalog.tracing import run_scope
from evalog.user_code.awaiting import callers_loop
from evalog.user_code.plain import describe_error

logger = logging.getLogger(__name__)

_SEND_SECONDS = 0.5
# When this much is unsent, the run waits for the server, so that memory does not grow with it.
_MOST_PENDING_BYTES = 4 * MIB

_encode = msgspec.json.Encoder().encode


def new_run(name: str, tags: Mapping[str, Any] | None, **setup: Any) -> NewRun:
    setting = os.environ.get("EVALOG_LEASE_SECONDS") or "30"
    try:
        lease = float(setting)
    except ValueError:
        raise InvalidInputError(f"EVALOG_LEASE_SECONDS must be a number, not {setting!r}") from None
    texts = {key: str(value) for key, value in (tags or {}).items()}
    return NewRun(run_id=uuid.uuid4().hex, name=name, tags=texts, lease_seconds=lease, **setup)


class RunRecorder:
    """Stores a run on the server as it executes. Building it starts the run there.

    During `record`, a thread sends finished lines, renews the lease and watches for a cancellation.
    """

    def __init__(self, client: Client, new: NewRun) -> None:
        self._client = client
        self._info = client.post("/runs", RunInfo, new)
        self.run_id = self._info.run_id
        if self._info.experiment:
            run_scope.experiments[self.run_id] = self._info.experiment
        self._changed = threading.Condition()
        self._pending: dict[str, list[msgspec.Raw]] = {"lines": [], "spans": []}
        self._pending_bytes = 0
        self._dropped_spans = 0
        self._late_lines = 0
        self._closing = False
        self._failure: Exception | None = None
        self._reported = time.monotonic()

    def add_spans(self, spans: list[Span]) -> None:
        """Queues spans to be sent, from any thread.

        A span that is too large for a request is dropped, and the run gets a warning. Its line has the outputs.
        """
        for span in spans:
            span.attributes[RUN_ID_ATTRIBUTE] = self.run_id
            if span.events or span.status_message:
                own_keyring().hide_in_span(span)
            if len(encoded := _encode(span)) <= MAX_LINE_BYTES:
                self._add("spans", encoded)
            else:
                with self._changed:
                    self._dropped_spans += 1

    def _add_line(self, line: LineResult) -> None:
        if line.error or any(note.error for note in line.notes.values()):
            hide = own_keyring().hide_in_error
            line.error = hide(line.error)
            line.notes = {name: replace(note, error=hide(note.error)) for name, note in line.notes.items()}
        if len(encoded := _encode(line)) > MAX_LINE_BYTES:
            # The metrics include this line's scores, so the scores are stored even though the content is not.
            error = f"its content is over the limit of {MAX_LINE_BYTES // MIB} MiB, and was not stored"
            bare = LineResult(
                line.number,
                line.status,
                record_id=line.record_id,
                error=error,
                scores=line.scores,
                categories=line.categories,
                trial=line.trial,
            )
            encoded = _encode(bare)
        self._add("lines", encoded)

    def _add(self, kind: str, encoded: bytes) -> None:
        with self._changed:
            while self._pending_bytes > _MOST_PENDING_BYTES and not (self._failure or self._closing):
                self._changed.notify_all()
                self._changed.wait()
            self._pending[kind].append(msgspec.Raw(encoded))
            self._pending_bytes += len(encoded)

    def _send(self, **more: Any) -> None:
        if end := more.get("end"):
            more["end"] = replace(end, error=own_keyring().hide_in_error(end.error))
        with self._changed:
            pending, self._pending, self._pending_bytes = self._pending, {"lines": [], "spans": []}, 0
            self._changed.notify_all()
        lease_is_due = time.monotonic() - self._reported > (self._info.lease_seconds or 0) / 4
        if more or any(pending.values()) or lease_is_due:
            try:
                self._info = self._client.post(
                    f"/runs/{self.run_id}/updates", RunInfo, _encode(pending | more)
                )
                self._reported = time.monotonic()
                return
            except ConflictError as error:
                # Another process has cancelled the run, which sealed it.
                if error.details.get("status") != "cancelled":
                    raise
                self._late_lines += len(pending["lines"])
        self._info = self._client.get(f"/runs/{self.run_id}", RunInfo)

    def _stream(self, loop: RunLoop[Any]) -> None:
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(
                        lambda: self._closing or self._pending_bytes > _MOST_PENDING_BYTES, _SEND_SECONDS
                    )
                if self._closing:
                    return
                self._send()
                if self._info.status == "cancelled":
                    loop.cancel()
        except Exception as error:
            loop.cancel()
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def record(self, loop: RunLoop[Any]) -> Run:
        """Executes the lines, and returns once the ended run is readable. An exception ends the run too."""
        try:
            self._execute(loop)
        except BaseException as error:
            interrupted = isinstance(error, KeyboardInterrupt)
            self._abandon(RunEnd("cancelled") if interrupted else RunEnd("failed", describe_error(error)))
            error.add_note(f"The lines that had finished are kept in the run {self.run_id}")
            raise
        finally:
            usage = take_usage(self.run_id)
        # The server adds up the run's model calls as it ends, and those of scorers go through the app's outbox.
        if outboxes := sys.modules.get("evalog.sdk.traces.process_outboxes"):
            outboxes.flush_all_while_answering()
        if self._info.status == "cancelled":
            # A cancelled run stores no metrics, which would be mistaken for those of all its lines.
            report, end = None, RunEnd("cancelled")
        else:
            report = loop.report()
            if self._dropped_spans:
                warning = (
                    f"spans over {MAX_LINE_BYTES // MIB} MiB, which were not stored: {self._dropped_spans}"
                )
                report = replace(report, warnings=[*report.warnings, warning])
            if usage:
                report = replace(report, usage={"flow" if self._info.flow else "flow_scorers": usage})
            end = RunEnd("completed" if loop.status == "completed" else "failed", loop.error)
        try:
            self._send(report=report, end=end)
        except Exception as error:
            self._abandon(RunEnd("failed", f"its results were not stored: {describe_error(error)}"))
            raise
        if self._late_lines:
            logger.warning(
                "lines that finished as the run was cancelled, and are not in it: %d", self._late_lines
            )
        return Run(self._client, self._info)

    def _abandon(self, end: RunEnd) -> None:
        """Ends the run even if the server refuses what is still pending."""
        with suppress(EvalogError):
            try:
                self._send(end=end)
            except InvalidInputError:
                # The first attempt took the refused lines off the queue, so this one sends only the end.
                self._send(end=end)

    def _execute(self, loop: RunLoop[Any]) -> None:
        if caller := callers_loop.get():
            caller.when_interrupted(loop.cancel)
        sender = threading.Thread(target=self._stream, args=(loop,), name="evalog-run", daemon=True)
        sender.start()
        try:
            with (
                run_scope.working_for(self.run_id),
                _progress_bar(self._info) as advance,
                closing(iter(loop)) as lines,
            ):
                for line in lines:
                    self._add_line(line)
                    advance()
        finally:
            with self._changed:
                self._closing = True
                self._changed.notify_all()
            sender.join()
        if self._failure:
            raise self._failure
        if caller and caller.interrupted:
            raise KeyboardInterrupt


@contextmanager
def _progress_bar(run: RunInfo) -> Iterator[Callable[[], object]]:
    """Gives the function to call for each line. The bar shows only on a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(f"Run {run.run_id}", total=run.planned_lines)
        yield lambda: progress.advance(task)
