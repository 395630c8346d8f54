"""Reviewing traces, and removing assessments that are wrong."""

from typing import Any

from evalog.schemas.traces import Assessment, parse_trace_id
from evalog.sdk.client import current_client


def log_review(trace_id: str, name: str, value: Any, rationale: str | None = None) -> Assessment:
    """Records your own judgement of a trace, as a member of the team. It never replaces a user's feedback.

    It replaces only your earlier review of that name. `reviews.NAME` is the consensus of all the reviewers.
    """
    review = {"kind": "review", "name": name, "value": value, "rationale": rationale}
    return current_client().post(f"/traces/{parse_trace_id(trace_id)}/assessments", Assessment, review)


def remove_assessment(trace_id: str, assessment_id: str) -> None:
    """Removes feedback, a review, a score or an expectation from a trace. Records keep what they took from it."""
    path = f"/traces/{parse_trace_id(trace_id)}/assessments/remove"
    current_client().post(path, type(None), {"assessment_id": assessment_id})
