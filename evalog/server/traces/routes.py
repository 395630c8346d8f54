"""Routes for traces and metrics. `since` and `until` are ISO 8601 times, or durations ago such as 7d."""

from typing import Annotated

from litestar.di import Provide
from litestar.params import Parameter

from evalog.projections.traces.search import TraceQuery
from evalog.projections.traces.sorting import NEWEST_FIRST
from evalog.schemas.api import traces as api
from evalog.schemas.traces import Assessment, Trace
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import API, Limit, Routes
from evalog.server.traces.service import Traces, trace_query
from evalog.server.traces.view import TraceView, view_of
from evalog.streams.processors.running import VISIBLE_SECONDS


def allowed_query(
    caller: Caller,
    filter: str | None = None,
    experiment: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> TraceQuery:
    """Refuses an experiment that the caller may not read, since showing it as empty would mislead."""
    if experiment is not None:
        caller.rights.require_experiment("read", experiment)
    return trace_query(filter, experiment, since, until)


routes = Routes(API, tags=["traces"], dependencies={"chosen": Provide(allowed_query, sync_to_thread=False)})


@routes.get(
    "/traces",
    access=Access.DATA,
    description="""`sort` is start_time, latency_ms, cost or tokens, with "-" before it for descending. With
    `include_runs=false`, the traces of evaluation runs are left out unless the filter mentions run_id.""",
)
def search_traces(
    traces: Traces,
    chosen: TraceQuery,
    include_runs: bool = True,
    sort: str = NEWEST_FIRST,
    page: str | None = None,
    limit: Limit = 100,
) -> api.TracePage:
    return traces.page(chosen._replace(production=not include_runs), sort, page, limit)


@routes.get("/traces/count", access=Access.DATA)
def count_traces(traces: Traces, chosen: TraceQuery, include_runs: bool = True) -> api.TraceCount:
    return traces.searcher().count_with_left_out(chosen._replace(production=not include_runs))


@routes.post("/traces/get", access=Access.DATA, description="Whole traces, without those that do not exist.")
def get_traces(traces: Traces, data: api.TraceIds) -> list[Trace]:
    return traces.get_many(data.trace_ids)


@routes.post("/traces/delete", access=Access.DATA)
def delete_traces(traces: Traces, caller: Caller, data: api.TraceIds) -> None:
    traces.delete(caller, data.trace_ids)


@routes.get("/traces/{trace_id:str}", access=Access.DATA)
def get_trace(traces: Traces, trace_id: str) -> Trace:
    return traces.get(trace_id)


@routes.post("/traces/{trace_id:str}/assessments", access=Access.INGEST)
def assess_trace(
    traces: Traces,
    caller: Caller,
    trace_id: str,
    data: api.NewAssessment,
    wait_seconds: Annotated[
        int, Parameter(ge=0, le=VISIBLE_SECONDS, description="How long to wait for it to be readable.")
    ] = VISIBLE_SECONDS,
) -> Assessment:
    return traces.assess(caller, trace_id, data, wait_seconds=wait_seconds)


@routes.post("/traces/{trace_id:str}/assessments/remove", access=Access.DATA)
def remove_assessment(traces: Traces, caller: Caller, trace_id: str, data: api.AssessmentId) -> None:
    traces.remove_assessment(caller, trace_id, data.assessment_id)


@routes.get("/metrics", access=Access.DATA)
def query_metric(
    traces: Traces,
    chosen: TraceQuery,
    metric: str,
    aggregate: str | None = None,
    every: str = "1m",
    group_by: str | None = None,
) -> list[api.MetricPoint]:
    return traces.metric(metric, aggregate, every, group_by, chosen)


@routes.get("/metrics/names", access=Access.DATA)
def list_metrics(traces: Traces) -> list[str]:
    return traces.metric_names()


@routes.get(
    "/trace-fields",
    access=Access.DATA,
    tags=["web app"],
    description="The names that a filter can use, with keys seen lately, and their kinds.",
)
def list_trace_fields(traces: Traces, experiment: str) -> dict[str, str]:
    return traces.field_names(experiment)


@routes.get("/traces/{trace_id:str}/view", access=Access.DATA, tags=["web app"])
def view_trace(traces: Traces, trace_id: str) -> TraceView:
    return view_of(traces.get(trace_id))
