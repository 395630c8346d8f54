"""Events of the `catalog` topic that say who may do what."""

from typing import Literal

from evalog.schemas.events.catalog import CatalogEvent

TokenKind = Literal["person", "service", "ingest"]
# The levels of access to a namespace or an experiment. Each level includes those before it.
Level = Literal["read", "write", "create", "manage"]
ServerRight = Literal["run_code", "monitor", "configure", "admin"]
Right = Literal[Level, ServerRight]


class TokenCreated(CatalogEvent):
    """`token_hash` is the SHA-256 of the token. Only an ingest token has `experiments`, which it sends to."""

    token_id: str
    principal: str
    kind: TokenKind
    token_hash: bytes
    description: str
    experiments: list[str]
    expires: int | None


class TokenRevoked(CatalogEvent):
    """Ends a token for good."""

    token_id: str


class GrantChanged(CatalogEvent):
    """Gives a right or takes it away: on a namespace, on an experiment or, with neither, on the server."""

    principal: str
    right: Right
    namespace: str | None
    experiment: str | None
    granted: bool


AccessEvent = TokenCreated | TokenRevoked | GrantChanged
