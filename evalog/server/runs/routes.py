"""Routes for runs."""

from evalog.projections.runs.states import RunQuery
from evalog.schemas.api import runs as api
from evalog.schemas.api.datasets import Count, VerifyRequest
from evalog.schemas.api.gates import GateRequest, GateVerdict
from evalog.schemas.api.run_audit import RunLogEntry, RunVerification
from evalog.schemas.api.run_statistics import ScoreStatistics
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import API, Limit, Offset, Routes
from evalog.server.runs.gate import Gate
from evalog.server.runs.pinned_flows import PinnedFlows
from evalog.server.runs.scores import RunScores
from evalog.server.runs.service import Runs
from evalog.server.runs.verification import RunVerifier
from evalog.server.runs.writes import RunWrites

routes = Routes(API, tags=["runs"])


@routes.get(
    "/runs",
    access=Access.DATA,
    description="Newest first. Each `tag` is KEY or KEY=VALUE; `base` gives the evaluations of a run.",
)
def search_runs(
    runs: Runs,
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
    return runs.page(query, dataset, version, page, limit)


@routes.post(
    "/runs",
    access=Access.DATA,
    description="Records that a run has begun. The caller executes it and posts its updates.",
)
def start_run(writes: RunWrites, caller: Caller, data: api.NewRun) -> api.RunInfo:
    return writes.start(caller, data)


@routes.get(
    "/runs/find", access=Access.DATA, description="`name` is an id, or a name for the newest run that has it."
)
def find_run(runs: Runs, name: str) -> api.RunInfo:
    return runs.find(name).info


@routes.get("/runs/{run_id:str}", access=Access.DATA)
def get_run(runs: Runs, run_id: str) -> api.RunInfo:
    return runs.state(run_id).info


@routes.post("/runs/{run_id:str}/updates", access=Access.DATA)
def update_run(writes: RunWrites, caller: Caller, run_id: str, data: api.RunUpdate) -> api.RunInfo:
    return writes.update(caller, run_id, data)


@routes.post("/runs/{run_id:str}/cancel", access=Access.DATA)
def cancel_run(writes: RunWrites, caller: Caller, run_id: str) -> api.RunInfo:
    return writes.cancel(caller, run_id)


@routes.get(
    "/runs/{run_id:str}/lines",
    access=Access.DATA,
    description="""Each `evaluation` is a run that evaluated this one, or `all`; `filter` and `sort` see their
    scores too. `start` is a line number or, with `sort`, how many lines to pass over.""",
)
def list_lines(
    runs: Runs,
    run_id: str,
    evaluation: list[str] | None = None,
    filter: str | None = None,
    sort: str | None = None,
    page: str | None = None,
    start: Offset = 0,
    limit: Limit = 100,
) -> api.LinePage:
    return runs.lines(runs.line_query(run_id, evaluation or (), filter, sort), page, start, limit)


@routes.get("/runs/{run_id:str}/lines/count", access=Access.DATA)
def count_lines(
    runs: Runs, run_id: str, evaluation: list[str] | None = None, filter: str | None = None
) -> Count:
    return Count(runs.count_lines(runs.line_query(run_id, evaluation or (), filter, None)))


@routes.get("/runs/{run_id:str}/statistics", access=Access.DATA)
def get_statistics(scores: RunScores, run_id: str) -> dict[str, ScoreStatistics]:
    return scores.statistics(run_id)


@routes.get(
    "/runs/{run_id:str}/slices",
    access=Access.DATA,
    description='The statistics for each value of a tag. `by` is `tags.KEY`. Lines without it are under `""`.',
)
def get_sliced_statistics(scores: RunScores, run_id: str, by: str) -> dict[str, dict[str, ScoreStatistics]]:
    return scores.slices(run_id, by)


@routes.get(
    "/runs/{run_id:str}/log",
    access=Access.DATA,
    description="Who started, tagged and ended it, oldest first.",
)
def get_run_log(runs: Runs, run_id: str) -> list[RunLogEntry]:
    return runs.log(run_id)


@routes.post("/runs/{run_id:str}/verify", access=Access.DATA, description="Stores nothing.")
def verify_run(verifier: RunVerifier, run_id: str, data: VerifyRequest) -> RunVerification:
    return verifier.verify(run_id, data.expect)


@routes.post("/runs/{run_id:str}/gate", access=Access.DATA, description="Stores nothing.")
def gate_run(gate: Gate, run_id: str, data: GateRequest) -> GateVerdict:
    return gate.check(run_id, data)


@routes.get(
    "/flow-snapshots/{digest:str}",
    access=Access.DATA,
    description="The files that a run or a scoring rule pinned.",
)
def get_flow_files(pinned_flows: PinnedFlows, digest: str) -> api.FlowFiles:
    return pinned_flows.files(digest)
