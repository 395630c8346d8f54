"""OpenInference, the convention of Arize Phoenix."""

from typing import Any, ClassVar

from evalog.formats.traces.content.json_text import decode, decode_structure
from evalog.formats.traces.content.messages import (
    ChatMessage,
    first_of,
    name_or_id,
    read_conversation,
    read_message,
    read_messages,
)
from evalog.formats.traces.content.payloads import finite_number
from evalog.formats.traces.conventions.genai import GenAiStep
from evalog.formats.traces.conventions.step import (
    StepKind,
    Usage,
    field_of,
    flattened_list,
    reported_cost,
    token_count,
)
from evalog.schemas.traces import Document, Span, ToolCall
from evalog.schemas.values import JsonObject

_KINDS: dict[str, StepKind] = {
    "LLM": "model",
    "EMBEDDING": "embedding",
    "TOOL": "tool",
    "RETRIEVER": "retriever",
}
_COSTS = ("llm.cost.total", "llm.cost.prompt", "llm.cost.completion")
_WHOLE_PROMPTS = ("input.value", "gen_ai.input.messages")


class OpenInferenceStep(GenAiStep):
    markers: ClassVar = ("openinference.span.kind",)
    weak_markers: ClassVar = (
        *("input.value", "output.value", "llm.model_name", "llm.token_count.prompt"),
        "llm.input_messages.0.message.role",
    )

    @staticmethod
    def kind_of(span: Span) -> StepKind:
        attributes = span.attributes
        if (kind := attributes.get("openinference.span.kind")) is not None:
            return _KINDS.get(str(kind).upper(), "app")
        return "model" if any(key.startswith("llm.") for key in attributes) else GenAiStep.kind_of(span)

    def inputs(self) -> Any:
        if (value := self.attributes.get("input.value")) is not None:
            return _by_mime_type(value, self.attributes.get("input.mime_type"))
        return self._messages("llm.input_messages.") or super().inputs()

    def outputs(self) -> Any:
        if (value := self.attributes.get("output.value")) is not None:
            return _by_mime_type(value, self.attributes.get("output.mime_type"))
        return self._messages("llm.output_messages.") or super().outputs()

    def prompt(self) -> list[ChatMessage]:
        # A limit on attributes, 128 by default, drops some of the flattened messages of a long conversation.
        # So the request itself is read, unless they go on past its end.
        whole = read_conversation(decode_structure(first_of(self.attributes, _WHOLE_PROMPTS)))
        if whole and f"llm.input_messages.{len(whole)}.message.role" not in self.attributes:
            return whole
        messages = [
            each for fields in self._messages("llm.input_messages.") for each in read_message(fields, "user")
        ]
        if any(message.role == "user" for message in messages):
            return messages
        prompts = first_of(self.attributes, ("llm.prompts", "llm.prompts.0.prompt.text"))
        return read_messages(prompts, "user") or super().prompt() or messages

    def reply(self) -> list[ChatMessage]:
        listed = self._messages("llm.output_messages.")
        messages = [each for fields in listed for each in read_message(fields, "assistant")]
        if len(messages) > 1 and field_of(self.outputs(), "choices"):
            messages = messages[:1]
        # The limit may have dropped some of many tool calls too.
        if any(message.tool_calls for message in messages) and "output.value" in self.attributes:
            return max(messages, super().reply(), key=_whole_calls)
        return messages or super().reply()

    def requested_tools(self) -> list[ToolCall]:
        attributes = self.attributes
        is_one_plain_reply = (
            "llm.output_messages.0.message.content" in attributes
            and "llm.output_messages.0.message.tool_calls.0.tool_call.function.name" not in attributes
            and "llm.output_messages.1.message.role" not in attributes
        )
        return [] if is_one_plain_reply else super().requested_tools()

    def model(self) -> str | None:
        name = self.attributes.get("llm.model_name") or self.attributes.get("embedding.model_name")
        return name_or_id(name) or super().model()

    def request_model(self) -> str | None:
        if self.kind != "model" and self.kind != "embedding":
            return None
        keys = ("llm.invocation_parameters", "embedding.invocation_parameters")
        parameters = decode_structure(first_of(self.attributes, keys))
        name = field_of(parameters, "model", "model_name", "model_id") or self.attributes.get(
            "llm.request.model_name"
        )
        return name_or_id(name) or super().request_model() or name_or_id(field_of(self.inputs(), "model"))

    def usage(self) -> Usage:
        prompt = self.attributes.get("llm.token_count.prompt")
        completion = self.attributes.get("llm.token_count.completion")
        if prompt is None and completion is None:
            return super().usage()
        return token_count(prompt), token_count(completion)

    def cost(self) -> float | None:
        if self.attributes.keys().isdisjoint(_COSTS):
            return super().cost()
        total, *parts = map(self.attributes.get, _COSTS)
        return reported_cost(total, parts)

    def documents(self) -> list[Document]:
        documents = []
        for fields in flattened_list(self.attributes, "retrieval.documents."):
            metadata = decode_structure(fields.get("document.metadata"))
            documents.append(
                Document(
                    name_or_id(fields.get("document.content")) or "",
                    name_or_id(fields.get("document.id")),
                    finite_number(fields.get("document.score")),
                    metadata if type(metadata) is dict else {},
                )
            )
        return documents or super().documents()

    def tool_name(self) -> str:
        return name_or_id(self.attributes.get("tool.name")) or super().tool_name()

    def tool_call_id(self) -> str | None:
        return name_or_id(first_of(self.attributes, ("tool.id", "tool_call.id", "gen_ai.tool.call.id")))

    def _messages(self, prefix: str) -> list[JsonObject]:
        return [_unflatten(fields) for fields in flattened_list(self.attributes, prefix)]


def _whole_calls(messages: list[ChatMessage]) -> int:
    return sum(
        bool(call.name) and call.arguments is not None for each in messages for call in each.tool_calls
    )


def _by_mime_type(value: Any, mime_type: Any) -> Any:
    if mime_type == "text/plain":
        return value
    return decode(value) if mime_type == "application/json" else decode_structure(value)


def _unflatten(fields: JsonObject) -> JsonObject:
    """Rebuilds a message, in OpenAI's shape, from its flattened attributes."""
    message = {"role": fields.get("message.role"), "content": fields.get("message.content")}
    if len(fields) == 2 and message["role"] and message["content"]:
        return message
    if parts := flattened_list(fields, "message.contents."):
        message["content"] = [_part(part) for part in parts]
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in flattened_list(fields, "message.tool_calls.")
    ]
    if name := fields.get("message.function_call_name"):
        calls.append({"name": name, "arguments": fields.get("message.function_call_arguments_json")})
    if calls:
        message["tool_calls"] = calls
    if call_id := fields.get("message.tool_call_id"):
        # Anthropic sends a tool's result in a message of the user.
        message |= {"role": "tool", "tool_call_id": call_id}
    return message


def _part(fields: JsonObject) -> JsonObject | None:
    if url := fields.get("message_content.image.image.url"):
        return {"type": "image_url", "image_url": {"url": url}}
    if url := fields.get("message_content.audio.audio.url"):
        return {"type": "audio", "url": url, "mime_type": fields.get("message_content.audio.audio.mime_type")}
    if text := fields.get("message_content.text"):
        return {"type": fields.get("message_content.type", "text"), "text": text}
    return None
