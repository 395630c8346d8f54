"""What erasure does to a change of a record, and how a blanked change is named."""

from msgspec.structs import replace

from evalog.schemas.events.datasets import MergeNote, RecordChange


def without_copy(change: RecordChange) -> RecordChange:
    return replace(change, evidence=change.evidence and replace(change.evidence, copy="", user_hash=b""))


def without_text(change: RecordChange) -> RecordChange:
    # The keys of inputs and outputs are part of their text, and the fold needs neither them nor the cells.
    basis = change.basis and replace(
        change.basis, notes=[MergeNote(each.reason) for each in change.basis.notes], cells={}
    )
    return replace(
        without_copy(change), inputs="", outputs="", expectations="", tags="", source="", basis=basis
    )


def erasure_key(change: RecordChange, only_copy: bool) -> str:
    if change.evidence:
        return f"{'copy of ' if only_copy else ''}{change.evidence.trace_id}"
    return change.record_id or change.inputs_hash.hex()
