"""The HTTP client. It decodes replies and errors into their types, and retries during an outage.

Retries are safe because every write carries an id that the client made.
"""

import copy
import getpass
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, BinaryIO, Protocol, TypeVar
from urllib.parse import quote, urlencode

import msgspec
import urllib3
from urllib3.exceptions import HTTPError, LocationValueError, NewConnectionError

from evalog.schemas.errors import (
    ERRORS_BY_CODE,
    EvalogError,
    InvalidInputError,
    TooLargeError,
    UnavailableError,
)
from evalog.schemas.limits import MAX_REQUEST_BYTES, MIB
from evalog.schemas.values import check_value, encode_exactly
from evalog.sdk.liveness import watch_replies


class _Paged(Protocol):
    next_page: str | None


Page = TypeVar("Page", bound=_Paged)
Reply = TypeVar("Reply")
Moment = datetime | timedelta | str
# A body that is made while it is sent. The function is called anew for each try.
Streamed = Callable[[], Iterable[bytes]]

DEFAULT_URL = "http://127.0.0.1:4318"
RETRIED_STATUSES = (429, 502, 503, 504)
# Verifying or backfilling a large dataset takes minutes. A server that has frozen is noticed much sooner.
_TIMEOUT = urllib3.Timeout(connect=5, read=3600)
# The limit for connecting also bounds each send, and a server takes a streamed body only as fast as it checks it.
_STREAMING_TIMEOUT = urllib3.Timeout(connect=60, read=3600)
# A server that refuses the very first connection is most likely not running, so that is retried only briefly.
_FIRST_CONTACT_SECONDS = 0.3
_FIRST_PAUSE = 0.02
_MAX_QUERY_LENGTH = 60_000


def moment_text(moment: Moment | None) -> str | None:
    """Formats a time, or a duration ago, as the API takes it. A datetime with no zone is local time."""
    if isinstance(moment, datetime):
        # Python cannot work out local time near year 1 or year 9999. No event is that far away, so such a
        # datetime is sent without a zone.
        return (moment if moment.tzinfo or not 1970 < moment.year < 9999 else moment.astimezone()).isoformat()
    return f"{moment.total_seconds():f}s" if isinstance(moment, timedelta) else moment


def page_size(limit: int | None, most: int) -> int:
    """Returns how many items to ask for in each page, given the caller's `limit` and the server's `most`."""
    if limit is not None and limit < 0:
        raise InvalidInputError(f"limit cannot be negative: {limit}")
    return most if limit is None else max(1, min(limit, most))


