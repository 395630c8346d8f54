"""Secrets that a server keeps in its data directory, such as the owner's token."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalog.schemas.api.access import Ownership
from evalog.schemas.api.owner import TOKEN_FILE, ownership_proof
from evalog.schemas.errors import InvalidInputError
from evalog.server.access.logins import Logins
from evalog.server.wiring import Service
from evalog.streams.installation import Locations
from evalog.streams.logs.disk import sync

OWNER_TOKEN_VARIABLE = "EVALOG_OWNER_TOKEN"
_SHORTEST_SECRET = 32


def kept_secret(path: Path) -> str:
    """Reads the secret in the file, which is made on first use. If two processes make it at once, one of them wins."""
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(secrets.token_urlsafe(32) + "\n")
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, path)
            sync(path.parent)
        return long_enough(path.read_text("utf-8"), str(path))
    except OSError as error:
        raise InvalidInputError(f"cannot use {path}: {error.strerror}") from None


def long_enough(secret: str, source: str) -> str:
    if len(secret := secret.strip()) < _SHORTEST_SECRET:
        raise InvalidInputError(f"{source} must hold at least {_SHORTEST_SECRET} random characters")
    return secret


def owner_token(data_dir: Path) -> str:
    """The token that may do everything. Several servers of one log share it through the environment."""
    if not (given := os.environ.get(OWNER_TOKEN_VARIABLE)):
        return kept_secret(data_dir / TOKEN_FILE)
    if not re.fullmatch("[!-~]*", token := long_enough(given, OWNER_TOKEN_VARIABLE)):
        raise InvalidInputError(f"{OWNER_TOKEN_VARIABLE} must be printable ASCII with no spaces")
    return token


@dataclass
class OwnershipProver(Service):
    """Shows a client on this machine where the owner's token is, and that this server has the same token."""

    _locations: Locations
    _logins: Logins

    def prove(self, challenge: str, host: str, port: int) -> Ownership:
        data_dir = self._locations.data_dir
        proof = ownership_proof(self._logins.owner_token, challenge, host, port)
        return Ownership(data_dir=str(data_dir.resolve()), proof=proof)
