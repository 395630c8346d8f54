"""OTLP exports, whichever transport brought them."""

from collections.abc import Callable, Mapping
from urllib.parse import unquote

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from evalog.formats.traces.otlp.requests import decode_logs, decode_spans
from evalog.schemas.events.base import Actor
from evalog.server.operations.metrics import REJECTED_ITEMS
from evalog.server.wiring import Services

# Takes the body, the headers, and whether the body is JSON.
Export = Callable[[Services, bytes, Mapping[str, str], bool], Message]

EXPERIMENT_HEADER = "x-evalog-experiment"
_MLFLOW_EXPERIMENT_HEADER = "x-mlflow-experiment-id"


def _named_experiment(services: Services, headers: Mapping[str, str]) -> str | None:
    if name := unquote(headers.get(EXPERIMENT_HEADER, "")).strip():
        return name
    wanted = headers.get(_MLFLOW_EXPERIMENT_HEADER)
    return services.experiments.with_id(wanted).name if wanted else None


def export_spans(services: Services, body: bytes, headers: Mapping[str, str], json: bool) -> Message:
    services.installation.backlog.admit()
    decoded = decode_spans(body, json=json)
    exporter = services.rights.actor or Actor("otlp")
    services.ingest.spans(decoded.items, _named_experiment(services, headers), exporter)
    response = ExportTraceServiceResponse()
    if decoded.rejected:
        REJECTED_ITEMS.labels("spans").inc(decoded.rejected)
        response.partial_success.rejected_spans = decoded.rejected
        response.partial_success.error_message = decoded.problem
    return response


def export_logs(services: Services, body: bytes, headers: Mapping[str, str], json: bool) -> Message:
    services.installation.backlog.admit()
    decoded = decode_logs(body, json=json)
    services.ingest.logs(decoded.items)
    response = ExportLogsServiceResponse()
    if decoded.rejected:
        REJECTED_ITEMS.labels("log_records").inc(decoded.rejected)
        response.partial_success.rejected_log_records = decoded.rejected
        response.partial_success.error_message = decoded.problem
    return response
