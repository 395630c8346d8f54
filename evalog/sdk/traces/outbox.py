"""Holds spans and feedback in memory while a thread sends them, so that the app does not wait for the server."""

import logging
import math
import threading
import time
import uuid
from collections import Counter, deque
from typing import NamedTuple
from urllib.parse import quote

import msgspec
from opentelemetry import context as otel_context

from evalog.schemas.api.dropped_spans import DropReport
from evalog.schemas.errors import UnavailableError
from evalog.schemas.limits import MIB
from evalog.sdk.client import RETRIED_STATUSES, Client
from evalog.tracing.otlp_json import MAX_SPAN_BYTES, encode_request

# Whoever waits for the outbox gives up when the server has taken nothing for this long.
PATIENCE_SECONDS = 4
# Spans are gathered for this long before they are sent. It is most of the time that a trace takes to show.
_GATHER_SECONDS = 0.2
_BATCH_BYTES = MIB
# About what Python spends on a waiting item besides its body.
_ITEM_OVERHEAD = 200
# The rest of the buffer is kept for small items, so that a few large ones cannot shut out many.
_SMALL_BYTES, _SHARE_FOR_LARGE_ITEMS = 64 * 1024, 7 / 8
# A request may take this long, and longer if it is large, so that it gets through on a slow link too.
_REQUEST_SECONDS, _SLOWEST_BYTES_PER_SECOND = 30, 100_000
_LONGEST_PAUSE_SECONDS = 0.5
# A request that makes the server fail may do so every time, and must not hold up the others for ever.
_TRIES_AFTER_SERVER_ERROR = 8
# One kind of warning is logged, and drops are reported to the server, at most this often.
_REPORT_SECONDS = 10
# Items that are not spans each make a request of their own, and wait in lanes that no experiment can be named as.
_SINGLES, _REPORTS = 0, 1

logger = logging.getLogger("evalog.tracing")


class _Item(NamedTuple):
    number: int
    # A span's encoded origin, or the path of any other item.
    head: bytes
    body: bytes


class _PartialSuccess(msgspec.Struct, rename="camel"):
    rejected_spans: int = 0
    error_message: str = ""


class _ExportReply(msgspec.Struct, rename="camel"):
    partial_success: _PartialSuccess = msgspec.field(default_factory=_PartialSuccess)


