"""Turning checked records into the changes that the log carries, and proving a change's text."""

import msgspec
from msgspec import UNSET

from evalog.schemas.encoding.copies import copy_hash
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.events.datasets import Operation, RecordChange
from evalog.schemas.hashes import hash_of, key_hashes
from evalog.schemas.limits import MAX_RECORD_BYTES, MIB
from evalog.schemas.records import CONTENT_FIELDS, RecordInput
from evalog.schemas.values import check_value, dumps, loads, may_be_too_deep

# A generous bound on what a key's hash and framing add to a message.
_HASH_OVERHEAD = 40


def to_change(record: RecordInput, operation: Operation, *, replace: bool = False) -> RecordChange:
    """With `replace`, the expectations and tags given take the place of the record's, not merge into them."""
    change = RecordChange(operation, record.dataset_record_id or "")
    if record.inputs is not None:
        change.inputs = dumps(record.inputs)
        change.inputs_hash = hash_of("inputs", record.inputs)
    if record.outputs is not UNSET:
        change.outputs = dumps(record.outputs)
        change.outputs_hash = hash_of("outputs", record.outputs)
    if record.expectations:
        change.expectations = dumps(record.expectations)
        change.expectation_hashes = key_hashes("expectations", record.expectations)
    if record.tags:
        change.tags = dumps(record.tags)
        change.tag_hashes = key_hashes("tags", record.tags)
    if record.source is not None:
        change.source = dumps(record.source)
        change.source_hash = hash_of("source", record.source)
    if replace:
        change.replace_expectations = record.expectations is not None
        change.replace_tags = record.tags is not None
    _check_limits(record, change)
    return change


def _check_limits(record: RecordInput, change: RecordChange) -> None:
    content = f"{change.inputs or 0},{change.expectations or 0},{change.outputs or 0},{change.tags or 0}"
    encoded = f"[{content},{change.source or 0}]".encode()
    if len(encoded) > MAX_RECORD_BYTES:
        raise TooLargeError(
            f"the record has {len(encoded) / MIB:.1f} MiB; the limit is {MAX_RECORD_BYTES // MIB} MiB"
        )
    if may_be_too_deep(encoded):
        check_value({field: getattr(record, field) or None for field in CONTENT_FIELDS}, "")


def remove_keys(change: RecordChange, paths: list[str]) -> None:
    """Makes the change also remove keys named like "tags.team" or "expectations.guidelines"."""
    hashes = {"expectations": change.expectation_hashes, "tags": change.tag_hashes}
    for path in paths:
        field, dot, key = path.partition(".")
        if not dot or field not in hashes:
            raise InvalidInputError(f"cannot remove {path!r}: name a key as expectations.KEY or tags.KEY")
        if hashes[field].get(key):
            raise InvalidInputError(f"{path} is both set and removed")
        hashes[field][key] = b""


def approximate_size(change: RecordChange) -> int:
    texts = len(change.inputs) + len(change.outputs) + len(change.expectations) + len(change.tags)
    hashes = _HASH_OVERHEAD * (2 + len(change.expectation_hashes) + len(change.tag_hashes))
    if basis := change.basis:
        paths = [*basis.expected, *basis.cells, *(path for each in basis.notes for path in each.paths)]
        hashes += _HASH_OVERHEAD * (4 + len(paths)) + sum(map(len, paths)) + len(basis.row_key)
    return texts + hashes + len(change.source) + (len(change.evidence.copy) if change.evidence else 0)


def altered_field(change: RecordChange) -> str | None:
    """The first field whose text is not what its hash says, if any."""
    for field in ("inputs", "outputs", "source"):
        if not _matches(field, getattr(change, field), getattr(change, f"{field}_hash")):
            return field
    for field, hashes in (("expectations", change.expectation_hashes), ("tags", change.tag_hashes)):
        kept = {key: value for key, value in hashes.items() if value}
        if not _matches(field, getattr(change, field), kept):
            return field
    if (evidence := change.evidence) and copy_hash(evidence.copy, evidence.extends) != evidence.copy_hash:
        return "source trace"
    return None


def _matches(field: str, text: str, expected: bytes | dict[str, bytes]) -> bool:
    if not text:
        return not expected
    try:
        value = loads(text)
    except msgspec.DecodeError:
        return False
    if isinstance(expected, bytes):
        return hash_of(field, value) == expected
    return isinstance(value, dict) and key_hashes(field, value) == expected
