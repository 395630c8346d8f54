"""Sending an app's spans to the server."""

import os
from functools import cache
from urllib.parse import quote

from opentelemetry import trace as otel
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from evalog.sdk.client import current_client

# OpenTelemetry's own default of 5 s would be most of the time that a trace takes to show.
_DELAY_MS = 200


@cache
def start_tracing(experiment: str) -> TracerProvider:
    """Sends every OpenTelemetry span of this process to the server, in the background and at exit.

    It adds an exporter to the global TracerProvider, and first sets a provider if the app has none. It returns that
    provider.
    """
    provider = otel.get_tracer_provider()
    if not isinstance(provider, TracerProvider):
        provider = TracerProvider(resource=Resource.create({"service.name": experiment}))
        otel.set_tracer_provider(provider)
    client = current_client()
    headers = {name: value for name, value in client.headers.items() if name != "Content-Type"}
    exporter = OTLPSpanExporter(
        f"{client.url}/v1/traces",
        headers=headers | {"x-evalog-experiment": quote(experiment)},
        # The SDK's other requests honour SSL_CERT_FILE by themselves, but the exporter has to be told.
        certificate_file=os.environ.get("SSL_CERT_FILE"),
    )
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=_DELAY_MS))
    return provider
