"""Verifying a dataset: replay its commits into empty tables, and compare those with the real ones."""

from dataclasses import dataclass
from typing import NamedTuple

from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.comparison import first_difference
from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import CommitRow
from evalog.projections.storage.tables import Tables, TableSets
from evalog.schemas.api.datasets import Verification
from evalog.schemas.encoding.blanking import erasure_key, without_copy, without_text
from evalog.schemas.encoding.changes import altered_field
from evalog.schemas.errors import IntegrityError
from evalog.schemas.events.base import MessageRef
from evalog.schemas.events.datasets import Commit, ContentErased, RecordChange, RecordsEdited
from evalog.schemas.hashes import first_chain
from evalog.server.datasets.service import Datasets
from evalog.server.wiring import Service
from evalog.streams.logs.base import DATASET_EDITS, Log
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.datasets import DatasetProcessor
from evalog.streams.processors.runner import BATCH_BYTES
from evalog.streams.processors.running import Processors


class _Mismatch(NamedTuple):
    """A text that does not match its hash. It is in the `change` or, if there is none, in the commit itself."""

    offset: int
    change: RecordChange | None
    field: str


class _CheckingReplay(DatasetProcessor):
    """The fold trusts the hashes in an event. This replay also checks that each text matches its hash."""

    def __init__(self, tables: Tables, topic: Topic) -> None:
        super().__init__(tables, topic)
        self._offset = 0
        self._altered: list[_Mismatch] = []
        # Blanked text that no erasure has accounted for yet, by its erasure key.
        self._blanked: dict[str, _Mismatch] = {}

    def first_mismatch(self) -> _Mismatch | None:
        return min((*self._altered, *self._blanked.values()), key=lambda each: each.offset, default=None)

    def apply(self, partition: int, offset: int, commit: Commit) -> None:
        self._offset = offset
        super().apply(partition, offset, commit)
        if commit.message_hash:
            self._note(_Mismatch(offset, None, "message"), None if commit.message else "")
        if isinstance(commit, RecordsEdited):
            self._check(commit.changes)
        elif isinstance(commit, ContentErased):
            for key in list(self._blanked) if commit.keys is None else commit.keys:
                self._blanked.pop(key, None)

    def read_part(self, partition: int, commit: Commit, ref: MessageRef) -> list[RecordChange]:
        return self._check(super().read_part(partition, commit, ref))

    def _check(self, changes: list[RecordChange]) -> list[RecordChange]:
        for change in changes:
            if field := altered_field(change):
                only_copy = field == "source trace"
                is_blank = change == (without_copy if only_copy else without_text)(change)
                key = erasure_key(change, only_copy) if is_blank else None
                self._note(_Mismatch(self._offset, change, field), key)
        return changes

    def _note(self, mismatch: _Mismatch, key: str | None) -> None:
        if key is not None:
            self._blanked.setdefault(key, mismatch)
        elif not self._altered:
            self._altered.append(mismatch)


@dataclass
class Verifier(Service):
    _log: Log
    _table_sets: TableSets
    _processors: Processors
    _datasets: Datasets

    def verify(self, name_or_id: str, expect: str | None) -> Verification:
        dataset_id = self._datasets.entry(name_or_id).dataset_id
        self._processors.readable(DATASET_EDITS, dataset_id)
        return _verify(self._log, self._table_sets, dataset_id, expect)


def _verify(log: Log, table_sets: TableSets, dataset_id: str, expect: str | None) -> Verification:
    """Raises IntegrityError at the first difference, or if no version has the chain `expect`."""
    # A Topic of its own remembers no event, so everything is decoded from the log.
    topic = Topic(log, DATASET_EDITS)
    stored, partition = table_sets.current, topic.partition_of(dataset_id)
    end = stored.checkpoints.position(DATASET_EDITS, partition)
    with table_sets.scratch() as scratch:
        replay = _CheckingReplay(scratch, topic)
        commits = Commits(scratch, dataset_id, end)
        try:
            for batch in topic.log.batches(DATASET_EDITS, partition, 0, end, BATCH_BYTES):
                replay.process([message for message in batch if message.key == dataset_id])
        except IntegrityError as error:
            replay.process([])
            version = commits.head().version
            raise IntegrityError(
                f"the log is damaged after version {version}: {error}", version=version + 1
            ) from None
        if mismatch := replay.first_mismatch():
            raise _altered_event(scratch, dataset_id, mismatch)
        if difference := first_difference(stored, scratch, dataset_id, end):
            raise difference
        head = commits.head()
        return Verification(
            version=head.version,
            records=head.records,
            digest=head.digest,
            chain=head.chain,
            expected_version=_version_with(commits, head, expect),
        )


def _altered_event(tables: Tables, dataset_id: str, mismatch: _Mismatch) -> IntegrityError:
    offset, change, field = mismatch
    row = Commits(tables, dataset_id, offset + 1).head()
    record_id = None
    if change:
        holder = Revisions.at_head(tables, row).matching([change]).by_inputs.get(change.inputs_hash)
        record_id = change.record_id or (holder.record_id if holder else None)
    return IntegrityError(
        f"an event was altered at version {row.version}{f', record {record_id}' if change else ''}: "
        f"the text of its {field} does not match its hash",
        version=row.version,
        dataset_record_id=record_id,
    )


def _version_with(commits: Commits, head: CommitRow, chain: str | None) -> int | None:
    if chain is None:
        return None
    if chain == first_chain(head.dataset_id):
        return 0
    if row := commits.with_chain(chain):
        return row.version
    raise IntegrityError(
        f"no version has the chain {chain}: the history was rewritten, or it is another dataset's"
    )
