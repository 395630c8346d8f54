"""Routes that run flows on the server: batch runs, tests and resuming."""

from evalog.schemas.api import flows as api
from evalog.schemas.api.runs import RunInfo
from evalog.server.access.guard import Access
from evalog.server.http.listening import address
from evalog.server.http.routes import API, AnyRequest, Routes
from evalog.server.jobs.references import References
from evalog.server.jobs.service import Jobs

routes = Routes(API, tags=["flows"])


def _own_url(request: AnyRequest) -> str:
    """The address that the socket really has. A job's token is sent there, so a request's Host is not trusted."""
    host, port = request.scope["server"] or ("", 0)
    return f"{request.scope['scheme']}://{address(host, port or 0)}"


@routes.post(
    "/batches",
    access=Access.RUN_CODE,
    description="""Answers with the first run once it has started, or with why the batch
    cannot work, and then no line has run.""",
)
async def start_batch(jobs: Jobs, request: AnyRequest, data: api.BatchRequest) -> RunInfo:
    return await jobs.start_batch(_own_url(request), data)


@routes.post("/flows/test", access=Access.RUN_CODE, description="Stores nothing.")
async def try_line(jobs: Jobs, request: AnyRequest, data: api.FlowTest) -> api.FlowTestResult:
    return await jobs.try_line(_own_url(request), data)


@routes.post(
    "/runs/{run_id:str}/resume",
    access=Access.RUN_CODE,
    description="Answers with the new run.",
)
async def resume_run(jobs: Jobs, request: AnyRequest, run_id: str, data: api.ResumeRequest) -> RunInfo:
    return await jobs.resume(_own_url(request), run_id, data.trust)


@routes.get(
    "/batches/references",
    access=Access.DATA,
    description="What a column mapping can read, going by the first rows.",
)
def list_references(references: References, dataset: str | None = None, run: str | None = None) -> list[str]:
    return references.of(dataset, run)
