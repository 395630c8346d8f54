"""Cutting a follow-up down to what is new, so that a late span or feedback adds only itself to the log."""

from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from evalog.formats.traces.tree import span_order, unique_logs
from evalog.projections.datasets.copies import WholeCopy
from evalog.schemas.encoding.copies import copy_hash, extension
from evalog.schemas.events.datasets import RecordChange
from evalog.schemas.traces import Trace
from evalog.schemas.values import dumps, loads


def only_new(change: RecordChange, stored: WholeCopy | None, changed: Collection[str]) -> RecordChange | None:
    """Returns the change without what the dataset has already, or None if that leaves nothing.

    `stored` is the dataset's copy of the trace, and `changed` names the expectations that the record gets.
    """
    assert change.evidence
    evidence = replace(
        change.evidence, expectation_times={name: change.evidence.expectation_times[name] for name in changed}
    )
    if stored:
        added = extension(stored.text, _with_expired_parts(evidence.copy, stored.text))
        if not (added or changed):
            return None
        evidence.copy, evidence.extends = added or "{}", stored.copy_hash
        evidence.copy_hash = copy_hash(evidence.copy, evidence.extends)
    expectations = {
        name: value for name, value in loads(change.expectations or "{}").items() if name in changed
    }
    return replace(
        change,
        expectations=dumps(expectations) if changed else "",
        expectation_hashes={name: change.expectation_hashes[name] for name in changed},
        evidence=evidence,
    )


def _with_expired_parts(copy: str, stored_copy: str) -> str:
    """If spans of the stored copy have expired, the new copy is only the trace's tail, and is added to the other."""
    trace, stored = (msgspec.json.decode(text, type=Trace) for text in (copy, stored_copy))
    spans = {span.span_id: span for span in (*stored.spans, *trace.spans)}
    if len(spans) == len(trace.spans):
        return copy
    assessments = {each.assessment_id: each for each in (*stored.assessments, *trace.assessments)}
    whole = replace(
        stored,
        spans=sorted(spans.values(), key=span_order),
        logs=unique_logs([*stored.logs, *trace.logs]),
        assessments=list(assessments.values()),
    )
    return dumps(whole)
