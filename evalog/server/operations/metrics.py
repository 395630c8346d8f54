"""Prometheus metrics of requests and of health. No label holds anything that a caller chose."""

import logging
import time
from collections.abc import Iterable, Iterator
from http import HTTPMethod

from litestar.enums import ScopeType
from litestar.types import ASGIApp, Message, Receive, Scope, Send
from prometheus_client import REGISTRY, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from evalog.schemas.api.status import Status
from evalog.schemas.errors import ERRORS_BY_CODE, EvalogError

ACCEPTED_SPANS = Counter("evalog_accepted_spans", "Spans that are in the log.")
REJECTED_ITEMS = Counter("evalog_rejected_items", "Parts of OTLP requests that were unreadable.", ["kind"])
_REFUSALS = Counter("evalog_refusals", "Requests over HTTP or gRPC that got an error.", ["reason"])
_REQUESTS = Counter("evalog_requests", "HTTP requests.", ["method", "route", "status"])
_REQUEST_SECONDS = Histogram(
    "evalog_request_seconds",
    "Time until an HTTP reply began.",
    ["method", "route"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10),
)
_METHODS = frozenset(HTTPMethod)

# These series are created at zero, because Prometheus's rate() misses the first increase of a new series.
for _code in ERRORS_BY_CODE:
    _REFUSALS.labels(_code)
for _kind in ("spans", "log_records"):
    REJECTED_ITEMS.labels(_kind)

logger = logging.getLogger(__name__)


def count_refusal(error: EvalogError) -> None:
    _REFUSALS.labels(error.code).inc()


def named(scope: Scope) -> dict[str, str]:
    """Names a request by its route's pattern, since the path itself may hold users' text."""
    method = str(scope.get("method"))
    return {
        "method": method if method in _METHODS else "other",
        "route": scope.get("path_template") or "none",
    }


def measured(app: ASGIApp) -> ASGIApp:
    async def measure(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != ScopeType.HTTP:
            return await app(scope, receive, send)
        started = time.perf_counter()

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                request, status, seconds = named(scope), message["status"], time.perf_counter() - started
                _REQUESTS.labels(*request.values(), status).inc()
                _REQUEST_SECONDS.labels(*request.values()).observe(seconds)
                level = logging.INFO if status >= 400 else logging.DEBUG
                logger.log(
                    level, "request", extra={**request, "status": status, "seconds": round(seconds, 4)}
                )
            await send(message)

        return await app(scope, receive, noting)

    return measure


class _Gauges(Collector):
    """What cannot be known now is left out, rather than shown as zero."""

    def __init__(self, status: Status, reactors: Iterable[str]) -> None:
        self._status = status
        self._reactors = reactors

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield GaugeMetricFamily("evalog_ready", "1 if reads and writes work.", status.unready is None)
        yield CounterMetricFamily(
            "evalog_dropped_spans", "Spans that apps could not send, to any server.", status.dropped_spans
        )
        if status.set_aside_count is not None:
            yield GaugeMetricFamily(
                "evalog_set_aside_events", "Events that could not be read.", status.set_aside_count
            )
        lag = GaugeMetricFamily("evalog_lag_messages", "Messages that are not yet visible.", labels=["topic"])
        failing = GaugeMetricFamily(
            "evalog_failing", "1 if a processor or reactor is stuck.", labels=["part"]
        )
        for each in status.topics:
            failing.add_metric([each.topic], each.problem is not None)
            if each.lag is not None:
                lag.add_metric([each.topic], each.lag)
        for name in self._reactors:
            failing.add_metric([name], name in status.problems)
        yield from (lag, failing)


def exposition(status: Status, reactors: Iterable[str]) -> bytes:
    return generate_latest(_Gauges(status, reactors)) + generate_latest(REGISTRY)
