"""Chooses a record's inputs when its mapping names none.

They are what `app(**inputs)` needs, without values such as request ids that differ each time the same thing
is asked.
"""

import re
from typing import Any

from evalog.formats.traces.content.json_text import as_text
from evalog.formats.traces.content.messages import ChatMessage, is_message, read_messages
from evalog.formats.traces.content.payloads import is_conversation, split_arguments
from evalog.formats.traces.conventions.step import Step
from evalog.formats.traces.exchange import entry_steps, question_of
from evalog.formats.traces.to_records.references import UnmappableTrace, find_step
from evalog.formats.traces.tree import Tree
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject

# Names are compared in lower case, without separators.
_VOLATILE = re.compile(
    r"x?(session|request|trace|span|run|conversation|thread|chat|correlation|message|invocation)id"
    r"|self|cls|timestamp|traceparent|idempotencykey|callbacks|runmanager|langfuse.*"
)
_MODEL_PARAMETERS = re.compile(
    r"topp|max(output|completion|new)?tokens|(frequency|presence)penalty|stream(options)?|reasoningeffort"
)


def default_inputs(trace: Trace, span: str | None) -> JsonObject:
    tree = Tree(trace.spans, trace.logs)
    for step in entry_steps(tree) if span is None else [find_step(trace, span)]:
        inputs = step.inputs()
        if step.kind == "model" or _is_request_to_model(step):
            # In a span below the root, the system prompt is the app's own and not an input, so it is left out.
            found = _from_messages(step.prompt(), with_system=step is tree.root or span is not None)
        elif is_conversation(inputs):
            found = _from_messages(read_messages(inputs, "user"), with_system=True)
        elif type(inputs) is dict and step.kind != "embedding":
            found = _from_arguments(inputs, trace)
        else:
            found = _from_question(question_of(step, inputs))
        if found:
            return found
    raise UnmappableTrace(f"the {'trace' if span is None else 'span'} has no inputs and no question")


def _is_request_to_model(step: Step) -> bool:
    """Whether this is the Vercel SDK's outer span, whose inputs are a prompt and not an app's arguments."""
    return "ai.prompt" in step.attributes


def _from_question(question: str | None) -> JsonObject:
    return {"question": question} if question else {}


def _from_messages(messages: list[ChatMessage], *, with_system: bool) -> JsonObject:
    turns = [message for message in messages if message.role != "system"]
    match turns:
        case []:
            return {}
        case [ChatMessage(role="user", attachments=[], text=question)]:
            return _from_question(question)
    return {"messages": [_chat_message(message) for message in (messages if with_system else turns)]}


def _chat_message(message: ChatMessage) -> JsonObject:
    """Converts a message to the shape of OpenAI's chat API, which most clients and frameworks accept."""
    content: Any = message.text
    if message.role == "tool" and not content:
        content = as_text(message.result)
    elif message.attachments:
        content = [{"type": "text", "text": content}] if content else []
        content += map(_chat_part, message.attachments)
    fields = {"role": message.role, "content": content}
    if message.tool_calls:
        fields["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": as_text(call.arguments)},
            }
            for call in message.tool_calls
        ]
    if message.tool_call_id:
        fields["tool_call_id"] = message.tool_call_id
    return fields


def _chat_part(attachment: JsonObject) -> JsonObject:
    match attachment:
        case {"type": "uri", "modality": "image", "uri": url} | {"type": "input_image", "image_url": url}:
            return {"type": "image_url", "image_url": {"url": url}}
    return attachment


def _from_arguments(inputs: JsonObject, trace: Trace) -> JsonObject:
    if arguments := split_arguments(inputs):
        inputs = _name_positional(arguments[0], trace) | arguments[1]
    return {
        name: _without_message_ids(value) for name, value in inputs.items() if not _varies(name, value, trace)
    }


def _name_positional(positional: list[Any], trace: Trace) -> JsonObject:
    """A decorator does not record the names of positional arguments, so the usual ones are assumed."""
    named: JsonObject = {}
    for value in positional:
        if type(value) is str and value == trace.question and "question" not in named:
            named["question"] = value
        elif type(value) is list and is_conversation(value) and "messages" not in named:
            named["messages"] = value
        elif type(value) is dict and len(positional) == 1:
            return value
        elif type(value) is not str or value not in (trace.session_id, trace.user_id):
            named.setdefault("args", []).append(value)
    return named


def _varies(name: str, value: Any, trace: Trace) -> bool:
    """Whether an argument is an id or a model setting, and so not part of what was asked.

    If its name could also be the app's own (a car's model, a city's temperature), its value decides.
    """
    name = re.sub("[-_.]", "", name.lower())
    match name:
        case "model" | "modelname":
            return type(value) is str and bool(value) and (trace.model or "").startswith(value)
        case "temperature":
            return trace.llm_calls > 0 and type(value) in (int, float) and 0 <= value <= 2
        case "user" | "userid" | "session":
            return type(value) in (str, int) and str(value) in (trace.user_id, trace.session_id)
    return bool(_VOLATILE.fullmatch(name) or _MODEL_PARAMETERS.fullmatch(name))


def _without_message_ids(value: Any) -> Any:
    """Frameworks give each message a fresh id, which would make a new record of every request."""
    if type(value) is not list or not all(map(is_message, value)):
        return value
    if all("role" in message for message in value):
        return [{key: field for key, field in message.items() if key != "id"} for message in value]
    return [_chat_message(message) for message in read_messages(value, "user")]
