"""Checking a merged change against what has happened to its record since the server merged it.

The server merges an edit with the record that it finds, and appends the result. Another commit may get into the log
in between. These functions then decide, by hashes alone, whether the two touch the same values.
"""

from msgspec.structs import replace

from evalog.projections.datasets.rows import Ledger
from evalog.schemas.events.datasets import RecordChange


def hash_at(holder: Ledger | RecordChange, path: str) -> bytes:
    """The hash of "inputs", "outputs", or a key such as "tags.team". It is empty if there is no such value."""
    field, _, key = path.partition(".")
    if field == "expectations":
        return holder.expectation_hashes.get(key, b"")
    if field == "tags":
        return holder.tag_hashes.get(key, b"")
    return holder.inputs_hash if field == "inputs" else holder.outputs_hash


def contested(ledger: Ledger, change: RecordChange, expected: dict[str, bytes]) -> list[str]:
    """The edited values that are now neither what the server found nor what the change would make them."""
    return [
        path
        for path, found in expected.items()
        if hash_at(ledger, path) not in (found, hash_at(change, path))
    ]


def narrowed(change: RecordChange, expected: dict[str, bytes]) -> RecordChange:
    """The change without the values that it only repeats, so that it undoes nobody's work."""
    keys: dict[str, dict[str, bytes]] = {"expectations": {}, "tags": {}}
    for path in expected:
        field, dot, key = path.partition(".")
        if dot:
            keys[field][key] = hash_at(change, path)
    return replace(
        change,
        inputs_hash=change.inputs_hash if "inputs" in expected else b"",
        outputs_hash=change.outputs_hash if "outputs" in expected else b"",
        expectation_hashes=keys["expectations"],
        replace_expectations=False,
        tag_hashes=keys["tags"],
        replace_tags=False,
    )
