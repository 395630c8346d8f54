"""Logging feedback and expectations on traces."""

import os
import uuid
from typing import Any, Literal, overload

from evalog.schemas.names import check_name
from evalog.schemas.traces import Assessment, AssessmentKind, parse_trace_id
from evalog.schemas.values import encode_exactly
from evalog.sdk.client import current_client

# These calls are made while an app serves its users, so they give up sooner than others.
_MOST_SECONDS = 5
# The server answers after this long even if its tables are behind. The log has the assessment by then.
_VISIBLE_SECONDS = 3


def _assess(kind: AssessmentKind, trace_id: str, *, wait: bool, name: str, **more: Any) -> Assessment | None:
    new = {
        "assessment_id": f"a-{uuid.uuid4().hex}",
        "kind": kind,
        "name": check_name(name, "the name"),
        **more,
    }
    path = f"/traces/{parse_trace_id(trace_id)}/assessments"
    if wait and os.environ.get("EVALOG_RETRY_SECONDS"):
        return current_client().post(path, Assessment, new)
    if wait:
        query = {"wait_seconds": _VISIBLE_SECONDS}
        return current_client().call("POST", path, Assessment, new, query, seconds=_MOST_SECONDS)
    # The outbox loads OpenTelemetry, which is slow to import.
    from evalog.sdk.traces.process_outboxes import current_outbox, flush_while_answering, may_end_unannounced

    (outbox := current_outbox()).add_request(f"/api/v1{path}?wait_seconds=0", encode_exactly(new, ""))
    if may_end_unannounced():
        flush_while_answering(outbox)
    return None


@overload
def log_feedback(
    trace_id: str,
    name: str,
    value: Any,
    rationale: str | None = None,
    *,
    span_id: str | None = None,
    wait: Literal[True] = True,
) -> Assessment: ...
@overload
def log_feedback(
    trace_id: str,
    name: str,
    value: Any,
    rationale: str | None = None,
    *,
    span_id: str | None = None,
    wait: bool,
) -> Assessment | None: ...
def log_feedback(
    trace_id: str,
    name: str,
    value: Any,
    rationale: str | None = None,
    *,
    span_id: str | None = None,
    wait: bool = True,
) -> Assessment | None:
    """Records a judgement of a trace, such as a thumbs up. The trace need not have arrived yet.

    If the same name is logged again, the newest value is the one that counts. The call raises UnavailableError if the
    server has not answered in 5 s. With `wait=False` it returns None at once, and the feedback is sent in the
    background as spans are.
    """
    return _assess(
        "feedback", trace_id, wait=wait, name=name, value=value, rationale=rationale, span_id=span_id
    )


@overload
def log_expectation(
    trace_id: str,
    name: str,
    value: Any,
    rationale: str | None = None,
    *,
    span_id: str | None = None,
    wait: Literal[True] = True,
) -> Assessment: ...
@overload
def log_expectation(
    trace_id: str,
    name: str,
    value: Any,
    rationale: str | None = None,
    *,
    span_id: str | None = None,
    wait: bool,
) -> Assessment | None: ...
def log_expectation(
    trace_id: str,
    name: str,
    value: Any,
    rationale: str | None = None,
    *,
    span_id: str | None = None,
    wait: bool = True,
) -> Assessment | None:
    """Records what the trace should have answered. Any record that was made from the trace gets it too.

    `wait` is as for `log_feedback`.
    """
    return _assess(
        "expectation", trace_id, wait=wait, name=name, value=value, rationale=rationale, span_id=span_id
    )
