"""Decodes OTLP export requests, in protobuf or JSON. An invalid item is rejected without affecting the others."""

from collections.abc import Callable
from typing import TypeVar

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalog.formats.traces.otlp import json_body as otlp_json
from evalog.formats.traces.otlp.decoded import Decoded
from evalog.formats.traces.otlp.protobuf_body import read_logs, read_spans
from evalog.formats.traces.otlp.protobuf_salvage import parse_into
from evalog.schemas.traces import LogRecord, Span

__all__ = ["Decoded", "decode_logs", "decode_spans", "read_logs", "read_spans"]


Item = TypeVar("Item")
Request = TypeVar("Request", bound=Message)


def decode_spans(body: bytes, *, json: bool) -> Decoded[Span]:
    """Raises InvalidInputError if the body, already decompressed, is not a trace export request."""
    return (
        otlp_json.decode_spans(body)
        if json
        else _decode(body, ExportTraceServiceRequest(), read_spans, "a span")
    )


def decode_logs(body: bytes, *, json: bool) -> Decoded[LogRecord]:
    """Raises InvalidInputError if the body, already decompressed, is not a log export request."""
    return (
        otlp_json.decode_logs(body)
        if json
        else _decode(body, ExportLogsServiceRequest(), read_logs, "a log record")
    )


def _decode(
    body: bytes, request: Request, read: Callable[[Request], Decoded[Item]], item: str
) -> Decoded[Item]:
    corrupt = parse_into(request, body)
    decoded = read(request)
    decoded.reject(item, ValueError("it is not valid protobuf"), corrupt)
    return decoded
