"""Tokens and grants.

On the server's own machine, when it requires no login, these functions find the owner's token by themselves.
"""

import uuid
from collections.abc import Sequence
from datetime import timedelta
from urllib.parse import quote

from evalog.schemas.api.access import AuditEntry, Grant, Identity, IssuedToken, TokenInfo
from evalog.schemas.events.access import Right
from evalog.sdk.client import current_client, moment_text
from evalog.sdk.owner import owner_client


def whoami() -> Identity:
    """Returns who the server takes this client to be, and the rights that it has on the server."""
    return current_client().get("/access/identity", Identity)


def create_token(
    principal: str,
    *,
    service: bool = False,
    ingest: str | Sequence[str] = (),
    expires_in: timedelta | str | None = None,
    description: str = "",
) -> IssuedToken:
    """Creates a token that has the grants of `principal`, which is a name that you choose.

    The result's `.token` is the only copy of the token. With `ingest`, the token can only send traces and feedback
    to those experiments, or to any experiment with "*".
    """
    new = {
        "principal": principal,
        "kind": "ingest" if ingest else "service" if service else "person",
        "experiments": [ingest] if ingest and isinstance(ingest, str) else list(ingest),
        "expires_in": moment_text(expires_in),
        "description": description,
        "token_id": f"t-{uuid.uuid4().hex}",
    }
    return owner_client().post("/access/tokens", IssuedToken, new)


def list_tokens() -> list[TokenInfo]:
    """Returns your tokens, including revoked and expired ones. An admin gets everyone's."""
    return owner_client().get("/access/tokens", list[TokenInfo])


def revoke_token(token_id: str) -> TokenInfo:
    """Ends a token on every server."""
    return owner_client().call("DELETE", f"/access/tokens/{quote(token_id, safe='')}", TokenInfo)


def add_grant(
    principal: str, right: Right, *, namespace: str | None = None, experiment: str | None = None
) -> Grant:
    """Gives `principal` a right on a namespace or an experiment.

    With neither of those, the right is on the server as a whole, such as "run_code".
    """
    grant = Grant(principal=principal, right=right, namespace=namespace, experiment=experiment)
    owner_client().post("/access/grants", type(None), grant)
    return grant


def remove_grant(
    principal: str, right: Right, *, namespace: str | None = None, experiment: str | None = None
) -> Grant:
    """Takes back a grant. The arguments must be those that it was added with."""
    grant = Grant(principal=principal, right=right, namespace=namespace, experiment=experiment)
    owner_client().post("/access/grants/remove", type(None), grant)
    return grant


def list_grants() -> list[Grant]:
    """Returns your own grants, and the grants on whatever you manage."""
    return owner_client().get("/access/grants", list[Grant])


def access_audit() -> list[AuditEntry]:
    """Returns every change to the tokens and grants that you can list, newest first."""
    return owner_client().get("/access/audit", list[AuditEntry])
