"""The three-way comparison of one edit, value by value.

A record is compared as a flat set of values, each with a path: a top-level key of a field, such as "tags.team", or
"outputs" for outputs that have no keys. There are three sides: what the author saw, what they give ("mine"), and what
the record holds now ("theirs").
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from evalog.schemas.hashes import hash_of
from evalog.schemas.records import CONTENT_FIELDS
from evalog.schemas.values import JsonObject

# The hash of each value, by path. A path that is missing or has an empty hash has no value.
Hashes = dict[str, bytes]


class Comparison(NamedTuple):
    """The paths of an edit, by what happened to them."""

    # The author changed these, and nobody else gave them another value.
    clean: list[str]
    # Both changed these, and differently.
    contested: list[str]
    # The author only repeats what they saw, and someone else has changed these.
    outdated: list[str]


def field_of(path: str) -> str:
    return path.partition(".")[0]


def values_of(field: str, value: Any) -> JsonObject:
    """One field's values by path."""
    if isinstance(value, dict) and (value or field != "outputs"):
        return {f"{field}.{key}": item for key, item in value.items()}
    return {} if value is None else {field: value}


def hashes_of(values: JsonObject) -> Hashes:
    """For expectations and tags, these are the hashes that a ledger has."""
    return {path: hash_of(*path.split(".", 1), value) for path, value in values.items()}


def fields_from(values: JsonObject) -> JsonObject:
    """Puts values back into the four fields of a record."""
    fields: JsonObject = {field: {} for field in CONTENT_FIELDS}
    for path, value in values.items():
        field, dot, key = path.partition(".")
        if dot:
            fields[field][key] = value
    return fields | {"outputs": values.get("outputs", fields["outputs"] or None)}


def compare(seen: Hashes, mine: Hashes, theirs: Hashes, *, all_meant: bool = False) -> Comparison:
    """`mine` has every path that the edit speaks for. With `all_meant`, even one that repeats `seen` is an edit."""
    found = Comparison([], [], [])
    for path, given in mine.items():
        before, now = seen.get(path, b""), theirs.get(path, b"")
        if given != before or all_meant:
            (found.clean if now in (before, given) else found.contested).append(path)
        elif now != before:
            found.outdated.append(path)
    if any(_mixes_outputs(theirs, mine, paths) for paths in (found.clean, found.clean + found.contested)):
        # Outputs with keys and outputs without cannot be combined, so one side's must win as a whole.
        outputs = [path for path in mine if field_of(path) == "outputs"]
        found = Comparison(*([path for path in paths if path not in outputs] for paths in found))
        found.contested.extend(path for path in outputs if mine[path] != theirs.get(path, b""))
    return found


def _mixes_outputs(theirs: Hashes, mine: Hashes, applied: Iterable[str]) -> bool:
    merged = theirs | {path: mine[path] for path in applied}
    return bool(merged.get("outputs")) and any(merged[path] for path in merged if path.startswith("outputs."))
