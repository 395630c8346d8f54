"""Tokens and grants. On the server's machine, with no login required, these find the owner's token themselves."""

import uuid
from collections.abc import Sequence
from datetime import timedelta
from urllib.parse import quote

from evalog.schemas.api.access import AuditEntry, Grant, Identity, IssuedToken, TokenInfo
from evalog.schemas.events.access import Right
from evalog.sdk.client import current_client, moment_text
from evalog.sdk.owner import owner_client


def whoami() -> Identity:
    """Who the server takes this client for, and its rights on the server."""
    return current_client().get("/access/identity", Identity)


def create_token(
    principal: str,
    *,
    service: bool = False,
    ingest: str | Sequence[str] = (),
    expires_in: timedelta | str | None = None,
    description: str = "",
) -> IssuedToken:
    """Only the result's `.token` ever holds the token. It has the grants of `principal`, a name that you choose.

    With `ingest`, it can only send traces and feedback to those experiments, or to any with "*".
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
    """Your own or, for an admin, all; revoked and expired ones too."""
    return owner_client().get("/access/tokens", list[TokenInfo])


def revoke_token(token_id: str) -> TokenInfo:
    return owner_client().call("DELETE", f"/access/tokens/{quote(token_id, safe='')}", TokenInfo)


def add_grant(
    principal: str, right: Right, *, namespace: str | None = None, experiment: str | None = None
) -> Grant:
    """With neither a namespace nor an experiment, the right is one on the server, such as "run_code"."""
    owner_client().post("/access/grants", type(None), grant := Grant(principal, right, namespace, experiment))
    return grant


def remove_grant(
    principal: str, right: Right, *, namespace: str | None = None, experiment: str | None = None
) -> Grant:
    owner_client().post(
        "/access/grants/remove", type(None), grant := Grant(principal, right, namespace, experiment)
    )
    return grant


def list_grants() -> list[Grant]:
    """Your own, and those on whatever you manage."""
    return owner_client().get("/access/grants", list[Grant])


def access_audit() -> list[AuditEntry]:
    """Every change to the tokens and grants that you can list, newest first."""
    return owner_client().get("/access/audit", list[AuditEntry])
