"""Writes spans as OTLP/JSON, one by one, so that a waiting span is only bytes and its size is known.

OpenTelemetry's own encoder works on whole batches, and costs more than all the rest of a traced call.
"""

import base64
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext

from evalog.schemas.limits import MAX_REQUEST_BYTES, MIB
from evalog.schemas.values import JsonObject
from evalog.user_code.plain import to_plain

# This leaves room for the rest of a request.
MAX_SPAN_BYTES = MAX_REQUEST_BYTES - 4 * MIB
_CUT_LENGTH = MIB
# OTLP's flags say that it is known whether the parent is remote, and then whether it is.
_LOCAL_PARENT, _REMOTE_PARENT = 0x100, 0x300

_encode = msgspec.json.Encoder().encode


def encode_span(span: ReadableSpan) -> bytes:
    """If the span is too large for a request, its longest texts are cut short, and say so."""
    fields = _span(span)
    if len(encoded := _json(fields)) > MAX_SPAN_BYTES:
        return _json(_cut_short(fields))
    return encoded


def encode_origin(span: ReadableSpan) -> bytes:
    """Returns the text that comes before the spans of this span's resource and scope in a request."""
    resource = _json({"attributes": _attributes(span.resource.attributes)})
    scope = b"{}"
    if made_by := span.instrumentation_scope:
        attributes = _attributes(getattr(made_by, "attributes", None))
        scope = _json({"name": made_by.name, "version": made_by.version or "", "attributes": attributes})
    return b'{"resource":%b,"scopeSpans":[{"scope":%b,"spans":[' % (resource, scope)


def encode_request(spans: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Joins encoded spans, each given after its encoded origin, into the body of a request."""
    by_origin = defaultdict(list)
    for origin, span in spans:
        by_origin[origin].append(span)
    parts = [b'{"resourceSpans":[']
    for origin, own in by_origin.items():
        parts.append(origin)
        for span in own:
            parts += (span, b",")
        parts[-1:] = (b"]}]}", b",")
    parts[-1] = b"]}"
    return b"".join(parts)


def _json(fields: JsonObject) -> bytes:
    try:
        return _encode(fields)
    except (TypeError, ValueError):  # It holds half a surrogate pair, or a subclass of str or of a number.
        return _encode(to_plain(fields))


def _span(span: ReadableSpan) -> JsonObject:
    parent, status = span.parent, span.status
    fields = _ids(span.context)
    fields.update(
        name=span.name if isinstance(span.name, str) else str(span.name),
        # OTLP numbers span kinds from 1, and OpenTelemetry's Python API from 0.
        kind=span.kind.value + 1,
        startTimeUnixNano=str(span.start_time or 0),
        endTimeUnixNano=str(span.end_time or 0),
        attributes=_attributes(span.attributes),
        flags=_REMOTE_PARENT if parent and parent.is_remote else _LOCAL_PARENT,
    )
    if parent:
        fields["parentSpanId"] = f"{parent.span_id:016x}"
    if not status.is_unset:
        fields["status"] = {"code": status.status_code.value, "message": status.description or ""}
    if events := span.events:
        fields["events"] = [
            {
                "name": str(each.name),
                "timeUnixNano": str(each.timestamp),
                "attributes": _attributes(each.attributes),
            }
            for each in events
        ]
    if links := span.links:
        fields["links"] = [
            _ids(each.context) | {"attributes": _attributes(each.attributes)} for each in links
        ]
    return fields


def _ids(context: SpanContext) -> JsonObject:
    ids = {"traceId": f"{context.trace_id:032x}", "spanId": f"{context.span_id:016x}"}
    if context.trace_state:
        ids["traceState"] = context.trace_state.to_header()
    return ids


def _attributes(attributes: Mapping[str, Any] | None) -> list[JsonObject]:
    return [{"key": key, "value": _value(attributes[key])} for key in attributes] if attributes else []


def _value(value: Any) -> JsonObject:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        fits = -(2**63) <= value < 2**63
        return {"intValue": str(int(value))} if fits else {"stringValue": str(to_plain(value))}
    if isinstance(value, float):
        if math.isfinite(value):
            return {"doubleValue": value}
        return {"doubleValue": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {"kvlistValue": {"values": _attributes(value)}}
    if isinstance(value, Sequence):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {}


def _cut_short(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _cut_short(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut_short(item) for item in value]
    if isinstance(value, str) and len(value) > _CUT_LENGTH:
        return f"{value[:_CUT_LENGTH]}[{len(value) - _CUT_LENGTH} more characters were not recorded]"
    return value
