"""Checking the lines and spans that a run reports, and shaping them for the log."""

from collections.abc import Iterator
from typing import Annotated

import msgspec

from evalog.evaluation.batch.cases import case_hash, cluster_of
from evalog.formats.traces.otlp.decoded import checked_span
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.events.runs import EncodedLine, LineContent
from evalog.schemas.limits import MIB
from evalog.schemas.lines import MAX_LINE_BYTES, LineResult
from evalog.schemas.names import check_name
from evalog.schemas.seals import line_content_hash
from evalog.schemas.traces import Span, parse_trace_id
from evalog.schemas.values import JsonObject, dumps
from evalog.streams.logs.topic import in_messages

_LINE_OVERHEAD = 200
_DETAILS = (
    "notes",
    "data",
    "bypassed",
    "carried",
    "base_case",
    "trial",
    "categories",
    "given_by",
    "converted",
)
_Code = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]


class _SpanEvent(msgspec.Struct):
    name: str
    time_ns: int
    attributes: JsonObject


def _size(line: EncodedLine) -> int:
    texts = msgspec.structs.astuple(line.content) if line.content else ()
    return sum(map(len, texts)) + _LINE_OVERHEAD


def _encoded(line: LineResult) -> EncodedLine:
    if not 0 <= line.number < 1 << 62:
        raise InvalidInputError(f"a line's number must be from 0 to 2^62, not {line.number}")
    details = {name: value for name in _DETAILS if (value := getattr(line, name))}
    content = LineContent(
        inputs=dumps(line.inputs), outputs=dumps(line.outputs), error=line.error or "", details=dumps(details)
    )
    encoded = EncodedLine(
        number=line.number,
        status=line.status,
        record_id=line.record_id or "",
        trace_id=parse_trace_id(line.trace_id) if line.trace_id else "",
        case_hash=case_hash(line),
        duration_ms=float(line.duration_ms),
        scores=line.scores,
        content=content,
        content_hash=line_content_hash(content),
        cluster=cluster_of(line),
    )
    if _size(encoded) > MAX_LINE_BYTES + _LINE_OVERHEAD:
        raise TooLargeError(f"line {line.number} is over the limit of {MAX_LINE_BYTES // MIB} MiB")
    return encoded


def line_batches(lines: list[LineResult]) -> Iterator[list[EncodedLine]]:
    """Splits the lines into groups that each fit a message. Of two lines with one number, the later is kept."""
    for name in {name for line in lines for name in line.scores}:
        check_name(name, "the name of a score")
    return in_messages({line.number: _encoded(line) for line in lines}.values(), _size)


def checked_spans(spans: list[Span]) -> list[Span]:
    """Equal resources and scopes become one object, which is what lets ingest store them once."""
    shared: dict[str, JsonObject] = {}
    for span in spans:
        try:
            span.trace_id = parse_trace_id(span.trace_id)
            checked_span(span)
            parts = (span.kind, span.flags, span.status_code, span.events)
            msgspec.convert(parts, tuple[_Code, _Code, _Code, list[_SpanEvent]])
        except ValueError as error:
            raise InvalidInputError(f"the span {span.name[:80]!r} is not valid: {error}") from None
        span.resource = shared.setdefault(dumps(span.resource), span.resource)
        span.scope = shared.setdefault(dumps(span.scope), span.scope)
    return spans
