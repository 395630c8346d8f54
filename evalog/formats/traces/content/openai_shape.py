"""Writes messages in the shape of OpenAI's chat API, which most clients and frameworks accept."""

import re
from typing import Any

from evalog.formats.traces.content.json_text import as_text
from evalog.formats.traces.content.messages import ChatMessage, first_of
from evalog.schemas.traces import ToolCall
from evalog.schemas.values import JsonObject

# Providers put an image, a sound or a file under one or two of these keys.
_WRAPPERS = (
    *("inline_data", "inlineData", "file_data", "fileData", "image_url", "input_audio"),
    *("image", "audio", "document", "file", "source"),
)
_MEDIA_TYPES = ("mime_type", "mimeType", "media_type", "mediaType", "image_mimetype")
_CONTENTS = (
    *("url", "uri", "file_uri", "fileUri", "file_url", "image_url", "image"),
    *("data", "base64", "bytes", "file_data", "content"),
)
_URL = re.compile(r"[a-z][a-z0-9+.-]{0,20}:")
_BASE64 = re.compile(r"[\w+/\n-]+=*", re.ASCII)
# Google's SDK writes base64 with the alphabet for URLs.
_STANDARD_ALPHABET = str.maketrans("-_", "+/")
_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav", "wave": "wav"}


def openai_messages(messages: list[ChatMessage]) -> list[JsonObject]:
    """OpenAI accepts a tool's result only if it has the id of a call in the assistant's message just before."""
    written: list[JsonObject] = []
    waiting: list[JsonObject] = []
    calls_made = 0
    for message in messages:
        fields = {"role": message.role, "content": _content(message)}
        if message.role == "tool":
            if call_id := _answer(waiting, message):
                fields["tool_call_id"] = call_id
            written.append(fields)
            continue
        # A call that has its result was run by the provider, and is nothing that a client could send again.
        calls = [call for call in message.tool_calls if call.result is None]
        listed = [_call(call, number) for number, call in enumerate(calls, calls_made + 1)]
        calls_made += len(calls)
        previous = written[-1] if written else {}
        # The Responses API makes an item of each call.
        if listed and not fields["content"] and previous.get("role") == message.role:
            previous.setdefault("tool_calls", []).extend(listed)
            waiting += listed
        elif listed or fields["content"] or not message.tool_calls:
            written.append(fields | ({"tool_calls": listed} if listed else {}))
            waiting = list(listed)
    return written


def _call(call: ToolCall, number: int) -> JsonObject:
    """Gemini's calls have no ids. They are numbered, so that equal conversations stay equal."""
    arguments = as_text({} if call.arguments is None else call.arguments)
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id or f"call_{number}", "type": "function", "function": function}


def _answer(waiting: list[JsonObject], result: ChatMessage) -> str | None:
    """Takes the call that a result answers from `waiting`, by id, by name or else in order. Returns its id."""
    if not waiting:
        return result.tool_call_id
    call = min(
        waiting[:64],
        key=lambda call: (call["id"] != result.tool_call_id, call["function"]["name"] != result.tool_name),
    )
    waiting.remove(call)
    return str(call["id"])


def _content(message: ChatMessage) -> Any:
    if message.role == "tool":
        return message.text or ("" if message.result is None else as_text(message.result))
    # OpenAI takes images and files only from the user.
    if not message.attachments or (message.role == "assistant" and (message.text or message.tool_calls)):
        return message.text
    text = [{"type": "text", "text": message.text}] if message.text else []
    return text + [_part(attachment) or attachment for attachment in message.attachments]


def _part(attachment: JsonObject) -> JsonObject | None:
    """Returns None for what has OpenAI's shape already, or has none, such as a video or a file in a bucket."""
    match attachment:
        case {"type": "image_url", "image_url": dict()} | {"type": "file", "file": dict()}:
            return None
        case {"type": "input_file", "file_id": str(file_id)}:
            return {"type": "file", "file": {"file_id": file_id}}
        case {"source": {"type": "text", "data": str(text)}} | {"document": {"source": {"text": str(text)}}}:
            return {"type": "text", "text": text}
    fields = dict(attachment)
    for _ in range(2):
        for key in _WRAPPERS:
            if type(fields.get(key)) is dict:
                fields = fields.pop(key) | {name: each for name, each in fields.items() if each is not None}
    content = first_of(fields, _CONTENTS)
    if type(content) is not str:
        return None
    kind, media_type = _media_type(attachment, fields)
    if not _URL.match(content):
        if not (media_type and _BASE64.fullmatch(content)):
            return None
        content = f"data:{media_type};base64,{content.translate(_STANDARD_ALPHABET)}"
    if kind == "image":
        detail = {"detail": fields["detail"]} if fields.get("detail") in ("low", "high") else {}
        return {"type": "image_url", "image_url": {"url": content, **detail}}
    if kind == "video" or not content.startswith("data:"):
        return None
    if kind == "audio":
        header, _, data = content.partition(",")
        subtype = header.partition("/")[2].partition(";")[0]
        audio = {"data": data, "format": _AUDIO_FORMATS.get(subtype, subtype)}
        return {"type": "input_audio", "input_audio": audio}
    return {
        "type": "file",
        "file": {"file_data": content, "filename": first_of(fields, ("filename", "name")) or "file"},
    }


def _media_type(attachment: JsonObject, fields: JsonObject) -> tuple[str, str | None]:
    """Returns image, audio, video or application, and the whole media type if it is known."""
    if type(stated := first_of(fields, _MEDIA_TYPES)) is str and "/" in stated:
        return stated.partition("/")[0], stated
    # Bedrock names the kind by the part's only key.
    named = str(first_of(attachment, ("modality", "type", "block_type")) or next(iter(attachment)))
    kind = next((kind for kind in ("image", "audio", "video") if kind in named), "application")
    return kind, f"{kind}/{fields['format']}" if type(fields.get("format")) is str else None
