"""Routes for the owner's token and for connections."""

from typing import Annotated, Any

from litestar import Request, Router
from litestar.params import Parameter

from evalog.schemas.api import access as api
from evalog.schemas.owner import ownership_proof
from evalog.server.routes.common import delete, get, patch, post
from evalog.server.services.caller import Caller
from evalog.server.services.everything import Services


@get("/access/identity", description="Who the server takes the caller for.")
def get_identity(caller: Caller) -> api.Identity:
    return api.Identity(caller.actor.name, caller.actor.verified, caller.is_owner)


@get("/access/ownership", description="Lets a client on this machine check that a token is this server's.")
def prove_ownership(
    services: Services,
    request: Request[Any, Any, Any],
    challenge: Annotated[str, Parameter(pattern="^[0-9a-f]{32}$")],
) -> api.Ownership:
    host, port = request.scope["server"] or ("", 0)
    proof = ownership_proof(services.owner_token, challenge, host, port or 0)
    return api.Ownership(str(services.installation.data_dir.resolve()), proof)


@get("/connections")
def list_connections(services: Services) -> list[api.ConnectionInfo]:
    return services.connections.all()


@get("/connections/find")
def find_connection(services: Services, name: str) -> api.ConnectionInfo:
    return services.connections.get(name)


@post("/connections", description="Needs the owner's token.")
def create_connection(services: Services, caller: Caller, data: api.NewConnection) -> api.ConnectionInfo:
    return services.connections.create(caller, data)


@patch("/connections", description="Needs the owner's token.")
def update_connection(services: Services, caller: Caller, data: api.ConnectionUpdate) -> api.ConnectionInfo:
    return services.connections.update(caller, data)


@delete("/connections", description="Needs the owner's token.")
def delete_connection(services: Services, caller: Caller, name: str) -> None:
    services.connections.delete(caller, name)


@post("/connections/sealed", description="Needs the owner's token.")
def seal_connection(services: Services, caller: Caller, data: api.SecretsRequest) -> api.SealedConnection:
    return services.connections.sealed(caller, data)


router = Router(
    "/",
    tags=["access"],
    route_handlers=[
        *(get_identity, prove_ownership, list_connections, find_connection),
        *(create_connection, update_connection, delete_connection, seal_connection),
    ],
)
