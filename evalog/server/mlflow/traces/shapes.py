"""Our traces in the JSON that the MLflow client reads, whichever library sent them."""

import base64
from typing import Any, NamedTuple

from evalog.formats.traces.conventions import read_step
from evalog.formats.traces.conventions.mlflow import RUN_KEY, SESSION_KEY, USER_KEY, MlflowStep
from evalog.schemas.names import to_datetime
from evalog.schemas.traces import Annotation, Assessment, Span, Trace
from evalog.schemas.values import JsonObject, dumps

# With this tag the client sends and reads spans through the API, not as an artifact.
SPANS_LOCATION = {"mlflow.trace.spansLocation": "TRACKING_STORE"}
CLIENT_REQUEST_KEY = "mlflow.clientRequestId"
_PREVIEW_LENGTH = 1000
_SPAN_TYPES = {"model": "CHAT_MODEL", "embedding": "EMBEDDING", "tool": "TOOL", "retriever": "RETRIEVER"}


class AnnotatedTrace(NamedTuple):
    trace: Trace
    annotation: Annotation

    def details(self, assessment: Assessment) -> JsonObject:
        return self.annotation.assessments.get(assessment.assessment_id) or {}


def shown_assessment(assessment: Assessment, details: JsonObject) -> JsonObject:
    value = assessment.value
    if assessment.kind != "expectation":
        content: JsonObject = {"feedback": {"value": value, "error": details.get("error")}}
    elif isinstance(value, dict | list):
        serialized = {"serialization_format": "JSON_FORMAT", "value": dumps(value)}
        content = {"expectation": {"serialized_value": serialized}}
    else:
        content = {"expectation": {"value": value}}
    source_type = details.get("source_type") or ("CODE" if assessment.kind == "score" else "HUMAN")
    return content | {
        "assessment_id": assessment.assessment_id,
        "assessment_name": assessment.name,
        "trace_id": f"tr-{assessment.trace_id}",
        "span_id": assessment.span_id,
        "source": {"source_type": source_type, "source_id": assessment.author},
        "create_time": assessment.time,
        "last_update_time": assessment.time,
        "rationale": assessment.rationale,
        "metadata": details.get("metadata"),
        "overrides": details.get("overrides"),
        "valid": True,
    }


def _preview(text: str | None, value: Any) -> str | None:
    return None if text is None and value is None else (text or dumps(value))[:_PREVIEW_LENGTH]


def shown_info(annotated: AnnotatedTrace, experiment_id: str) -> JsonObject:
    trace, annotation = annotated
    derived = {SESSION_KEY: trace.session_id, USER_KEY: trace.user_id, RUN_KEY: trace.run_id}
    if trace.input_tokens or trace.output_tokens:
        usage = {"input_tokens": trace.input_tokens or 0, "output_tokens": trace.output_tokens or 0}
        derived["mlflow.trace.tokenUsage"] = dumps(usage | {"total_tokens": sum(usage.values())})
    metadata = {key: value for key, value in derived.items() if value} | annotation.metadata
    tags = {"mlflow.traceName": trace.name, **annotation.tags, **SPANS_LOCATION}
    assessments = [shown_assessment(each, annotated.details(each)) for each in trace.assessments]
    overridden = {each["overrides"] for each in assessments}
    root = next((span for span in trace.spans if span.span_id == trace.root_span_id), None)
    return {
        "trace_id": f"tr-{trace.trace_id}",
        "client_request_id": metadata.pop(CLIENT_REQUEST_KEY, None),
        "trace_location": {
            "type": "MLFLOW_EXPERIMENT",
            "mlflow_experiment": {"experiment_id": experiment_id},
        },
        "request_time": to_datetime(trace.start_ns // 1_000_000),
        "execution_duration": f"{int(trace.latency_ms) / 1000:.3f}s",
        "state": "IN_PROGRESS" if root is None else "ERROR" if has_failed(trace) else "OK",
        "trace_metadata": {"mlflow.trace_schema.version": "3", **metadata},
        "tags": {key: value for key, value in tags.items() if value is not None},
        "request_preview": _preview(trace.question, trace.inputs),
        "response_preview": _preview(trace.answer, trace.outputs),
        "assessments": [each | {"valid": each["assessment_id"] not in overridden} for each in assessments],
    }


def has_failed(trace: Trace) -> bool:
    """To MLflow, an error that the app caught is not the trace's."""
    return any(span.span_id == trace.root_span_id and read_step(span).failed() for span in trace.spans)


def _any_value(value: Any) -> JsonObject:
    match value:
        case bool():
            return {"bool_value": value}
        case int() if -(1 << 63) <= value < 1 << 63:
            return {"int_value": value}
        case float():
            return {"double_value": value}
        case list():
            return {"array_value": {"values": [_any_value(item) for item in value]}}
        case dict():
            return {"kvlist_value": {"values": _pairs(value)}}
    return {} if value is None else {"string_value": str(value)}


def _pairs(attributes: JsonObject) -> list[JsonObject]:
    return [{"key": key, "value": _any_value(value)} for key, value in attributes.items()]


def _id(digits: str) -> str:
    return base64.b64encode(bytes.fromhex(digits)).decode()


def _attributes(span: Span, trace: Trace) -> JsonObject:
    step = read_step(span)
    if isinstance(step, MlflowStep):
        return {key: step.attribute(key) for key in span.attributes}
    is_root = span.span_id == trace.root_span_id
    return span.attributes | {
        "mlflow.spanType": _SPAN_TYPES.get(step.kind, "UNKNOWN"),
        "mlflow.spanInputs": trace.inputs if is_root else step.inputs(),
        "mlflow.spanOutputs": trace.outputs if is_root else step.outputs(),
    }


def shown_span(span: Span, trace: Trace) -> JsonObject:
    return {
        "trace_id": _id(span.trace_id),
        "span_id": _id(span.span_id),
        "parent_span_id": _id(span.parent_span_id),
        "name": span.name,
        "kind": span.kind,
        "start_time_unix_nano": span.start_ns,
        "end_time_unix_nano": span.end_ns,
        "attributes": _pairs(_attributes(span, trace)),
        "status": {"code": span.status_code, "message": span.status_message},
        "events": [
            {
                "name": each["name"],
                "time_unix_nano": each["time_ns"],
                "attributes": _pairs(each["attributes"]),
            }
            for each in span.events
        ],
        "links": [
            {
                "trace_id": _id(each["trace_id"]),
                "span_id": _id(each["span_id"]),
                "attributes": _pairs(each.get("attributes", {})),
            }
            for each in span.links
        ],
    }
