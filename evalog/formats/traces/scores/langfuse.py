"""Reads the scores that the Langfuse SDK posts, which it sends separately from its spans.

Langfuse calls a user's feedback a score too, so only the name tells the two apart.
"""

import hashlib
import re
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from evalog.formats.traces.content.json_text import repair_json
from evalog.formats.traces.otlp.decoded import Decoded
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_DEPTH, MAX_NAME_LENGTH
from evalog.schemas.traces import Assessment, parse_trace_id
from evalog.schemas.values import dumps, loads

_NameOrId = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]

_THUMBS_UP = "thumbs_up"
# Names are compared in lower case, without separators.
_USER = "(?:(?:end)?user|customer|human)"
_FEEDBACK_NAME = re.compile(
    rf".*thumbs?(?:up|down|$).*|{_USER}?(?:explicit)?(?:feedback|thumbs?|liked?|vote|stars?)(?:score|rating)?"
    rf"|{_USER}(?:rating|score|comment)"
)
_THUMBS: dict[bool | float | str, bool] = {
    **dict.fromkeys((1, "up", "thumbsup", "positive", "like", "good", "yes", "true", "👍"), True),
    **dict.fromkeys((0, -1, "down", "thumbsdown", "negative", "dislike", "bad", "no", "false", "👎"), False),
}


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
            decoded.items += _with_thumb(read(item, received))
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
        kind="feedback" if _FEEDBACK_NAME.fullmatch(_plain(score.name)) else "score",
        name=score.name,
        value=bool(score.value) if score.data_type == "BOOLEAN" and score.value in (0, 1) else score.value,
        time=time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC),
        rationale=score.comment,
        span_id=score.observation_id,
    )


def _with_thumb(sent: Assessment) -> list[Assessment]:
    """Adds `thumbs_up` to feedback that is a thumb under another name, so that one filter finds them all."""
    name, value = _plain(sent.name), sent.value
    # Unless the name says so, the number 1 may be one star of five.
    if sent.kind != "feedback" or not ("thumb" in name or type(value) in (bool, str)):
        return [sent]
    is_up = _THUMBS.get(_plain(value) if type(value) is str else value)
    if is_up is None or name.endswith("comment"):
        return [sent]
    if "down" in name and "up" not in name:
        is_up = not is_up
    if sent.name == _THUMBS_UP:
        return [replace(sent, value=is_up)]
    thumb_id = "a-" + hashlib.sha256(sent.assessment_id.encode()).hexdigest()[:32]
    return [sent, replace(sent, assessment_id=thumb_id, name=_THUMBS_UP, value=is_up)]


def _plain(text: str) -> str:
    return re.sub(r"[-_./ ]", "", text.lower())
