"""Chat messages, read from the shapes that providers and frameworks give them.

The known shapes are those of OpenAI chat and Responses, Anthropic, Gemini, Bedrock, OpenTelemetry GenAI,
Vercel, LangChain and LlamaIndex. Instrumentation often passes them on untouched, so every convention shares
this reader.
"""

from typing import Any

import msgspec

from evalog.formats.traces.content.json_text import decode_structure
from evalog.schemas.traces import ToolCall
from evalog.schemas.values import JsonObject


class ChatMessage(msgspec.Struct, gc=False):
    """`role` is system, user, assistant or tool, unless the sender made up another."""

    role: str
    text: str = ""
    tool_calls: list[ToolCall] = []
    # Only a tool's message has these: the id of the call that it answers, and the result as it was sent.
    tool_call_id: str | None = None
    result: Any = None
    # Images, audio and files, in the sender's own shape.
    attachments: list[JsonObject] = []


_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "AIMessageChunk")
_CALL_TYPES = ("tool_call", "tool-call", "tool_use", "function_call", "function", "custom_tool_call")
_RESULT_TYPES = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_TEXT_TYPES = (None, "text", "input_text", "output_text", "refusal")
_THOUGHT_TYPES = ("reasoning", "thinking", "redacted_thinking")
_CALL_WRAPPERS = ("toolUse", "functionCall", "function_call")
_RESULT_WRAPPERS = ("toolResult", "functionResponse", "function_response")
_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_PROMPT_KEYS = ("messages", "contents", "input", "prompt", "prompts")
_REPLY_KEYS = ("message", "output", "messages", "content", "text", "completion", "response")


def first_of(mapping: JsonObject, keys: tuple[str, ...]) -> Any:
    """The value of the first of the keys that has one."""
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def name_or_id(value: Any) -> str | None:
    """Returns a name or an id as text, or None if it is neither text nor an integer. Ids are often numbers."""
    if type(value) is str:
        return value or None
    return str(value) if type(value) is int else None


def last_text(messages: list[ChatMessage], role: str) -> str | None:
    for message in reversed(messages):
        if message.role == role and message.text:
            return message.text
    return None


def read_prompt(request: Any) -> list[ChatMessage]:
    """The messages in what a model was called with: a request body, a list of messages, or text."""
    if type(request) is not dict or is_message(request):
        return read_messages(request, "user")
    system = read_messages(first_of(request, ("system", "instructions", "system_instruction")), "system")
    return system + read_messages(first_of(request, _PROMPT_KEYS), "user")


def read_reply(response: Any) -> list[ChatMessage]:
    """The messages in what a model returned. Of several choices, the first is the reply."""
    match response:
        case {"choices": [first, *_]} | {"candidates": [first, *_]} | {"generations": [first, *_]}:
            return read_reply(first[0] if type(first) is list and first else first)
        case dict() if not is_message(response) and "tool_calls" not in response:
            return read_reply(first_of(response, _REPLY_KEYS))
    return read_messages(response, "assistant")


def is_message(value: Any) -> bool:
    if type(value) is not dict:
        return False
    if "role" in value:
        return not value.keys().isdisjoint(("content", "parts", "blocks", "tool_calls", "toolCalls"))
    if value.get("type") in _LANGCHAIN_TYPES:
        return "content" in value or "data" in value
    return "lc" in value and _langchain_class(value).endswith(("Message", "MessageChunk"))


def read_messages(value: Any, role: str) -> list[ChatMessage]:
    """Reads a message, a list of them, or bare content. `role` is used for any message that names no role."""
    match value:
        case str():
            return [ChatMessage(role, value)]
        case dict() if is_message(value) or "content" in value or "tool_calls" in value:
            return read_message(value, role)
        case dict():
            return _read_content([value], ChatMessage(role))
        case ["user" | "human" | "assistant" | "ai" | "system" as speaker, str(text)]:
            return [ChatMessage(_ROLES.get(speaker, speaker), text)]
        case list() if any(type(item) is list or is_message(item) for item in value):
            return [message for item in value for message in _read_item(item, role)]
        case list():
            return _read_content(value, ChatMessage(role))
    return []


