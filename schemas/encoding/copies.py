"""The copy that a dataset keeps of a trace: whole at first, and after that only what has changed.

An extension is a JSON object with the fields of the trace that differ from the copy before it. A list, such as the
spans, is given as pieces. Each piece is a new item, or a pair [start, end] that stands for that slice of the earlier
list.
"""

from collections.abc import Iterable

import msgspec
from msgspec import Raw

from evalog.schemas.hashes import hash_of

# These fields hold objects, so a pair of numbers is never one of their items.
_LISTS = frozenset(("spans", "logs", "assessments", "documents", "tool_calls"))

_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_slice = msgspec.json.Decoder(tuple[int, int]).decode


def copy_hash(copy: str, extends: bytes = b"") -> bytes:
    """An extension's hash covers the copy that it extends, and so the whole trace."""
    return hash_of("copy", copy, extends.hex()) if extends else hash_of("copy", copy)


def extension(earlier: str, later: str) -> str | None:
    """Returns what turns one whole copy into another, or None if they say the same."""
    before = _fields(earlier)
    changed = {
        name: _pieces(_items(before.get(name, b"[]")), _items(value)) if name in _LISTS else value
        for name, value in _fields(later).items()
        if value != before.get(name)
    }
    return msgspec.json.encode(changed).decode() if changed else None


def _pieces(earlier: list[Raw], later: list[Raw]) -> list[Raw | list[int]]:
    places = {bytes(item): at for at, item in reversed(list(enumerate(earlier)))}
    pieces: list[Raw | list[int]] = []
    for item in later:
        last = pieces[-1] if pieces else None
        if isinstance(last, list) and earlier[last[1] : last[1] + 1] == [item]:
            last[1] += 1
        elif (at := places.get(bytes(item))) is not None:
            pieces.append([at, at + 1])
        else:
            pieces.append(item)
    return pieces


def extended(whole: str, extensions: Iterable[str]) -> str:
    """Applies extensions to a whole copy, oldest first."""
    fields = _fields(whole)
    lists: dict[str, list[Raw]] = {}
    for each in extensions:
        for name, value in _fields(each).items():
            if name not in _LISTS:
                fields[name] = value
                continue
            earlier = lists[name] if name in lists else _items(fields.get(name, b"[]"))
            lists[name] = []
            for piece in _items(value):
                lists[name] += earlier[slice(*_slice(piece))] if bytes(piece)[:1] == b"[" else [piece]
    return msgspec.json.encode({**fields, **lists}).decode()
