"""Conversations in a cell. What the assistant says after the user's last turn is an answer, and not an input."""

import re
from collections.abc import Iterator
from typing import Any

from evalog.formats.files.columns.lists import read_structure
from evalog.formats.files.columns.targets import EXPECTED_RESPONSE, Part, Target
from evalog.schemas.values import JsonObject

_ROLES = {
    **dict.fromkeys(("user", "human", "prompter", "customer"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "ai", "bot", "chatbot", "agent"), "assistant"),
    **dict.fromkeys(("bing", "bard", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_CONTENT_KEYS = frozenset(("content", "parts", "text", "value", "tool_calls", "function_call"))
_TRANSCRIPT_TURN = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant): ?")


def is_conversation(value: Any) -> bool:
    """Whether a value is a list of messages. Some may have roles that we do not know, or no content."""
    return (
        isinstance(value, list)
        and all(isinstance(item, dict) for item in value)
        and any(map(_is_message, value))
    )


def may_be_conversation(cell: Any) -> bool:
    """Whether a cell is empty or holds a conversation in any form, which includes JSON text and transcripts."""
    return cell is None or _messages(cell) is not None


def conversation_target(key: str, reply: Target) -> Target:
    """The turns up to the user's last go to the input `key`, and the reply that follows them to `reply`."""

    def divide(cell: Any) -> Iterator[Part]:
        if (messages := _messages(cell)) is None:
            yield "inputs", key, cell
            return
        asked, answered = _cut(messages)
        yield "inputs", key, asked
        yield from _reply_parts(answered, reply)

    return Target("inputs", key, divide, rest=reply.path)


def reply_target(reply: Target, *, with_question: bool = False) -> Target:
    """For a cell that holds a reply as text, as messages, or at the end of the whole conversation."""

    def divide(cell: Any) -> Iterator[Part]:
        if (messages := _messages(cell)) is None:
            # The expected response is one answer, so a list of them needs a key of its own.
            several = reply == EXPECTED_RESPONSE and isinstance(cell, list)
            yield reply.field, "expected_responses" if several else reply.key, cell
            return
        asked, answered = _cut(messages)
        if asked and with_question:
            yield "inputs", "messages", asked
        yield from _reply_parts(answered, reply)

    return Target(reply.field, reply.key, divide, rest="inputs.messages" if with_question else None)


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and _role(item) is not None and not _CONTENT_KEYS.isdisjoint(item)


def _role(message: JsonObject) -> str | None:
    name = message.get("role") or message.get("from") or message.get("speaker") or message.get("type")
    return _ROLES.get(name.lower()) if isinstance(name, str) else None


def _messages(cell: Any) -> list[JsonObject] | None:
    if isinstance(cell, str):
        if _TRANSCRIPT_TURN.match(cell):
            _, *pieces = _TRANSCRIPT_TURN.split(cell)
            turns = zip(pieces[::2], pieces[1::2], strict=True)
            return [{"role": _ROLES[name.lower()], "content": text} for name, text in turns]
        cell = read_structure(cell)
    if _is_message(cell):
        cell = [cell]
    return [_with_role(message) for message in cell] if is_conversation(cell) else None


def _with_role(message: JsonObject) -> JsonObject:
    """Turns ShareGPT's `from` and `value` into the `role` and `content` that apps and the web app read."""
    if "value" not in message or "from" not in message:
        return message
    others = {key: value for key, value in message.items() if key not in ("from", "value")}
    return {"role": _role(message) or message["from"], "content": message["value"], **others}


def _cut(messages: list[JsonObject]) -> tuple[list[JsonObject], list[JsonObject]]:
    """Cuts before the assistant's first message after the user's last. Its tool calls are part of its answer."""
    cut = len(messages)
    for index in reversed(range(cut)):
        role = _role(messages[index])
        if role == "assistant":
            cut = index
        elif role == "user" and not _holds_tool_results(messages[index]):
            break
    return messages[:cut], messages[cut:]


def _holds_tool_results(message: JsonObject) -> bool:
    """Anthropic, Bedrock and Gemini send a tool's result in a message of the user."""
    blocks = message.get("content", message.get("parts"))
    return isinstance(blocks, list) and any(
        isinstance(block, dict)
        and not block.keys().isdisjoint(("tool_use_id", "toolResult", "functionResponse"))
        for block in blocks
    )


def _reply_parts(answered: list[JsonObject], reply: Target) -> Iterator[Part]:
    if not answered:
        return
    last = answered[-1]
    text = _text(last) if _role(last) == "assistant" else None
    if text is not None and len(answered) == 1 and not (last.get("tool_calls") or last.get("function_call")):
        yield reply.field, reply.key, text
    elif reply == EXPECTED_RESPONSE:
        if text:
            yield reply.field, reply.key, text
        yield "expectations", "expected_messages", answered
    else:
        yield reply.field, reply.key, answered


def _text(message: JsonObject) -> str | None:
    """The text of a message, or None if it holds anything else."""
    content = next((message[key] for key in ("content", "parts", "text", "value") if key in message), None)
    if isinstance(content, list):
        texts = [block.get("text") if isinstance(block, dict) else block for block in content]
        return "".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else None
    return content if isinstance(content, str) else None
