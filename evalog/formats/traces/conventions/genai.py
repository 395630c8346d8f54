"""The OpenTelemetry GenAI conventions, with what pydantic-ai and Strands add to them.

Other libraries mix these attributes with their own, so every other reader falls back on this one.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import msgspec

from evalog.formats.traces.content.json_text import decode, decode_structure
from evalog.formats.traces.content.messages import (
    ChatMessage,
    first_of,
    name_or_id,
    read_message,
    read_messages,
    read_reply,
)
from evalog.formats.traces.content.payloads import documents_in
from evalog.formats.traces.conventions.step import Step, StepKind, Usage, field_of, reported_cost, token_count
from evalog.schemas.traces import Document, LogRecord, Span
from evalog.schemas.values import JsonObject

_KINDS: dict[str, StepKind] = {
    "chat": "model",
    "text_completion": "model",
    "generate_content": "model",
    "completion": "model",
    "responses": "model",
    "embeddings": "embedding",
    "embedding": "embedding",
    "execute_tool": "tool",
    "retrieval": "retriever",
}
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
_MODELS = ("gen_ai.response.model", "gen_ai.request.model")
_SIGNS_OF_A_CALL = frozenset(
    (*_MODELS, *_INPUT_TOKENS, *_OUTPUT_TOKENS, "gen_ai.input.messages", "gen_ai.prompt", "gen_ai.completion")
)
_INPUTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.input.messages", "gen_ai.prompt"),
    *("gen_ai.retrieval.query.text", "tool_arguments"),
)
_OUTPUTS = (
    *("gen_ai.tool.call.result", "gen_ai.output.messages", "gen_ai.completion"),
    *("gen_ai.retrieval.documents", "tool_response", "final_result"),
)
# Events whose attributes are those that a span would otherwise have.
_DETAIL_EVENTS = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
_PROMPT_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
MESSAGE_EVENTS = frozenset((*_DETAIL_EVENTS, *_PROMPT_EVENTS, "gen_ai.choice"))


def with_logs(span: Span, logs: Sequence[LogRecord]) -> Span:
    """Returns a copy of the span with its log records added as span events, so that one reader handles both."""
    attributes, events = span.attributes, list(span.events)
    for log in logs:
        body = decode_structure(log.body)
        fields = {**log.attributes, **(body if type(body) is dict else {"content": body} if body else {})}
        if log.event_name in _DETAIL_EVENTS:
            attributes = {**fields, **attributes}
        elif log.event_name in MESSAGE_EVENTS:
            events.append({"name": log.event_name, "time_ns": log.time_ns, "attributes": fields})
    return msgspec.structs.replace(span, attributes=attributes, events=events)


class GenAiStep(Step):
    session_keys: ClassVar[tuple[str, ...]] = ("session.id", "gen_ai.conversation.id")
    user_keys: ClassVar[tuple[str, ...]] = ("user.id", "enduser.id")

    @staticmethod
    def kind_of(span: Span) -> StepKind:
        attributes = span.attributes
        if "gen_ai.operation.name" in attributes:
            return _KINDS.get(str(attributes["gen_ai.operation.name"]), "app")
        if "gen_ai.tool.name" in attributes:
            return "tool"
        if "gen_ai.retrieval.documents" in attributes:
            return "retriever"
        return "app" if _SIGNS_OF_A_CALL.isdisjoint(attributes) else "model"

    def inputs(self) -> Any:
        if (value := self._detail(_INPUTS)) is not None:
            return value
        if history := self._agent_history():
            return history
        messages = self._prompt_events()
        if self.kind == "tool" and messages:
            return decode_structure(messages[0].get("content"))
        return messages or None

    def outputs(self) -> Any:
        # Some libraries write even a text result as JSON.
        if type(result := self.attributes.get("gen_ai.tool.call.result")) is str and result.startswith('"'):
            return decode(result)
        if (value := self._detail(_OUTPUTS)) is not None:
            return value
        return self._first_choice()

    def prompt(self) -> list[ChatMessage]:
        system = read_messages(self._detail(("gen_ai.system_instructions",)), "system")
        if self._detail_text(_INPUTS) is None and (events := self._prompt_events()):
            prompt = [message for event in events for message in read_message(event, "user")]
        else:
            prompt = super().prompt()
        return prompt if prompt and prompt[0].role == "system" else system + prompt

    def reply(self) -> list[ChatMessage]:
        match self._detail(("gen_ai.output.messages",)):
            case None:
                return super().reply()
            # If the first message is finished, any others are alternative choices and not part of the reply.
            case [{"finish_reason": "stop" | "length", "parts": [{"type": "text"}, *_]} as first, *_]:
                return read_reply(first)
            case messages:
                return read_reply(messages)

    def model(self) -> str | None:
        name = name_or_id(self.attributes.get("gen_ai.response.model")) or self.request_model()
        if name or (self.kind != "model" and self.kind != "embedding"):
            return name
        # A function that is traced as a model call names its model only in what it takes or returns.
        replied = self.reply_field("model", "modelVersion", "model_version")
        name = replied or field_of(self.inputs(), "modelId", "model_id")
        return name if type(name) is str and name else None

    def request_model(self) -> str | None:
        return name_or_id(self.attributes.get("gen_ai.request.model"))

    def usage(self) -> Usage:
        attributes = self.attributes
        return token_count(first_of(attributes, _INPUT_TOKENS)), token_count(
            first_of(attributes, _OUTPUT_TOKENS)
        )

    def cost(self) -> float | None:
        cost = first_of(self.attributes, ("gen_ai.usage.cost", "operation.cost"))
        return None if cost is None else reported_cost(cost)

    def documents(self) -> list[Document]:
        documents = self._detail(("gen_ai.retrieval.documents",))
        return super().documents() if documents is None else documents_in(documents)

    def tool_name(self) -> str:
        return name_or_id(self.attributes.get("gen_ai.tool.name")) or self.span.name.removeprefix(
            "execute_tool "
        )

    def tool_call_id(self) -> str | None:
        return name_or_id(self.attributes.get("gen_ai.tool.call.id"))

    def _detail(self, keys: tuple[str, ...]) -> Any:
        return decode_structure(self._detail_text(keys))

    def _detail_text(self, keys: tuple[str, ...]) -> Any:
        if (value := first_of(self.attributes, keys)) is not None:
            return value
        for event in self.span.events:
            if event["name"] in _DETAIL_EVENTS and (value := first_of(event["attributes"], keys)) is not None:
                return value
        return None

    def _agent_history(self) -> list[Any]:
        """Returns pydantic-ai's messages up to the user's last one. Those after it are replies, not input."""
        history = decode_structure(self.attributes.get("pydantic_ai.all_messages"))
        if type(history) is not list:
            return []
        for end in range(len(history), 0, -1):
            if any(message.role == "user" for message in read_messages(history[end - 1], "assistant")):
                return history[:end]
        return []

    def _prompt_events(self) -> list[JsonObject]:
        messages = []
        for event in self.span.events:
            if role := _PROMPT_EVENTS.get(event["name"]):
                fields = _event_fields(event)
                message = {"role": fields.get("role") or role, "content": _content(fields.get("content"))}
                if calls := fields.get("tool_calls"):
                    message["tool_calls"] = decode_structure(calls)
                if role == "tool" and "id" in fields:
                    message["tool_call_id"] = fields["id"]
                messages.append(message)
        return messages

    def _first_choice(self) -> Any:
        choices = [_event_fields(event) for event in self.span.events if event["name"] == "gen_ai.choice"]
        if not choices:
            return None
        choice = min(choices, key=lambda fields: token_count(fields.get("index")) or 0)
        message = _content(first_of(choice, ("message", "content")))
        if type(message) is dict and self.kind != "tool":
            calls = field_of(message, "tool_calls") or choice.get("tool_calls")
            return {"role": "assistant", **message, **({"tool_calls": calls} if calls else {})}
        return message


def _event_fields(event: JsonObject) -> JsonObject:
    """Some libraries put what would be a log record's body into one attribute."""
    fields: JsonObject = event["attributes"]
    body = decode_structure(fields.get("gen_ai.event.content"))
    return body if type(body) is dict else fields


def _content(value: Any) -> Any:
    """Decodes content that is JSON for message parts. Other JSON stays text, since a user may have typed it."""
    decoded = decode_structure(value)
    match decoded:
        # Google's libraries write this when they are told to record no content.
        case "<elided>":
            return None
        case [{"text": _} | {"type": _} | {"toolUse": _} | {"toolResult": _} | {"reasoningContent": _}, *_]:
            return decoded
        case [{"image": _} | {"document": _} | {"json": _}, *_] | {"role": _} | {"content": _}:
            return decoded
    return value
