"""The Langfuse SDK's observations."""

from typing import Any, ClassVar

from evalog.formats.traces.content.json_text import decode, decode_structure
from evalog.formats.traces.content.messages import first_of, name_or_id
from evalog.formats.traces.conventions.genai import GenAiStep
from evalog.formats.traces.conventions.step import (
    MAX_TOKENS,
    StepKind,
    Usage,
    reported_cost,
    token_count,
    usage_in,
)
from evalog.schemas.traces import Span
from evalog.schemas.values import JsonObject

_KINDS: dict[str, StepKind] = {
    "generation": "model",
    "embedding": "embedding",
    "tool": "tool",
    "retriever": "retriever",
}
_INPUTS = ("langfuse.observation.input", "langfuse.trace.input")
_OUTPUTS = ("langfuse.observation.output", "langfuse.trace.output")
_MODELS = ("langfuse.observation.model.name", "langfuse.observation.model")


class LangfuseStep(GenAiStep):
    markers: ClassVar = ("langfuse.observation.type",)
    weak_markers: ClassVar = (*_INPUTS, *_OUTPUTS, "langfuse.observation.model.name")
    session_keys: ClassVar = ("langfuse.session.id",)
    user_keys: ClassVar = ("langfuse.user.id",)

    @staticmethod
    def kind_of(span: Span) -> StepKind:
        if (kind := span.attributes.get("langfuse.observation.type")) is not None:
            return _KINDS.get(str(kind).lower(), "app")
        return "model" if first_of(span.attributes, _MODELS) else GenAiStep.kind_of(span)

    def inputs(self) -> Any:
        value = first_of(self.attributes, _INPUTS)
        return super().inputs() if value is None else decode_structure(value)

    def outputs(self) -> Any:
        value = first_of(self.attributes, _OUTPUTS)
        return super().outputs() if value is None else decode_structure(value)

    def model(self) -> str | None:
        return name_or_id(first_of(self.attributes, _MODELS)) or super().model()

    def request_model(self) -> str | None:
        """Langfuse overwrites the requested model's name when the reply comes, so only a failed call still has it."""
        return super().request_model() or (
            name_or_id(first_of(self.attributes, _MODELS)) if self.failed() else None
        )

    def usage(self) -> Usage:
        counts = decode(self.attributes.get("langfuse.observation.usage_details"))
        if type(counts) is not dict:
            return super().usage()
        if "input" in counts or "output" in counts:
            return _sum_of_buckets(counts, "input"), _sum_of_buckets(counts, "output")
        return usage_in(counts)

    def cost(self) -> float | None:
        costs = decode(self.attributes.get("langfuse.observation.cost_details"))
        if type(costs) is not dict:
            return super().cost()
        return reported_cost(costs.get("total"), costs.values())

    def error_message(self) -> str | None:
        return super().error_message() or name_or_id(
            self.attributes.get("langfuse.observation.status_message")
        )


def _sum_of_buckets(counts: JsonObject, side: str) -> int | None:
    """Adds up the input or output tokens. Langfuse's `input` excludes details such as `input_cache_read`."""
    own = token_count(counts.get(side))
    if own is None:
        return None
    buckets = [key for key in counts if key.startswith(side + "_") and key != side + "_tokens"]
    whole = own + sum(token_count(counts[key]) or 0 for key in buckets)
    # In older releases `input` already includes the details. The total then equals input plus output.
    other = token_count(counts.get("output" if side == "input" else "input")) or 0
    return own if counts.get("total") == own + other else min(whole, MAX_TOKENS)
