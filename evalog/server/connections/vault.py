"""The two secrets that a server keeps beside the log: the owner's token, and the key to connections."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from evalog.models.connections import Connection, make_connection
from evalog.schemas.api.owner import TOKEN_FILE
from evalog.schemas.errors import ConflictError, IntegrityError, InvalidInputError
from evalog.schemas.events.catalog import ConnectionSaved
from evalog.schemas.hashes import hash_of
from evalog.schemas.values import dumps, loads
from evalog.streams.catalog.catalog import Catalog
from evalog.streams.logs.disk import sync

KEY_FILE = "secret-key"
_KEY_VARIABLE = "EVALOG_SECRET_KEY"
OWNER_TOKEN_VARIABLE = "EVALOG_OWNER_TOKEN"
_SHORTEST_SECRET = 32


def _kept_secret(path: Path) -> str:
    """Made on first use. It appears whole or not at all, and of two processes that make it, one wins."""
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
        return _long_enough(path.read_text("utf-8"), str(path))
    except OSError as error:
        raise InvalidInputError(f"cannot use {path}: {error.strerror}") from None


def _long_enough(secret: str, source: str) -> str:
    if len(secret := secret.strip()) < _SHORTEST_SECRET:
        raise InvalidInputError(f"{source} must hold at least {_SHORTEST_SECRET} random characters")
    return secret


def owner_token(data_dir: Path) -> str:
    """Servers of one log share it through the environment."""
    if not (given := os.environ.get(OWNER_TOKEN_VARIABLE)):
        return _kept_secret(data_dir / TOKEN_FILE)
    if not re.fullmatch("[!-~]*", token := _long_enough(given, OWNER_TOKEN_VARIABLE)):
        raise InvalidInputError(f"{OWNER_TOKEN_VARIABLE} must be printable ASCII with no spaces")
    return token


def _key_id(key: bytes) -> str:
    return hash_of("key id", key.hex())[:8].hex()


def _binding(event: ConnectionSaved) -> bytes:
    """Ties the secrets to their settings, so that whoever can write to the log cannot redirect them."""
    return hash_of(event.name, event.type, event.configs)


class Vault:
    """Encrypts connections' secrets for the log. All the servers and workers of one log need the same key."""

    def __init__(self, data_dir: Path, catalog: Catalog) -> None:
        self._path = data_dir / KEY_FILE
        self._catalog = catalog
        given = os.environ.get(_KEY_VARIABLE)
        self._given = given and _long_enough(given, _KEY_VARIABLE)

    def _key_of(self, events: list[ConnectionSaved]) -> bytes:
        """This server's key, if it is the one that sealed these. One is made only when nothing needs another."""
        key = b""
        if self._given or self._path.exists() or not events:
            key = hash_of("key", self._given or _kept_secret(self._path))
        for event in events:
            if event.key_id != _key_id(key):
                raise ConflictError(
                    f"the connection {event.name!r} was saved with a key that this server lacks; copy the file "
                    f"{KEY_FILE} from the data directory of the server that saved it, or set {_KEY_VARIABLE} to "
                    "its content; if that key is lost, delete the connection and create it again"
                )
        return key

    def seal(self, event: ConnectionSaved, values: dict[str, str]) -> None:
        key = self._key_of(self._catalog.state.connections.all())
        event.secret_names, event.key_id = list(values), _key_id(key)
        event.sealed = bytes(Aead(key).encrypt(dumps(values).encode(), _binding(event)))

    def secrets_of(self, event: ConnectionSaved) -> dict[str, str]:
        try:
            values: dict[str, str] = loads(Aead(self._key_of([event])).decrypt(event.sealed, _binding(event)))
        except CryptoError:
            raise IntegrityError(f"the connection {event.name!r} has been altered in the log") from None
        return values

    def connection(self, name: str) -> Connection:
        event = self._catalog.current().connections.named(name)
        return make_connection(name, event.type, loads(event.configs), self.secrets_of(event))
