"""Sending an app's spans to the server."""

import threading

from opentelemetry import trace as otel
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.names import check_name
from evalog.schemas.traces import RUN_ID_ATTRIBUTE
from evalog.sdk.traces.outbox import Outbox
from evalog.sdk.traces.process_outboxes import (
    current_outbox,
    flush_before_exit,
    flush_while_answering,
    may_end_unannounced,
)
from evalog.tracing import run_scope
from evalog.tracing.otlp_json import encode_origin, encode_span
from evalog.tracing.span_collection import is_collected, mark_spans_of_runs
from evalog.tracing.span_ids import PrivateIds

_MOST_ORIGINS = 256


class _Exporter(SpanProcessor):
    """Puts each span that ends in the outbox."""

    _experiment: str
    _outbox: Outbox

    def __init__(self) -> None:
        self._provider: TracerProvider | None = None
        # Encoded origins, by the identities of a resource and a scope. The entry keeps those two objects alive.
        self._origins: dict[tuple[int, int], tuple[bytes, object, object]] = {}
        # The ids of the open spans, in a process that may be killed as soon as its outermost span has ended.
        self._open: set[int] = set()

    def send_to(self, experiment: str, outbox: Outbox, provider: TracerProvider) -> None:
        self._experiment, self._outbox = experiment, outbox
        outbox.start()
        if provider is not self._provider:
            self._provider = provider
            mark_spans_of_runs(provider)
            provider.add_span_processor(self)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if may_end_unannounced():
            self._open.add(span.get_span_context().span_id)

    def on_end(self, span: ReadableSpan) -> None:
        if span.context.trace_flags.sampled and not is_collected(span):
            self._add(span)
        if may_end_unannounced():
            self._open.discard(span.context.span_id)
            if not (span.parent and span.parent.span_id in self._open):
                flush_while_answering(self._outbox)

    def _add(self, span: ReadableSpan) -> None:
        experiment = self._experiment
        try:
            if run_scope.experiments and span.attributes:
                experiment = run_scope.experiments.get(str(span.attributes.get(RUN_ID_ATTRIBUTE)), experiment)
            self._outbox.add_span(experiment, self._origin_of(span), encode_span(span))
        except Exception as error:
            self._outbox.drop(experiment, 1, f"it could not be encoded: {error!r}")

    def _origin_of(self, span: ReadableSpan) -> bytes:
        resource, scope = span.resource, span.instrumentation_scope
        if (known := self._origins.get(key := (id(resource), id(scope)))) is None:
            if len(self._origins) >= _MOST_ORIGINS:
                self._origins.clear()
            known = self._origins[key] = (encode_origin(span), resource, scope)
        return known[0]

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._outbox.flush(timeout_millis / 1000)

    def shutdown(self) -> None:
        # Spans that end later are still sent, since the app's own exit hooks may run after the provider's.
        flush_before_exit()


_exporter = _Exporter()
_starting = threading.Lock()


def start_tracing(experiment: str) -> TracerProvider:
    """Sends every OpenTelemetry span of this process to the server, in the background and at exit.

    It adds an exporter to the global TracerProvider, and first sets a provider if the app has none. It returns that
    provider. Calling it again changes the experiment of the spans that end from then on.
    """
    if not isinstance(experiment, str):
        raise InvalidInputError(f"the experiment must be given by its name, not as {experiment!r}")
    check_name(experiment, "the experiment's name")
    outbox = current_outbox()
    with _starting:
        provider = otel.get_tracer_provider()
        if not isinstance(provider, TracerProvider):
            resource = Resource.create({"service.name": experiment})
            provider = TracerProvider(resource=resource, id_generator=PrivateIds())
            otel.set_tracer_provider(provider)
        _exporter.send_to(experiment, outbox, provider)
    return provider
