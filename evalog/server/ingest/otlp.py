"""OTLP exports, whether they came over HTTP or gRPC."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from evalog.formats.traces.otlp.requests import decode_logs, decode_spans
from evalog.schemas.events.base import Actor
from evalog.server.access.rights import Rights
from evalog.server.experiments.service import Experiments
from evalog.server.ingest.backlog import BacklogWatch
from evalog.server.ingest.service import Ingest
from evalog.server.operations.metrics import REJECTED_ITEMS
from evalog.server.wiring import Service

EXPERIMENT_HEADER = "x-evalog-experiment"
_MLFLOW_EXPERIMENT_HEADER = "x-mlflow-experiment-id"

# One of the receiver's methods. It takes the body, the headers, and whether the body is JSON.
Export = Callable[["OtlpReceiver", bytes, Mapping[str, str], bool], Message]


@dataclass
class OtlpReceiver(Service):
    _ingest: Ingest
    _experiments: Experiments
    _backlog_watch: BacklogWatch
    _rights: Rights

    def export_spans(self, body: bytes, headers: Mapping[str, str], is_json: bool) -> Message:
        self._backlog_watch.backlog.admit()
        decoded = decode_spans(body, json=is_json)
        self._ingest.spans(
            decoded.items, self._named_experiment(headers), self._rights.actor or Actor("otlp")
        )
        response = ExportTraceServiceResponse()
        if decoded.rejected:
            REJECTED_ITEMS.labels("spans").inc(decoded.rejected)
            response.partial_success.rejected_spans = decoded.rejected
            response.partial_success.error_message = decoded.problem
        return response

    def export_logs(self, body: bytes, headers: Mapping[str, str], is_json: bool) -> Message:
        self._backlog_watch.backlog.admit()
        decoded = decode_logs(body, json=is_json)
        self._ingest.logs(decoded.items)
        response = ExportLogsServiceResponse()
        if decoded.rejected:
            REJECTED_ITEMS.labels("log_records").inc(decoded.rejected)
            response.partial_success.rejected_log_records = decoded.rejected
            response.partial_success.error_message = decoded.problem
        return response

    def export_metrics(self, body: bytes, headers: Mapping[str, str], is_json: bool) -> Message:
        """Discards the metrics unread. An exporter would log any reply but a plain success, every minute."""
        if self._rights.sends_to() == []:
            raise self._rights.refusal("write on an experiment")
        return ExportMetricsServiceResponse()

    def _named_experiment(self, headers: Mapping[str, str]) -> str | None:
        if name := unquote(headers.get(EXPERIMENT_HEADER, "")).strip():
            return name
        wanted = headers.get(_MLFLOW_EXPERIMENT_HEADER)
        return self._experiments.with_id(wanted).name if wanted else None
