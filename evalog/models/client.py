"""HTTP calls to a server that speaks OpenAI's API, with retries.

The `openai` package takes longer to import than many whole runs take, so this uses urllib3.
"""

import itertools
import json
import os
import random
import time
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

import urllib3

from evalog.models.connections import Connection, ServerlessConnection
from evalog.models.tally import note_call
from evalog.schemas.errors import InvalidInputError, UnavailableError

_OPENAI_URL = "https://api.openai.com/v1"
_DEFAULT_MODELS = {"model": "gpt-4o-mini", "embedding_model": "text-embedding-3-small"}
# A rate limit is temporary, so it is tried until the line is likely to time out. Other faults seldom clear up.
_RATE_LIMIT_TRIES = 100
_SERVER_FAULT_TRIES = 6
_OTHER_TRIES = 3
_LONGEST_BACKOFF = 30.0
_TIMEOUT = urllib3.Timeout(connect=10.0, read=300.0)


class ModelClient:
    """Calls one connection's server. All threads share one client, so that a Retry-After pauses them all."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._is_azure = connection.get("api_type") == "azure"
        self._base = _base_url(connection)
        self._headers = {"Content-Type": "application/json"}
        if key := str(connection.get("api_key") or "").strip():
            self._headers |= {"api-key": key} if self._is_azure else {"Authorization": f"Bearer {key}"}
        if organization := connection.get("organization"):
            self._headers["OpenAI-Organization"] = organization
        self._http = _pool_for(self._base)
        self._paused_until = 0.0

    def post(self, endpoint: str, body: dict[str, Any]) -> Any:
        """Sends a request, and returns its JSON reply.

        `body` may name its model as `model` or `deployment_name`, or leave that to the connection.
        """
        body = dict(body)
        names = [body.pop("model", None), body.pop("deployment_name", None)]
        setting = "embedding_model" if endpoint == "embeddings" else "model"
        model = names[self._is_azure] or names[not self._is_azure] or self._connection.get(setting)
        body["model"] = str(model or _DEFAULT_MODELS[setting])
        url = f"{self._base}/{endpoint}"
        if self._is_azure:
            query = urlencode({"api-version": self._connection.get("api_version") or "2024-02-01"})
            url = f"{self._base}/openai/deployments/{quote(body['model'], safe='')}/{endpoint}?{query}"
        content = self._send(url, json.dumps(body).encode())
        try:
            reply = json.loads(content)
        except ValueError:
            raise self._failure("answered with something other than JSON") from None
        note_call(body["model"], reply)
        return reply

    def _send(self, url: str, body: bytes) -> bytes:
        for attempt in itertools.count(1):
            while (pause := self._paused_until - time.monotonic()) > 0:
                time.sleep(pause)
            asked = None
            try:
                response = self._http.request(
                    "POST",
                    url,
                    body=body,
                    headers=self._headers,
                    timeout=_TIMEOUT,
                    retries=False,
                    redirect=False,
                )
            except urllib3.exceptions.HTTPError as error:
                problem, tries = f"could not be reached: {error}", _OTHER_TRIES
            else:
                if response.status == 200:
                    return response.data
                problem = f"answered {response.status}: {self._excerpt(response.data)}"
                tries, asked = _tries_for(response), _retry_after(response)
            if attempt >= tries:
                break
            if asked is None:
                time.sleep(min(0.25 * 2**attempt, _LONGEST_BACKOFF) * random.uniform(0.5, 1))
            else:
                self._paused_until = max(self._paused_until, time.monotonic() + asked)
        raise self._failure(problem)

    def _excerpt(self, content: bytes) -> str:
        # The key is hidden before the text is cut, since half of one would not be recognised later.
        text = content.decode(errors="replace")
        if len(key := str(self._connection.get("api_key") or "").strip()) > 3:
            text = text.replace(key, "***")
        return text[:500]

    def _failure(self, problem: str) -> UnavailableError:
        return UnavailableError(f"the model server of connection {self._connection.name!r} {problem}")


def _base_url(connection: Connection) -> str:
    base = str(connection.get("base_url") or connection.get("api_base") or "").rstrip("/")
    if not base and connection.TYPE == "open_ai":
        return _OPENAI_URL
    if not base.startswith(("http://", "https://")):
        raise InvalidInputError(
            f"connection {connection.name!r} needs an http(s) URL as base_url or api_base"
        )
    return base.removesuffix("/v1") + "/v1" if isinstance(connection, ServerlessConnection) else base


def _pool_for(url: str) -> urllib3.PoolManager:
    kept_open = 256
    if any(name.lower().endswith("_proxy") for name in os.environ):
        from urllib.request import getproxies, proxy_bypass  # Slow to import, and seldom needed.

        target = urlsplit(url)
        is_local = target.hostname in ("localhost", "127.0.0.1", "::1")
        if (proxy := getproxies().get(target.scheme)) and not is_local and not proxy_bypass(target.netloc):
            proxy = proxy if "://" in proxy else f"http://{proxy}"
            login = urllib3.util.parse_url(proxy).auth
            headers = urllib3.make_headers(proxy_basic_auth=unquote(login)) if login else None
            return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=kept_open)
    return urllib3.PoolManager(maxsize=kept_open)


def _tries_for(response: urllib3.BaseHTTPResponse) -> int:
    if response.status == 429:
        return 1 if b"insufficient_quota" in response.data else _RATE_LIMIT_TRIES
    if response.status >= 500:
        return _SERVER_FAULT_TRIES
    return _OTHER_TRIES if response.status in (408, 422) else 1


def _retry_after(response: urllib3.BaseHTTPResponse) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if text := response.headers.get(header):
            try:
                return float(text) * unit
            except ValueError:
                try:
                    return urllib3.Retry().parse_retry_after(text)
                except urllib3.exceptions.InvalidHeader:
                    continue
    return None
