"""Google's Agent Development Kit, which keeps Gemini's request and response in attributes of its own."""

from typing import Any, ClassVar

from evalog.formats.traces.content.json_text import decode_structure
from evalog.formats.traces.content.messages import name_or_id
from evalog.formats.traces.conventions.genai import GenAiStep
from evalog.formats.traces.conventions.step import StepKind, field_of
from evalog.schemas.traces import Span

_REQUEST, _RESPONSE = "gcp.vertex.agent.llm_request", "gcp.vertex.agent.llm_response"
_ARGUMENTS, _RESULT = "gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.tool_response"


class AdkStep(GenAiStep):
    markers: ClassVar = (_REQUEST,)
    weak_markers: ClassVar = (_RESPONSE, _ARGUMENTS)
    session_keys: ClassVar = ("gcp.vertex.agent.session_id",)

    @staticmethod
    def kind_of(span: Span) -> StepKind:
        # A tool's span has an empty request and response too.
        if _ARGUMENTS not in span.attributes:
            return "app" if _RESULT in span.attributes else "model"
        # After parallel calls comes one more span, which only gathers their results.
        return "app" if span.attributes[_ARGUMENTS] == "N/A" else "tool"

    def inputs(self) -> Any:
        if self.kind == "tool":
            return decode_structure(self.attributes[_ARGUMENTS])
        return self._recorded(_REQUEST) or super().inputs()

    def outputs(self) -> Any:
        return self._recorded(_RESULT if self.kind == "tool" else _RESPONSE) or super().outputs()

    def request_model(self) -> str | None:
        return super().request_model() or name_or_id(field_of(self._recorded(_REQUEST), "model"))

    def tool_call_id(self) -> str | None:
        call_id = super().tool_call_id()
        return None if call_id == "<not specified>" else call_id

    def _recorded(self, key: str) -> Any:
        """ADK writes "{}" if it is told to record no content, and a note if it cannot serialise a value."""
        value = decode_structure(self.attributes.get(key))
        return value if type(value) is dict else None
