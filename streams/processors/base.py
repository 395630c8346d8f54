"""What a processor is."""

from abc import ABC, abstractmethod
from typing import ClassVar

from evalog.projections.storage.tables import Tables
from evalog.streams.logs.base import LogMessage
from evalog.streams.logs.topic import Topic


class Processor(ABC):
    """Lives for one unbroken stretch of its topic; after any error or jump, a new one takes over."""

    topic_name: ClassVar[str]
    # Whether an event that cannot be processed may be set aside. If not, it stops its partition.
    may_set_aside: ClassVar[bool] = False

    def __init__(self, tables: Tables, topic: Topic) -> None:
        self.tables = tables
        self.topic = topic
        # How long to let messages gather after a small batch, because any batch now has a large fixed cost.
        self.rest_seconds = 0.0

    @abstractmethod
    def process(self, messages: list[LogMessage]) -> None:
        """Writes the rows of the messages, which are in order within each partition.

        It may be given them again, in other batches, and must then leave the same answers.
        """
