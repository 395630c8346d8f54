"""The Vercel AI SDK up to version 6. From version 7 its spans are plain GenAI ones."""

from typing import Any, ClassVar

from evalog.formats.traces.content.json_text import decode, decode_structure
from evalog.formats.traces.content.messages import ChatMessage, first_of, name_or_id, read_message
from evalog.formats.traces.conventions.genai import GenAiStep
from evalog.formats.traces.conventions.step import NO_USAGE, StepKind, Usage, token_count
from evalog.schemas.traces import Span

_KINDS: dict[str, StepKind] = {
    "doGenerate": "model",
    "doStream": "model",
    "doEmbed": "embedding",
    "toolCall": "tool",
}
_INPUTS = ("ai.prompt.messages", "ai.prompt", "ai.toolCall.args", "ai.toolCall.input", "ai.value")
_TEXTS = ("ai.response.text", "ai.result.text")
_OBJECTS = ("ai.response.object", "ai.result.object")
_TOOL_CALLS = ("ai.response.toolCalls", "ai.result.toolCalls")
_TOOL_RESULTS = ("ai.toolCall.result", "ai.toolCall.output")
_APP_PREFIXES = ("ai.telemetry.metadata.", "ai.settings.runtimeContext.", "ai.settings.context.")


class VercelStep(GenAiStep):
    markers: ClassVar = ("ai.operationId",)
    weak_markers: ClassVar = ("ai.model.id", "ai.prompt", "ai.prompt.messages", "ai.toolCall.name")
    session_keys: ClassVar = tuple(
        prefix + key
        for prefix in _APP_PREFIXES
        for key in ("sessionId", "session_id", "conversationId", "chatId")
    )
    user_keys: ClassVar = tuple(prefix + key for prefix in _APP_PREFIXES for key in ("userId", "user_id"))

    @staticmethod
    def kind_of(span: Span) -> StepKind:
        operation = str(span.attributes.get("ai.operationId", span.name))
        return _KINDS.get(operation.rpartition(".")[2], "app")

    def inputs(self) -> Any:
        value = first_of(self.attributes, _INPUTS)
        return super().inputs() if value is None else decode(value)

    def outputs(self) -> Any:
        if text := first_of(self.attributes, _TEXTS):
            return text
        value = first_of(self.attributes, (*_OBJECTS, *_TOOL_RESULTS, *_TOOL_CALLS))
        return super().outputs() if value is None else decode(value)

    def reply(self) -> list[ChatMessage]:
        text = first_of(self.attributes, (*_TEXTS, *_OBJECTS))
        calls = decode_structure(first_of(self.attributes, _TOOL_CALLS))
        return (
            read_message({"role": "assistant", "content": text, "tool_calls": calls}, "") or super().reply()
        )

    def model(self) -> str | None:
        return name_or_id(self.attributes.get("ai.response.model")) or super().model()

    def request_model(self) -> str | None:
        return name_or_id(self.attributes.get("ai.model.id")) or super().request_model()

    def usage(self) -> Usage:
        prompt = first_of(
            self.attributes, ("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens")
        )
        completion = first_of(self.attributes, ("ai.usage.outputTokens", "ai.usage.completionTokens"))
        usage = token_count(prompt), token_count(completion)
        return super().usage() if usage == NO_USAGE else usage

    def tool_name(self) -> str:
        return name_or_id(self.attributes.get("ai.toolCall.name")) or super().tool_name()

    def tool_call_id(self) -> str | None:
        return name_or_id(self.attributes.get("ai.toolCall.id"))
