"""What the routes share: who is calling, and the bounds of paging parameters."""

import hmac
from functools import partial
from typing import Annotated, Any
from urllib.parse import unquote

import litestar
from litestar import Request
from litestar.connection import ASGIConnection
from litestar.params import Parameter

from evalog.schemas.errors import WrongTokenError
from evalog.schemas.events.base import Actor
from evalog.schemas.limits import MAX_NAME_LENGTH, MAX_PAGE_SIZE
from evalog.server.services.caller import Caller

Limit = Annotated[int, Parameter(ge=1, le=MAX_PAGE_SIZE)]
Offset = Annotated[int, Parameter(ge=0, lt=1 << 48)]

# The services block, so each handler runs on a thread.
get = partial(litestar.get, sync_to_thread=True)
post = partial(litestar.post, sync_to_thread=True, status_code=200)
put = partial(litestar.put, sync_to_thread=True)
patch = partial(litestar.patch, sync_to_thread=True)
delete = partial(litestar.delete, sync_to_thread=True, status_code=200)

_ORIGINS = ("sdk", "cli", "web")
_OWNER = Actor("owner", verified=True)


def _is_owner(connection: ASGIConnection[Any, Any, Any, Any]) -> bool:
    """A wrong token is refused rather than ignored, so that nobody is unverified without knowing it."""
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return False
    if not hmac.compare_digest(token.strip().encode(), connection.app.state.owner_token.encode()):
        raise WrongTokenError("the token is not this server's")
    return True


async def refuse_wrong_token(connection: ASGIConnection[Any, Any, Any, Any], _handler: object) -> None:
    _is_owner(connection)


def caller_of(request: Request[Any, Any, Any]) -> Caller:
    """Without a token, the user's name is only what the client claims, so it is recorded as unverified."""
    name = unquote(request.headers.get("x-evalog-user", "")).strip()[:MAX_NAME_LENGTH]
    origin = request.headers.get("x-evalog-origin", "")
    origin = origin if origin in _ORIGINS else "api"
    return (
        Caller(_OWNER, origin, is_owner=True)
        if _is_owner(request)
        else Caller(Actor(name or "anonymous"), origin)
    )
