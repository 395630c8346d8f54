"""What a server and its clients agree on about the owner's token."""

import hmac

TOKEN_FILE = "owner-token"


def ownership_proof(token: str, challenge: str, host: str, port: int) -> str:
    """Shows that the server at this address has the token. One that relays the challenge has another address."""
    return hmac.new(token.encode(), f"{challenge} {host} {port}".encode(), "sha256").hexdigest()
