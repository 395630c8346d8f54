"""Turns what user code returns into plain JSON values. Workers load this module, so keep its imports few."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from evalog.schemas.limits import MAX_DEPTH

# Python refuses to write a whole number of more than 4,300 digits in decimal.
_MOST_BITS = 14_000
# Copying a list or an object takes about as long as copying this many members.
_CONTAINER_COST = 10


def to_plain(
    value: Any,
    *,
    strict: bool = False,
    simplify: Callable[[Any], Any] | None = None,
    room: list[int] | None = None,
    above: tuple[int, ...] = (),
) -> Any:
    """Returns a copy of `value` that any JSON encoder accepts. NaN and infinity become None.

    A value with no JSON form raises TypeError when `strict`, and otherwise becomes its repr. A whole number
    that is too long to write becomes hexadecimal text. `simplify` takes the place of `simplified`.
    `room` holds how many more members of lists and objects may be copied; one that does not fit becomes a note.
    `above` has the ids of the values that hold this one, so that a cycle is noticed.
    """
    kind = type(value)
    if kind is str:
        return value if value.isascii() else _whole_characters(value)
    if value is None or kind is bool:
        return value
    if kind is int:
        return value if strict or value.bit_length() < _MOST_BITS else hex(value)
    if kind is float:
        return value if math.isfinite(value) else None
    if len(above) > MAX_DEPTH or id(value) in above:
        if strict:
            raise TypeError(f"it is nested more than {MAX_DEPTH} levels deep")
        return "…"
    above += (id(value),)
    is_object = kind is dict
    if is_object or issubclass(kind, list | tuple):
        if room:
            if (needed := len(value) + _CONTAINER_COST) > room[0]:
                return f"[{len(value)} items were not recorded]"
            room[0] -= needed
        # Most members are plain text, which is quicker to check here than in a call.
        items = [
            item
            if type(item) is str and item.isascii()
            else to_plain(item, strict=strict, simplify=simplify, room=room, above=above)
            for item in (value.values() if is_object else value)
        ]
        if not is_object:
            return items
        keys = [key if type(key) is str and key.isascii() else _key(key, simplify) for key in value]
        return dict(zip(keys, items, strict=True))
    try:
        simpler = (simplify or simplified)(value)
    except TypeError:
        if strict:
            raise
        simpler = repr(value)
    return to_plain(simpler, strict=strict, simplify=simplify, room=room, above=above)


def _whole_characters(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _key(key: Any, simplify: Callable[[Any], Any] | None) -> str:
    if isinstance(key, bool) or key is None:
        return {True: "true", False: "false", None: "null"}[key]
    return str(to_plain(key, simplify=simplify))


def simplified(value: Any) -> Any:
    """Converts a value one step towards JSON. Types are recognised by their attributes, to import no library."""
    kind = type(value)
    if hasattr(kind, "__members__"):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    for builtin in (int, float):
        if isinstance(value, builtin):
            return builtin(value)
    if isinstance(value, Mapping):
        return dict(value.items())
    for method in ("tolist", "model_dump", "isoformat"):
        if hasattr(kind, method):
            return getattr(value, method)()
    for fields in ("__dataclass_fields__", "__struct_fields__"):
        if hasattr(kind, fields):
            return {name: getattr(value, name) for name in getattr(kind, fields)}
    if kind.__module__ in ("decimal", "uuid") or hasattr(kind, "__fspath__"):
        return str(value)
    raise TypeError(f"JSON cannot hold a {kind.__name__}")


def as_number(value: Any) -> int | float | None:
    """Returns a bool, int or float, numpy's included, as a Python number. Returns None for anything else."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, int):
        return int(value)
    return float(value) if isinstance(value, float) else None


def named_parts(name: str, output: Any) -> dict[str, Any]:
    """Returns the values in an output that may be scores: the members of an object, or else the output itself."""
    return (
        {f"{name}.{key}": part for key, part in output.items()}
        if isinstance(output, dict)
        else {name: output}
    )


def describe_error(error: BaseException) -> str:
    name = type(error).__name__
    return _whole_characters(f"{name}: {text}" if (text := str(error)) else name)
