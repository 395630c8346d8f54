"""Reads OTLP protobuf messages into spans and log records.

Repeated fields are sliced before a loop: that copies them in one call, which is quicker than iterating.
"""

import base64
from collections.abc import Sequence
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from evalog.formats.traces.otlp.decoded import (
    Decoded,
    check_trace_id,
    checked_span,
    checked_time,
    event_name_of,
    finite_or_text,
    one_level_down,
    optional_span_id,
    scope_object,
)
from evalog.schemas.traces import LogRecord, Span
from evalog.schemas.values import JsonObject


def read_spans(request: ExportTraceServiceRequest) -> Decoded[Span]:
    decoded: Decoded[Span] = Decoded()
    for origin in request.resource_spans:
        try:
            resource = _attributes(origin.resource.attributes)
        except ValueError as error:
            decoded.reject("a resource", error, sum(len(group.spans) for group in origin.scope_spans))
            continue
        for group in origin.scope_spans:
            try:
                scope = scope_object(
                    group.scope.name, group.scope.version, _attributes(group.scope.attributes)
                )
            except ValueError as error:
                decoded.reject("a scope", error, len(group.spans))
                continue
            for span in group.spans:
                try:
                    decoded.items.append(_span(span, resource, scope))
                except ValueError as error:
                    decoded.reject(f"span {span.name[:80]!r}", error)
    return decoded


def read_logs(request: ExportLogsServiceRequest) -> Decoded[LogRecord]:
    decoded: Decoded[LogRecord] = Decoded()
    for origin in request.resource_logs:
        records = [record for group in origin.scope_logs for record in group.log_records]
        try:
            resource = _attributes(origin.resource.attributes)
        except ValueError as error:
            decoded.reject("a resource", error, len(records))
            continue
        for record in records:
            try:
                decoded.items.append(_log_record(record, resource))
            except ValueError as error:
                decoded.reject("a log record", error)
    return decoded


def _span(span: trace_pb2.Span, resource: JsonObject, scope: JsonObject) -> Span:
    status, events, links = span.status, span.events, span.links
    return checked_span(
        # Positional, in the order of the fields: keywords here make decoding a request a fifth slower.
        Span(
            span.trace_id.hex(),
            span.span_id.hex(),
            span.parent_span_id.hex(),
            span.name,
            span.start_time_unix_nano,
            span.end_time_unix_nano,
            _attributes(span.attributes),
            span.kind,
            span.flags,
            status.code,
            status.message,
            span.trace_state,
            [_event(event) for event in events] if events else [],
            [_link(link) for link in links] if links else [],
            resource,
            scope,
        )
    )


def _event(event: trace_pb2.Span.Event) -> JsonObject:
    time_ns = checked_time(event.time_unix_nano)
    return {"name": event.name, "time_ns": time_ns, "attributes": _attributes(event.attributes)}


def _link(link: trace_pb2.Span.Link) -> JsonObject:
    return {
        "trace_id": link.trace_id.hex(),
        "span_id": link.span_id.hex(),
        "trace_state": link.trace_state,
        "attributes": _attributes(link.attributes),
    }


def _log_record(record: logs_pb2.LogRecord, resource: JsonObject) -> LogRecord:
    trace_id = record.trace_id.hex()
    check_trace_id(trace_id)
    attributes = _attributes(record.attributes)
    return LogRecord(
        trace_id=trace_id,
        span_id=optional_span_id(record.span_id.hex()),
        event_name=event_name_of(record.event_name, attributes),
        time_ns=checked_time(record.time_unix_nano or record.observed_time_unix_nano),
        body=_value(record.body, 0),
        attributes=attributes,
        resource=resource,
    )


def _attributes(pairs: Sequence[KeyValue], depth: int = 0) -> JsonObject:
    # Nearly every value is text or a count, and trying those costs less than asking for the type.
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value, depth)
        for pair in pairs[:]
    }


def _value(value: AnyValue, depth: int) -> Any:
    match value.WhichOneof("value"):
        case "double_value":
            return finite_or_text(value.double_value)
        case "array_value":
            depth = one_level_down(depth)
            return [_value(item, depth) for item in value.array_value.values[:]]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values, one_level_down(depth))
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "string_value" | "int_value" | "bool_value" as scalar:
            return getattr(value, scalar)
    return None
