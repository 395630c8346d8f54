"""The routes that a worker has too. They use no request thread, so they answer when all of those are stuck."""

from litestar import Response, Router, get
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from evalog.schemas.api.status import Status
from evalog.schemas.errors import UnavailableError
from evalog.server.access.guard import Access
from evalog.server.operations.metrics import exposition
from evalog.server.wiring import Services


@get("/healthz", access=Access.PUBLIC, include_in_schema=False)
async def check_health(services: Services) -> str:
    if cause := await services.health.why_unready():
        # Anyone may ask, and the cause can name an address or a dataset.
        raise UnavailableError("not ready; `evalog status` says why" if services.logins.required else cause)
    return "ok"


@get("/metrics", access=Access.MONITOR, include_in_schema=False)
async def scrape(services: Services) -> Response[bytes]:
    reactors = [loop.name for loop in services.installation.loops]
    body = exposition(await services.health.status(), reactors)
    return Response(body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


@get(
    "/api/v1/status",
    access=Access.MONITOR,
    tags=["settings"],
    description="Answers even while the log or the tables do not.",
)
async def get_status(services: Services) -> Status:
    return await services.health.status()


router = Router("/", route_handlers=[check_health, scrape, get_status])
