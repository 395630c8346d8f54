"""The owner's token and connections as the API shows them."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from evalog.schemas.values import JsonObject


class Ownership(msgspec.Struct):
    """Where the owner's token is kept, and the proof that this server has it."""

    data_dir: str
    proof: str


class Identity(msgspec.Struct):
    name: str
    verified: bool
    is_owner: bool


class ConnectionInfo(msgspec.Struct):
    """`secrets` has their names only."""

    name: str
    type: str
    configs: JsonObject
    secrets: list[str]
    update_time: datetime
    updated_by: str


class NewConnection(msgspec.Struct, forbid_unknown_fields=True):
    """A client that makes the `connection_id` can repeat the request safely."""

    name: str
    type: str
    configs: JsonObject = {}
    secrets: dict[str, str | None] = {}
    connection_id: Annotated[str, Meta(min_length=1, max_length=255)] | None = None


class ConnectionUpdate(msgspec.Struct, forbid_unknown_fields=True):
    """Changes the keys given; null removes one."""

    name: str
    configs: JsonObject = {}
    secrets: dict[str, str | None] = {}


class SecretsRequest(msgspec.Struct, forbid_unknown_fields=True):
    """`public_key` is an X25519 key that the client made for this request."""

    name: str
    public_key: Annotated[bytes, Meta(min_length=32, max_length=32)]


class SealedConnection(msgspec.Struct):
    """`sealed` is the secrets as a JSON object, in a libsodium sealed box."""

    connection: ConnectionInfo
    sealed: bytes
