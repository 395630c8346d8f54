"""OpenLLMetry, the convention of Traceloop. Its newer model spans are plain GenAI ones."""

from typing import Any, ClassVar

from evalog.formats.traces.content.json_text import decode, decode_structure
from evalog.formats.traces.content.messages import name_or_id
from evalog.formats.traces.conventions.genai import GenAiStep
from evalog.formats.traces.conventions.step import StepKind, Usage, field_of, flattened_list, token_count
from evalog.schemas.traces import Span
from evalog.schemas.values import JsonObject

_REQUEST_KINDS: dict[str, StepKind] = {"chat": "model", "completion": "model", "embedding": "embedding"}
_PROPERTY = "traceloop.association.properties."


class OpenLlmetryStep(GenAiStep):
    markers: ClassVar = ("traceloop.span.kind", "llm.request.type")
    weak_markers: ClassVar = (
        *("gen_ai.prompt.0.content", "gen_ai.prompt.0.role", "gen_ai.completion.0.content"),
        "traceloop.entity.input",
    )
    session_keys: ClassVar = tuple(
        _PROPERTY + key for key in ("session_id", "sessionId", "conversation_id", "chat_id", "thread_id")
    )
    user_keys: ClassVar = (_PROPERTY + "user_id", _PROPERTY + "userId")

    @staticmethod
    def kind_of(span: Span) -> StepKind:
        attributes = span.attributes
        if "llm.request.type" in attributes:
            return _REQUEST_KINDS.get(str(attributes["llm.request.type"]), "app")
        if attributes.get("traceloop.span.kind") == "tool":
            return "tool"
        if "gen_ai.operation.name" in attributes:
            is_retriever = attributes["gen_ai.operation.name"] == "vector_db_retrieve"
            return "retriever" if is_retriever else GenAiStep.kind_of(span)
        return (
            "app"
            if "traceloop.span.kind" in attributes or "traceloop.entity.input" in attributes
            else "model"
        )

    def inputs(self) -> Any:
        match decode(self.attributes.get("traceloop.entity.input")):
            case None:
                # A limit on attributes may have cut the flattened messages short, so they come last.
                if "gen_ai.input.messages" in self.attributes:
                    return super().inputs()
                return self._messages("gen_ai.prompt.", "user") or super().inputs()
            # With LangChain, the inputs are wrapped in the arguments of its callback.
            case {"input_str": text, "kwargs": _} as call:
                return call.get("inputs") or decode_structure(text)
            case {"inputs": inputs, "kwargs": _} | {"query": inputs, "tags": _, "kwargs": _}:
                return inputs
            case inputs:
                return inputs

    def outputs(self) -> Any:
        match decode(self.attributes.get("traceloop.entity.output")):
            case None:
                return self._messages("gen_ai.completion.", "assistant")[:1] or super().outputs()
            case {"outputs": outputs, "kwargs": _} | {"output": outputs, "kwargs": _}:
                return outputs
            case outputs:
                return outputs

    def usage(self) -> Usage:
        prompt, completion = super().usage()
        if prompt is None and self.kind == "embedding":
            prompt = token_count(self.attributes.get("llm.usage.total_tokens"))
        return prompt, completion

    def tool_name(self) -> str:
        return name_or_id(self.attributes.get("traceloop.entity.name")) or super().tool_name()

    def _messages(self, prefix: str, role: str) -> list[JsonObject]:
        messages = [_unflatten(fields, role) for fields in flattened_list(self.attributes, prefix)]
        # Anthropic's reasoning is listed as a completion of its own, before the reply.
        return [message for message in messages if message["role"] != "thinking"]


def _unflatten(fields: JsonObject, role: str) -> JsonObject:
    # The prompt of a text completion is under "user".
    content = fields.get("content", fields.get("user"))
    parts = decode_structure(content)
    if type(parts) is list and parts and field_of(parts[0], "type"):
        content = parts
    message = {"role": fields.get("role") or role, "content": content}
    if calls := flattened_list(fields, "tool_calls."):
        message["tool_calls"] = calls
    if call_id := fields.get("tool_call_id"):
        message["tool_call_id"] = call_id
    return message
