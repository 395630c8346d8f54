"""Routes for runs."""

from litestar import Router

from evalog.projections.runs.states import RunQuery
from evalog.schemas.api import runs as api
from evalog.schemas.api.datasets import Count
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import Limit, Offset, get, post
from evalog.server.wiring import Services


@get(
    "/runs",
    access=Access.DATA,
    description="Newest first. Each `tag` is KEY or KEY=VALUE; `base` gives the evaluations of a run.",
)
def search_runs(
    services: Services,
    dataset: str | None = None,
    version: str | None = None,
    tag: list[str] | None = None,
    experiment: str | None = None,
    base: str | None = None,
    filter: str | None = None,
    page: str | None = None,
    limit: Limit = 100,
) -> api.RunPage:
    query = RunQuery(filter, experiment=experiment, base_run_id=base, tags=tag or ())
    return services.runs.page(query, dataset, version, page, limit)


@post(
    "/runs",
    access=Access.DATA,
    description="Records that a run has begun. The caller executes it and posts its updates.",
)
def start_run(services: Services, caller: Caller, data: api.NewRun) -> api.RunInfo:
    return services.run_writes.start(caller, data)


@get(
    "/runs/find", access=Access.DATA, description="`name` is an id, or a name for the newest run that has it."
)
def find_run(services: Services, name: str) -> api.RunInfo:
    return services.runs.find(name).info


@get(
    "/runs/compare",
    access=Access.DATA,
    description="""`limit` bounds each score's list of the lines that got worse. Each `lower` names a score in
    which lower is better.""",
)
def compare_runs(
    services: Services, baseline: str, candidate: str, limit: Limit = 100, lower: list[str] | None = None
) -> api.Comparison:
    return services.runs.compare(baseline, candidate, limit, lower or ())


@get("/runs/{run_id:str}", access=Access.DATA)
def get_run(services: Services, run_id: str) -> api.RunInfo:
    return services.runs.state(run_id).info


@post("/runs/{run_id:str}/updates", access=Access.DATA)
def update_run(services: Services, caller: Caller, run_id: str, data: api.RunUpdate) -> api.RunInfo:
    return services.run_writes.update(caller, run_id, data)


@post("/runs/{run_id:str}/cancel", access=Access.DATA)
def cancel_run(services: Services, caller: Caller, run_id: str) -> api.RunInfo:
    return services.run_writes.cancel(caller, run_id)


@get(
    "/runs/{run_id:str}/lines",
    access=Access.DATA,
    description="""Each `evaluation` is a run that evaluated this one, or `all`; `filter` and `sort` see their
    scores too. `start` is a line number or, with `sort`, how many lines to pass over.""",
)
def list_lines(
    services: Services,
    run_id: str,
    evaluation: list[str] | None = None,
    filter: str | None = None,
    sort: str | None = None,
    page: str | None = None,
    start: Offset = 0,
    limit: Limit = 100,
) -> api.LinePage:
    return services.runs.lines(
        services.runs.line_query(run_id, evaluation or (), filter, sort), page, start, limit
    )


@get("/runs/{run_id:str}/lines/count", access=Access.DATA)
def count_lines(
    services: Services, run_id: str, evaluation: list[str] | None = None, filter: str | None = None
) -> Count:
    return Count(services.runs.count_lines(services.runs.line_query(run_id, evaluation or (), filter, None)))


@get("/runs/{run_id:str}/statistics", access=Access.DATA)
def get_statistics(services: Services, run_id: str) -> dict[str, api.ScoreStatistics]:
    return services.runs.statistics(run_id)


@post("/runs/{run_id:str}/gate", access=Access.DATA, description="Stores nothing.")
def gate_run(services: Services, run_id: str, data: api.GateRequest) -> api.GateVerdict:
    return services.runs.gate(run_id, data)


@get(
    "/flow-snapshots/{digest:str}",
    access=Access.DATA,
    description="The files that a run or a scoring rule pinned.",
)
def get_flow_files(services: Services, digest: str) -> api.FlowFiles:
    return services.runs.flow_files(digest)


router = Router(
    "/",
    tags=["runs"],
    route_handlers=[
        *(search_runs, start_run, find_run, compare_runs, get_run, update_run, cancel_run),
        *(list_lines, count_lines, get_statistics, gate_run, get_flow_files),
    ],
)
