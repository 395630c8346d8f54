"""The processor of `results`."""

from evalog.projections.runs.fold import RunFold
from evalog.projections.runs.snapshots import write_snapshot
from evalog.projections.storage.tables import Tables
from evalog.schemas.errors import IntegrityError
from evalog.schemas.events.runs import FlowPinned, RunEvent
from evalog.streams.logs.base import RESULTS, LogMessage
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.base import Processor


class RunProcessor(Processor):
    topic_name = RESULTS

    def __init__(self, tables: Tables, topic: Topic) -> None:
        super().__init__(tables, topic)
        self._fold = RunFold(tables)

    def process(self, messages: list[LogMessage]) -> None:
        for partition, offset, event in self.topic.entries(messages):
            if isinstance(event, FlowPinned):
                write_snapshot(self.tables, event)
            elif not isinstance(event, RunEvent):
                raise IntegrityError(f"a {type(event).__name__} event does not belong in this topic")
            elif partition != self.topic.partition_of(event.run_id):
                raise IntegrityError("an event is not in its run's partition; was the topic repartitioned?")
            else:
                self._fold.apply(partition, offset, event)
        self._fold.flush()
