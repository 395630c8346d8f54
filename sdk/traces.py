"""Reading and judging traces, their metrics, and the settings that concern them."""

import uuid
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from evalog.client import Moment, current_client, moment_text, page_size
from evalog.schemas.api.datasets import Count, Experiment
from evalog.schemas.api.traces import MetricPoint, Retention, TracePage, TraceSummary
from evalog.schemas.traces import Assessment, AssessmentKind, Price, Trace, parse_trace_id

_TRACES_PER_REQUEST = 200


def _query(
    filter: str | None, experiment: str | None, since: Moment | None, until: Moment | None
) -> dict[str, Any]:
    return {
        "filter": filter,
        "experiment": experiment,
        "since": moment_text(since),
        "until": moment_text(until),
    }


def _in_requests(trace_ids: Iterable[str]) -> Iterator[dict[str, list[str]]]:
    remaining = iter(trace_ids)
    while some := list(islice(remaining, _TRACES_PER_REQUEST)):
        yield {"trace_ids": some}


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
        "/traces", TracePage, limit=size, **_query(filter, experiment, since, until)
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
    found = (
        summary.trace_id for summary in list_traces(filter, experiment, since=since, until=until, limit=limit)
    )
    return [
        trace
        for body in _in_requests(found)
        for trace in current_client().post("/traces/get", list[Trace], body)
    ]


def count_traces(
    filter: str | None = None,
    experiment: str | None = None,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
) -> int:
    return current_client().get("/traces/count", Count, **_query(filter, experiment, since, until)).count


def delete_traces(trace_ids: str | Iterable[str]) -> None:
    """Hides traces for good. Records made from them stay, with their redacted copies."""
    wanted = [parse_trace_id(each) for each in ([trace_ids] if isinstance(trace_ids, str) else trace_ids)]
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


def query_metrics(
    metric: str,
    aggregate: str | None = None,
    every: str = "1m",
    since: Moment | None = "1h",
    group_by: str | None = None,
    filter: str | None = None,
    *,
    until: Moment | None = None,
    experiment: str | None = None,
) -> list[MetricPoint]:
    """A time series, oldest first. `since=None` means all time."""
    what = {"metric": metric, "aggregate": aggregate, "every": every, "group_by": group_by}
    return current_client().get(
        "/metrics", list[MetricPoint], **what, **_query(filter, experiment, since, until)
    )


def list_metrics() -> list[str]:
    return current_client().get("/metrics/names", list[str])


def list_experiments() -> list[Experiment]:
    return current_client().get("/experiments", list[Experiment])


def create_experiment(name: str) -> Experiment:
    """Gives the experiment of this name, creating it if need be."""
    return current_client().post("/experiments", Experiment, {"name": name})


def get_prices() -> dict[str, Price]:
    return current_client().get("/prices", dict[str, Price])


def set_price(model: str, input: float, output: float) -> None:
    """Sets the price of a million tokens, for spans that arrive from now on."""
    current_client().post(
        "/prices", dict[str, Price], {"model": model, "price": {"input": input, "output": output}}
    )


def delete_price(model: str) -> None:
    current_client().post("/prices", dict[str, Price], {"model": model, "price": None})


def get_trace_retention() -> int:
    """For how many days traces are kept."""
    return current_client().get("/retention", Retention).days


def set_trace_retention(days: int) -> None:
    current_client().call("PUT", "/retention", Retention, {"days": days})
