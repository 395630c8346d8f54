"""The catalog's tokens and grants, and the record of every change to them."""

from msgspec.structs import replace

from evalog.schemas.api.access import AuditEntry, Grant, TokenInfo
from evalog.schemas.errors import AlreadyExistsError, NotFoundError
from evalog.schemas.events.access import AccessEvent, GrantChanged, TokenCreated, TokenRevoked
from evalog.schemas.events.base import Actor
from evalog.schemas.names import to_datetime
from evalog.server.access.rights import LOCAL_RIGHTS, OWNER, OWNERS_RIGHTS, Rights
from evalog.streams.catalog.state import CatalogState, Effect, Section, no_effect


def principal_of(actor: Actor) -> str | None:
    """The name that grants are given to, or None for an actor whose name was only claimed."""
    return actor.name if actor.verified else None


class AccessCatalog(Section):
    events = (TokenCreated, TokenRevoked, GrantChanged)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._tokens: dict[str, TokenInfo] = {}
        self._token_ids: dict[bytes, str] = {}
        self._grants: dict[Grant, None] = {}
        self._rights: dict[str, Rights] = {}
        # Every change to a token or a grant, oldest first.
        self.audit: list[AuditEntry] = []

    def tokens(self) -> list[TokenInfo]:
        return list(self._tokens.values())

    def token_with_hash(self, token_hash: bytes) -> TokenInfo | None:
        return self._tokens.get(self._token_ids.get(token_hash, ""))

    def grants(self) -> list[Grant]:
        return list(self._grants)

    def rights_with(self, token: TokenInfo) -> Rights:
        if token.kind == "ingest":
            return Rights(token.principal, ingest=tuple(token.experiments))
        return self._rights.get(token.principal) or Rights(token.principal)

    def can_sign_in(self, principal: str | None) -> bool:
        return principal in (None, OWNER) or any(
            token.principal == principal and token.kind != "ingest" and token.status == "active"
            for token in self.tokens()
        )

    def rights_of(self, principal: str | None) -> Rights:
        """What a rule or an alert may do in its owner's name. The owner is None if it was made without a token."""
        if principal is None:
            return LOCAL_RIGHTS
        if principal == OWNER:
            return OWNERS_RIGHTS
        return (self._rights.get(principal) if self.can_sign_in(principal) else None) or Rights(principal)

    def decide(self, event: AccessEvent) -> Effect:
        if isinstance(event, TokenCreated):
            return self._create(event)
        return self._revoke(event) if isinstance(event, TokenRevoked) else self._change_grant(event)

    def _create(self, event: TokenCreated) -> Effect:
        if event.token_id in self._tokens:
            raise AlreadyExistsError(
                f"the token {event.token_id} was made but its reply was lost; revoke it and create another"
            )
        token = TokenInfo(
            token_id=event.token_id,
            principal=event.principal,
            kind=event.kind,
            description=event.description,
            experiments=event.experiments,
            create_time=to_datetime(event.time),
            created_by=event.actor.name,
            expire_time=None if event.expires is None else to_datetime(event.expires),
        )

        def create() -> None:
            self._tokens[token.token_id] = token
            self._token_ids[event.token_hash] = token.token_id
            self.audit.append(AuditEntry(token.create_time, token.created_by, "create_token", token=token))

        return create

    def _revoke(self, event: TokenRevoked) -> Effect:
        if (old := self._tokens.get(event.token_id)) is None:
            raise NotFoundError(f"there is no token {event.token_id!r}")
        time = to_datetime(event.time)

        def revoke() -> None:
            self._tokens[old.token_id] = token = replace(old, revoke_time=time)
            self.audit.append(AuditEntry(time, event.actor.name, "revoke_token", token=token))

        return no_effect if old.revoke_time else revoke

    def _change_grant(self, event: GrantChanged) -> Effect:
        grant = Grant(event.principal, event.right, namespace=event.namespace, experiment=event.experiment)

        def change() -> None:
            if event.granted:
                self._grants[grant] = None
            else:
                del self._grants[grant]
            theirs = (each for each in self._grants if each.principal == grant.principal)
            self._rights[grant.principal] = Rights.of(grant.principal, theirs)
            self.audit.append(
                AuditEntry(
                    to_datetime(event.time),
                    event.actor.name,
                    "add_grant" if event.granted else "remove_grant",
                    grant=grant,
                )
            )

        return no_effect if event.granted == (grant in self._grants) else change
