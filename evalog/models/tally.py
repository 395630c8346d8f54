"""Notes the model calls of flows, which make no spans. A worker hands them over with its next reply."""

from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from evalog.schemas.limits import MAX_NAME_LENGTH


class ModelCall(NamedTuple):
    model: str
    input_tokens: int
    output_tokens: int


# It is bounded because a process that is not a worker never hands its calls over.
_calls: deque[ModelCall] = deque(maxlen=100_000)


def note_call(asked: str, reply: Any) -> None:
    """The reply names the exact model that answered, which the name that was asked for may only stand for."""
    given = reply if isinstance(reply, dict) else {}
    usage = given["usage"] if isinstance(given.get("usage"), dict) else {}
    sent, got = (
        count if type(count := usage.get(key)) is int else 0 for key in ("prompt_tokens", "completion_tokens")
    )
    _calls.append(ModelCall(str(given.get("model") or asked)[:MAX_NAME_LENGTH], sent, got))


def take_calls() -> tuple[ModelCall, ...]:
    taken = []
    with suppress(IndexError):
        while _calls:
            taken.append(_calls.popleft())
    return tuple(taken)
