"""Datasets in the topic `dataset-edits`, with no regard to who is asking."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from evalog.projections.datasets.commits import Commits, heads
from evalog.projections.datasets.folding.fold import DatasetFold
from evalog.projections.datasets.revisions import RecordIndex, Revisions, keys_of
from evalog.projections.datasets.rows import CommitRow
from evalog.projections.storage.tables import Tables, TableSets
from evalog.schemas.encoding import codec
from evalog.schemas.encoding.changes import approximate_size
from evalog.schemas.errors import ERRORS_BY_CODE, ConflictError, InvalidInputError, UnavailableError
from evalog.schemas.events.base import MessageRef
from evalog.schemas.events.datasets import Commit, CommitPart, RecordChange, RecordsEdited
from evalog.schemas.hashes import part_hash
from evalog.schemas.values import loads
from evalog.streams.logs.base import DATASET_EDITS, Outgoing
from evalog.streams.logs.topic import in_messages
from evalog.streams.processors.datasets import DatasetProcessor, part_scope
from evalog.streams.processors.running import Processors

# Bounds how many records the fold holds at once.
_CHANGES_PER_PART = 2000
_HEADS_REMEMBERED = 4096


def in_parts(changes: Iterable[RecordChange]) -> Iterator[list[RecordChange]]:
    return in_messages(changes, approximate_size, _CHANGES_PER_PART)


def split_changes(changes: Iterable[RecordChange]) -> list[list[RecordChange]]:
    return list(in_parts(changes))


def accepted(row: CommitRow, request_hash: str | None = None) -> CommitRow:
    """Returns the row of a commit that was applied. Raises the error of one that was rejected.

    With a `request_hash`, it also raises a conflict if the commit's id was first used for another request.
    """
    if request_hash not in (None, row.request_hash):
        raise ConflictError(f"the commit id {row.commit_id!r} was already used for other content")
    if row.error:
        error = loads(row.error)
        raise ERRORS_BY_CODE[error["code"]](error["message"], **error["details"])
    return row


class DatasetLog:
    """Appends commits to the log, waits for their outcome, and finds a dataset's head, which is its newest commit."""

    def __init__(self, processors: Processors, table_sets: TableSets) -> None:
        self._runner = processors.runners[DATASET_EDITS]
        self.topic = self._runner.topic
        self._table_sets = table_sets
        # For each dataset, its head and the position that this was read at. It is valid until that position moves.
        self._heads: dict[str, tuple[int, CommitRow]] = {}

    def position(self, tables: Tables, dataset_id: str) -> int:
        return tables.checkpoints.position(DATASET_EDITS, self.topic.partition_of(dataset_id))

    def remember(self, position: int, head: CommitRow) -> CommitRow:
        if len(self._heads) > _HEADS_REMEMBERED:
            self._heads.clear()
        self._heads[head.dataset_id] = (position, head)
        return head

    def head(self, dataset_id: str) -> CommitRow:
        tables = self._table_sets.current
        position = self.position(tables, dataset_id)
        return self.remember(
            position, self._in_memory(dataset_id, position) or Commits(tables, dataset_id, position).head()
        )

    def heads(self, dataset_ids: Iterable[str]) -> dict[str, CommitRow]:
        tables = self._table_sets.current
        positions = tables.checkpoints.positions(DATASET_EDITS)
        before = {each: positions.get(self.topic.partition_of(each), 0) for each in dataset_ids}
        found = {each: head for each in before if (head := self._in_memory(each, before[each]))}
        found |= heads(tables, {each: before[each] for each in before.keys() - found.keys()})
        return {each: self.remember(position, found[each]) for each, position in before.items()}

    def matching(self, head: CommitRow, changes: Sequence[RecordChange]) -> RecordIndex:
        """Like `Revisions.matching`, but it needs no scan if this process has folded the head itself."""
        revisions = Revisions.at_head(self._table_sets.current, head)
        fold = self._fold_past(head.dataset_id, head.log_offset + 1)
        if keys := fold and fold.record_keys(head.dataset_id):
            return RecordIndex(revisions.newest(keys.seqs(keys_of(changes))).values())
        return revisions.matching(changes)

    def _writable_partition(self, dataset_id: str) -> int:
        partition = self.topic.partition_of(dataset_id)
        if cause := self._runner.halted.get(partition):
            raise UnavailableError(cause)
        return partition

    def append_parts(
        self, dataset_id: str, schema_revision: int, parts: list[list[RecordChange]]
    ) -> list[MessageRef]:
        partition, scope = self._writable_partition(dataset_id), part_scope(dataset_id, schema_revision)
        encoded = [self.topic.encode(CommitPart(changes)) for changes in parts]
        offsets = self.topic.append_encoded([Outgoing(partition, dataset_id, data) for data in encoded])
        return [
            MessageRef(offset, part_hash(data, scope)) for offset, data in zip(offsets, encoded, strict=True)
        ]

    def extend(self, commit: RecordsEdited, changes: Iterable[RecordChange]) -> None:
        """Adds changes to a commit that is being built. All but the last message's worth are appended as parts now."""
        *leading, commit.changes = split_changes(chain(commit.changes, changes)) or [[]]
        commit.parts += self.append_parts(commit.dataset_id, commit.schema_revision, leading)

    def check_parts(self, dataset_id: str, schema_revision: int, refs: list[MessageRef]) -> None:
        """A commit that named a wrong part would stop its partition, so parts from a client are checked first."""
        partition, scope = self.topic.partition_of(dataset_id), part_scope(dataset_id, schema_revision)
        end = self.topic.log.ends(DATASET_EDITS)[partition] if refs else 0
        for ref in refs:
            try:
                if (
                    0 <= ref.offset < end
                    and codec.type_of(self.topic.part(partition, ref, scope)) is CommitPart
                ):
                    continue
            except codec.UndecodableEvent:
                pass
            raise InvalidInputError(
                "a part was not uploaded to this dataset, or its JSON Schema has changed since, "
                "or an erasure has moved it; repeat the write"
            )

    def append(self, commit: Commit) -> int:
        self._writable_partition(commit.dataset_id)
        return self.topic.append(commit.dataset_id, commit)[1]

    def _fold_past(self, dataset_id: str, position: int) -> DatasetFold | None:
        processor = self._runner.processor_past(self.topic.partition_of(dataset_id), position)
        return processor.fold if isinstance(processor, DatasetProcessor) else None

    def _in_memory(self, dataset_id: str, before: int) -> CommitRow | None:
        """The head as of a position, if this process has read or folded it already and so needs no query."""
        if (known := self._heads.get(dataset_id)) and known[0] == before:
            return known[1]
        fold = self._fold_past(dataset_id, before)
        return fold.head_before(dataset_id, before) if fold else None

    def outcome(self, commit: Commit, offset: int, timeout: float) -> CommitRow | None:
        """The row of the first commit with this id, or None if it is not visible in time."""
        dataset_id = commit.dataset_id
        try:
            tables = self._table_sets.current
            if not tables.checkpoints.wait_for(
                DATASET_EDITS, self.topic.partition_of(dataset_id), offset, timeout
            ):
                return None
            commits = Commits(tables, dataset_id, offset + 1)
            head = self.remember(offset + 1, self._in_memory(dataset_id, offset + 1) or commits.head())
            return head if head.log_offset == offset else commits.with_id(commit.commit_id)
        except UnavailableError:
            return None