class Client:
    """Connections to one server, and the headers that say who is calling. Get one from `current_client`."""

    def __init__(self, *, url: str, token: str | None, user: str, origin: str, retry_seconds: float) -> None:
        self.url = url.rstrip("/")
        # How many seconds a request is retried for during an outage.
        self.retry_seconds = retry_seconds
        self.headers = {
            "Content-Type": "application/json",
            "X-Evalog-User": quote(user),
            "X-Evalog-Origin": origin,
        }
        if token:
            if not (token.isascii() and token.isprintable()):
                raise InvalidInputError("EVALOG_TOKEN holds characters that no token has")
            self.headers["Authorization"] = f"Bearer {token}"
        self._reached = False
        self._tls: dict[str, Any] = {}
        try:
            self._connect()
        except (LocationValueError, ValueError):
            raise InvalidInputError(f"EVALOG_URL must be like {DEFAULT_URL}, not {url!r}") from None

    def _connect(self) -> None:
        self._prefix = urllib3.util.parse_url(self.url).path or ""
        self._pool = urllib3.connection_from_url(self.url, maxsize=32, retries=False, **self._tls)
        watch_replies(self._pool, f"{self._prefix}/healthz")

    def with_new_connections(self) -> "Client":
        other = copy.copy(self)
        other._connect()
        return other

    def use_for_job(self, token: str, tls_fingerprint: str | None) -> None:
        """Switches to a job's token, and pins the server's certificate if it has one.

        A job reaches its server at an address that the certificate does not name, so the usual check would fail.
        """
        self.headers["Authorization"] = f"Bearer {token}"
        if tls_fingerprint:
            self._tls = {"cert_reqs": "CERT_NONE", "assert_fingerprint": tls_fingerprint}
            self._connect()

    def get(self, path: str, reply: type[Reply], **query: Any) -> Reply:
        return self.call("GET", path, reply, query=query)

    def pages(self, path: str, reply: type[Page], **query: Any) -> Iterator[Page]:
        """Yields each page of a listing, and fetches the next only when it is asked for."""
        yield (page := self.get(path, reply, **query))
        while page.next_page:
            yield (page := self.get(path, reply, **query, page=page.next_page))

    def post(self, path: str, reply: type[Reply], body: Any) -> Reply:
        return self.call("POST", path, reply, body)

    def call(
        self,
        method: str,
        path: str,
        reply: type[Reply],
        body: Any = None,
        query: Mapping[str, Any] = {},
        *,
        seconds: float | None = None,
    ) -> Reply:
        """Sends a request and decodes the reply as the type `reply`.

        `body` is JSON bytes, a `Streamed` body, or a value to encode. Query parameters that are None are left out.
        With `seconds`, the call gives up after that long, its retries included.
        """
        if body is not None and not isinstance(body, bytes) and not callable(body):
            body = encode_exactly(body, "")
        if isinstance(body, bytes) and len(body) > MAX_REQUEST_BYTES:
            raise TooLargeError(f"the request is over the limit of {MAX_REQUEST_BYTES // MIB} MiB")
        given = {key: value for key, value in query.items() if value is not None}
        check_value(given, "")
        if len(encoded := urlencode(given, doseq=True)) > _MAX_QUERY_LENGTH:
            raise TooLargeError(f"the query is over the limit of {_MAX_QUERY_LENGTH} characters")
        target = f"/api/v1{path}?{encoded}" if encoded else f"/api/v1{path}"
        return msgspec.json.decode(self._send(method, target, body, seconds), type=reply)

    def download(self, path: str, body: Any, file: BinaryIO) -> None:
        """Posts a request, and copies the reply to the file as it arrives."""
        encoded = encode_exactly(body, "")
        response = self.request_once("POST", f"/api/v1{path}", encoded, {}, None, streamed=True)
        try:
            if response.status != 200:
                raise self._error(response)
            file.writelines(response.stream(MIB))
        except HTTPError as failure:
            raise UnavailableError(f"the download from {self.url} broke off ({failure})") from failure
        finally:
            response.release_conn()

    def request_once(
        self,
        method: str,
        target: str,
        body: bytes | Streamed | None,
        headers: Mapping[str, str],
        seconds: float | None,
        streamed: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        """Returns the server's answer whatever its status, and raises UnavailableError if there is none.

        The body of a `streamed` answer is left for the caller to read.
        """
        usual = _STREAMING_TIMEOUT if callable(body) else _TIMEOUT
        timeout = urllib3.Timeout(total=seconds) if seconds else usual
        try:
            response = self._pool.urlopen(
                method,
                self._prefix + target,
                body() if callable(body) else body,
                {**self.headers, **headers},
                redirect=False,
                timeout=timeout,
                preload_content=not streamed,
            )
        except HTTPError as failure:
            cause = failure.__cause__ or failure
            raise UnavailableError(
                f"cannot reach evalog at {self.url} ({cause}); is `evalog serve` running?"
            ) from failure
        self._reached = True
        return response

    def _send(self, method: str, target: str, body: bytes | Streamed | None, seconds: float | None) -> bytes:
        started, pause = time.monotonic(), _FIRST_PAUSE
        while True:
            retry_seconds = seconds or self.retry_seconds
            left = seconds and max(started + seconds - time.monotonic(), 0.1)
            try:
                response = self.request_once(method, target, body, {}, left)
            except UnavailableError as unreachable:
                if isinstance(unreachable.__cause__, NewConnectionError) and not self._reached:
                    retry_seconds = min(retry_seconds, _FIRST_CONTACT_SECONDS)
                error: EvalogError = unreachable
            else:
                if response.status < 300 and response.data:
                    return response.data
                if not isinstance(error := self._error(response), UnavailableError):
                    raise error
            if callable(body) and pause == _FIRST_PAUSE:
                # Sending may have taken minutes, so the time for retries starts with the first failure.
                started = time.monotonic()
            if time.monotonic() - started + pause > retry_seconds:
                raise error from None
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def _error(self, response: urllib3.BaseHTTPResponse) -> EvalogError:
        with suppress(ValueError, KeyError, TypeError):
            error = msgspec.json.decode(response.data)
            return ERRORS_BY_CODE[error["code"]](error["message"], **error["details"])
        # A status of 200 or 202 gets here only if the body is empty, as when the connection broke during the headers.
        kind = UnavailableError if response.status in (200, 202, *RETRIED_STATUSES) else EvalogError
        return kind(
            f"{self.url} answered {response.status}, and not as evalog would: {response.data[:200]!r}"
        )


@lru_cache(maxsize=16)
def _client(
    *, process: int, url: str, token: str | None, user: str | None, origin: str, retry_seconds: str
) -> Client:
    """Caches a client for each combination of settings.

    The process id is part of the key, because a forked process must not share its parent's connections.
    """
    if not user:
        with suppress(KeyError, OSError):
            user = getpass.getuser()
    try:
        seconds = float(retry_seconds)
    except ValueError:
        raise InvalidInputError(f"EVALOG_RETRY_SECONDS must be a number, not {retry_seconds!r}") from None
    return Client(url=url, token=token, user=user or "", origin=origin, retry_seconds=seconds)


def current_client(token: str | None = None) -> Client:
    """Returns the client for the current EVALOG_ variables. `token` is used only if EVALOG_TOKEN is not set."""
    setting = os.environ.get
    return _client(
        process=os.getpid(),
        url=setting("EVALOG_URL") or DEFAULT_URL,
        token=(setting("EVALOG_TOKEN") or "").strip() or token,
        user=setting("EVALOG_USER"),
        origin=setting("EVALOG_ORIGIN") or "sdk",
        retry_seconds=setting("EVALOG_RETRY_SECONDS") or "20",
    )
