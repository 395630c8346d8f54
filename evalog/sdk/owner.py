"""Finding the owner's token for the calls that need it."""

import hmac
import secrets
from pathlib import Path

from urllib3.util import parse_url

from evalog.schemas.api.access import Ownership
from evalog.schemas.api.owner import TOKEN_FILE, ownership_proof
from evalog.sdk.client import Client, current_client

_LOCALHOST = ("127.0.0.1", "::1")


def owner_client() -> Client:
    """Returns a client that sends EVALOG_TOKEN, or else the owner's token from the server's data directory.

    If neither is available, the client sends no token, and the server's refusal tells the user what to do.
    """
    client = current_client()
    if "Authorization" in client.headers or not (token := _read_owner_token(client)):
        return client
    return current_client(token)


def _read_owner_token(client: Client) -> str | None:
    """Reads the owner's token from the data directory that the server names, or returns None.

    Any program could be listening at the URL, so the token is returned only if the server proves that it already
    has that token.
    """
    challenge = secrets.token_hex(16)
    ownership = client.get("/access/ownership", Ownership, challenge=challenge)
    path = Path(ownership.data_dir) / TOKEN_FILE
    try:
        token = path.read_text("utf-8").strip() if path.is_file() else ""
    except (OSError, ValueError):
        return None
    url = parse_url(client.url)
    hosts = _LOCALHOST if url.host == "localhost" else [(url.host or "").strip("[]")]
    proofs = (
        ownership_proof(token=token, challenge=challenge, host=host, port=url.port or 80) for host in hosts
    )
    return (
        token
        if any(hmac.compare_digest(each.encode(), ownership.proof.encode()) for each in proofs)
        else None
    )
