"""Reads OTLP/JSON, which differs from protobuf's own JSON form in having hex ids.

Resources, scopes and items are parsed one by one, so that a wrong type costs only the part it is in.
Any field may be null, and a 64-bit integer may be a string.
"""

import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw
from opentelemetry.proto.trace.v1 import trace_pb2

from evalog.formats.traces.content.json_text import repair_json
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
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_DEPTH
from evalog.schemas.traces import LogRecord, Span
from evalog.schemas.values import JsonObject

T = TypeVar("T")
_Enum = Annotated[int, Meta(ge=-(2**31), lt=2**31)] | str | None

# One level of an attribute's value takes up to four levels of JSON. Anything that is cut off at this depth is
# therefore still rejected later as too deep.
_CUT_DEPTH = 4 * MAX_DEPTH + 20
_NULL = Raw(b"null")
_HEX = re.compile("[0-9a-fA-F]*")
_ENUM_NUMBERS = dict([*trace_pb2.Span.SpanKind.items(), *trace_pb2.Status.StatusCode.items()])


class _OtlpMessage(msgspec.Struct, rename="camel", gc=False):
    pass


class _OtlpValue(_OtlpMessage):
    string_value: str | None = None
    int_value: int | None = None
    bool_value: bool | None = None
    double_value: float | None = None
    bytes_value: str | None = None
    array_value: "_OtlpArray | None" = None
    kvlist_value: "_OtlpKeyValueList | None" = None


class _OtlpKeyValue(_OtlpMessage):
    key: str | None = None
    value: _OtlpValue | None = None


class _OtlpArray(_OtlpMessage):
    values: list[_OtlpValue | None] | None = None


class _OtlpKeyValueList(_OtlpMessage):
    values: list[_OtlpKeyValue] | None = None


class _Attributed(_OtlpMessage):
    attributes: list[_OtlpKeyValue] | None = None


class _OtlpScope(_Attributed):
    name: str | None = None
    version: str | None = None


class _OtlpEvent(_Attributed):
    name: str | None = None
    time_unix_nano: int | None = None


class _OtlpLink(_Attributed):
    trace_id: str | None = None
    span_id: str | None = None
    trace_state: str | None = None


class _OtlpStatus(_OtlpMessage):
    code: _Enum = None
    message: str | None = None


class _OtlpSpan(_OtlpLink):
    parent_span_id: str | None = None
    name: str | None = None
    kind: _Enum = None
    flags: Annotated[int, Meta(ge=0, lt=2**32)] | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    status: _OtlpStatus | None = None
    events: list[_OtlpEvent] | None = None
    links: list[_OtlpLink] | None = None


class _OtlpLogRecord(_OtlpLink):
    event_name: str | None = None
    time_unix_nano: int | None = None
    observed_time_unix_nano: int | None = None
    body: _OtlpValue | None = None


class _ScopeItems(_OtlpMessage):
    scope: Raw = _NULL
    spans: list[Raw] | None = None
    log_records: list[Raw] | None = None


class _ResourceItems(_OtlpMessage):
    resource: Raw = _NULL
    scope_spans: list[_ScopeItems] | None = None
    scope_logs: list[_ScopeItems] | None = None


class _OtlpRequest(_OtlpMessage):
    resource_spans: list[_ResourceItems] | None = None
    resource_logs: list[_ResourceItems] | None = None


def decode_spans(body: bytes) -> Decoded[Span]:
    decoded: Decoded[Span] = Decoded()
    for origin in _request(body).resource_spans or ():
        groups = origin.scope_spans or ()
        try:
            resource = _resource(origin.resource)
        except ValueError as error:
            decoded.reject("a resource", error, sum(len(group.spans or ()) for group in groups))
            continue
        for group in groups:
            try:
                scope = _scope(group.scope)
            except ValueError as error:
                decoded.reject("a scope", error, len(group.spans or ()))
                continue
            for raw in group.spans or ():
                try:
                    decoded.items.append(_span(_parse(raw, _OtlpSpan), resource, scope))
                except ValueError as error:
                    decoded.reject(f"span {len(decoded.items) + decoded.rejected + 1}", error)
    return decoded


