"""Creating and revoking tokens, and changing grants."""

import re
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import get_args

from evalog.schemas.api import access as api
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.events.access import GrantChanged, Level, ServerRight, TokenCreated, TokenRevoked
from evalog.schemas.names import check_name, now_ms, parse_duration
from evalog.server.access.caller import Caller
from evalog.server.access.catalog import AccessCatalog
from evalog.server.access.logins import hash_token, new_token
from evalog.server.access.rights import ANY, OWNER, Rights
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog

# evalog itself acts under these names.
_RESERVED = (OWNER, "anonymous", "evalog", "alerts", "retention")
_PRINCIPAL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,127}")
_NAMESPACE = re.compile(r"\*|(?!\*\.)[^.@]+\.[^.@]+")


def _check_principal(name: str) -> str:
    if not _PRINCIPAL.fullmatch(name):
        raise InvalidInputError(f"a name has up to 128 letters, digits and _.@+-, unlike {name[:130]!r}")
    if name.lower() in _RESERVED:
        raise InvalidInputError(f"the name {name!r} is reserved")
    return name


def _check_grant(grant: api.Grant) -> None:
    if grant.namespace is not None and grant.experiment is not None:
        raise InvalidInputError("a grant is on a namespace or on an experiment, not on both")
    if grant.namespace is not None:
        if not _NAMESPACE.fullmatch(check_name(grant.namespace, "the namespace")):
            raise InvalidInputError(f"a namespace is CATALOG.SCHEMA, CATALOG.* or *, not {grant.namespace!r}")
        place, rights = "a namespace", get_args(Level)
    elif grant.experiment is not None:
        check_name(grant.experiment, "the experiment name")
        place, rights = "an experiment", ("read", "write", "manage")
    else:
        place, rights = "the server (no namespace or experiment was given)", get_args(ServerRight)
    if grant.right not in rights:
        raise InvalidInputError(f"the rights on {place} are {', '.join(rights)}, not {grant.right}")


@dataclass
class Administration(Service):
    _catalog: Catalog
    _caller: Caller
    _rights: Rights

    @property
    def _is_admin(self) -> bool:
        return "admin" in self._rights.on_server

    def _is_mine(self, item: api.TokenInfo | api.Grant) -> bool:
        return item.principal == self._rights.principal

    def _manages(self, grant: api.Grant) -> bool:
        if grant.namespace is not None:
            return self._rights.in_namespace("manage", grant.namespace)
        return (
            self._is_admin
            if grant.experiment is None
            else self._rights.in_experiment("manage", grant.experiment)
        )

    def tokens(self) -> list[api.TokenInfo]:
        return [
            each
            for each in self._catalog.current()[AccessCatalog].tokens()
            if self._is_admin or self._is_mine(each)
        ]

    def _token(self, token_id: str) -> api.TokenInfo:
        for token in self.tokens():
            if token.token_id == token_id:
                return token
        raise NotFoundError(f"there is no token {token_id!r}")

    def create_token(self, new: api.NewToken) -> api.IssuedToken:
        if (new.kind == "ingest") != bool(new.experiments):
            raise InvalidInputError(
                "an ingest token names the experiments that it sends to, and no other does"
            )
        experiments = [check_name(name, "the experiment name") for name in dict.fromkeys(new.experiments)]
        token, time = new_token(), now_ms()
        lifetime = parse_duration(new.expires_in) // timedelta(milliseconds=1) if new.expires_in else None
        event = TokenCreated(
            token_id=new.token_id or f"t-{uuid.uuid4().hex}",
            principal=_check_principal(new.principal),
            kind=new.kind,
            token_hash=hash_token(token),
            description=new.description,
            experiments=[ANY] if ANY in experiments else experiments,
            expires=None if lifetime is None else time + lifetime,
            time=time,
            actor=self._caller.actor,
        )
        self._catalog.submit(event)
        return api.IssuedToken(token, self._token(event.token_id))

    def revoke_token(self, token_id: str) -> api.TokenInfo:
        self._token(token_id)
        self._catalog.submit(TokenRevoked(token_id, time=now_ms(), actor=self._caller.actor))
        return self._token(token_id)

    def grants(self) -> list[api.Grant]:
        every = self._catalog.current()[AccessCatalog].grants()
        return [each for each in every if self._is_mine(each) or self._manages(each)]

    def change_grant(self, grant: api.Grant, granted: bool) -> None:
        """A grant that would have no effect is most likely mistyped, so it is refused."""
        _check_grant(grant)
        if not self._manages(grant):
            place = grant.namespace or grant.experiment
            raise self._rights.refusal(f"manage on {place!r}" if place else "the right admin")
        access = self._catalog.current()[AccessCatalog]
        if granted and not access.can_sign_in(_check_principal(grant.principal)):
            raise NotFoundError(
                f"{grant.principal} has no active token that grants apply to; create a person's or a service's first"
            )
        if not granted and grant not in access.grants():
            raise NotFoundError(f"{grant.principal} has no grant of {grant.describe()}")
        event = GrantChanged(
            principal=grant.principal,
            right=grant.right,
            namespace=grant.namespace,
            experiment=grant.experiment,
            granted=granted,
            time=now_ms(),
            actor=self._caller.actor,
        )
        self._catalog.submit(event)

    def audit(self) -> list[api.AuditEntry]:
        """The changes to the tokens and grants that the caller may see, newest first."""
        return [
            entry
            for entry in self._catalog.current()[AccessCatalog].audit[::-1]
            if self._is_admin
            or (entry.token and self._is_mine(entry.token))
            or (entry.grant and (self._is_mine(entry.grant) or self._manages(entry.grant)))
        ]