class Outbox:
    """What one process has yet to send to one server. It holds at most `capacity` bytes, and retries for ever.

    The garbage collector can end a span at any moment, even in a thread that is inside a method of this class. So
    the lock is reentrant, and no loop runs over a collection that adding an item changes.
    """

    def __init__(self, client: Client, capacity: int) -> None:
        self._client = client
        self._capacity = capacity
        self.reset()

    def reset(self) -> None:
        """Starts afresh. A forked process must leave its parent's items, lock and connections alone."""
        self._client = self._client.with_new_connections()
        self._changed = threading.Condition(threading.RLock())
        self._thread: threading.Thread | None = None
        # The waiting items in order: those of each experiment's spans, and those of the two other lanes.
        self._lanes: dict[str | int, deque[_Item]] = {}
        self._sending: list[_Item] = []
        self._added = self._count = self._bytes = self._waiters = 0
        self._batch_bytes = _BATCH_BYTES
        self._dropped_in_all = 0
        self._unreported: Counter[str] = Counter()
        self._reported = self._progressed = self._waiting_since = -math.inf
        self._warned: dict[str, float] = {}
        # When a wait last gave up, unless the server has taken something since.
        self.gave_up: float | None = None

    def start(self) -> None:
        with self._changed:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="evalog-outbox", daemon=True)
                try:
                    self._thread.start()
                except RuntimeError:
                    # Python is exiting, or has no thread to spare. The next item tries again.
                    self._thread = None

    def add_span(self, experiment: str, origin: bytes, span: bytes) -> None:
        if len(span) > MAX_SPAN_BYTES:
            self.drop(experiment, 1, "it is too large for a request")
        else:
            self._add_if_room(experiment, origin, span)

    def add_request(self, path: str, body: bytes) -> None:
        self._add_if_room(_SINGLES, path.encode(), body)

    def _add_if_room(self, lane: str | int, head: bytes, body: bytes) -> None:
        with self._changed:
            share = _SHARE_FOR_LARGE_ITEMS if len(body) > _SMALL_BYTES else 1
            if self._bytes + len(body) + _ITEM_OVERHEAD <= share * self._capacity:
                self._added += 1
                self._add(lane, _Item(self._added, head, body))
                return
        self.drop(lane, 1, "the buffer is full; EVALOG_TRACE_BUFFER_MB sets its size")

    def _add(self, lane: str | int, item: _Item) -> None:
        self._lanes.setdefault(lane, deque()).append(item)
        self._bytes += len(item.body) + _ITEM_OVERHEAD
        self._count += 1
        if self._count == 1:
            self._waiting_since = time.monotonic()
        if self._count == 1 or self._thread is None:
            self.start()
            self._changed.notify_all()

    def drop(self, lane: str | int, count: int, reason: str) -> None:
        """Counts and logs items that will never be sent. The lane of spans is the name of their experiment."""
        if not isinstance(lane, str):
            what = "feedback or an expectation" if lane == _SINGLES else "its count of dropped spans"
            self._warn(what, f"evalog dropped {what}: {reason}")
            return
        with self._changed:
            self._dropped_in_all += count
            self._unreported[lane] += count
            self.start()
            self._changed.notify_all()
        self._warn("spans", f"evalog dropped a span of {lane!r} ({self._dropped_in_all} so far): {reason}")

    def _warn(self, kind: str, message: str) -> None:
        if time.monotonic() - self._warned.get(kind, -math.inf) >= _REPORT_SECONDS:
            self._warned[kind] = time.monotonic()
            logger.warning("%s", message)

    def flush(self, seconds: float = math.inf, patience: float = PATIENCE_SECONDS, waited: float = 0) -> bool:
        """Waits until the server has all that was added before this call, and returns whether it does.

        It gives up after `seconds`, or once the server has taken nothing for `patience` seconds. Up to `waited`
        of those may lie before this call.
        """
        began = time.monotonic()
        with self._changed:
            last = self._added
            self._waiters += 1
            self._changed.notify_all()
            try:
                while self._unreported or self._first_unsent() <= last:
                    silent_until = (
                        max(min(began, self._waiting_since), began - waited, self._progressed) + patience
                    )
                    if (left := min(silent_until, began + seconds) - time.monotonic()) <= 0:
                        break
                    self._changed.wait(left)
                else:
                    return True
            finally:
                self._waiters -= 1
            if silent_until > began + seconds:
                return False
            self.gave_up = time.monotonic() if patience else self.gave_up
        self._warn(
            "unsent",
            f"evalog at {self._client.url} is taking nothing. Spans and assessments that are waiting "
            f"({self._count}) are lost if this process ends first",
        )
        return False

    def _first_unsent(self) -> float:
        queues = [self._sending, *self._lanes.values()]
        return min((items[0].number for items in queues if items), default=math.inf)

    def _run(self) -> None:
        # Otherwise an instrumented urllib3 would make a span of each request that sends spans, without end.
        otel_context.attach(otel_context.set_value(otel_context._SUPPRESS_INSTRUMENTATION_KEY, True))
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._count or self._unreported)
                self._changed.wait_for(lambda: self._waiters, _GATHER_SECONDS)
                last = self._added
            while self._send_next(last):
                pass

    def _send_next(self, last: int) -> bool:
        """Sends the oldest item, with the spans that can go with it. Returns False once item `last` has gone."""
        with self._changed:
            self._queue_reports()
            if (first := self._first_unsent()) > last:
                return False
            lanes = self._lanes.copy()
            lane = next(lane for lane, items in lanes.items() if items and items[0].number == first)
            items = lanes[lane]
            self._sending = batch = [items.popleft()]
            size = len(batch[0].body)
            while isinstance(lane, str) and items and size + len(items[0].body) <= self._batch_bytes:
                size += len(items[0].body)
                batch.append(items.popleft())
        try:
            self._deliver(lane, batch)
        except Exception as error:  # Whatever went wrong, this thread must live to send the rest.
            self.drop(lane, len(batch), repr(error))
        with self._changed:
            self._sending = []
            self._count -= len(batch)
            self._bytes -= size + _ITEM_OVERHEAD * len(batch)
            self._progressed, self.gave_up = time.monotonic(), None
            self._changed.notify_all()
        return True

    def _queue_reports(self) -> None:
        if self._unreported and (self._waiters or time.monotonic() - self._reported >= _REPORT_SECONDS):
            self._reported = time.monotonic()
            counts, self._unreported = self._unreported, Counter()
            for experiment, count in counts.items():
                report = DropReport(report_id=uuid.uuid4().hex, experiment=experiment, count=count)
                # With the number 0 a report goes before all else, and every flush waits for it.
                self._add(_REPORTS, _Item(0, b"/api/v1/dropped-spans", msgspec.json.encode(report)))

    def _deliver(self, lane: str | int, batch: list[_Item]) -> None:
        if isinstance(lane, str):
            body = encode_request((item.head, item.body) for item in batch)
            status, reply = self._post("/v1/traces", body, {"x-evalog-experiment": quote(lane)})
        else:
            status, reply = self._post(batch[0].head.decode(), body := batch[0].body, {})
        if status == 413 and len(batch) > 1:  # A proxy may have a lower limit than the server.
            self._batch_bytes = min(self._batch_bytes, len(body) // 2)
            self._deliver(lane, batch[: len(batch) // 2])
            self._deliver(lane, batch[len(batch) // 2 :])
        elif status >= 300:
            self.drop(
                lane, len(batch), f"the server answered {status}: {reply[:300].decode(errors='replace')}"
            )
        elif isinstance(lane, str):
            partial = msgspec.json.decode(reply, type=_ExportReply, strict=False).partial_success
            if partial.rejected_spans:
                self.drop(lane, partial.rejected_spans, partial.error_message)

    def _post(self, path: str, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        """Repeats a request for as long as the server is away. Returns the status and body of its answer."""
        began, pause, server_errors = time.monotonic(), 0.05, 0
        seconds = _REQUEST_SECONDS + len(body) / _SLOWEST_BYTES_PER_SECOND
        while True:
            try:
                reply = self._client.request_once("POST", path, body, headers, seconds)
            except UnavailableError as error:
                problem = str(error)
            else:
                server_errors += reply.status == 500
                is_passing = reply.status == 500 and server_errors < _TRIES_AFTER_SERVER_ERROR
                # An empty body means that the connection broke during the headers.
                if not (
                    is_passing or reply.status in RETRIED_STATUSES or (reply.status < 300 and not reply.data)
                ):
                    return reply.status, reply.data
                problem = f"{self._client.url} answered {reply.status}"
            if time.monotonic() - began > _REPORT_SECONDS:
                began = math.inf
                self._warn("outage", f"Spans are waiting in memory, and will be sent later: {problem}")
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
