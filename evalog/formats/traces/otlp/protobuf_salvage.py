"""Parses the good parts of an OTLP request that the protobuf library refuses as a whole.

The library gives up on everything at one string that is not UTF-8, one value about 30 levels deep, or
one corrupt span. Only then is the request taken apart here, field by field.
"""

from collections.abc import Iterator

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_DEPTH

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
# One level of an attribute's value takes up to three nested messages. Anything that is cut off at this depth is
# therefore still rejected later as too deep.
_CUT_DEPTH = 3 * MAX_DEPTH + 12


def parse_into(request: Message, body: bytes) -> int:
    """Fills `request`, and returns how many spans or log records were left out as corrupt."""
    try:
        request.ParseFromString(body)
    except DecodeError:
        request.Clear()
        try:
            return _salvage(request, memoryview(body), 0)
        except DecodeError as error:
            raise InvalidInputError(f"the body is not an OTLP protobuf request: {error}") from None
    return 0


def _salvage(message: Message, data: memoryview, depth: int) -> int:
    corrupt = 0
    for number, whole, payload in _fields(data):
        field = message.DESCRIPTOR.fields_by_number.get(number)
        if field is None:
            continue
        if payload is None or field.type not in (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_MESSAGE):
            message.MergeFromString(bytes(whole))
            continue
        current = getattr(message, field.name)
        if field.type == FieldDescriptor.TYPE_STRING:
            if isinstance(current, str):
                setattr(message, field.name, str(payload, "utf-8", "replace"))
        elif field.name in ("spans", "log_records"):
            if not _salvage_item(current.add(), payload):
                del current[-1]
                corrupt += 1
        elif depth < _CUT_DEPTH:
            child = current if isinstance(current, Message) else current.add()
            child.SetInParent()
            corrupt += _salvage(child, payload, depth + 1)
    return corrupt


def _salvage_item(item: Message, data: memoryview) -> bool:
    try:
        item.ParseFromString(bytes(data))
    except DecodeError:
        item.Clear()
        try:
            _salvage(item, data, 0)
        except DecodeError:
            return False
    return True


def _fields(data: memoryview) -> Iterator[tuple[int, memoryview, memoryview | None]]:
    """Each field's number, all its bytes, and its payload if it is length-delimited."""
    end = 0
    while end < len(data):
        start = end
        tag, end = _varint(data, start)
        number, wire_type = tag >> 3, tag & 7
        payload = None
        if number and wire_type == _VARINT:
            _, end = _varint(data, end)
        elif number and wire_type == _LENGTH_DELIMITED:
            length, payload_start = _varint(data, end)
            end = payload_start + length
            payload = data[payload_start:end]
        elif number and wire_type in _FIXED_SIZES:
            end += _FIXED_SIZES[wire_type]
        else:
            raise DecodeError("a field has an invalid tag")
        if end > len(data):
            raise DecodeError("a field is cut short")
        yield number, data[start:end], payload


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise DecodeError("a number is cut short")
