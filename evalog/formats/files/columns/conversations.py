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
# How each kind of transcript opens a turn: Anthropic's, Guanaco's, ChatML, Llama 3's and Llama 2's.
_TURN_MARKS = [
    re.compile(r"(?:\A\s*|\n\n)(Human|Assistant): ?"),
    re.compile(r"###\s(Human|User|Assistant):\s*"),
    re.compile(r"<\|im_start\|>(system|user|assistant)\s*"),
    re.compile(r"<\|start_header_id\|>(system|user|assistant)<\|end_header_id\|>\s*"),
    re.compile(r"\[(/?INST)\]\s*"),
]
_LLAMA_ROLES = {"INST": "user", "/INST": "assistant"}
_BOUNDARY_TOKEN = re.compile(r"</?s>|<\|(?:im_end|eot_id|begin_of_text|end_?of_?text)\|>")


def is_conversation(value: Any) -> bool:
    """Whether a value is a list of messages. Some may have roles that we do not know, or no content."""
    return (
        isinstance(value, list)
        and all(isinstance(item, dict) for item in value)
        and any(_is_message(item) or _is_exchange(item) for item in value)
    )


def is_answered_transcript(cell: Any) -> bool:
    """Whether a text is a whole training example, with the reply at its end."""
    messages = _transcript(cell) if isinstance(cell, str) else None
    return any(map(_text, _cut(messages or [])[1]))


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


def _is_exchange(item: JsonObject) -> bool:
    """Whether an object holds both sides of a turn, as in {"user": …, "assistant": …}."""
    return bool(item) and {_ROLES.get(key.lower()) for key in item} == {"user", "assistant"}


def _role(message: JsonObject) -> str | None:
    name = message.get("role") or message.get("from") or message.get("speaker") or message.get("type")
    return _ROLES.get(name.lower()) if isinstance(name, str) else None


def _messages(cell: Any) -> list[JsonObject] | None:
    if isinstance(cell, str):
        if messages := _transcript(cell):
            return messages
        cell = read_structure(cell)
    if _is_message(cell):
        cell = [cell]
    return [message for item in cell for message in _turns(item)] if is_conversation(cell) else None


def _transcript(text: str) -> list[JsonObject] | None:
    bare = _BOUNDARY_TOKEN.sub("", text).lstrip()
    if not (mark := next((mark for mark in _TURN_MARKS if mark.match(bare)), None)):
        return None
    _, *pieces = mark.split(bare)
    return [
        {"role": _LLAMA_ROLES.get(name) or _ROLES[name.lower()], "content": said.strip()}
        for name, said in zip(pieces[::2], pieces[1::2], strict=True)
    ]


def _turns(item: JsonObject) -> list[JsonObject]:
    if not item or not all(key.lower() in _ROLES for key in item):
        return [_with_role(item)]
    turns = [{"role": _ROLES[key.lower()], "content": said} for key, said in item.items() if said]
    return sorted(turns, key=lambda turn: turn["role"] == "assistant")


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
