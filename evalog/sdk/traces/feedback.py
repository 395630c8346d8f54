"""Logging feedback and expectations on traces."""

import uuid
from typing import Any

from evalog.schemas.traces import Assessment, AssessmentKind, parse_trace_id
from evalog.sdk.client import current_client


def _assess(
    kind: AssessmentKind, trace_id: str, *, name: str, value: Any, rationale: str | None, span_id: str | None
) -> Assessment:
    new = {"kind": kind, "name": name, "value": value, "rationale": rationale, "span_id": span_id}
    path = f"/traces/{parse_trace_id(trace_id)}/assessments"
    return current_client().post(path, Assessment, new | {"assessment_id": f"a-{uuid.uuid4().hex}"})


def log_feedback(
    trace_id: str, name: str, value: Any, rationale: str | None = None, *, span_id: str | None = None
) -> Assessment:
    """Records a judgement of a trace, such as a thumbs up. The trace need not have arrived yet.

    If the same name is logged again, the newest value is the one that counts.
    """
    return _assess("feedback", trace_id, name=name, value=value, rationale=rationale, span_id=span_id)


def log_expectation(
    trace_id: str, name: str, value: Any, rationale: str | None = None, *, span_id: str | None = None
) -> Assessment:
    """Records what the trace should have answered. Any record that was made from the trace gets it too."""
    return _assess("expectation", trace_id, name=name, value=value, rationale=rationale, span_id=span_id)
