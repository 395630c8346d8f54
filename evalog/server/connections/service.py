"""Connections. Secrets come in clear from an admin, and leave only encrypted."""

import re
import uuid
from dataclasses import dataclass

from nacl.exceptions import CryptoError
from nacl.public import PublicKey, SealedBox

from evalog.models.connections import make_connection
from evalog.models.secret_names import is_secret_name
from evalog.schemas.api import access as api
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.catalog import ConnectionDeleted, ConnectionSaved
from evalog.schemas.names import check_name, now_ms, to_datetime
from evalog.schemas.values import JsonObject, dumps, encode_exactly, loads
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.server.connections.catalog import ConnectionCatalog
from evalog.server.connections.vault import Vault
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog

_URL_WITH_PASSWORD = re.compile(r"\w+://[^/@\s]*:[^/@\s]*@")


def _info(event: ConnectionSaved) -> api.ConnectionInfo:
    return api.ConnectionInfo(
        name=event.name,
        type=event.type,
        configs=loads(event.configs),
        secrets=event.secret_names,
        update_time=to_datetime(event.time),
        updated_by=event.actor.name,
    )


def _present(values: JsonObject) -> JsonObject:
    return {key: value for key, value in values.items() if value is not None}


@dataclass
class Connections(Service):
    _catalog: Catalog
    _vault: Vault
    _rights: Rights

    def _require_use(self) -> None:
        """A caller with a token sees the settings of connections only if they may use connections."""
        if self._rights.principal is not None:
            self._rights.require("run_code")

    def all(self) -> list[api.ConnectionInfo]:
        self._require_use()
        return [_info(each) for each in self._catalog.current()[ConnectionCatalog].all()]

    def get(self, name: str) -> api.ConnectionInfo:
        self._require_use()
        return _info(self._catalog.current()[ConnectionCatalog].named(name))

    def create(self, caller: Caller, new: api.NewConnection) -> api.ConnectionInfo:
        self._catalog.current()
        check_name(new.name, "the connection's name")
        return self._save(caller, new.connection_id or uuid.uuid4().hex, 1, new)

    def update(self, caller: Caller, update: api.ConnectionUpdate) -> api.ConnectionInfo:
        old = self._catalog.current()[ConnectionCatalog].named(update.name)
        secrets = {**self._vault.secrets_of(old), **update.secrets}
        configs = loads(old.configs) | update.configs
        # A key that is a secret stays one, however its new value is given.
        secrets |= {key: configs.pop(key) for key in secrets.keys() & configs.keys()}
        return self._save(
            caller,
            old.connection_id,
            old.revision + 1,
            api.NewConnection(name=old.name, type=old.type, configs=configs, secrets=secrets),
        )

    def _save(
        self, caller: Caller, connection_id: str, revision: int, given: api.NewConnection
    ) -> api.ConnectionInfo:
        # The type decides which keys are secrets, wherever the request put them.
        made = make_connection(given.name, given.type, _present(given.configs), _present(given.secrets))
        if shown := sorted(_present(given.secrets).keys() & made.configs.keys()):
            raise InvalidInputError(
                f"{shown[0]} is a setting, which is stored in clear, and cannot be a secret"
            )
        # A custom connection's type says nothing about its keys, so their names decide.
        for key in [
            key for key, value in made.configs.items() if is_secret_name(key) and isinstance(value, str)
        ]:
            made.secrets[key] = made.configs.pop(key)
        for key, value in made.configs.items():
            if isinstance(value, str) and _URL_WITH_PASSWORD.match(value):
                raise InvalidInputError(
                    f"{key} holds a password, and settings are stored in clear; use a secret"
                )
        configs = encode_exactly(_present(made.configs), "configs").decode()
        event = ConnectionSaved(
            connection_id=connection_id,
            revision=revision,
            name=given.name,
            type=given.type,
            configs=configs,
            secret_names=[],
            key_id="",
            sealed=b"",
            time=now_ms(),
            actor=caller.actor,
        )
        self._vault.seal(event, _present(made.secrets))
        return _info(self._catalog.submit(event)[ConnectionCatalog].named(given.name))

    def delete(self, caller: Caller, name: str) -> None:
        connection_id = self._catalog.current()[ConnectionCatalog].named(name).connection_id
        self._catalog.submit(ConnectionDeleted(connection_id, time=now_ms(), actor=caller.actor))

    def sealed(self, request: api.SecretsRequest) -> api.SealedConnection:
        """Gives the secrets to a caller who runs a flow, encrypted so that a proxy or a log cannot read them."""
        event = self._catalog.current()[ConnectionCatalog].named(request.name)
        secrets = dumps(self._vault.secrets_of(event)).encode()
        try:
            return api.SealedConnection(
                _info(event), SealedBox(PublicKey(request.public_key)).encrypt(secrets)
            )
        except CryptoError:
            raise InvalidInputError("public_key is not a usable X25519 key") from None
