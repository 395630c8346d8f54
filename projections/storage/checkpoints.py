"""How far each partition has been turned into rows. Readers see nothing past it; processors resume at it."""

import threading
import time
from collections.abc import Iterable, Mapping

import msgspec

from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.status import SetAsideEvent

# How often a waiter asks a ClickHouse server about the progress of other workers.
_POLL_SECONDS = 0.02
# The longer a caller has waited, the less often it asks. Many callers wait when ClickHouse is already overloaded.
_POLL_SHARE_OF_WAIT = 0.2


class Checkpoint(msgspec.Struct, frozen=True):
    topic: str
    log_partition: int
    next_offset: int
    log_id: str


class Checkpoints:
    """A checkpoint is stored only once the rows before it are on disk, so a restart can trust it.

    On a ClickHouse server, each one is stored at once. The embedded engine does not fsync its inserts, and no other
    process reads it. So its checkpoints advance in memory, and `save` stores them after flushing the rows to disk.
    After a crash, the processors go back to the last ones that were saved.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._embedded = database.clickhouse.embedded
        self._advanced = threading.Condition()
        self._known = {(each.topic, each.log_partition): each for each in self._stored()}
        self._saved = dict(self._known)

    def _stored(self) -> list[Checkpoint]:
        return self._database.select(
            Checkpoint, "FROM checkpoints ORDER BY next_offset DESC LIMIT 1 BY topic, log_partition"
        )

    def _note(self, checkpoints: Iterable[Checkpoint]) -> None:
        with self._advanced:
            for checkpoint in checkpoints:
                if checkpoint.next_offset > self._position(checkpoint.topic, checkpoint.log_partition):
                    self._known[checkpoint.topic, checkpoint.log_partition] = checkpoint
                    self._advanced.notify_all()

    def _position(self, topic: str, partition: int) -> int:
        known = self._known.get((topic, partition))
        return known.next_offset if known else 0

    def of(self, topic: str) -> dict[int, Checkpoint]:
        if not self._embedded:
            self._note(self._stored())
        with self._advanced:
            return {partition: each for (name, partition), each in self._known.items() if name == topic}

    def positions(self, topic: str) -> dict[int, int]:
        """The next offset of each partition that has been read."""
        return {partition: each.next_offset for partition, each in self.of(topic).items()}

    def position(self, topic: str, partition: int) -> int:
        """The first offset that is not yet visible."""
        if not self._embedded:
            self._note(self._stored())
        return self._position(topic, partition)

    def advance(self, topic: str, positions: Mapping[int, int], log_id: str) -> None:
        checkpoints = [
            Checkpoint(topic, partition, offset, log_id) for partition, offset in positions.items()
        ]
        if not self._embedded:
            self._database.insert("checkpoints", checkpoints)
        self._note(checkpoints)

    def wait_for(self, topic: str, partition: int, offset: int, timeout: float) -> bool:
        """Whether the event at `offset` became visible in time."""
        began = time.monotonic()
        deadline = began + timeout
        while True:
            pause = max(_POLL_SECONDS, _POLL_SHARE_OF_WAIT * (time.monotonic() - began))
            with self._advanced:
                if self._advanced.wait_for(lambda: self._position(topic, partition) > offset, pause):
                    return True
            if self.position(topic, partition) > offset:
                return True
            if time.monotonic() > deadline:
                return False

    def save(self) -> None:
        with self._advanced:
            known = dict(self._known)
        if self._embedded and known != self._saved:
            self._database.make_durable()
            self._database.insert("checkpoints", list(known.values()))
            self._saved = known

    def set_aside(self, event: SetAsideEvent) -> None:
        self._database.insert("set_aside", [event])

    def count_set_aside(self) -> int:
        return int(self._database.query("SELECT count() FROM set_aside FINAL")[0][0])

    def events_set_aside(self) -> list[SetAsideEvent]:
        return self._database.select(SetAsideEvent, "FROM set_aside FINAL ORDER BY log_offset DESC LIMIT 100")