def decode_logs(body: bytes) -> Decoded[LogRecord]:
    decoded: Decoded[LogRecord] = Decoded()
    for origin in _request(body).resource_logs or ():
        records = [raw for group in origin.scope_logs or () for raw in group.log_records or ()]
        try:
            resource = _resource(origin.resource)
        except ValueError as error:
            decoded.reject("a resource", error, len(records))
            continue
        for raw in records:
            try:
                decoded.items.append(_log_record(_parse(raw, _OtlpLogRecord), resource))
            except ValueError as error:
                decoded.reject("a log record", error)
    return decoded


def _request(body: bytes) -> _OtlpRequest:
    try:
        return _parse(body or b"{}", _OtlpRequest)
    except ValueError as error:
        raise InvalidInputError(f"the body is not an OTLP/JSON request: {error}") from None


def _parse(data: bytes | Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape, strict=False)
    except msgspec.ValidationError:
        raise
    except (ValueError, RecursionError):
        return msgspec.json.decode(repair_json(bytes(data), _CUT_DEPTH), type=shape, strict=False)


def _resource(raw: Raw) -> JsonObject:
    return {} if raw == _NULL else _attributes(_parse(raw, _Attributed).attributes)


def _scope(raw: Raw) -> JsonObject:
    scope = _OtlpScope() if raw == _NULL else _parse(raw, _OtlpScope)
    return scope_object(scope.name, scope.version, _attributes(scope.attributes))


def _span(span: _OtlpSpan, resource: JsonObject, scope: JsonObject) -> Span:
    status = span.status or _OtlpStatus()
    return checked_span(
        # Positional, in the order of the fields: keywords here make decoding a request a fifth slower.
        Span(
            _id(span.trace_id),
            _id(span.span_id),
            _id(span.parent_span_id),
            span.name or "",
            span.start_time_unix_nano or 0,
            span.end_time_unix_nano or 0,
            _attributes(span.attributes),
            _enum(span.kind),
            span.flags or 0,
            _enum(status.code),
            status.message or "",
            span.trace_state or "",
            [_event(event) for event in span.events or ()],
            [_link(link) for link in span.links or ()],
            resource,
            scope,
        )
    )


def _event(event: _OtlpEvent) -> JsonObject:
    time_ns = checked_time(event.time_unix_nano or 0)
    return {"name": event.name or "", "time_ns": time_ns, "attributes": _attributes(event.attributes)}


def _link(link: _OtlpLink) -> JsonObject:
    return {
        "trace_id": _id(link.trace_id),
        "span_id": _id(link.span_id),
        "trace_state": link.trace_state or "",
        "attributes": _attributes(link.attributes),
    }


def _log_record(record: _OtlpLogRecord, resource: JsonObject) -> LogRecord:
    trace_id = _id(record.trace_id)
    check_trace_id(trace_id)
    attributes = _attributes(record.attributes)
    return LogRecord(
        trace_id=trace_id,
        span_id=optional_span_id(_id(record.span_id)),
        event_name=event_name_of(record.event_name, attributes),
        time_ns=checked_time(record.time_unix_nano or record.observed_time_unix_nano or 0),
        body=_value(record.body, 0),
        attributes=attributes,
        resource=resource,
    )


def _id(text: str | None) -> str:
    if text and not _HEX.fullmatch(text):
        raise ValueError("an id is not hex; OTLP/JSON does not use base64 for ids")
    return text.lower() if text else ""


def _enum(value: int | str | None) -> int:
    """The specification asks for numbers, but general protobuf libraries write names."""
    if not isinstance(value, str):
        return value or 0
    if value not in _ENUM_NUMBERS:
        raise ValueError(f"{value[:40]!r} is not a span kind or a status code")
    return _ENUM_NUMBERS[value]


def _attributes(pairs: list[_OtlpKeyValue] | None, depth: int = 0) -> JsonObject:
    return {pair.key or "": _value(pair.value, depth) for pair in pairs or ()}


def _value(value: _OtlpValue | None, depth: int) -> Any:
    if value is None:
        return None
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return value.int_value
    if value.double_value is not None:
        return finite_or_text(value.double_value)
    if value.array_value is not None:
        depth = one_level_down(depth)
        return [_value(item, depth) for item in value.array_value.values or ()]
    if value.kvlist_value is not None:
        return _attributes(value.kvlist_value.values, one_level_down(depth))
    return value.bytes_value if value.bool_value is None else value.bool_value
