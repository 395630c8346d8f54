"""Routes that run flows on the server: batch runs, tests and resuming."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import litestar
import msgspec
from litestar import Request, Router

from evalog.evaluation.batch.sources import Base, Data, DatasetRecords
from evalog.projections.datasets.records import Cursor, RecordQuery
from evalog.schemas.api import flows as api
from evalog.schemas.api.jobs import BatchJob, Job, LineJob, Order, PinnedFlow, ResumeJob
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.errors import InvalidInputError, PermissionDeniedError
from evalog.schemas.events.base import Actor
from evalog.schemas.records import Record
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.datasets.history import snapshot
from evalog.server.http.listening import address
from evalog.server.http.routes import get
from evalog.server.jobs.processes import carry_out
from evalog.server.saved_flows import folders
from evalog.server.saved_flows.library import Library
from evalog.server.wiring import Services

AnyRequest = Request[Any, Any, Any]

_SAMPLED_ROWS = 200


@contextmanager
def _order(services: Services, caller: Caller, job: Job) -> Iterator[Order]:
    with services.logins.job_token(caller) as token:
        yield Order(token, job, services.tls_fingerprint)


async def _answer(services: Services, caller: Caller, request: AnyRequest, job: Job) -> Any:
    # The address that the socket has, not one that the request claims: the token goes there.
    host, port = request.scope["server"] or ("", 0)
    url = f"{request.scope['scheme']}://{address(host, port or 0)}"
    return await carry_out(_order(services, caller, job), url, caller.origin)


async def _run_info(services: Services, run_id: str) -> RunInfo:
    return (await asyncio.to_thread(services.runs.state, run_id)).info


def _batch_job(library: Library, batch: api.BatchRequest) -> BatchJob:
    if bool(batch.flow) == bool(batch.run):
        raise InvalidInputError("give either a flow to run, or an existing run to evaluate")
    if batch.run and not batch.evaluations:
        raise InvalidInputError("choose at least one evaluation for the run")

    def pinned(choice: api.FlowChoice) -> PinnedFlow:
        flow = library.open(choice.flow_id, choice.version)
        tags = {api.FLOW_TAG: flow.info.flow_id, api.VERSION_TAG: str(flow.version)}
        return PinnedFlow(flow.info.name, flow.files, tags, choice)

    return BatchJob(batch, pinned(batch.flow) if batch.flow else None, list(map(pinned, batch.evaluations)))


@litestar.post(
    "/batches",
    access=Access.RUN_CODE,
    status_code=200,
    description="""Answers with the first run once it has started, or with why the batch
    cannot work, and then no line has run.""",
)
async def start_batch(
    services: Services, caller: Caller, request: AnyRequest, data: api.BatchRequest
) -> RunInfo:
    job = await asyncio.to_thread(_batch_job, Library(services, caller), data)
    return await _run_info(services, await _answer(services, caller, request, job))


@litestar.post("/flows/test", access=Access.RUN_CODE, status_code=200, description="Stores nothing.")
async def try_line(
    services: Services, caller: Caller, request: AnyRequest, data: api.FlowTest
) -> api.FlowTestResult:
    job = LineJob(data, folders.checked(data.content.files))
    return msgspec.convert(await _answer(services, caller, request, job), api.FlowTestResult)


@litestar.post(
    "/runs/{run_id:str}/resume",
    access=Access.RUN_CODE,
    status_code=200,
    description="Answers with the new run.",
)
async def resume_run(
    services: Services, caller: Caller, request: AnyRequest, run_id: str, data: api.ResumeRequest
) -> RunInfo:
    earlier = await _run_info(services, run_id)
    if not (Actor(earlier.created_by, earlier.created_by_verified) == caller.actor or data.trust):
        starter = f"by {earlier.created_by}" if earlier.created_by_verified else "without a token"
        raise PermissionDeniedError(
            f"the run {earlier.name!r} was started {starter}; set trust to run its code on the server, as you"
        )
    return await _run_info(services, await _answer(services, caller, request, ResumeJob(run_id)))


@get(
    "/batches/references",
    access=Access.DATA,
    description="What a column mapping can read, going by the first rows.",
)
def list_references(services: Services, dataset: str | None = None, run: str | None = None) -> list[str]:
    columns: dict[str, set[str]] = {}
    if run:
        query = services.runs.line_query(run, (), "status = 'completed'", None)
        base = Base(services.runs.lines(query, None, 0, _SAMPLED_ROWS).lines)
        columns = {"run.outputs": base.output_columns, "data": base.data_columns}
        columns["run.inputs"] = base.input_columns - base.data_columns
    if dataset:
        info = services.datasets.find(dataset, None)
        shown = snapshot(services.datasets.open(info.dataset_id), str(info.version))
        body, _ = shown.page(RecordQuery(), Cursor(), _SAMPLED_ROWS)
        columns["data"] = Data(DatasetRecords(msgspec.json.decode(body, type=list[Record]))).columns
    return [
        f"${{{source}.{name}}}" if name else f"${{{source}}}"
        for source, names in columns.items()
        for name in sorted(names, key=lambda name: (not name, "." in name, name))
    ]


router = Router("/", tags=["flows"], route_handlers=[start_batch, try_line, resume_run, list_references])
