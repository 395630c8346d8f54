"""Encrypting the secrets of connections, with a key that is kept beside the log and never in it."""

import os

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from evalog.models.connections import Connection, make_connection
from evalog.schemas.errors import ConflictError, IntegrityError
from evalog.schemas.events.catalog import ConnectionSaved
from evalog.schemas.hashes import hash_of
from evalog.schemas.values import dumps, loads
from evalog.server.access.secret_files import kept_secret, long_enough
from evalog.server.connections.catalog import ConnectionCatalog
from evalog.streams.catalog.folding import Catalog
from evalog.streams.installation import Locations

KEY_FILE = "secret-key"
_KEY_VARIABLE = "EVALOG_SECRET_KEY"


def _key_id(key: bytes) -> str:
    return hash_of("key id", key.hex())[:8].hex()


def _binding(event: ConnectionSaved) -> bytes:
    """Ties the secrets to their settings, so that whoever can write to the log cannot redirect them."""
    return hash_of(event.name, event.type, event.configs)


class Vault:
    """Encrypts connections' secrets for the log. All the servers and workers of one log need the same key."""

    def __init__(self, locations: Locations, catalog: Catalog) -> None:
        self._path = locations.data_dir / KEY_FILE
        self._catalog = catalog
        given = os.environ.get(_KEY_VARIABLE)
        self._given = given and long_enough(given, _KEY_VARIABLE)

    def _key_of(self, events: list[ConnectionSaved]) -> bytes:
        """Returns this server's key, and raises if any of these connections was sealed with another.

        If the server has no key yet, one is made, but only while no connection needs an existing key.
        """
        key = b""
        if self._given or self._path.exists() or not events:
            key = hash_of("key", self._given or kept_secret(self._path))
        for event in events:
            if event.key_id != _key_id(key):
                raise ConflictError(
                    f"the connection {event.name!r} was saved with a key that this server lacks; copy the file "
                    f"{KEY_FILE} from the data directory of the server that saved it, or set {_KEY_VARIABLE} to "
                    "its content; if that key is lost, delete the connection and create it again"
                )
        return key

    def seal(self, event: ConnectionSaved, values: dict[str, str]) -> None:
        key = self._key_of(self._catalog.state[ConnectionCatalog].all())
        event.secret_names, event.key_id = list(values), _key_id(key)
        event.sealed = bytes(Aead(key).encrypt(dumps(values).encode(), _binding(event)))

    def secrets_of(self, event: ConnectionSaved) -> dict[str, str]:
        try:
            values: dict[str, str] = loads(Aead(self._key_of([event])).decrypt(event.sealed, _binding(event)))
        except CryptoError:
            raise IntegrityError(f"the connection {event.name!r} has been altered in the log") from None
        return values

    def connection(self, name: str) -> Connection:
        event = self._catalog.current()[ConnectionCatalog].named(name)
        return make_connection(name, event.type, loads(event.configs), self.secrets_of(event))
