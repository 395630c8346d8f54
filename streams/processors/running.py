"""The processors of one process: starting them, and telling how far they have got."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from evalog.projections.storage.tables import Tables, TableSets
from evalog.schemas.errors import UnavailableError
from evalog.streams.logs.base import TRACES, Log
from evalog.streams.logs.embedded import EmbeddedLog
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.hosts import EmbeddedHost, Host
from evalog.streams.processors.replay import PROCESSORS
from evalog.streams.processors.runner import Runner

# How long a write waits to become readable before it is reported as accepted but not yet visible.
VISIBLE_SECONDS = 10


class Processors:
    """Keeps the tables up to date with the log, and says when they are safe to read."""

    def __init__(self, log: Log, table_sets: TableSets) -> None:
        self._log = log
        self._table_sets = table_sets
        self.runners = {each.topic_name: Runner(each, log, table_sets.refresh) for each in PROCESSORS}
        # A topic is dropped from here once the tables have caught up with where it ended at start-up.
        self._ends_at_start = {topic: log.ends(topic) for topic in self.runners}
        self._host: Host | None = None

    def topic(self, name: str) -> Topic:
        """The topic to append to. Its processor need not decode events that were appended through it."""
        return self.runners[name].topic

    @contextmanager
    def running(self) -> Iterator[None]:
        """Runs the processors during the block. Raises IntegrityError if the tables are of another log."""
        with suppress(UnavailableError):
            for runner in self.runners.values():
                runner.resume_positions(self._table_sets.current)
        self._host = self._new_host()
        self._host.start()
        try:
            yield
        finally:
            self._host.stop()
            self.save_checkpoints()

    def _new_host(self) -> Host:
        runners = list(self.runners.values())
        if isinstance(self._log, EmbeddedLog):
            return EmbeddedHost(runners, self._log)
        from evalog.streams.logs.kafka.log import KafkaLog
        from evalog.streams.processors.faust_app import FaustHost

        assert isinstance(self._log, KafkaLog)
        return FaustHost(runners, self._log, self._table_sets.refresh)

    def save_checkpoints(self) -> None:
        with suppress(UnavailableError):
            self._table_sets.current.checkpoints.save()

    def _positions(self, topic: str) -> list[int]:
        stored = self._table_sets.current.checkpoints.positions(topic)
        return [max(start, stored.get(at, 0)) for at, start in enumerate(self._log.starts(topic))]

    def counts(self, topic: str) -> tuple[int, int]:
        """How many messages have been appended to the topic, and how many of them are in the tables."""
        processed = sum(self._positions(topic))
        return sum(self._log.ends(topic)), processed

    def lag(self, topic: str) -> int:
        """How many of the topic's messages are not yet in the tables."""
        appended, processed = self.counts(topic)
        return appended - processed

    def _behind(self, topic: str) -> set[int]:
        """The partitions that held something at start-up which is not yet in the tables."""
        if not (ends := self._ends_at_start.get(topic)):
            return set()
        positions = self._positions(topic)
        if not (behind := {at for at, end in enumerate(ends) if positions[at] < end}):
            self._ends_at_start.pop(topic, None)
        return behind

    def _topics_catching_up(self) -> list[str]:
        return [topic for topic, runner in self.runners.items() if self._behind(topic) - runner.halted.keys()]

    def readable(self, topic: str, key: str | None = None) -> Tables:
        """The tables, for reading what came from the topic or, with a key, from that key's partition.

        After a restart they may show less than they did before it. Until they have caught up, this raises
        UnavailableError.
        """
        behind, halted = self._behind(topic), self.runners[topic].halted
        if behind and key is not None:
            behind &= {partition := self._log.partition_of(topic, key)}
            if behind and partition in halted:
                raise UnavailableError(halted[partition])
        if behind - halted.keys():
            raise UnavailableError(f"the server is catching up with {topic}")
        return self._table_sets.current

    def wait_until_visible(
        self, topic: str, offsets: Mapping[int, int], seconds: float = VISIBLE_SECONDS
    ) -> bool:
        """Whether the event at each partition's offset reached the tables in time."""
        checkpoints = self._table_sets.current.checkpoints
        return all(checkpoints.wait_for(topic, at, offset, seconds) for at, offset in offsets.items())

    def why_unready(self) -> str | None:
        """Why the tables cannot be read or kept up to date, or None if they can."""
        self._table_sets.current.query("SELECT 1")
        if problem := next((runner.problem for runner in self.runners.values() if runner.problem), None):
            return problem
        if self._host is None or self._host.owned(TRACES) is None:
            return "waiting for partitions from Kafka"
        behind = self._topics_catching_up()
        return f"catching up with {', '.join(behind)}" if behind else None

    def reacting_partitions(self) -> set[int]:
        """The partitions of `traces` that this process's reactors work on. It has none while catching up."""
        if self._host and not self._topics_catching_up():
            return self._host.owned(TRACES) or set()
        return set()

    def leads(self) -> bool:
        """Whether this process is the leader, which does the work that only one process of a log should do."""
        return 0 in self.reacting_partitions()
