"""Writes an app's values as the attributes of a span. Nothing here raises, or advances or changes a value."""

import dataclasses
import math
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from typing import Any

from evalog.models.connections import Connection
from evalog.schemas.limits import MIB
from evalog.schemas.values import JsonObject, dumps
from evalog.user_code.plain import simplified, to_plain

# A stream may never end, so only this many characters of it are kept.
_MOST_STREAM_LENGTH = 8 * MIB
# About what Python spends on keeping one more string in a list.
_PIECE_OVERHEAD = 64
# These bound the time that recording a value takes. Objects that refer to each other are written out once for each
# path to them, so even a few of them could otherwise take hours.
_MOST_MEMBERS = 1_000_000
_MOST_ARRAY_ELEMENTS = 100_000


def value_attributes(side: str, value: Any) -> JsonObject:
    """Returns the attributes that record a value as a span's "input" or "output", as `side` says."""
    return _attributes(side, *_written(value))


def call_attributes(inputs: JsonObject, kind: str = "CHAIN") -> JsonObject:
    """Returns the attributes that a span starts with: its kind and its inputs."""
    return {"openinference.span.kind": kind} | value_attributes("input", inputs)


class Pieces:
    """What a generator has yielded. Each piece is written down at once, since the app may change it later."""

    def __init__(self) -> None:
        self._kept: list[str] = []
        # The places of the pieces that were not text, and so are kept as JSON.
        self._as_json: set[int] = set()
        self._room = _MOST_STREAM_LENGTH
        self._left_out = 0

    def __bool__(self) -> bool:
        return bool(self._kept)

    def add(self, piece: Any) -> None:
        if self._room < 0:
            self._left_out += 1
            return
        if type(piece) is not str:
            piece, is_text = _written(piece)
            if not is_text:
                self._as_json.add(len(self._kept))
        self._kept.append(piece)
        self._room -= len(piece) + _PIECE_OVERHEAD

    def attributes(self) -> JsonObject:
        """Records the pieces as a span's output: as one string if all are text, and otherwise as a list."""
        pieces = self._kept
        if self._left_out:
            pieces = [*pieces, f"[{self._left_out} more pieces were not recorded]"]
        if not self._as_json:
            return value_attributes("output", "".join(pieces))
        items = (each if at in self._as_json else dumps(to_plain(each)) for at, each in enumerate(pieces))
        return _attributes("output", f"[{','.join(items)}]", False)


def _attributes(side: str, text: str, is_text: bool) -> JsonObject:
    return {f"{side}.value": text, f"{side}.mime_type": "text/plain" if is_text else "application/json"}


def _written(value: Any) -> tuple[str, bool]:
    """Returns a string as it is and anything else as JSON, and says whether it was a string."""
    try:
        plain = to_plain(value, simplify=_as_shown, room=[_MOST_MEMBERS])
        return (plain, True) if isinstance(plain, str) else (dumps(plain), False)
    except Exception:  # Another thread may be changing the value, for one.
        return _placeholder(value), True


def _placeholder(value: Any) -> str:
    return f"<{type(value).__name__}>"


def _as_shown(value: Any) -> Any:
    """Converts a value one step towards JSON, leaving out what its repr would hide."""
    try:
        if isinstance(value, Connection):
            return repr(value)
        if isinstance(value, Iterator | AsyncIterator | Awaitable):
            return _placeholder(value)
        if hasattr(type(value), "tolist") and math.prod(getattr(value, "shape", ())) > _MOST_ARRAY_ELEMENTS:
            return f"<{type(value).__name__} of shape {tuple(value.shape)}>"
        if hasattr(type(value), "__pydantic_serializer__") and hasattr(type(value), "model_dump"):
            return _without_hidden_fields(value, value.model_dump(by_alias=False, warnings=False))
        if dataclasses.is_dataclass(type(value)):
            return {each.name: getattr(value, each.name) for each in dataclasses.fields(value) if each.repr}
        try:
            return simplified(value)
        except TypeError:
            return repr(value)
    except Exception:  # Converting a value calls its methods, which may raise.
        return _placeholder(value)


def _without_hidden_fields(value: Any, dumped: Any) -> Any:
    """Removes the fields marked `repr=False`, at any depth, from what Pydantic made of `value`."""
    kind = type(value)
    if getattr(kind, "__pydantic_root_model__", False):
        return _without_hidden_fields(value.root, dumped)
    if isinstance(dumped, list | tuple) and isinstance(value, list | tuple) and len(value) == len(dumped):
        return list(map(_without_hidden_fields, value, dumped))
    if not isinstance(dumped, dict):
        return dumped
    if isinstance(value, Mapping):
        members = dict(value.items())
        return {key: _without_hidden_fields(members.get(key), item) for key, item in dumped.items()}
    fields: dict[str, Any] = {}
    for declared in ("__dataclass_fields__", "model_fields", "model_computed_fields"):
        fields |= getattr(kind, declared, {})
    # A computed field is not read again, since that would run the app's code.
    members = getattr(value, "__dict__", None) or {name: getattr(value, name, None) for name in fields}
    members = members | (getattr(value, "__pydantic_extra__", None) or {})
    return {
        name: _without_hidden_fields(members.get(name), item)
        for name, item in dumped.items()
        if name not in fields or fields[name].repr
    }
