"""Routes for erasure."""

from litestar import Router

from evalog.schemas.api import erasure as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.erasure.service import Erasures
from evalog.server.http.routes import get, post
from evalog.server.wiring import Services


@get("/", access=Access.ADMIN)
def list_erasures(services: Services) -> list[api.Erasure]:
    return Erasures(services.installation).all()


@post("/preview", access=Access.ADMIN, description="Changes nothing.")
def preview_erasure(services: Services, data: api.ErasureRequest) -> api.ErasurePreview:
    return Erasures(services.installation).preview(data)


@post("/", access=Access.ADMIN, description="It cannot be undone. Writes are paused until it has completed.")
def request_erasure(services: Services, caller: Caller, data: api.ErasureRequest) -> api.Erasure:
    return Erasures(services.installation).request(caller.actor, data)


@get("/{erasure_id:str}", access=Access.ADMIN)
def get_erasure(services: Services, erasure_id: str) -> api.Erasure:
    return Erasures(services.installation).get(erasure_id)


router = Router(
    "/erasures",
    tags=["erasure"],
    route_handlers=[list_erasures, preview_erasure, request_erasure, get_erasure],
)
