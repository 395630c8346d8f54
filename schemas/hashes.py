"""The hash recipe, format 1. Stored histories depend on every byte of it; docs/guarantees.md spells it out."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import msgspec

from evalog.schemas.values import JsonObject

HASH_FORMAT = 1
DIGEST_MODULUS = 1 << 128

_canonical = msgspec.json.Encoder(order="sorted").encode


def hash_of(*items: Any) -> bytes:
    """SHA-256 of the items as one compact JSON array with sorted keys."""
    return sha256(_canonical(items)).digest()


def key_hashes(field: str, values: JsonObject) -> dict[str, bytes]:
    return {key: sha256(_canonical((field, key, value))).digest() for key, value in values.items()}


# Setting outputs to null clears them.
NO_OUTPUTS = hash_of("outputs", None)


def content_hash(value_hashes: Iterable[bytes]) -> bytes:
    """The hash of a record's content. Each value's hash covers its field and key, so order says nothing."""
    return sha256(b"".join(sorted(value_hashes))).digest()


def digest_term(content: bytes) -> int:
    """What a record adds to its dataset's digest. A removed record has no content and adds nothing."""
    return int.from_bytes(content[:16])


def format_digest(total: int) -> str:
    return f"{total % DIGEST_MODULUS:032x}"


def user_hash(trace_id: str, user_id: str) -> bytes:
    """Differs from trace to trace, so that it does not tell which records are of one user."""
    return hash_of("user", trace_id, user_id)


def first_chain(dataset_id: str) -> str:
    return hash_of("chain", HASH_FORMAT, dataset_id).hex()


def part_hash(data: bytes, scope: str = "") -> str:
    """Binds a part to the `scope` it was checked for, so that it cannot be claimed for another."""
    return scoped_hash(sha256(data).digest(), scope)


def scoped_hash(digest: bytes, scope: str) -> str:
    return sha256(scope.encode() + b"\0" + digest).hexdigest()
