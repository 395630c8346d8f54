"""Recognises prompt flow's connection files, which people keep beside their flows with the keys filled in."""

import re
from pathlib import Path

_MOST_BYTES = 1 << 16
# Patterns rather than a parser, since a file with a syntax error still holds its key.
_KIND = re.compile(rb"""^(\xef\xbb\xbf)?["']?(type["']? *:|\$schema.*Connection)""", re.MULTILINE)
_SECRETS = re.compile(rb"""^(\xef\xbb\xbf)?["']?(api_key|secrets|configs)["']? *:""", re.MULTILINE)


def is_connection_file(path: Path) -> bool:
    if path.suffix.lower() not in (".yml", ".yaml"):
        return False
    with path.open("rb") as file:
        start = file.read(_MOST_BYTES)
    return bool(_KIND.search(start) and _SECRETS.search(start))
