"""Routes for erasure."""

from evalog.schemas.api import erasure as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.erasure.service import Erasures
from evalog.server.http.routes import API, Routes

routes = Routes(f"{API}/erasures", tags=["erasure"])


@routes.get(access=Access.ADMIN)
def list_erasures(erasures: Erasures) -> list[api.Erasure]:
    return erasures.all()


@routes.post("/preview", access=Access.ADMIN, description="Changes nothing.")
def preview_erasure(erasures: Erasures, data: api.ErasureRequest) -> api.ErasurePreview:
    return erasures.preview(data)


@routes.post(
    access=Access.ADMIN, description="It cannot be undone. Writes are paused until it has completed."
)
def request_erasure(erasures: Erasures, caller: Caller, data: api.ErasureRequest) -> api.Erasure:
    return erasures.request(caller.actor, data)


@routes.get("/{erasure_id:str}", access=Access.ADMIN)
def get_erasure(erasures: Erasures, erasure_id: str) -> api.Erasure:
    return erasures.get(erasure_id)
