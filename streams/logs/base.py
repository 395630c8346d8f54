"""The interface of the embedded log and of Kafka: append messages, and read them from an offset."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import NamedTuple
from zlib import crc32

from evalog.schemas.errors import IntegrityError

CATALOG = "catalog"
DATASET_EDITS = "dataset-edits"
TRACES = "traces"
RESULTS = "results"
ROLLUPS = "rollups"
# How many partitions a new topic gets. An existing one keeps what it has.
TOPIC_PARTITIONS = {CATALOG: 1, DATASET_EDITS: 4, TRACES: 4, RESULTS: 4, ROLLUPS: 1}
WRITES_PAUSED = "writes are paused for an erasure"


class LogMessage(NamedTuple):
    partition: int
    offset: int
    key: str
    value: bytes
    # When it was appended, in Unix milliseconds.
    time: int = 0


class Outgoing(NamedTuple):
    partition: int
    key: str
    value: bytes
    # None means now. A copied message keeps the time of its original, because retention counts from that time.
    time: int | None = None


class Log(ABC):
    """Any method may raise UnavailableError. An append that raises it may still have happened."""

    generation: str
    # Where the log is. This is shown to people, so it holds no credentials.
    location: str

    @abstractmethod
    def partitions(self, topic: str) -> int: ...

    @abstractmethod
    def identity(self, topic: str) -> str:
        """Returns a text that changes if the topic is recreated or repartitioned."""

    @abstractmethod
    def append(self, topic: str, messages: Sequence[Outgoing]) -> list[int]:
        """Returns each message's offset once all are durable."""

    @abstractmethod
    def read(self, topic: str, partition: int, offset: int, max_bytes: int) -> list[LogMessage]:
        """Returns up to about `max_bytes` of messages, from `offset` on. That offset must already have been written."""

    @abstractmethod
    def starts(self, topic: str) -> list[int]:
        """The first offset that each partition still keeps."""

    @abstractmethod
    def ends(self, topic: str) -> list[int]:
        """The offset that each partition's next message will get."""

    @abstractmethod
    def expire_traces(self, before_ms: int) -> None:
        """Deletes the messages of `traces` that were appended before the time."""

    @abstractmethod
    def successor(self) -> AbstractContextManager["Log"]:
        """Stops all appends and gives an empty log, which supersedes this one if the block succeeds."""

    @abstractmethod
    def is_superseded(self) -> bool:
        """Whether a successor has replaced this log.

        If so, close this log and open it again. That opens the successor and deletes the old messages.
        """

    @abstractmethod
    def close(self) -> None: ...

    def confirmed_ends(self, topic: str, expected: Sequence[int]) -> list[int]:
        """Like `ends`, but makes sure that an end below the expected one is real and not merely out of date."""
        return self.ends(topic)

    def check_settings(self) -> None:
        """Raises IntegrityError if the log is now set up so that it could lose events."""
        return

    def partition_of(self, topic: str, key: str) -> int:
        return crc32(key.encode()) % self.partitions(topic)

    def batches(
        self, topic: str, partition: int, start: int, end: int, max_bytes: int
    ) -> Iterator[list[LogMessage]]:
        """Every message from `start` up to `end`."""
        while start < end:
            messages = [each for each in self.read(topic, partition, start, max_bytes) if each.offset < end]
            if not messages or messages[0].offset != start:
                raise IntegrityError(f"the log has no message at {topic}[{partition}] offset {start}")
            yield messages
            start = messages[-1].offset + 1

    def messages(self, topic: str, partition: int, max_bytes: int) -> Iterator[LogMessage]:
        """Every message that the partition holds now."""
        bounds = (self.starts(topic)[partition], self.ends(topic)[partition])
        return chain.from_iterable(self.batches(topic, partition, *bounds, max_bytes))
