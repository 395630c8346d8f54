"""What one change does to one record's content. Every decision compares hashes, never text, which may be erased."""

import msgspec
from msgspec.structs import replace

from evalog.projections.datasets.rows import Ledger, Revision, unpack_ledger
from evalog.schemas.events.datasets import RecordChange
from evalog.schemas.hashes import NO_OUTPUTS, content_hash
from evalog.schemas.values import dumps, loads

# An expectation that a person set or removed is given this time, far in the future, so no trace overwrites it.
SET_BY_A_PERSON = 1 << 62

Hashes = dict[str, bytes]


class Content(msgspec.Struct, gc=False):
    """A record's JSON texts and their hashes. `hash` is empty if the record does not exist or was removed."""

    inputs: str
    expectations: str
    outputs: str
    tags: str
    ledger: Ledger
    hash: bytes


def content_of(revision: Revision | None) -> Content:
    if revision is None:
        return _absent(Ledger())
    return Content(
        inputs=revision.inputs,
        expectations=revision.expectations,
        outputs=revision.outputs,
        tags=revision.tags,
        ledger=unpack_ledger(revision.ledger),
        hash=revision.content_hash,
    )


def _absent(ledger: Ledger) -> Content:
    return Content(inputs="{}", expectations="{}", outputs="null", tags="{}", ledger=ledger, hash=b"")


def _hash(ledger: Ledger) -> bytes:
    hashes = (
        ledger.inputs_hash,
        ledger.outputs_hash,
        *ledger.expectation_hashes.values(),
        *ledger.tag_hashes.values(),
    )
    return content_hash(hashes)


def created(change: RecordChange) -> Content:
    ledger = Ledger(
        inputs_hash=change.inputs_hash,
        outputs_hash=change.outputs_hash or NO_OUTPUTS,
        expectation_hashes=_without_removals(change.expectation_hashes),
        tag_hashes=_without_removals(change.tag_hashes),
        expectation_times=change.evidence.expectation_times if change.evidence else {},
    )
    return Content(
        inputs=change.inputs or "{}",
        expectations=change.expectations or "{}",
        outputs=change.outputs or "null",
        tags=change.tags or "{}",
        ledger=ledger,
        hash=_hash(ledger),
    )


def removed(old: Content) -> Content:
    return _absent(replace(old.ledger))


def edited(old: Content, change: RecordChange) -> Content:
    """Applies a person's change. A value whose hash is unchanged keeps its old text, and so its key order."""
    ledger = replace(old.ledger)
    inputs, outputs = old.inputs, old.outputs
    if change.inputs_hash not in (b"", ledger.inputs_hash):
        inputs, ledger.inputs_hash = change.inputs or "{}", change.inputs_hash
    if change.outputs_hash not in (b"", ledger.outputs_hash):
        outputs, ledger.outputs_hash = change.outputs or "null", change.outputs_hash
    expectations, ledger.expectation_hashes = _merged(
        (old.expectations, ledger.expectation_hashes),
        (change.expectations, change.expectation_hashes),
        change.replace_expectations,
    )
    tags, ledger.tag_hashes = _merged(
        (old.tags, ledger.tag_hashes), (change.tags, change.tag_hashes), change.replace_tags
    )
    if ledger == old.ledger:
        return old
    return by_a_person(
        old,
        Content(
            inputs=inputs,
            expectations=expectations,
            outputs=outputs,
            tags=tags,
            ledger=ledger,
            hash=_hash(ledger),
        ),
    )


def by_a_person(old: Content, new: Content) -> Content:
    """Marks each expectation that differs between `old` and `new` as set by a person, and returns `new`."""
    before, after = old.ledger.expectation_hashes, new.ledger.expectation_hashes
    touched = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
    new.ledger.expectation_times = old.ledger.expectation_times | dict.fromkeys(touched, SET_BY_A_PERSON)
    return new


def recaptured(old: Content, change: RecordChange) -> Content:
    """Applies a trace to a record that already exists.

    Only expectations change. One is taken if it was logged later than the record's own, and never if a person
    set or removed it.
    """
    assert change.evidence is not None
    ledger = replace(old.ledger)
    newer = {
        key: time
        for key, time in change.evidence.expectation_times.items()
        if time
        > ledger.expectation_times.get(key, SET_BY_A_PERSON if key in ledger.expectation_hashes else -1)
    }
    ledger.expectation_times = ledger.expectation_times | newer
    expectations, ledger.expectation_hashes = _merged(
        (old.expectations, ledger.expectation_hashes),
        (change.expectations, {key: change.expectation_hashes[key] for key in newer}),
        replace_all=False,
    )
    return Content(
        inputs=old.inputs,
        expectations=expectations,
        outputs=old.outputs,
        tags=old.tags,
        ledger=ledger,
        hash=_hash(ledger),
    )


def _without_removals(hashes: Hashes) -> Hashes:
    return hashes if all(hashes.values()) else {key: value for key, value in hashes.items() if value}


def _merged(old: tuple[str, Hashes], given: tuple[str, Hashes], replace_all: bool) -> tuple[str, Hashes]:
    """Merges the given keys of expectations or tags into the old ones. Each is JSON text with its keys' hashes."""
    (old_text, old_hashes), (given_text, given_hashes) = old, given
    hashes = _without_removals(given_hashes if replace_all else old_hashes | given_hashes)
    if hashes == old_hashes:
        return old
    if replace_all:
        return given_text or "{}", hashes
    old_values, given_values = loads(old_text), loads(given_text or "{}")
    origins = {
        key: old_values if value == old_hashes.get(key) else given_values for key, value in hashes.items()
    }
    # An erased value has a hash and no text.
    return dumps({key: values[key] for key, values in origins.items() if key in values}), hashes
