"""The base class of processors."""

from abc import ABC, abstractmethod
from typing import ClassVar

from evalog.projections.storage.tables import Tables
from evalog.streams.logs.base import LogMessage
from evalog.streams.logs.topic import Topic


class Processor(ABC):
    """Turns one topic's messages into rows.

    An instance sees its messages without gaps, so it may keep state. After any error or jump in the offsets, the
    runner replaces it with a new one.
    """

    topic_name: ClassVar[str]
    # Whether an event that cannot be processed may be set aside. If not, it stops its partition.
    may_set_aside: ClassVar[bool] = False

    def __init__(self, tables: Tables, topic: Topic) -> None:
        self.tables = tables
        self.topic = topic
        # How long the runner waits after a small batch, so that messages gather. A processor raises this while
        # every batch has a large fixed cost.
        self.rest_seconds = 0.0

    @abstractmethod
    def process(self, messages: list[LogMessage]) -> None:
        """Writes the rows of the messages, which are in order within each partition.

        The same messages may come again, in different batches. Queries must then give the same answers.
        """
