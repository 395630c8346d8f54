"""Who may review a trace, and who may remove an assessment."""

import pytest

import evalog
from tests.support.spans import chat_trace, send


def test_removing_needs_write_and_another_persons_review_needs_manage(owner, user, name):
    [trace_id] = send(owner, name, chat_trace("q"))
    reader, writer, manager = (user(f"{level} experiment {name}") for level in ("read", "write", "manage"))
    feedback = evalog.log_feedback(trace_id, "good", False).assessment_id
    owners = evalog.log_review(trace_id, "good", True).assessment_id
    with user(), pytest.raises(evalog.NotFoundError, match="there is no trace"):
        evalog.remove_assessment(trace_id, feedback)
    with reader, pytest.raises(evalog.PermissionDeniedError, match="lacks write"):
        evalog.remove_assessment(trace_id, feedback)
    with writer:
        with pytest.raises(evalog.PermissionDeniedError, match="lacks manage"):
            evalog.remove_assessment(trace_id, owners)
        evalog.remove_assessment(trace_id, evalog.log_review(trace_id, "good", False).assessment_id)
        evalog.remove_assessment(trace_id, feedback)
    assert (
        writer.request("DELETE", f"/api/3.0/mlflow/traces/tr-{trace_id}/assessments/{owners}").status == 403
    )
    assert [each.assessment_id for each in evalog.get_trace(trace_id).assessments] == [owners]
    with manager:
        evalog.remove_assessment(trace_id, owners)
    assert evalog.get_trace(trace_id).assessments == []


def test_an_ingest_token_cannot_review(owner, user, name):
    [trace_id] = send(owner, name, chat_trace("q"))
    with user(ingest=[name]), pytest.raises(evalog.PermissionDeniedError, match="a review is a person's"):
        evalog.log_review(trace_id, "good", True)
