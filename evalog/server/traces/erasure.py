"""What an erasure does to the events of traces.

An erased span or assessment stays in the log with its text blanked. The erasure then deletes the trace, which
takes it out of exactly those rollups that counted it.
"""

from msgspec.structs import replace

from evalog.schemas.events import traces as events
from evalog.schemas.events.base import Actor
from evalog.server.erasure.policy import Erasing


def blank_spans(event: events.SpansReceived, erasing: Erasing) -> events.SpansReceived:
    groups = [each for group in event.groups for each in _split(group, erasing.plan.trace_ids)]
    return replace(event, groups=groups)


def _split(group: events.SpanGroup, trace_ids: set[str]) -> list[events.SpanGroup]:
    """The group's resource may describe the user, so the erased spans move to a group that has none."""
    kept = [span for span in group.spans if span.trace_id not in trace_ids]
    emptied = [
        replace(span, name="", status_message="", attributes="{}", details="")
        for span in group.spans
        if span.trace_id in trace_ids
    ]
    groups = (replace(group, spans=kept), replace(group, resource="{}", scope="{}", spans=emptied))
    return [each for each in groups if each.spans]


def drop_logs(event: events.LogsReceived, erasing: Erasing) -> events.LogsReceived:
    records = [each for each in event.records if each.trace_id not in erasing.plan.trace_ids]
    return replace(event, records=records)


def blank_assessment(event: events.AssessmentLogged, erasing: Erasing) -> events.AssessmentLogged:
    is_erased = event.trace_id in erasing.plan.trace_ids
    return replace(event, name="", value="null", rationale=None, actor=Actor("")) if is_erased else event


def blank_annotation(event: events.TraceAnnotated, erasing: Erasing) -> events.TraceAnnotated:
    is_erased = event.trace_id in erasing.plan.trace_ids
    return replace(event, annotation="{}", actor=Actor("")) if is_erased else event


def blank_reasons(event: events.ReactorProgressed, erasing: Erasing) -> events.ReactorProgressed:
    """The reason why a rule failed on a trace may quote the trace."""
    erased = erasing.plan.trace_ids
    outcomes = [replace(each, reason="") if each.trace_id in erased else each for each in event.outcomes]
    return replace(event, outcomes=outcomes)
