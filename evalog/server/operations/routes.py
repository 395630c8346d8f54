"""Routes that show how a server or a worker is doing. They answer even when all request threads are stuck."""

from litestar import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from evalog.schemas.api.status import Status
from evalog.schemas.errors import UnavailableError
from evalog.server.access.guard import Access
from evalog.server.access.logins import Logins
from evalog.server.http.routes import API, Routes
from evalog.server.operations.health import Health
from evalog.server.operations.metrics import exposition

routes = Routes("", on_workers=True)


@routes.get("/healthz", access=Access.PUBLIC, include_in_schema=False)
async def check_health(health: Health, logins: Logins) -> str:
    if cause := await health.why_unready():
        # Anyone may ask, and the cause can name an address or a dataset.
        raise UnavailableError("not ready; `evalog status` says why" if logins.required else cause)
    return "ok"


@routes.get("/metrics", access=Access.MONITOR, include_in_schema=False)
async def scrape(health: Health) -> Response[bytes]:
    body = exposition(await health.status(), health.reactor_names)
    return Response(body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


@routes.get(
    f"{API}/status",
    access=Access.MONITOR,
    tags=["settings"],
    description="Answers even while the log or the tables do not.",
)
async def get_status(health: Health) -> Status:
    return await health.status()
