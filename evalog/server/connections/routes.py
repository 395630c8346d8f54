"""Routes for connections."""

from litestar import Router

from evalog.schemas.api import access as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.access.rights import Rights
from evalog.server.http.routes import delete, get, patch, post
from evalog.server.wiring import Services


def _require_use(rights: Rights) -> None:
    """Of those with a token, only who may use a connection sees its settings."""
    if rights.principal is not None:
        rights.require("run_code")


@get("/connections", access=Access.DATA)
def list_connections(services: Services) -> list[api.ConnectionInfo]:
    _require_use(services.rights)
    return services.connections.all()


@get("/connections/find", access=Access.DATA)
def find_connection(services: Services, name: str) -> api.ConnectionInfo:
    _require_use(services.rights)
    return services.connections.get(name)


@post("/connections", access=Access.ADMIN)
def create_connection(services: Services, caller: Caller, data: api.NewConnection) -> api.ConnectionInfo:
    return services.connections.create(caller, data)


@patch("/connections", access=Access.ADMIN)
def update_connection(services: Services, caller: Caller, data: api.ConnectionUpdate) -> api.ConnectionInfo:
    return services.connections.update(caller, data)


@delete("/connections", access=Access.ADMIN)
def delete_connection(services: Services, caller: Caller, name: str) -> None:
    services.connections.delete(caller, name)


@post("/connections/sealed", access=Access.RUN_CODE)
def seal_connection(services: Services, data: api.SecretsRequest) -> api.SealedConnection:
    return services.connections.sealed(data)


router = Router(
    "/",
    tags=["connections"],
    route_handlers=[
        *(list_connections, find_connection),
        *(create_connection, update_connection, delete_connection, seal_connection),
    ],
)
