"""Chat messages, read from the shapes that providers and frameworks give them.

The known shapes are those of OpenAI chat and Responses, Anthropic, Gemini, Bedrock, OpenTelemetry GenAI,
Vercel, LangChain and LlamaIndex. Instrumentation often passes them on untouched, so every convention shares
this reader.
"""

from typing import Any

import msgspec

from evalog.formats.traces.content.json_text import decode_structure
from evalog.formats.traces.content.streams import joined
from evalog.schemas.traces import ToolCall
from evalog.schemas.values import JsonObject


class ChatMessage(msgspec.Struct, gc=False):
    """`role` is system, user, assistant or tool, unless the sender made up another."""

    role: str
    text: str = ""
    tool_calls: list[ToolCall] = []
    # Only a tool's message has these, and `tool_name`: the id of the call that it answers, and the result as sent.
    tool_call_id: str | None = None
    result: Any = None
    # Images, audio and files, in the sender's own shape.
    attachments: list[JsonObject] = []
    tool_name: str | None = None


_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "AIMessageChunk")
# Each tool that a provider has built in has types of its own, so a type is known by its ending.
_CALL_ENDINGS = ("_call", "tool-call", "tool_use", "function")
_RESULT_ENDINGS = ("_call_output", "tool_call_response", "tool-result", "tool_result")
# The Responses API runs these itself. Such an item is both the call and its result.
_HOSTED_CALLS = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
    "tool_search_call",
)
_TEXT_TYPES = (None, "text", "input_text", "output_text", "refusal")
# Parts that say nothing to the other side: reasoning, and notes for the provider.
_SILENT_TYPES = (
    *("reasoning", "thinking", "redacted_thinking", "compaction", "item_reference"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response"),
    *("additional_tools", "tool_search_output", "program", "program_output"),
)
_SILENT_KEYS = frozenset(
    ("reasoningContent", "cachePoint", "thoughtSignature", "thought_signature", "thought")
)
_CONTENT_KEYS = ("content", "parts", "blocks")
_MESSAGE_KEYS = (*_CONTENT_KEYS, "tool_calls", "toolCalls", "function_call", "refusal", "audio")
_GEMINI_PART_KEYS = (
    *("text", "inlineData", "inline_data", "fileData", "file_data"),
    *("functionCall", "function_call", "functionResponse", "function_response"),
)
_CALL_WRAPPERS = ("toolUse", "functionCall", "function_call")
_RESULT_WRAPPERS = ("toolResult", "functionResponse", "function_response")
_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_PROMPT_KEYS = ("messages", "contents", "input", "prompt", "prompts", "inputText", "message")
_REPLY_KEYS = (
    *("message", "output", "messages", "content", "text", "completion", "response"),
    *("generation", "outputText", "outputs", "delta"),
)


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


def last_question(messages: list[ChatMessage]) -> str | None:
    """The text of the user's last turn. A turn of only an image or a sound has none, whatever was asked before."""
    has_spoken = False
    for message in reversed(messages):
        if message.role == "user":
            if message.text:
                return message.text
            has_spoken = True
        elif has_spoken and message.role == "assistant" and not message.tool_calls:
            break
    return None


def read_prompt(request: Any) -> list[ChatMessage]:
    """The messages in what a model was called with: a request body, a list of messages, or text."""
    if type(request) is not dict or is_message(request):
        return read_messages(request, "user")
    if "body" in request and type(body := decode_structure(request["body"])) is dict:
        # Bedrock's InvokeModel wraps the request that the model's maker defines.
        request = body
    system = first_of(request, _SYSTEM_KEYS)
    if system is None and type(config := request.get("config")) is dict:
        system = first_of(config, _SYSTEM_KEYS)
    prompt = read_messages(first_of(request, _PROMPT_KEYS), "user")
    if system is None:
        return prompt
    # Gemini ignores the role of a system instruction, and its SDK sets it to "user".
    return [ChatMessage("system", each.text) for each in read_messages(system, "system")] + prompt


def read_conversation(request: Any) -> list[ChatMessage]:
    """Like `read_prompt`, but empty unless the request lists messages, as opposed to texts of some kind."""
    listed = first_of(request, _PROMPT_KEYS) if type(request) is dict else request
    # LangChain has a list for each conversation of a batch.
    if type(listed) is list and listed and type(listed[0]) is list:
        listed = listed[0]
    return read_prompt(request) if type(listed) is list and any(map(is_message, listed)) else []


def read_reply(response: Any) -> list[ChatMessage]:
    """The messages in what a model returned. Of several choices, the first is the reply."""
    match response := joined(response):
        case {"choices": [first, *_]} | {"candidates": [first, *_]} | {"generations": [first, *_]}:
            return read_reply(first[0] if type(first) is list and first else first)
        case {"results": [{"outputText": text}, *_]}:
            return read_reply(text)
        case {"body": body} if type(body := decode_structure(body)) is dict:
            return read_reply(body)
        case dict() if not is_message(response) and "tool_calls" not in response:
            return read_reply(first_of(response, _REPLY_KEYS))
    return read_messages(response, "assistant")


def is_message(value: Any) -> bool:
    if type(value) is not dict:
        return False
    if "role" in value:
        return not value.keys().isdisjoint(_MESSAGE_KEYS)
    if "parts" in value:
        # Gemini's role is optional. An app's own "parts" do not look like these.
        parts = value["parts"] if type(value["parts"]) is list else [value["parts"]]
        parts = parts if len(value) == 1 else []
        return any(type(part) is dict and not part.keys().isdisjoint(_GEMINI_PART_KEYS) for part in parts)
    if value.get("type") == "message":
        return "content" in value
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
        case list() if any(type(item) is list or _is_turn(item) for item in value):
            return [message for item in value for message in read_messages(item, role)]
        case list():
            return _read_content(value, ChatMessage(role))
    return []


def read_message(fields: JsonObject, role: str) -> list[ChatMessage]:
    """Reads one message. It returns a list, because each tool result in it becomes a message of its own."""
    named = fields.get("role") or fields.get("type")
    if "role" not in fields and type(inner := first_of(fields, ("kwargs", "data"))) is dict:
        named = _langchain_class(fields).partition("Message")[0] or named
        fields = inner
    elif "role" not in fields and named not in (None, "message", *_LANGCHAIN_TYPES):
        return _read_content([fields], ChatMessage(role))
    if type(named) is str and named and named != "message":
        named = named.removesuffix("MessageChunk").lower()
        role = _ROLES.get(named, named)
    content = first_of(fields, _CONTENT_KEYS)
    if not content:
        # OpenAI has fields of their own for a refusal and for speech.
        audio = fields.get("audio")
        content = fields.get("refusal") or (type(audio) is dict and audio.get("transcript")) or content
    elif type(content) is dict and role != "tool" and is_message(content):
        # Google's libraries log a whole message as the content of an event that is always named for the user.
        return read_message(content, role)
    message = ChatMessage(role, tool_call_id=name_or_id(fields.get("tool_call_id")))
    calls = first_of(fields, ("tool_calls", "toolCalls", "function_call"))
    if calls:
        calls = calls if type(calls) is list else [calls]
        message.tool_calls = [read_tool_call(call) for call in calls if type(call) is dict]
    if role == "tool":
        message.result, message.tool_name = content, name_or_id(fields.get("name"))
    if type(content) is str:
        message.text = content
        return [message]
    # Gemini cuts a reply into parts anywhere, even inside a word.
    separator = "" if named == "model" else "\n"
    return _read_content(content if type(content) is list else [content], message, separator)


def read_tool_call(call: JsonObject) -> ToolCall:
    function = inner if type(inner := first_of(call, ("function", "custom"))) is dict else call
    kind, name = call.get("type"), name_or_id(first_of(function, ("name", "toolName")))
    if name is None and type(kind) is str and kind.endswith("_call") and kind != "tool_call":
        name = kind.removesuffix("_call")
    return ToolCall(
        name=name or "",
        arguments=decode_structure(
            first_of(function, ("arguments", "args", "input", "action", "operation", "queries", "code"))
        ),
        result=first_of(call, ("output", "outputs", "results", "error", "status")) or ""
        if kind in _HOSTED_CALLS
        else None,
        id=name_or_id(first_of(call, _ID_KEYS)),
    )


def _is_turn(item: Any) -> bool:
    """Whether an item of a list is a message, and not a part of one. The Responses API's calls have no role."""
    return is_message(item) or (type(item) is dict and item.get("type") == "function_call_output")


def _read_content(parts: list[Any], message: ChatMessage, separator: str = "\n") -> list[ChatMessage]:
    texts, results = [], []
    for part in parts:
        if type(part) is str:
            texts.append(part)
        if type(part) is not dict:
            continue
        kind = part.get("type") or part.get("block_type")
        if kind in _SILENT_TYPES or part.get("thought"):
            continue
        ending = kind if type(kind) is str else ""
        if kind in _TEXT_TYPES and type(text := _text_of(part)) is str:
            texts.append(text)
            # A reply with citations is cut into parts in the middle of its sentences.
            if part.get("citations") or "citationsContent" in part:
                separator = ""
        elif type(call := part if ending.endswith(_CALL_ENDINGS) else first_of(part, _CALL_WRAPPERS)) is dict:
            # LangChain lists a call both among the parts and beside them.
            if not (tool_call := read_tool_call(call)).id or tool_call not in message.tool_calls[-64:]:
                message.tool_calls.append(tool_call)
        elif (
            type(sent := part if ending.endswith(_RESULT_ENDINGS) else first_of(part, _RESULT_WRAPPERS))
            is dict
        ):
            result = _read_tool_result(sent)
            # A tool that the provider ran has its result in the same message as the call.
            if own := [
                call for call in message.tool_calls[-64:] if call.id and call.id == result.tool_call_id
            ]:
                own[0].result = "" if result.result is None else result.result
            else:
                results.append(result)
        elif any(value is not None and key not in _SILENT_KEYS for key, value in part.items()):
            message.attachments.append(part)
    message.text = separator.join(text for text in texts if text)
    if message.tool_calls and message.role == "user":
        message.role = "assistant"
    if message.role == "tool" and not results:
        message.result = message.text or message.result
    is_empty = not (message.text or message.tool_calls or message.attachments or message.tool_call_id)
    return (
        results
        if is_empty or (results and message.role == "tool" and not message.text)
        else [*results, message]
    )


def _text_of(part: JsonObject) -> Any:
    if (text := first_of(part, ("text", "content", "refusal"))) is not None:
        return text
    # Bedrock wraps text that a guardrail is to check, and text that has citations.
    match part:
        case {"guardContent": {"text": {"text": text}}}:
            return text
        case {"citationsContent": {"content": list(cited)}}:
            return "".join(each["text"] for each in cited if _is_text_part(each))
    return None


def _is_text_part(part: Any) -> bool:
    return (
        type(part) is dict
        and type(part.get("text")) is str
        and part.get("type") in _TEXT_TYPES
        and part.keys() <= {"type", "text", "cache_control", "citations", "annotations"}
    )


def _read_tool_result(part: JsonObject) -> ChatMessage:
    result = unwrap_result(first_of(part, ("response", "result", "output", "content")))
    return ChatMessage(
        role="tool",
        text=result if type(result) is str else "",
        tool_call_id=name_or_id(first_of(part, _ID_KEYS)),
        result=result,
        tool_name=name_or_id(first_of(part, ("name", "toolName"))),
    )


def unwrap_result(result: Any) -> Any:
    """What a tool returned, without the part or message that a library put around it."""
    match result:
        # Several objects with only a text may be the tool's own list, so those must say that they are parts.
        case [first, *rest] if all(map(_is_text_part, result)) and (not rest or "type" in first):
            return "\n".join(part["text"] for part in result)
        case [{"json": value} as part] if len(part) == 1:
            return value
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
