"""MLflow's feedback and expectations as our assessments."""

import uuid
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from evalog.schemas.api.traces import NewAssessment
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.reviews import REVIEW_PREFIX
from evalog.schemas.traces import Annotation, AssessmentKind, parse_trace_id
from evalog.schemas.values import JsonObject, dumps
from evalog.server.access.caller import Caller
from evalog.server.http.bodies import decode_json
from evalog.server.ingest.service import Ingest
from evalog.server.mlflow.protocol import claiming
from evalog.server.mlflow.traces.shapes import shown_assessment
from evalog.server.traces.service import Traces
from evalog.server.wiring import Service

# The key in an assessment's metadata that names the evaluation which made it.
SOURCE_RUN_KEY = "mlflow.assessment.sourceRunId"
_EXACT_INTEGERS = 1 << 53


class _Source(msgspec.Struct):
    source_type: str = "CODE"
    source_id: str = ""


class _Serialized(msgspec.Struct):
    value: str


class _Value(msgspec.Struct):
    value: Any = None
    serialized_value: _Serialized | None = None
    error: dict[str, str] | None = None

    def plain(self) -> Any:
        if self.serialized_value:
            return decode_json(self.serialized_value.value.encode(), Any)
        # Protobuf has one type of number, so 3 arrives as 3.0.
        value = self.value
        return (
            int(value)
            if type(value) is float and value.is_integer() and abs(value) < _EXACT_INTEGERS
            else value
        )


class NewMlflowAssessment(msgspec.Struct):
    assessment_name: str
    assessment_id: Annotated[str, msgspec.Meta(max_length=255)] = ""
    span_id: str | None = None
    source: _Source = msgspec.field(default_factory=_Source)
    rationale: str | None = None
    metadata: dict[str, str] | None = None
    overrides: str | None = None
    feedback: _Value | None = None
    expectation: _Value | None = None
    create_time: str = ""

    def kind(self) -> AssessmentKind:
        """MLflow calls every judgement feedback; an evaluator's is a score to us."""
        if self.expectation:
            return "expectation"
        by_evaluator = self.source.source_type == "LLM_JUDGE" or SOURCE_RUN_KEY in (self.metadata or {})
        return "score" if by_evaluator else "feedback"


class AssessmentUpdate(msgspec.Struct):
    """The client sends just the fields that change."""

    assessment: JsonObject

    def applied_to(self, old: JsonObject) -> NewMlflowAssessment:
        if {"feedback", "expectation"} <= old.keys() | self.assessment.keys():
            raise InvalidInputError("feedback cannot become an expectation, nor the reverse")
        new = old | self.assessment | {"assessment_id": old["assessment_id"]}
        if isinstance(metadata := self.assessment.get("metadata"), dict):
            new["metadata"] = (old["metadata"] or {}) | metadata
        updated: NewMlflowAssessment = decode_json(dumps(new).encode(), NewMlflowAssessment)
        return updated


@dataclass
class Annotator(Service):
    """Attaches tags, metadata and assessments to traces."""

    _traces: Traces
    _ingest: Ingest

    def annotate(self, caller: Caller, trace_ids: list[str], annotation: Annotation) -> None:
        self._traces.refuse_read_only(trace_ids)
        self._ingest.annotations(dict.fromkeys(map(parse_trace_id, trace_ids), annotation), caller.actor)

    def remove_assessment(self, caller: Caller, trace_id: str, assessment_id: str) -> None:
        """MLflow's client may remove an assessment that is not readable yet. A review needs a check of its author."""
        if assessment_id.startswith(REVIEW_PREFIX):
            self._traces.remove_assessment(caller, trace_id, assessment_id)
        else:
            self.annotate(caller, [trace_id], Annotation(assessments={assessment_id: None}))

    def save_assessment(self, caller: Caller, trace_id: str, new: NewMlflowAssessment) -> JsonObject:
        if (given := new.expectation or new.feedback) is None:
            raise InvalidInputError("an assessment needs feedback or an expectation")
        # The client stamps the time, so a repeated request gets the same id and replaces itself.
        made_id = uuid.uuid5(uuid.NAMESPACE_OID, trace_id + dumps(new)) if new.create_time else uuid.uuid4()
        # This does not wait, since MLflow's reads do, and `evaluate` logs several assessments for each row.
        assessment = self._traces.assess(
            claiming(caller, new.source.source_id),
            trace_id,
            NewAssessment(
                kind=new.kind(),
                name=new.assessment_name,
                value=given.plain(),
                rationale=new.rationale,
                span_id=new.span_id,
                assessment_id=new.assessment_id or f"a-{made_id.hex}",
            ),
            wait_seconds=0,
        )
        details = {
            "source_type": new.source.source_type,
            "metadata": new.metadata,
            "overrides": new.overrides,
            "error": given.error,
        }
        annotation = Annotation(assessments={assessment.assessment_id: details})
        self._ingest.annotations({assessment.trace_id: annotation}, caller.actor)
        return shown_assessment(assessment, details)
