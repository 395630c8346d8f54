"""OTLP export requests, as protobuf or JSON. An item that is wrong is rejected alone."""

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalog.formats.traces import otlp_json
from evalog.formats.traces.decoded import Decoded
from evalog.formats.traces.otlp_protobuf import read_logs, read_spans
from evalog.formats.traces.protobuf_salvage import parse_into
from evalog.schemas.traces import LogRecord, Span

__all__ = ["Decoded", "decode_logs", "decode_spans", "read_logs", "read_spans"]


def decode_spans(body: bytes, *, json: bool) -> Decoded[Span]:
    """Raises InvalidInputError if the body, already decompressed, is not a trace export request."""
    if json:
        return otlp_json.decode_spans(body)
    request = ExportTraceServiceRequest()
    corrupt = parse_into(request, body)
    decoded = read_spans(request)
    decoded.reject("a span", ValueError("it is not valid protobuf"), corrupt)
    return decoded


def decode_logs(body: bytes, *, json: bool) -> Decoded[LogRecord]:
    """Raises InvalidInputError if the body, already decompressed, is not a log export request."""
    if json:
        return otlp_json.decode_logs(body)
    request = ExportLogsServiceRequest()
    corrupt = parse_into(request, body)
    decoded = read_logs(request)
    decoded.reject("a log record", ValueError("it is not valid protobuf"), corrupt)
    return decoded
