"""Routes for connections."""

from evalog.schemas.api import access as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.connections.service import Connections
from evalog.server.http.routes import API, Routes

routes = Routes(API, tags=["connections"])


@routes.get("/connections", access=Access.DATA)
def list_connections(connections: Connections) -> list[api.ConnectionInfo]:
    return connections.all()


@routes.get("/connections/find", access=Access.DATA)
def find_connection(connections: Connections, name: str) -> api.ConnectionInfo:
    return connections.get(name)


@routes.post("/connections", access=Access.ADMIN)
def create_connection(
    connections: Connections, caller: Caller, data: api.NewConnection
) -> api.ConnectionInfo:
    return connections.create(caller, data)


@routes.patch("/connections", access=Access.ADMIN)
def update_connection(
    connections: Connections, caller: Caller, data: api.ConnectionUpdate
) -> api.ConnectionInfo:
    return connections.update(caller, data)


@routes.delete("/connections", access=Access.ADMIN)
def delete_connection(connections: Connections, caller: Caller, name: str) -> None:
    connections.delete(caller, name)


@routes.post("/connections/sealed", access=Access.RUN_CODE)
def seal_connection(connections: Connections, data: api.SecretsRequest) -> api.SealedConnection:
    return connections.sealed(data)
