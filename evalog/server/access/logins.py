"""Finding the caller from a request's headers. This reads only memory, unless the token is unknown."""

import base64
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from urllib.parse import unquote

from evalog.schemas.errors import WrongTokenError
from evalog.schemas.events.base import Actor
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.server.access.caller import Caller
from evalog.server.access.catalog import AccessCatalog
from evalog.server.access.rights import LOCAL_RIGHTS, OWNERS_RIGHTS, Rights
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog

_PREFIX = "evalog_"
_ORIGINS = ("sdk", "cli", "web")
# Maps the hash of each job's token to the hash of the token that started the job. It is kept here and not in
# Logins, because a job goes on while an erasure replaces the log and everything that is wired to it.
_jobs: dict[bytes, bytes] = {}


class UnknownTokenError(WrongTokenError):
    """The token is not in this process's catalog. Another server may have created it a moment ago."""


def new_token() -> str:
    return _PREFIX + secrets.token_urlsafe(32)


def hash_token(token: str) -> bytes:
    """A token is 256 random bits, so a slow or salted hash would add nothing."""
    return sha256(token.encode(errors="replace")).digest()


class Logins(Service):
    def __init__(self, catalog: Catalog, owner_token: str, required: bool) -> None:
        self.required = required
        self.owner_token = owner_token
        self._catalog = catalog
        self._owners_hash = hash_token(owner_token)

    def known_caller(self, headers: Mapping[str, str]) -> Caller:
        """This never blocks. Without a token, the user's name is only a claim, so it is recorded as unverified."""
        origin = headers.get("x-evalog-origin", "")
        origin = origin if origin in _ORIGINS else "api"
        if (token := self._presented(headers.get("authorization", ""))) is not None:
            rights = self.rights_now(token_hash := hash_token(token))
            assert rights.actor
            return Caller(rights.actor, origin, rights, token_hash=token_hash, is_job=token_hash in _jobs)
        name = unquote(headers.get("x-evalog-user", "")).strip()[:MAX_NAME_LENGTH]
        return Caller(Actor(name or "anonymous"), origin, self.rights_now(None))

    def caller(self, headers: Mapping[str, str]) -> Caller:
        try:
            return self.known_caller(headers)
        except UnknownTokenError:
            self._catalog.current()
            return self.known_caller(headers)

    def rights_now(self, token_hash: bytes | None) -> Rights:
        """A wrong token is refused rather than ignored, so that nobody is unverified without knowing it."""
        if token_hash is None:
            if self.required:
                raise WrongTokenError("this server needs a token: sign in, or set EVALOG_TOKEN")
            return LOCAL_RIGHTS
        token_hash = _jobs.get(token_hash, token_hash)
        if token_hash == self._owners_hash:
            return OWNERS_RIGHTS
        access = self._catalog.state[AccessCatalog]
        if (token := access.token_with_hash(token_hash)) is None:
            raise UnknownTokenError("the token is not this server's")
        if token.status != "active":
            raise WrongTokenError(f"the token is {token.status}", token_status=token.status)
        return access.rights_with(token)

    def _presented(self, authorization: str) -> str | None:
        scheme, _, value = authorization.partition(" ")
        if scheme.lower() == "bearer":
            return value.strip()
        if scheme.lower() != "basic":
            return None
        try:
            password = base64.b64decode(value).decode().partition(":")[2]
        except ValueError:
            raise WrongTokenError("the Basic credentials are not base64") from None
        # Langfuse's SDK always sends keys, so made-up ones count as no token.
        is_ours = password.startswith(_PREFIX) or hash_token(password) == self._owners_hash
        return password if is_ours else None

    @contextmanager
    def job_token(self, caller: Caller) -> Iterator[str]:
        """Gives a token with the caller's rights for a job. It works on this server alone, until the block ends."""
        assert caller.token_hash
        token_hash = hash_token(token := new_token())
        _jobs[token_hash] = _jobs.get(caller.token_hash, caller.token_hash)
        try:
            yield token
        finally:
            del _jobs[token_hash]
