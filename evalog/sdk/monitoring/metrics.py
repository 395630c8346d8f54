"""Metrics of traces and runs, over time."""

from evalog.schemas.api.traces import MetricPoint
from evalog.sdk.client import Moment, current_client
from evalog.sdk.traces.reading import trace_query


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
    """Returns a metric as a time series with steps of `every`, oldest first. `since=None` means all time."""
    what = {"metric": metric, "aggregate": aggregate, "every": every, "group_by": group_by}
    return current_client().get(
        "/metrics",
        list[MetricPoint],
        **what,
        **trace_query(filter=filter, experiment=experiment, since=since, until=until),
    )


def list_metrics() -> list[str]:
    """Returns the names that `query_metrics` takes."""
    return current_client().get("/metrics/names", list[str])
