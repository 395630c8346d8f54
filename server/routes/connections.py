"""Routes for the owner's token and for connections."""

from typing import Annotated, Any

from litestar import Request, Router
from litestar.params import Parameter

from evalog.schemas.api import access as api
from evalog.schemas.owner import ownership_proof
from evalog.server.access.guard import Access
from evalog.server.routes.common import delete, get, patch, post
from evalog.server.services.caller import Caller
from evalog.server.services.everything import Services


@get("/access/identity", access=Access.INGEST, description="Who the server takes the caller for.")
def get_identity(caller: Caller) -> api.Identity:
    return api.Identity(caller.actor.name, caller.actor.verified, "admin" in caller.rights.on_server)


@get(
    "/access/ownership",
    access=Access.CONFIGURE,
    description="Lets a client on this machine check that a token is this server's.",
)
def prove_ownership(
    services: Services,
    request: Request[Any, Any, Any],
    challenge: Annotated[str, Parameter(pattern="^[0-9a-f]{32}$")],
) -> api.Ownership:
    host, port = request.scope["server"] or ("", 0)
    proof = ownership_proof(services.owner_token, challenge, host, port or 0)
    return api.Ownership(str(services.installation.data_dir.resolve()), proof)


@get("/connections", access=Access.DATA)
def list_connections(services: Services) -> list[api.ConnectionInfo]:
    return services.connections.all()


@get("/connections/find", access=Access.DATA)
def find_connection(services: Services, name: str) -> api.ConnectionInfo:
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
    tags=["access"],
    route_handlers=[
        *(get_identity, prove_ownership, list_connections, find_connection),
        *(create_connection, update_connection, delete_connection, seal_connection),
    ],
)
