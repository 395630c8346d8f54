import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from evalog.tracing import calls
from evalog.tracing.span_ids import PrivateIds


@pytest.fixture
def provider(monkeypatch):
    """The provider that `@trace` uses in this test. The global one can be set only once in a process."""
    provider = TracerProvider(shutdown_on_exit=False, id_generator=PrivateIds())
    monkeypatch.setattr(calls, "_tracer", provider.get_tracer("evalog"))
    return provider


@pytest.fixture
def spans(provider):
    """A function that returns the spans which have ended since it was last called."""
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def take():
        ended = exporter.get_finished_spans()
        exporter.clear()
        return list(ended)

    return take
