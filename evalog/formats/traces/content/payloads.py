"""Finds the question, the answer and the documents in an app's own arguments and return values."""

import math
from typing import Any

from evalog.formats.traces.content.json_text import decode_structure
from evalog.formats.traces.content.messages import (
    ChatMessage,
    first_of,
    is_message,
    last_question,
    name_or_id,
    read_messages,
    read_reply,
)
from evalog.formats.traces.content.streams import joined
from evalog.schemas.traces import Document
from evalog.schemas.values import JsonObject, dumps

_QUESTION_KEYS = (
    *("question", "query", "user_message", "user_input", "user_query", "user_prompt", "user_msg"),
    *("message", "messages", "input", "inputs", "prompt", "query_str", "str_or_query_bundle", "request"),
    *("contents", "new_message"),
)
_ANSWER_KEYS = (
    *("answer", "response", "reply", "final_output", "output", "outputs", "result", "output_text"),
    *("completion", "message", "messages", "content", "text"),
)
_CONTENT_KEYS = ("page_content", "pageContent", "content", "text", "chunk", "document")


def split_arguments(inputs: Any) -> tuple[list[Any], JsonObject] | None:
    """The positional and named arguments, if `inputs` is a decorator's {"args", "kwargs"}."""
    if type(inputs) is dict and inputs and inputs.keys() <= {"args", "kwargs"}:
        positional, named = inputs.get("args", []), inputs.get("kwargs", {})
        if type(positional) is list and type(named) is dict:
            return positional, named
    return None


def is_conversation(value: Any) -> bool:
    match value:
        case [*_, ["user" | "human", str()]]:
            return True
        case [*items]:
            return any(map(is_message, items))
    return is_message(value)


def question_in(inputs: Any) -> str | None:
    """Finds the user's question in an app's inputs, by the shape or the name of an argument."""
    if type(inputs) is str:
        # Text that starts like JSON was cut short by a length limit, and is not a question.
        return None if inputs.startswith(('{"', '[{"')) else inputs or None
    if is_conversation(inputs):
        return last_question(read_messages(inputs, "user"))
    if arguments := split_arguments(inputs):
        positional, named = arguments
        candidates = [text for argument in positional if (text := question_in(argument))]
        return question_in(named) or (candidates[0] if len(candidates) == 1 else None)
    if type(inputs) is dict:
        for key in _QUESTION_KEYS:
            if key in inputs and (question := question_in(inputs[key])):
                return question
    return None


def answer_in(outputs: Any) -> str | None:
    if type(outputs) is str:
        return outputs or None
    if is_conversation(outputs := joined(outputs)):
        return final_text(read_messages(outputs, "assistant"))
    if type(outputs) is dict:
        if not outputs.keys().isdisjoint(("choices", "candidates", "generations")):
            return final_text(read_reply(outputs))
        for key in _ANSWER_KEYS:
            if key in outputs and (answer := answer_in(outputs[key])):
                return answer
    return None


def final_text(messages: list[ChatMessage]) -> str | None:
    """What the assistant said last, unless the user has spoken since."""
    for message in reversed(messages):
        if message.role == "user":
            break
        if message.role == "assistant" and message.text:
            return message.text
    return None


def only_text(value: Any) -> str | None:
    """If exactly one of the named values is text, returns it, whatever its name."""
    if arguments := split_arguments(value):
        value = arguments[1]
    # Beside a conversation, a text is a setting such as the model's name.
    if type(value) is not dict or any(map(is_conversation, value.values())):
        return None
    texts = [item for item in value.values() if type(item) is str]
    return texts[0] or None if len(texts) == 1 else None


def documents_in(outputs: Any) -> list[Document]:
    """Reads what a retriever returned: texts, or objects of LangChain, LlamaIndex or the app's own."""
    if type(outputs) is dict:
        found = first_of(outputs, ("documents", "docs", "nodes", "results", "matches", "chunks", "context"))
        outputs = outputs if found is None else found
    items = outputs if type(outputs) is list else [outputs]
    return [_document(item) for item in items if item]


def finite_number(value: Any) -> float | None:
    if type(value) is float:
        return value if math.isfinite(value) else None
    return float(value) if type(value) is int and abs(value) < 2**63 else None


def _document(item: Any) -> Document:
    match item:
        case str():
            return Document(item)
        case {"node": dict(inner)} | {"lc": _, "kwargs": dict(inner)} | {"document": dict(inner)}:
            fields = {"score": item.get("score"), **inner}
        case [dict(inner), float(similarity)]:
            fields = {"score": similarity, **inner}
        case dict():
            fields = item
        case _:
            return Document(dumps(item))
    content = first_of(fields, _CONTENT_KEYS)
    metadata = decode_structure(fields.get("metadata"))
    metadata = metadata if type(metadata) is dict else {}
    score = fields.get("score")
    return Document(
        content if type(content) is str else dumps(item),
        name_or_id(first_of(fields, ("id", "id_", "doc_uri"))),
        finite_number(metadata.get("score") if score is None else score),
        metadata,
    )
