"""Events to bytes and back, in Avro's single-object encoding: a marker, a schema fingerprint, a body."""

import io
import json
from functools import cache
from importlib import import_module
from importlib.resources import files
from pkgutil import iter_modules
from typing import Any, NamedTuple

import fastavro
import msgspec
from fastavro.schema import fingerprint, to_parsing_canonical_form

from evalog.schemas import events
from evalog.schemas.encoding.columns import from_columns, to_columns
from evalog.schemas.errors import IntegrityError
from evalog.schemas.events.base import Event
from evalog.schemas.events.datasets import CommitPart, RecordChange, RecordsEdited
from evalog.schemas.events.traces import EncodedSpan, SpansReceived

_MARKER = b"\xc3\x01"
_HEADER_SIZE = 10
_CHANGES_IN_COLUMNS = (CommitPart, RecordsEdited)


class UndecodableEvent(IntegrityError):
    """The bytes are not an event that this release can read."""


class EventSchema(NamedTuple):
    event_type: type[Event]
    header: bytes
    parsed: Any


@cache
def event_schemas() -> list[EventSchema]:
    """Every schema ever released, from files named `Name.vN.avsc`, with the oldest version first."""
    modules = [import_module(each.name) for each in iter_modules(events.__path__, f"{events.__name__}.")]
    types = {name: value for module in modules for name, value in vars(module).items()}
    paths = files("evalog.schemas").joinpath("avro").iterdir()
    schemas = []
    for path in sorted(paths, key=lambda path: int(path.name.split(".")[1].removeprefix("v"))):
        schema = json.loads(path.read_bytes())
        digest = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
        header = _MARKER + bytes.fromhex(digest)
        schemas.append(EventSchema(types[schema["name"]], header, fastavro.parse_schema(schema)))
    return schemas


@cache
def _newest() -> dict[type[Event], EventSchema]:
    return {schema.event_type: schema for schema in event_schemas()}


@cache
def _by_header() -> dict[bytes, EventSchema]:
    return {schema.header: schema for schema in event_schemas()}


def encode(event: Event) -> bytes:
    schema = _newest()[type(event)]
    buffer = io.BytesIO()
    buffer.write(schema.header)
    fastavro.schemaless_writer(buffer, schema.parsed, _fields(event))
    return buffer.getvalue()


def _fields(event: Event) -> Any:
    if isinstance(event, SpansReceived):
        groups = [
            msgspec.structs.asdict(group) | {"spans": to_columns(EncodedSpan, group.spans)}
            for group in event.groups
        ]
        return msgspec.to_builtins(msgspec.structs.replace(event, groups=[])) | {"groups": groups}
    if not isinstance(event, _CHANGES_IN_COLUMNS):
        return msgspec.to_builtins(event, builtin_types=(bytes,))
    others = msgspec.to_builtins(msgspec.structs.replace(event, changes=[]), builtin_types=(bytes,))
    return others | {"changes": to_columns(RecordChange, event.changes)}


def type_of(data: bytes) -> type[Event]:
    """The event's type, without the cost of decoding it."""
    return _writer_schema(data).event_type


def decode(data: bytes) -> Event:
    writer = _writer_schema(data)
    reader = _newest()[writer.event_type]
    buffer = io.BytesIO(data)
    buffer.seek(_HEADER_SIZE)
    try:
        # Resolving one schema against another is slow, so it is done only for old events.
        fields: Any = fastavro.schemaless_reader(
            buffer, writer.parsed, None if writer is reader else reader.parsed
        )
        if issubclass(writer.event_type, _CHANGES_IN_COLUMNS):
            fields["changes"] = from_columns(fields["changes"])
        elif writer.event_type is SpansReceived:
            for group in fields["groups"]:
                group["spans"] = from_columns(group["spans"])
        event = msgspec.convert(fields, writer.event_type)
    except Exception as error:  # Damaged bytes make fastavro raise nearly anything.
        raise UndecodableEvent(
            f"damaged {writer.event_type.__name__} event: {type(error).__name__}"
        ) from error
    if buffer.tell() != len(data):
        raise UndecodableEvent(f"damaged {writer.event_type.__name__} event: bytes are left over")
    return event


def _writer_schema(data: bytes) -> EventSchema:
    if schema := _by_header().get(data[:_HEADER_SIZE]):
        return schema
    if data.startswith(_MARKER):
        raise UndecodableEvent(f"unknown schema {data[2:_HEADER_SIZE].hex()}; did a newer evalog write it?")
    raise UndecodableEvent("not an Avro single-object message")
