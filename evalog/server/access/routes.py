"""Routes for identity, tokens, grants and their audit."""

from typing import Annotated, get_args

from litestar.params import Parameter

from evalog.schemas.api import access as api
from evalog.schemas.events.access import Level
from evalog.server.access.administration import Administration
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.access.secret_files import OwnershipProver
from evalog.server.http.routes import API, AnyRequest, Routes

routes = Routes(f"{API}/access", tags=["access"])


@routes.get("/identity", access=Access.INGEST, description="Who the server takes the caller for.")
def get_identity(caller: Caller) -> api.Identity:
    rights = caller.rights
    return api.Identity(
        name=caller.actor.name,
        verified=caller.actor.verified,
        rights=sorted(rights.on_server),
        sends_to=[*rights.ingest],
        creates_datasets=rights.creates_datasets,
        namespaces={name: list(get_args(Level)[:rank]) for name, rank in rights.namespaces.items()},
        experiments={name: list(get_args(Level)[:rank]) for name, rank in rights.experiments.items()},
    )


@routes.get(
    "/ownership",
    access=Access.CONFIGURE,
    description="Lets a client on this machine check that a token is this server's.",
)
def prove_ownership(
    ownership: OwnershipProver,
    request: AnyRequest,
    challenge: Annotated[str, Parameter(pattern="^[0-9a-f]{32}$")],
) -> api.Ownership:
    host, port = request.scope["server"] or ("", 0)
    return ownership.prove(challenge, host, port or 0)


@routes.get("/tokens", access=Access.SIGNED_IN, description="The caller's own or, for an admin, all.")
def list_tokens(administration: Administration) -> list[api.TokenInfo]:
    return administration.tokens()


@routes.post("/tokens", access=Access.ADMIN, description="Only this reply holds the token.")
def create_token(administration: Administration, data: api.NewToken) -> api.IssuedToken:
    return administration.create_token(data)


@routes.delete("/tokens/{token_id:str}", access=Access.SIGNED_IN)
def revoke_token(administration: Administration, token_id: str) -> api.TokenInfo:
    return administration.revoke_token(token_id)


@routes.get(
    "/grants", access=Access.SIGNED_IN, description="The caller's own, and those on what the caller manages."
)
def list_grants(administration: Administration) -> list[api.Grant]:
    return administration.grants()


@routes.post("/grants", access=Access.SIGNED_IN)
def add_grant(administration: Administration, data: api.Grant) -> None:
    administration.change_grant(data, granted=True)


@routes.post("/grants/remove", access=Access.SIGNED_IN)
def remove_grant(administration: Administration, data: api.Grant) -> None:
    administration.change_grant(data, granted=False)


@routes.get(
    "/audit", access=Access.SIGNED_IN, description="Changes to the tokens and grants in view, newest first."
)
def read_audit(administration: Administration) -> list[api.AuditEntry]:
    return administration.audit()
