"""What an erasure does to the events of datasets."""

from msgspec.structs import replace

from evalog.schemas.encoding.blanking import erasure_key, without_copy, without_text
from evalog.schemas.events.catalog import DatasetCreated, DatasetDescribed
from evalog.schemas.events.datasets import Commit, CommitPart, RecordChange, RecordsEdited
from evalog.schemas.hashes import hash_of, user_hash
from evalog.schemas.records import source_trace_id
from evalog.server.erasure.policy import Erasing, ErasurePlan


def blank_creation(event: DatasetCreated, erasing: Erasing) -> DatasetCreated:
    is_erased = event.dataset_id == erasing.plan.whole_dataset
    return replace(event, description="", source="", tags={}) if is_erased else event


def blank_description(event: DatasetDescribed, erasing: Erasing) -> DatasetDescribed:
    is_erased = event.dataset_id == erasing.plan.whole_dataset
    return replace(event, description=None, tags={}) if is_erased else event


def blank_message(commit: Commit, erasing: Erasing) -> Commit:
    """A commit's message goes only with its whole dataset. Its hash stays, since the chain covers it."""
    if commit.message and commit.dataset_id == erasing.plan.whole_dataset:
        return replace(commit, message="", message_hash=hash_of("message", commit.message))
    return commit


def blank_edit(commit: RecordsEdited, erasing: Erasing) -> Commit:
    return blank_message(replace(commit, changes=_blanked(commit.changes, erasing)), erasing)


def blank_part(part: CommitPart, erasing: Erasing) -> CommitPart:
    return replace(part, changes=_blanked(part.changes, erasing))


def _blanked(changes: list[RecordChange], erasing: Erasing) -> list[RecordChange]:
    return [_blanked_change(index, change, erasing) for index, change in enumerate(changes)]


def _blanked_change(index: int, change: RecordChange, erasing: Erasing) -> RecordChange:
    plan, dataset_id = erasing.plan, erasing.message.key
    if dataset_id == plan.whole_dataset:
        return without_text(change)
    if _is_of_an_erased_record(index, change, erasing) or _is_from_a_named_trace(change, plan):
        erasing.blanked_keys[dataset_id].add(erasure_key(change, only_copy=False))
        return without_text(change)
    if change.evidence and change.evidence.trace_id in plan.trace_ids:
        erasing.blanked_keys[dataset_id].add(erasure_key(change, only_copy=True))
        return without_copy(change)
    return change


def _is_of_an_erased_record(index: int, change: RecordChange, erasing: Erasing) -> bool:
    """This also finds changes that were rejected, repeated or never committed, since they hold the text too."""
    message = erasing.message
    records = erasing.plan.records.get(message.key)
    return records is not None and (
        change.record_id in records.ids
        or (change.inputs_hash in records.inputs and (message.offset, index) not in records.spared)
    )


def _is_from_a_named_trace(change: RecordChange, plan: ErasurePlan) -> bool:
    if (evidence := change.evidence) is None:
        return bool(plan.named_traces) and source_trace_id(change.source) in plan.named_traces
    return evidence.trace_id in plan.named_traces or (
        plan.user_id is not None and evidence.user_hash == user_hash(evidence.trace_id, plan.user_id)
    )
