"""Joins the chunks of a streamed reply, as a traced generator records them, into the reply that they spell out."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from evalog.schemas.values import JsonObject

_ANTHROPIC_STARTS = ("message_start", "content_block_start", "content_block_delta")
_BEDROCK_STARTS = ("messageStart", "contentBlockStart", "contentBlockDelta")


def joined(value: Any) -> Any:
    """Returns one reply for a list of a provider's chunks, and any other value as it is."""
    if type(value) is not list or not value or type(value[0]) is not dict:
        return value
    join = _joiner(value[0])
    return join([chunk for chunk in value if type(chunk) is dict]) if join else value


def _joiner(first: JsonObject) -> Callable[[list[JsonObject]], JsonObject] | None:
    match first:
        # Azure's first chunk has no choices.
        case {"object": "chat.completion.chunk"} | {"choices": [{"delta": _}, *_] | []}:
            return _openai_chat
        case {"type": str(kind)} if kind.startswith("response."):
            return _openai_responses
        case {"type": kind} if kind in _ANTHROPIC_STARTS:
            return _anthropic
        case {"type": "AIMessageChunk", "content": _}:
            return _langchain
        case {"candidates": [{"content": _}, *_]}:
            return _gemini
    return None if first.keys().isdisjoint(_BEDROCK_STARTS) else _bedrock


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value


def _objects(value: Any) -> list[JsonObject]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def _last(chunks: list[JsonObject], *path: str) -> Any:
    return next((value for chunk in reversed(chunks) if (value := _at(chunk, *path))), None)


def _text(chunks: Iterable[JsonObject], *path: str) -> str:
    return "".join(piece for chunk in chunks if type(piece := _at(chunk, *path)) is str)


def _by_index(pieces: Iterable[JsonObject], key: str = "index") -> list[list[JsonObject]]:
    groups = defaultdict(list)
    for piece in pieces:
        groups[str(piece.get(key))].append(piece)
    return list(groups.values())


def _first_choice(chunks: list[JsonObject], key: str) -> list[JsonObject]:
    return [choice for chunk in chunks for choice in _objects(chunk.get(key)) if not choice.get("index")]


def _reply(text: str, calls: list[tuple[Any, Any, str]], model: Any, usage: Any) -> JsonObject:
    listed = [
        {"id": call_id, "name": name, "arguments": arguments or {}} for call_id, name, arguments in calls
    ]
    return {"role": "assistant", "content": text, "tool_calls": listed, "model": model, "usage": usage}


def _openai_chat(chunks: list[JsonObject]) -> JsonObject:
    choices = _first_choice(chunks, "choices")
    pieces = (piece for choice in choices for piece in _objects(_at(choice, "delta", "tool_calls")))
    calls = [
        (_last(call, "id"), _last(call, "function", "name"), _text(call, "function", "arguments"))
        for call in _by_index(pieces)
    ]
    said = (("content",), ("refusal",), ("audio", "transcript"))
    text = next(filter(None, (_text(choices, "delta", *path) for path in said)), "")
    return _reply(text, calls, _last(chunks, "model"), _last(chunks, "usage"))


def _openai_responses(events: list[JsonObject]) -> JsonObject:
    """The last event has the whole response, unless the stream was broken off."""
    if type(whole := _last(events, "response")) is dict and whole.get("output"):
        return whole
    text = _text((each for each in events if each.get("type") == "response.output_text.delta"), "delta")
    return _reply(text, [], _at(whole, "model"), _at(whole, "usage"))


def _anthropic(events: list[JsonObject]) -> JsonObject:
    calls = [
        (start.get("id"), start.get("name"), _text(block, "delta", "partial_json"))
        for block in _by_index(events)
        if _at(start := block[0].get("content_block") or {}, "type") == "tool_use"
    ]
    # The first event counts the input and the first token. Only a later one has the count of the whole output.
    first, final = _last(events, "message", "usage"), _last(events, "usage")
    usage = (first if type(first) is dict else {}) | {"output_tokens": None}
    if type(final) is dict:
        usage |= {name: count for name, count in final.items() if count is not None}
    return _reply(_text(events, "delta", "text"), calls, _last(events, "message", "model"), usage)


def _bedrock(events: list[JsonObject]) -> JsonObject:
    pieces = _objects([event.get("contentBlockStart") or event.get("contentBlockDelta") for event in events])
    calls = [
        (start.get("toolUseId"), start.get("name"), _text(block, "delta", "toolUse", "input"))
        for block in _by_index(pieces, "contentBlockIndex")
        if type(start := _at(block[0], "start", "toolUse")) is dict
    ]
    return _reply(_text(pieces, "delta", "text"), calls, None, _last(events, "metadata", "usage"))


def _gemini(chunks: list[JsonObject]) -> JsonObject:
    candidates = _first_choice(chunks, "candidates")
    parts = [part for each in candidates for part in _objects(_at(each, "content", "parts"))]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}}],
        "model": _last(chunks, "modelVersion") or _last(chunks, "model_version"),
        "usage": _last(chunks, "usageMetadata") or _last(chunks, "usage_metadata"),
    }


def _langchain(chunks: list[JsonObject]) -> JsonObject:
    """LangChain's chunks each count only their own tokens, so counts are taken only if one chunk has them all."""
    parts = [
        part
        for chunk in chunks
        for part in _objects(chunk.get("content")) or [{"text": chunk.get("content")}]
    ]
    pieces = (piece for chunk in chunks for piece in _objects(chunk.get("tool_call_chunks")))
    calls = [(_last(call, "id"), _last(call, "name"), _text(call, "args")) for call in _by_index(pieces)]
    counts = _objects([chunk.get("usage_metadata") for chunk in chunks])
    model = _last(chunks, "response_metadata", "model_name")
    return _reply(_text(parts, "text"), calls, model, counts[0] if len(counts) == 1 else None)
