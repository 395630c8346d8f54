"""Connections that are stored on the server. Saving one needs the right "admin", and using one needs "run_code"."""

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
    """Stores a connection on the server.

    Pass a Connection, or a type and its settings, as in `create_connection("openai", api_key=…)`. A custom
    connection's secrets go in `secrets`; its other keys are stored unencrypted.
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
    """Changes the given settings and secrets of a connection. A value of None removes the key."""
    update = {"name": name, "configs": settings, "secrets": secrets or {}}
    return owner_client().call("PATCH", "/connections", ConnectionInfo, update)


def get_connection(name: str) -> ConnectionInfo:
    """Returns a connection's settings and the names of its secrets, but not their values."""
    return current_client().get("/connections/find", ConnectionInfo, name=name)


def list_connections() -> list[ConnectionInfo]:
    """Returns the stored connections, without the values of their secrets."""
    return current_client().get("/connections", list[ConnectionInfo])


def delete_connection(name: str) -> None:
    """Deletes a stored connection."""
    owner_client().call("DELETE", "/connections", type(None), query={"name": name})


def _with_secrets(name: str) -> Connection:
    """Fetches a connection with its secrets, which the server encrypts with a key made for this one call."""
    from nacl.public import PrivateKey, SealedBox

    key = PrivateKey.generate()
    reply = owner_client().post(
        "/connections/sealed", SealedConnection, SecretsRequest(name, bytes(key.public_key))
    )
    secrets = loads(SealedBox(key).decrypt(reply.sealed))
    return make_connection(name, reply.connection.type, configs=reply.connection.configs, secrets=secrets)


def connection_lookup(given: Mapping[str, Connection] | None) -> ConnectionLookup:
    """Returns a function that finds a connection by name: among those `given`, or else on the server."""
    return lambda name: given[name] if given and name in given else _with_secrets(name)