def read_message(fields: JsonObject, role: str) -> list[ChatMessage]:
    """Reads one message. It returns a list, because each tool result in it becomes a message of its own."""
    named = fields.get("role") or fields.get("type")
    if "role" not in fields and type(inner := first_of(fields, ("kwargs", "data"))) is dict:
        named = _langchain_class(fields).partition("Message")[0] or named
        fields = inner
    elif "role" not in fields and named not in _LANGCHAIN_TYPES:
        return (
            _read_content([fields], ChatMessage(role))
            if named
            else read_message({**fields, "role": role}, role)
        )
    if type(named) is str and named:
        named = named.removesuffix("MessageChunk").lower()
        role = _ROLES.get(named, named)
    content = first_of(fields, ("content", "parts", "blocks"))
    message = ChatMessage(role, tool_call_id=name_or_id(fields.get("tool_call_id")))
    calls = first_of(fields, ("tool_calls", "toolCalls", "function_call"))
    if calls:
        calls = calls if type(calls) is list else [calls]
        message.tool_calls = [read_tool_call(call) for call in calls if type(call) is dict]
    if role == "tool":
        message.result = content
    if type(content) is str:
        message.text = content
        return [message]
    return _read_content(content if type(content) is list else [content], message)


def read_tool_call(call: JsonObject) -> ToolCall:
    function = call["function"] if type(call.get("function")) is dict else call
    return ToolCall(
        name_or_id(first_of(function, ("name", "toolName"))) or "",
        decode_structure(first_of(function, ("arguments", "args", "input"))),
        id=name_or_id(first_of(call, _ID_KEYS)),
    )


def _read_item(item: Any, role: str) -> list[ChatMessage]:
    """Reads one item of a list. In the Responses API, tool calls are items too, and they have no role."""
    is_call = type(item) is dict and item.get("type") in _CALL_TYPES
    return read_messages(item, "assistant" if is_call else role)


def _read_content(parts: list[Any], message: ChatMessage) -> list[ChatMessage]:
    texts, results = [], []
    for part in parts:
        if type(part) is str:
            texts.append(part)
        if type(part) is not dict:
            continue
        kind = part.get("type") or part.get("block_type")
        if kind in _THOUGHT_TYPES or part.get("thought") or "reasoningContent" in part:
            continue
        if kind in _TEXT_TYPES and type(text := first_of(part, ("text", "content", "refusal"))) is str:
            texts.append(text)
        elif type(call := part if kind in _CALL_TYPES else first_of(part, _CALL_WRAPPERS)) is dict:
            # LangChain lists a call both among the parts and beside them.
            if (tool_call := read_tool_call(call)) not in message.tool_calls[-64:]:
                message.tool_calls.append(tool_call)
        elif type(result := part if kind in _RESULT_TYPES else first_of(part, _RESULT_WRAPPERS)) is dict:
            results.append(_read_tool_result(result))
        else:
            message.attachments.append(part)
    message.text = "\n".join(text for text in texts if text)
    if message.role == "tool" and not results:
        message.result = message.text or message.result
    is_empty = not (message.text or message.tool_calls or message.attachments)
    return results if is_empty else [*results, message]


def _read_tool_result(part: JsonObject) -> ChatMessage:
    result = unwrap_result(first_of(part, ("response", "result", "output", "content")))
    text = result if type(result) is str else ""
    return ChatMessage("tool", text, tool_call_id=name_or_id(first_of(part, _ID_KEYS)), result=result)


def unwrap_result(result: Any) -> Any:
    """What a tool returned, without the part or message that a library put around it."""
    match result:
        case [{"text": str(text)} as part] if part.keys() <= {"type", "text"}:
            return text
        case {"type": "text" | "json", "value": value}:
            return value
        case {"type": "tool", "data": {"content": content}} | {"type": "tool", "content": content}:
            return content
        case {"lc": _, "kwargs": {"content": content, "tool_call_id": _}}:
            return content
    return result


def _langchain_class(value: JsonObject) -> str:
    match value:
        case {"lc": _, "id": [*_, str(name)]}:
            return name
    return ""
