"""Reading, judging and deleting traces."""

import uuid
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from evalog.schemas.api.datasets import Count
from evalog.schemas.api.traces import Retention, TracePage, TraceSummary
from evalog.schemas.sequences import batches, listed
from evalog.schemas.traces import Assessment, AssessmentKind, Trace, parse_trace_id
from evalog.sdk.client import Moment, current_client, moment_text, page_size

TRACES_PER_REQUEST = 200


def trace_query(
    filter: str | None, experiment: str | None, since: Moment | None, until: Moment | None
) -> dict[str, Any]:
    return {
        "filter": filter,
        "experiment": experiment,
        "since": moment_text(since),
        "until": moment_text(until),
    }


def _in_requests(trace_ids: Iterable[str]) -> Iterator[dict[str, list[str]]]:
    return ({"trace_ids": some} for some in batches(trace_ids, TRACES_PER_REQUEST))


def read_traces(trace_ids: Iterable[str]) -> list[Trace]:
    """Those of the traces that exist."""
    client = current_client()
    return [
        trace for body in _in_requests(trace_ids) for trace in client.post("/traces/get", list[Trace], body)
    ]


def get_trace(trace_id: str) -> Trace:
    """Once a trace has expired, this gives the redacted copy that a dataset keeps of it, if one does."""
    return current_client().get(f"/traces/{parse_trace_id(trace_id)}", Trace)


def list_traces(
    filter: str | None = None,
    experiment: str | None = None,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    limit: int | None = None,
) -> Iterator[TraceSummary]:
    """Streams summaries, newest first: much quicker than whole traces."""
    size = page_size(limit, 1000)
    pages = current_client().pages(
        "/traces", TracePage, limit=size, **trace_query(filter, experiment, since, until)
    )
    return islice(chain.from_iterable(page.traces for page in pages), limit)


def search_traces(
    filter: str | None = None,
    experiment: str | None = None,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    limit: int | None = None,
) -> list[Trace]:
    """Whole traces, newest first."""
    found = list_traces(filter, experiment, since=since, until=until, limit=limit)
    return read_traces(summary.trace_id for summary in found)


def count_traces(
    filter: str | None = None,
    experiment: str | None = None,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
) -> int:
    return current_client().get("/traces/count", Count, **trace_query(filter, experiment, since, until)).count


def delete_traces(trace_ids: str | Iterable[str]) -> None:
    """Hides traces for good. Records made from them stay, with their redacted copies."""
    wanted = [parse_trace_id(each) for each in listed(trace_ids)]
    for body in _in_requests(wanted):
        current_client().post("/traces/delete", type(None), body)


def _assess(
    kind: AssessmentKind, trace_id: str, name: str, value: Any, rationale: str | None, span_id: str | None
) -> Assessment:
    new = {"kind": kind, "name": name, "value": value, "rationale": rationale, "span_id": span_id}
    path = f"/traces/{parse_trace_id(trace_id)}/assessments"
    return current_client().post(path, Assessment, new | {"assessment_id": f"a-{uuid.uuid4().hex}"})


def log_feedback(
    trace_id: str, name: str, value: Any, rationale: str | None = None, *, span_id: str | None = None
) -> Assessment:
    """Records a judgement of a trace, which need not have arrived yet. The newest of a name counts."""
    return _assess("feedback", trace_id, name, value, rationale, span_id)


def log_expectation(
    trace_id: str, name: str, value: Any, rationale: str | None = None, *, span_id: str | None = None
) -> Assessment:
    """Records what the trace should have given. It reaches any record that was made from the trace."""
    return _assess("expectation", trace_id, name, value, rationale, span_id)


def get_trace_retention() -> int:
    """For how many days traces are kept."""
    return current_client().get("/retention", Retention).days


def set_trace_retention(days: int) -> None:
    current_client().call("PUT", "/retention", Retention, {"days": days})
