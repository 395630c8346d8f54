"""The recipe of a run's seal. Stored runs depend on every byte of it; docs/guarantees.md spells it out."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import msgspec

from evalog.schemas.events.runs import EncodedLine, LineContent
from evalog.schemas.hashes import hash_of
from evalog.schemas.settings.runs import SealedRunV1
from evalog.schemas.values import JsonObject

SEAL_FORMAT = 1


def line_content_hash(content: LineContent) -> bytes:
    """Compact JSON has no line break, and the one text that may have some comes last."""
    return sha256(
        f"{content.inputs}\n{content.outputs}\n{content.details}\n{content.error}".encode()
    ).digest()


def line_hash(line: EncodedLine) -> bytes:
    """The content enters only through its hash, so an erased line has the hash that it had before."""
    return hash_of(
        "line",
        line.number,
        line.status,
        line.record_id,
        line.trace_id,
        line.case_hash,
        line.cluster,
        line.duration_ms,
        line.scores,
        line.content_hash.hex(),
    )


def seal_of(run: SealedRunV1 | JsonObject, line_hashes: Iterable[bytes]) -> str:
    """`run` may be `without_defaults` already. `line_hashes` must be in the order of the lines' numbers."""
    lines = sha256()
    for each in line_hashes:
        lines.update(each)
    return hash_of("run", SEAL_FORMAT, without_defaults(run), lines.hexdigest()).hex()


def without_defaults(value: Any) -> Any:
    """Turns structs into objects that lack the fields at their defaults, so that a new field changes no old seal."""
    if isinstance(value, msgspec.Struct):
        return {
            field.name: without_defaults(given)
            for field in msgspec.structs.fields(value)
            if (given := getattr(value, field.name)) != _default_of(field)
        }
    if isinstance(value, dict):
        return {key: without_defaults(each) for key, each in value.items()}
    if isinstance(value, list):
        return [without_defaults(each) for each in value]
    return value


def _default_of(field: msgspec.structs.FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
