"""Finding out what an erasure has removed from a revision, by comparing its text with the hashes in its ledger."""

from evalog.projections.datasets.revisions import Revisions, live
from evalog.projections.datasets.rows import CommitRow, Revision, unpack_ledger
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.hashes import hash_of
from evalog.schemas.values import loads


def erased_keys(revision: Revision) -> list[str]:
    """The expectations and tags that have a hash but no text, named like "expectations.guidelines"."""
    ledger = unpack_ledger(revision.ledger)
    return [
        f"{field}.{key}"
        for field, hashes in (("expectations", ledger.expectation_hashes), ("tags", ledger.tag_hashes))
        for key in sorted(hashes.keys() - loads(getattr(revision, field)).keys())
    ]


def has_lost_inputs_or_outputs(revision: Revision) -> bool:
    ledger = unpack_ledger(revision.ledger)
    hashes = (hash_of("inputs", loads(revision.inputs)), hash_of("outputs", loads(revision.outputs)))
    return hashes != (ledger.inputs_hash, ledger.outputs_hash)


def erased_records(database: Database, head: CommitRow, version: int) -> list[str]:
    """The ids of the records that would come back with text missing if the version were restored."""
    if version > head.read_state().erased_until:
        return []
    return [
        revision.record_id
        for pairs in Revisions.at_head(database, head).differences(head.version, version)
        for _, wanted in pairs
        if (revision := live(wanted)) and (has_lost_inputs_or_outputs(revision) or erased_keys(revision))
    ]
