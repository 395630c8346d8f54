"""What each route asks of its caller. A route says so with one argument: `access=Access.DATA`."""

import asyncio
from enum import Enum
from typing import Any, cast

from litestar import HttpMethod, Litestar, Request
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.routes import HTTPRoute

from evalog.schemas.errors import PermissionDeniedError
from evalog.schemas.events.access import ServerRight
from evalog.schemas.events.base import Actor
from evalog.server.access.caller import Caller
from evalog.server.access.logins import Logins, UnknownTokenError
from evalog.server.access.rights import NO_RIGHTS

_NOBODY = Caller(Actor("anonymous"), "api", NO_RIGHTS)


class Access(Enum):
    """Who may call a route. If the server needs no login, the rules from PUBLIC to CONFIGURE need no token."""

    PUBLIC = "public"
    # Any token will do. The handler's services add only to the experiments that the token may send to.
    INGEST = "ingest"
    # Any token but an ingest token. The handler's services see and change only what the grants allow.
    DATA = "data"
    MONITOR = "monitor"
    CONFIGURE = "configure"
    # For whatever runs code, uses a secret or makes the server call a URL.
    RUN_CODE = "run_code"
    # Like DATA, but a token is always needed, and a job's token will not do.
    SIGNED_IN = "signed_in"
    # Only the owner or an admin, and not a job that runs for them.
    ADMIN = "admin"

    def check(self, caller: Caller) -> None:
        if self in (Access.PUBLIC, Access.INGEST):
            return
        if caller.rights.ingest:
            raise PermissionDeniedError("an ingest token can only send traces and feedback")
        if self in (Access.SIGNED_IN, Access.ADMIN) and caller.is_job:
            raise PermissionDeniedError("a job that the server runs cannot administer it")
        if self is Access.SIGNED_IN:
            if caller.token_hash is None:
                raise PermissionDeniedError("this needs a token: sign in, or set EVALOG_TOKEN")
        elif self is not Access.DATA:
            caller.rights.require(cast(ServerRight, self.value))


async def enforce(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """Runs before the body is read. Only the OPTIONS handlers that Litestar adds have no rule."""
    rule, caller = handler.opt.get("access", Access.DATA), _NOBODY
    if rule is not Access.PUBLIC:
        logins: Logins = connection.app.state.logins
        try:
            caller = logins.known_caller(connection.headers)
        except UnknownTokenError:
            caller = await asyncio.to_thread(logins.caller, connection.headers)
    rule.check(caller)
    connection.state.caller = caller


def caller_of(request: Request[Any, Any, Any]) -> Caller:
    return cast(Caller, request.state.caller)


def with_every_rule_declared(app: Litestar) -> Litestar:
    for route in app.routes:
        if not isinstance(route, HTTPRoute):
            raise TypeError(f"{route.path} is not an HTTP route, so no access rule would guard it")
        for handler in route.route_handlers:
            if handler.http_methods != {HttpMethod.OPTIONS} and "access" not in handler.opt:
                raise TypeError(f"the route {route.path} declares no rule; pass it access=Access.…")
    return app
