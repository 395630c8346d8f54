"""Reads the scores that the Langfuse SDK posts, which it sends separately from its spans."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from evalog.formats.traces.content.json_text import repair_json
from evalog.formats.traces.otlp.decoded import Decoded
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_DEPTH, MAX_NAME_LENGTH
from evalog.schemas.traces import Assessment, parse_trace_id
from evalog.schemas.values import dumps, loads

_NameOrId = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]


class _LangfuseScore(msgspec.Struct, rename="camel"):
    name: _NameOrId
    value: bool | int | float | str
    id: _NameOrId | None = None
    trace_id: str | None = None
    observation_id: _NameOrId | None = None
    data_type: str | None = None
    comment: str | None = None
    timestamp: datetime | None = None


def decode_scores(body: bytes, received: datetime) -> Decoded[Assessment]:
    """Reads one score, an array of them, or an ingestion batch, whose other events are rejected."""
    try:
        posted = loads(repair_json(body, MAX_DEPTH))
    except ValueError as error:
        raise InvalidInputError(f"the body is not JSON: {error}") from None
    match posted:
        case {"batch": list(items)}:
            read = _from_event
        case list(items):
            read = _from_score
        case dict():
            read, items = _from_score, [posted]
        case _:
            raise InvalidInputError('the body must be a score, an array of scores, or {"batch": […]}')
    decoded: Decoded[Assessment] = Decoded()
    for number, item in enumerate(items, 1):
        try:
            decoded.items.append(read(item, received))
        except (ValueError, OverflowError) as error:
            decoded.reject(f"item {number}", error)
    return decoded


def _from_event(item: Any, received: datetime) -> Assessment:
    match item:
        case {"type": "score-create", "body": dict(score)}:
            return _from_score({"id": item.get("id"), "timestamp": item.get("timestamp"), **score}, received)
    raise ValueError("only score-create events are read; send traces over OTLP")


def _from_score(item: Any, received: datetime) -> Assessment:
    score = msgspec.convert(item, _LangfuseScore)
    if score.trace_id is None:
        raise ValueError("it has no traceId; scores of sessions and dataset runs are not kept")
    time = score.timestamp or received
    return Assessment(
        # With no id of its own, a score that is sent again must still get the same one.
        assessment_id=score.id or "a-" + hashlib.sha256(dumps(item).encode()).hexdigest()[:32],
        trace_id=parse_trace_id(score.trace_id),
        kind="score",
        name=score.name,
        value=bool(score.value) if score.data_type == "BOOLEAN" and score.value in (0, 1) else score.value,
        time=time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC),
        rationale=score.comment,
        span_id=score.observation_id,
    )
