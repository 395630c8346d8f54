"""Tells by its name whether a setting or an environment variable holds a secret."""

import re

_SECRET = re.compile(
    r"(key|token|secret|passw(or)?d|credentials?|connection_?string)(?![a-z])", re.IGNORECASE
)
# Names such as token_url and key_vault_name say where a secret is, and do not hold one.
_ABOUT_A_SECRET = re.compile(
    r"[_.-](url|uri|endpoint|name|path|file|dir|id|type|header|limit|count|field|column)$", re.IGNORECASE
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET.search(name)) and not _ABOUT_A_SECRET.search(name)
