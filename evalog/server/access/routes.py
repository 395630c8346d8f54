"""Routes for identity, tokens, grants and their audit."""

from typing import Annotated, Any, get_args

from litestar import Request, Router
from litestar.params import Parameter

from evalog.schemas.api import access as api
from evalog.schemas.api.owner import ownership_proof
from evalog.schemas.events.access import Level
from evalog.server.access.administration import Administration
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import delete, get, post
from evalog.server.wiring import Services


@get("/identity", access=Access.INGEST, description="Who the server takes the caller for.")
def get_identity(caller: Caller) -> api.Identity:
    rights = caller.rights
    return api.Identity(
        caller.actor.name,
        caller.actor.verified,
        sorted(rights.on_server),
        [*rights.ingest],
        creates_datasets=any(rights.in_namespace("create", name) for name in rights.namespaces),
    )


@get(
    "/levels",
    access=Access.DATA,
    description="What the caller may do in the experiment, or else the namespace.",
)
def list_levels(caller: Caller, namespace: str = "", experiment: str | None = None) -> list[Level]:
    test = caller.rights.in_namespace if experiment is None else caller.rights.in_experiment
    return [level for level in get_args(Level) if test(level, experiment or namespace)]


@get(
    "/ownership",
    access=Access.CONFIGURE,
    description="Lets a client on this machine check that a token is this server's.",
)
def prove_ownership(
    services: Services,
    request: Request[Any, Any, Any],
    challenge: Annotated[str, Parameter(pattern="^[0-9a-f]{32}$")],
) -> api.Ownership:
    host, port = request.scope["server"] or ("", 0)
    proof = ownership_proof(services.owner_token, challenge, host, port or 0)
    return api.Ownership(str(services.installation.data_dir.resolve()), proof)


@get("/tokens", access=Access.SIGNED_IN, description="The caller's own or, for an admin, all.")
def list_tokens(services: Services, caller: Caller) -> list[api.TokenInfo]:
    return Administration(services.catalog, caller).tokens()


@post("/tokens", access=Access.ADMIN, description="Only this reply holds the token.")
def create_token(services: Services, caller: Caller, data: api.NewToken) -> api.IssuedToken:
    return Administration(services.catalog, caller).create_token(data)


@delete("/tokens/{token_id:str}", access=Access.SIGNED_IN)
def revoke_token(services: Services, caller: Caller, token_id: str) -> api.TokenInfo:
    return Administration(services.catalog, caller).revoke_token(token_id)


@get(
    "/grants", access=Access.SIGNED_IN, description="The caller's own, and those on what the caller manages."
)
def list_grants(services: Services, caller: Caller) -> list[api.Grant]:
    return Administration(services.catalog, caller).grants()


@post("/grants", access=Access.SIGNED_IN)
def add_grant(services: Services, caller: Caller, data: api.Grant) -> None:
    Administration(services.catalog, caller).change_grant(data, granted=True)


@post("/grants/remove", access=Access.SIGNED_IN)
def remove_grant(services: Services, caller: Caller, data: api.Grant) -> None:
    Administration(services.catalog, caller).change_grant(data, granted=False)


@get("/audit", access=Access.SIGNED_IN, description="Changes to the tokens and grants in view, newest first.")
def read_audit(services: Services, caller: Caller) -> list[api.AuditEntry]:
    return Administration(services.catalog, caller).audit()


router = Router(
    "/access",
    tags=["access"],
    route_handlers=[
        *(get_identity, list_levels, prove_ownership, list_tokens, create_token, revoke_token),
        *(list_grants, add_grant, remove_grant, read_audit),
    ],
)
