"""What every request passes first: it must not come from another site's page, and there must be room for it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from litestar import Request
from litestar.datastructures import Headers, State
from litestar.enums import ScopeType
from litestar.types import ASGIApp, Receive, Scope, Send

from evalog.schemas.errors import EvalogError, PermissionDeniedError, TooLargeError, UnavailableError
from evalog.schemas.limits import MAX_REQUEST_BYTES, MIB
from evalog.server.http.bodies import TOO_LARGE
from evalog.server.http.failures import error_response
from evalog.server.http.listening import is_loopback
from evalog.server.http.threads import BUSY

_BYTES_IN_FLIGHT = 2 * MAX_REQUEST_BYTES
_SMALLEST_SHARE = MIB // 4
# A body of unknown length, or a compressed one, is taken to be this much.
_UNKNOWN_LENGTH = 4 * MIB
_COMPRESSION_RATIO = 10


class Capacity:
    """Bounds the memory of requests in progress by refusing more, which clients retry."""

    def __init__(self) -> None:
        self._used = 0
        self._lock = threading.Lock()

    @contextmanager
    def share(self, size: int) -> Iterator[None]:
        size = size and min(max(size, _SMALLEST_SHARE), MAX_REQUEST_BYTES)
        with self._lock:
            if self._used + size > _BYTES_IN_FLIGHT:
                raise UnavailableError(BUSY)
            self._used += size
        try:
            yield
        finally:
            with self._lock:
                self._used -= size


def _check_addressing(headers: Headers, scheme: str) -> None:
    """Stops a web page from reaching the server, directly or through a name that resolves to loopback."""
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host
    except ValueError:
        local = False
    if not local:
        raise PermissionDeniedError(
            f"the Host {host!r} is not this machine; use 127.0.0.1 or localhost, "
            "or start the server with --require-login"
        )
    if origin is not None and origin.lower() != f"{scheme}://{host.lower()}":
        raise PermissionDeniedError(f"requests from the Origin {origin!r} are not accepted")


def _check_origin(headers: Headers) -> None:
    """Where every request needs a token, any Host will do, and a proxy may have ended TLS or changed the Host."""
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    if origin is None or headers.get("sec-fetch-site") == "same-origin":
        return
    if origin.lower() not in (f"http://{host}", f"https://{host}"):
        raise PermissionDeniedError(f"requests from the Origin {origin!r} are not accepted")


def _expected_size(headers: Headers) -> int:
    length = int(headers.get("content-length") or (_UNKNOWN_LENGTH if "transfer-encoding" in headers else 0))
    if length > MAX_REQUEST_BYTES:
        raise TooLargeError(TOO_LARGE)
    return length * _COMPRESSION_RATIO if "content-encoding" in headers else length


def gated(app: ASGIApp, capacity: Capacity, needs_login: bool) -> ASGIApp:
    async def gate(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != ScopeType.HTTP:
            return await app(scope, receive, send)
        headers = Headers.from_scope(scope)
        try:
            if needs_login:
                _check_origin(headers)
            else:
                _check_addressing(headers, scope["scheme"])
            with capacity.share(_expected_size(headers)):
                return await app(scope, receive, send)
        except EvalogError as error:
            request: Request[object, object, State] = Request(scope)
            await error_response(request, error).to_asgi_response(None, request)(scope, receive, send)

    return gate
