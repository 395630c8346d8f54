"""Recognises prompt flow's connection files, which people keep beside their flows with the keys filled in."""

import re
from pathlib import Path

_MOST_BYTES = 1 << 16
# The files are matched with patterns and not parsed, since one with a syntax error still holds its key.
_KIND = re.compile(rb"""^(\xef\xbb\xbf)?["']?(type["']? *:|\$schema.*Connection)""", re.MULTILINE)
_SECRETS = re.compile(rb"""^(\xef\xbb\xbf)?["']?(api_key|secrets|configs)["']? *:""", re.MULTILINE)


def _is_yaml(name: str) -> bool:
    return name.lower().endswith((".yml", ".yaml"))


def holds_connection(name: str, content: bytes) -> bool:
    start = content[:_MOST_BYTES]
    return _is_yaml(name) and bool(_KIND.search(start) and _SECRETS.search(start))


def is_connection_file(path: Path) -> bool:
    if not _is_yaml(path.name):
        return False
    with path.open("rb") as file:
        return holds_connection(path.name, file.read(_MOST_BYTES))
