"""Stored connections. Saving one needs the right admin, and using one run_code."""

import uuid
from collections.abc import Mapping
from typing import Any

from evalog.models.connections import Connection, ConnectionLookup, make_connection
from evalog.schemas.api.access import ConnectionInfo, SealedConnection, SecretsRequest
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.values import loads
from evalog.sdk.client import current_client
from evalog.sdk.owner import owner_client


def create_connection(
    name: str,
    connection: Connection | str = "open_ai",
    *,
    secrets: Mapping[str, str] | None = None,
    **settings: Any,
) -> ConnectionInfo:
    """Takes a Connection, or a type and its settings: `create_connection("openai", api_key=…)`.

    A custom connection's secrets go in `secrets`, and its other keys are stored in clear.
    """
    if isinstance(connection, Connection):
        if secrets or settings:
            raise InvalidInputError("give either a Connection or settings, not both")
        settings, secrets, connection = connection.configs, connection.secrets, connection.TYPE
    new = {"name": name, "type": connection, "configs": settings, "secrets": secrets or {}}
    return owner_client().post("/connections", ConnectionInfo, new | {"connection_id": uuid.uuid4().hex})


def update_connection(
    name: str, *, secrets: Mapping[str, str | None] | None = None, **settings: Any
) -> ConnectionInfo:
    """Changes the keys given; None removes one."""
    update = {"name": name, "configs": settings, "secrets": secrets or {}}
    return owner_client().call("PATCH", "/connections", ConnectionInfo, update)


def get_connection(name: str) -> ConnectionInfo:
    """Its settings, and the names of its secrets."""
    return current_client().get("/connections/find", ConnectionInfo, name=name)


def list_connections() -> list[ConnectionInfo]:
    return current_client().get("/connections", list[ConnectionInfo])


def delete_connection(name: str) -> None:
    owner_client().call("DELETE", "/connections", type(None), query={"name": name})


def _with_secrets(name: str) -> Connection:
    """The server encrypts them for a key that lives only as long as this call."""
    from nacl.public import PrivateKey, SealedBox

    key = PrivateKey.generate()
    reply = owner_client().post(
        "/connections/sealed", SealedConnection, SecretsRequest(name, bytes(key.public_key))
    )
    secrets = loads(SealedBox(key).decrypt(reply.sealed))
    return make_connection(name, reply.connection.type, reply.connection.configs, secrets)


def connection_lookup(given: Mapping[str, Connection] | None) -> ConnectionLookup:
    """Asks the server only for a connection that a flow does name and that was not given."""
    return lambda name: given[name] if given and name in given else _with_secrets(name)
