"""Collects the OpenTelemetry spans that an app makes while it answers a row of an evaluation."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any
from weakref import WeakSet

from opentelemetry import trace as otel
from opentelemetry.context import Context
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from evalog.formats.traces.otlp.decoded import scope_object
from evalog.schemas.traces import RUN_ID_ATTRIBUTE, Span
from evalog.schemas.values import JsonObject
from evalog.tracing.run_scope import current_run_id
from evalog.tracing.span_ids import PrivateIds
from evalog.user_code.plain import to_plain


class _Collector(sdk.SpanProcessor):
    """Marks the spans that a run makes, and collects those of the traces that `root_span` began.

    The app's other traces are left alone.
    """

    def __init__(self) -> None:
        # For each trace id being collected, the id of its run and the spans that have ended.
        self.traces: dict[int, tuple[str, list[sdk.ReadableSpan]]] = {}
        self._providers: WeakSet[object] = WeakSet()
        self._lock = threading.Lock()

    def attach_to(self, provider: Any) -> None:
        """Adds this processor to a provider only once, because OpenTelemetry cannot remove a processor."""
        if provider not in self._providers and hasattr(provider, "add_span_processor"):
            with self._lock:
                if provider not in self._providers:
                    provider.add_span_processor(self)
                    self._providers.add(provider)

    def on_start(self, span: sdk.Span, parent_context: Context | None = None) -> None:
        collected = self.traces.get(span.get_span_context().trace_id)
        if run_id := collected[0] if collected else current_run_id():
            span.set_attribute(RUN_ID_ATTRIBUTE, run_id)

    def on_end(self, span: sdk.ReadableSpan) -> None:
        if span.context and (collected := self.traces.get(span.context.trace_id)):
            collected[1].append(span)


_collector = _Collector()
if hasattr(os, "register_at_fork"):
    # What a forked process collected would never reach the run.
    os.register_at_fork(after_in_child=_collector.traces.clear)


def mark_spans_of_runs(provider: object) -> None:
    """From now on, each span that a run makes through this provider carries the run's id."""
    _collector.attach_to(provider)


def is_collected(span: sdk.ReadableSpan) -> bool:
    """Whether a span that has just ended is stored with its run, and so needs no exporter."""
    return span.context.trace_id in _collector.traces


@cache
def _own_provider() -> sdk.TracerProvider:
    provider = sdk.TracerProvider(ALWAYS_ON, shutdown_on_exit=False, id_generator=PrivateIds())
    _collector.attach_to(provider)
    return provider


@cache
def _own_tracer() -> otel.Tracer:
    return _own_provider().get_tracer("evalog")


class _ForwardingTracer(otel.Tracer):
    """A tracer that uses whichever provider is the global one when a span starts.

    An app may keep a tracer that it got during an evaluation, and set its own provider afterwards.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._of = cache(lambda provider: provider.get_tracer(*arguments, **options))

    def _current(self) -> otel.Tracer:
        provider = otel.get_tracer_provider()
        tracer: otel.Tracer = self._of(_own_provider() if provider is _stand_in else provider)
        return tracer

    def start_span(self, *arguments: Any, **options: Any) -> otel.Span:
        return self._current().start_span(*arguments, **options)

    def start_as_current_span(self, *arguments: Any, **options: Any) -> Any:
        return self._current().start_as_current_span(*arguments, **options)


class _StandIn(otel.TracerProvider):
    """Acts as the global provider during evaluations, if the app has not set one.

    `set_tracer_provider` works only once in a process, and the app may want to call it later. So this class sets
    OpenTelemetry's private variable instead, and clears it after the last evaluation.
    """

    def __init__(self) -> None:
        self._users = 0
        self._lock = threading.Lock()

    def get_tracer(self, *arguments: Any, **options: Any) -> otel.Tracer:
        return _ForwardingTracer(*arguments, **options)

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if isinstance(otel.get_tracer_provider(), otel.ProxyTracerProvider):
                otel._TRACER_PROVIDER = self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and otel._TRACER_PROVIDER is self:
                otel._TRACER_PROVIDER = None


_stand_in = _StandIn()


def collecting_spans(provider: object | None) -> AbstractContextManager[None]:
    """Returns a context in which the spans of the global provider, and of `provider`, can be collected."""
    for each in (provider, otel.get_tracer_provider()):
        if each is not None:
            _collector.attach_to(each)
    return _stand_in


@contextmanager
def root_span(name: str, run_id: str, attributes: JsonObject, spans: list[Span]) -> Iterator[otel.Span]:
    """Begins a trace. When the context exits, all of the trace's ended spans are added to `spans`."""
    _collector.attach_to(otel.get_tracer_provider())
    root = _own_tracer().start_span(name, Context(), attributes=attributes | {RUN_ID_ATTRIBUTE: run_id})
    trace_id = root.get_span_context().trace_id
    _collector.traces[trace_id] = (run_id, [])
    try:
        with otel.use_span(root, end_on_exit=True):
            yield root
    finally:
        spans += map(_as_span, _collector.traces.pop(trace_id)[1])


def _plain(attributes: Mapping[str, Any] | None) -> JsonObject:
    plain: JsonObject = to_plain(dict(attributes.items())) if attributes else {}
    return plain


def _ids(context: otel.SpanContext) -> JsonObject:
    return {"trace_id": f"{context.trace_id:032x}", "span_id": f"{context.span_id:016x}"}


def _as_span(span: sdk.ReadableSpan) -> Span:
    scope = span.instrumentation_scope
    return Span(
        **_ids(span.context or otel.INVALID_SPAN_CONTEXT),
        parent_span_id=f"{span.parent.span_id:016x}" if span.parent else "",
        name=to_plain(str(span.name)),
        start_ns=span.start_time or 0,
        end_ns=span.end_time or 0,
        attributes=_plain(span.attributes),
        # OTLP numbers span kinds from 1, and OpenTelemetry's Python API from 0.
        kind=span.kind.value + 1,
        status_code=span.status.status_code.value,
        status_message=to_plain(span.status.description or ""),
        events=[
            {
                "name": to_plain(str(each.name)),
                "time_ns": each.timestamp,
                "attributes": _plain(each.attributes),
            }
            for each in span.events
        ],
        links=[
            _ids(each.context) | {"trace_state": "", "attributes": _plain(each.attributes)}
            for each in span.links
        ],
        resource=_plain(span.resource.attributes),
        scope=scope_object(scope.name, scope.version, {}) if scope else {},
    )
