"""The processor of `dataset-edits`."""

from functools import partial

from evalog.projections.datasets.folding.fold import DatasetFold
from evalog.projections.storage.tables import Tables
from evalog.schemas.errors import IntegrityError
from evalog.schemas.events.base import Event, MessageRef
from evalog.schemas.events.datasets import Commit, CommitPart, RecordChange
from evalog.streams.logs.base import DATASET_EDITS, LogMessage
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.base import Processor


def part_scope(dataset_id: str, schema_revision: int) -> str:
    """This text goes into the hash of a commit's part, so the part is valid only for this dataset and JSON Schema."""
    return f"{dataset_id}/{schema_revision}"


class DatasetProcessor(Processor):
    topic_name = DATASET_EDITS

    def __init__(self, tables: Tables, topic: Topic) -> None:
        super().__init__(tables, topic)
        self.fold = DatasetFold(tables)

    def process(self, messages: list[LogMessage]) -> None:
        commits: list[tuple[int, int, Commit]] = []
        try:
            for partition, offset, event in self.topic.entries(messages, skipping=CommitPart):
                commits.append((partition, offset, self._as_commit(partition, event)))
        finally:
            # The commits before a damaged message are still applied, so that verify can tell how far the log is sound.
            self.fold.expect((offset, commit) for _, offset, commit in commits)
            for each in commits:
                self.apply(*each)
        self.fold.flush()

    def _as_commit(self, partition: int, event: Event) -> Commit:
        if not isinstance(event, Commit):
            raise IntegrityError(f"a {type(event).__name__} event does not belong in this topic")
        if partition != self.topic.partition_of(event.dataset_id):
            raise IntegrityError("a commit is not in its dataset's partition; was the topic repartitioned?")
        return event

    def apply(self, partition: int, offset: int, commit: Commit) -> None:
        self.fold.apply(offset, commit, partial(self.read_part, partition, commit))

    def read_part(self, partition: int, commit: Commit, ref: MessageRef) -> list[RecordChange]:
        part = self.topic.decode(
            self.topic.part(partition, ref, part_scope(commit.dataset_id, commit.schema_revision))
        )
        if not isinstance(part, CommitPart):
            raise IntegrityError(f"the event at offset {ref.offset} is not part of a commit")
        return part.changes
