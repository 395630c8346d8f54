"""MLflow Tracing. Its attributes are plain values when sent to a tracking server, and JSON text over plain OTLP."""

from typing import Any, ClassVar

from evalog.formats.traces.content.json_text import decode
from evalog.formats.traces.content.messages import name_or_id
from evalog.formats.traces.conventions.genai import GenAiStep
from evalog.formats.traces.conventions.step import (
    NO_USAGE,
    StepKind,
    Usage,
    field_of,
    reported_cost,
    usage_in,
)
from evalog.schemas.traces import Span, Trace

RUN_KEY = "mlflow.sourceRun"
SESSION_KEY = "mlflow.trace.session"
USER_KEY = "mlflow.trace.user"

_KINDS: dict[str, StepKind] = {
    "LLM": "model",
    "CHAT_MODEL": "model",
    "EMBEDDING": "embedding",
    "TOOL": "tool",
    "RETRIEVER": "retriever",
}


def apply_metadata(trace: Trace, metadata: dict[str, str]) -> None:
    """Sets the trace's session, user and run from its metadata, which MLflow sends separately from the spans."""
    trace.session_id = metadata.get(SESSION_KEY) or trace.session_id
    trace.user_id = metadata.get(USER_KEY) or trace.user_id
    trace.run_id = metadata.get(RUN_KEY) or trace.run_id


class MlflowStep(GenAiStep):
    markers: ClassVar = ("mlflow.spanType", "mlflow.traceRequestId")
    weak_markers: ClassVar = ("mlflow.spanInputs", "mlflow.spanOutputs")
    session_keys: ClassVar = (SESSION_KEY,)
    user_keys: ClassVar = (USER_KEY,)

    @staticmethod
    def kind_of(span: Span) -> StepKind:
        if (kind := span.attributes.get("mlflow.spanType")) is None:
            return GenAiStep.kind_of(span)
        return _KINDS.get(str(kind).strip('"'), "app")

    def inputs(self) -> Any:
        inputs = self.attribute("mlflow.spanInputs")
        return super().inputs() if inputs is None else inputs

    def outputs(self) -> Any:
        outputs = self.attribute("mlflow.spanOutputs")
        return super().outputs() if outputs is None else outputs

    def attribute(self, key: str) -> Any:
        value = self.attributes.get(key)
        return decode(value) if self._is_json_encoded() else value

    def model(self) -> str | None:
        return name_or_id(self.attribute("mlflow.llm.model")) or super().model()

    def request_model(self) -> str | None:
        if self.kind != "model" and self.kind != "embedding":
            return None
        name = self.attribute("model") or field_of(self.inputs(), "model")
        parameters = self.attribute("invocation_params")
        return name_or_id(name or field_of(parameters, "model", "model_name")) or super().request_model()

    def usage(self) -> Usage:
        usage = usage_in(decode(self.attributes.get("mlflow.chat.tokenUsage")))
        if usage == NO_USAGE and (self.kind == "model" or self.kind == "embedding"):
            usage = usage_in(field_of(self.outputs(), "usage"))
        return super().usage() if usage == NO_USAGE else usage

    def cost(self) -> float | None:
        costs = decode(self.attributes.get("mlflow.llm.cost"))
        if type(costs) is not dict:
            return super().cost()
        return reported_cost(costs.get("total_cost"), [costs.get("input_cost"), costs.get("output_cost")])

    def _is_json_encoded(self) -> bool:
        """Whether the attributes are JSON text. If so, the span type is in quotes, or the inputs are a string."""
        signs = map(self.attributes.get, ("mlflow.spanType", "mlflow.traceRequestId"))
        if any(type(sign) is str and sign.startswith('"') for sign in signs):
            return True
        inputs = self.attributes.get("mlflow.spanInputs")
        return (
            "mlflow.traceRequestId" not in self.attributes and type(inputs) is str and inputs.startswith("{")
        )
