"""Routes for traces and metrics. `since` and `until` are ISO 8601 times, or durations ago such as 7d."""

from litestar import Router
from litestar.di import Provide

from evalog.projections.traces.search import TraceQuery
from evalog.schemas.api import traces as api
from evalog.schemas.api.datasets import Count
from evalog.schemas.traces import Assessment, Trace
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import Limit, get, post
from evalog.server.traces.service import trace_query
from evalog.server.wiring import Services


def allowed_query(
    caller: Caller,
    filter: str | None = None,
    experiment: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> TraceQuery:
    """An experiment that may not be read would show as empty, which would mislead."""
    if experiment is not None:
        caller.rights.require_experiment("read", experiment)
    return trace_query(filter, experiment, since, until)


@get("/traces", access=Access.DATA, description="Newest first.")
def search_traces(
    services: Services, traces: TraceQuery, page: str | None = None, limit: Limit = 100
) -> api.TracePage:
    return services.traces.page(traces, page, limit)


@get("/traces/count", access=Access.DATA)
def count_traces(services: Services, traces: TraceQuery) -> Count:
    return Count(services.traces.searcher().count(traces))


@post("/traces/get", access=Access.DATA, description="Whole traces, without those that do not exist.")
def get_traces(services: Services, data: api.TraceIds) -> list[Trace]:
    return services.traces.get_many(data.trace_ids)


@post("/traces/delete", access=Access.DATA)
def delete_traces(services: Services, caller: Caller, data: api.TraceIds) -> None:
    services.traces.delete(caller, data.trace_ids)


@get("/traces/{trace_id:str}", access=Access.DATA)
def get_trace(services: Services, trace_id: str) -> Trace:
    return services.traces.get(trace_id)


@post("/traces/{trace_id:str}/assessments", access=Access.INGEST)
def assess_trace(services: Services, caller: Caller, trace_id: str, data: api.NewAssessment) -> Assessment:
    return services.traces.assess(caller, trace_id, data)


@get("/metrics", access=Access.DATA)
def query_metric(
    services: Services,
    traces: TraceQuery,
    metric: str,
    aggregate: str | None = None,
    every: str = "1m",
    group_by: str | None = None,
) -> list[api.MetricPoint]:
    return services.traces.metric(metric, aggregate, every, group_by, traces)


@get("/metrics/names", access=Access.DATA)
def list_metrics(services: Services) -> list[str]:
    return services.traces.metric_names()


router = Router(
    "/",
    tags=["traces"],
    dependencies={"traces": Provide(allowed_query, sync_to_thread=False)},
    route_handlers=[
        search_traces,
        count_traces,
        get_traces,
        delete_traces,
        get_trace,
        assess_trace,
        query_metric,
        list_metrics,
    ],
)
