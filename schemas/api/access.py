"""Tokens, grants and connections as the API shows them."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from evalog.schemas.events.access import Level, Right, TokenKind
from evalog.schemas.values import JsonObject


class Ownership(msgspec.Struct):
    """Where the owner's token is kept, and the proof that this server has it."""

    data_dir: str
    proof: str


class Grant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A right on a namespace, on an experiment or, with neither, on the server. `*` names them all."""

    principal: str
    right: Right
    namespace: str | None = None
    experiment: str | None = None

    def describe(self) -> str:
        if self.namespace is not None:
            return f"{self.right} on the namespace {self.namespace}"
        return self.right if self.experiment is None else f"{self.right} on the experiment {self.experiment}"


class TokenInfo(msgspec.Struct, frozen=True):
    """A token, without its secret. `experiments` are those that an ingest token sends to."""

    token_id: str
    principal: str
    kind: TokenKind
    description: str
    experiments: list[str]
    create_time: datetime
    created_by: str
    expire_time: datetime | None
    revoke_time: datetime | None = None

    @property
    def status(self) -> Literal["active", "expired", "revoked"]:
        if self.revoke_time:
            return "revoked"
        return "expired" if self.expire_time and self.expire_time <= datetime.now(UTC) else "active"


class NewToken(msgspec.Struct, forbid_unknown_fields=True):
    """`expires_in` is a duration such as 90d. With a `token_id`, a repeated request makes no second token."""

    principal: str
    kind: TokenKind = "person"
    experiments: Annotated[list[str], Meta(max_length=100)] = []
    description: Annotated[str, Meta(max_length=255)] = ""
    expires_in: str | None = None
    token_id: Annotated[str, Meta(pattern=r"^t-[0-9a-f]{32}\Z")] | None = None


class IssuedToken(msgspec.Struct):
    token: str
    info: TokenInfo


class AuditEntry(msgspec.Struct, frozen=True):
    time: datetime
    actor: str
    action: Literal["create_token", "revoke_token", "add_grant", "remove_grant"]
    token: TokenInfo | None = None
    grant: Grant | None = None


class Identity(msgspec.Struct):
    """Who the caller is. `rights` are those on the whole server. Only an ingest token has `sends_to`.

    `namespaces` and `experiments` give the levels that the caller has on each name or pattern of their grants.
    """

    name: str
    verified: bool
    rights: list[Right]
    sends_to: list[str]
    creates_datasets: bool
    namespaces: dict[str, list[Level]] = {}
    experiments: dict[str, list[Level]] = {}


class ConnectionInfo(msgspec.Struct):
    """A connection. `secrets` lists the names of its secrets, and never their values."""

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
