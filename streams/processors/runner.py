"""Keeping a processor correct whatever feeds it: no gap, no repeat, rows first and the checkpoint last."""

import logging
import threading
import time
from collections.abc import Callable

from evalog.projections.storage.tables import Tables
from evalog.schemas.api.status import SetAsideEvent
from evalog.schemas.errors import EvalogError, IntegrityError, UnavailableError, cause_of
from evalog.schemas.limits import MIB
from evalog.streams.counters import PROCESSED_MESSAGES
from evalog.streams.logs.base import Log, LogMessage
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.base import Processor
from evalog.streams.processors.resuming import proven_positions

BATCH_BYTES = 8 * MIB
_RETRY_SECONDS = 0.5
_LOG_CHECK_SECONDS = 10
_CALLS_BEFORE_HELPING = 10
# The event is not at fault, so it is neither set aside nor a reason to halt.
_OUTAGES = (UnavailableError, OSError, MemoryError)

logger = logging.getLogger(__name__)


class Runner:
    """Runs one topic's processor. One thread drives it; others may read `problem` and `halted`."""

    def __init__(
        self, processor_type: type[Processor], log: Log, current_tables: Callable[[], Tables]
    ) -> None:
        self.topic = Topic(log, processor_type.topic_name)
        self.stopping = threading.Event()
        # Why each stopped partition has stopped.
        self.halted: dict[int, str] = {}
        # How often messages have had to be fetched since the host last brought any.
        self.times_overdue = 0
        # By partition and position, the calls of `fetch_overdue` for which messages have waited there.
        self._waits: dict[tuple[int, int], int] = {}
        self._outage: str | None = None
        self._processor_type = processor_type
        self._current_tables = current_tables
        self._processor: Processor | None = None
        self._tables: Tables | None = None
        self._positions: list[int] = []
        self._delivered: dict[int, int] = {}
        self._log_id = ""
        self._log_checked = 0.0

    @property
    def problem(self) -> str | None:
        return next(iter(list(self.halted.values())), self._outage)

    def processor_past(self, partition: int, position: int) -> Processor | None:
        """The processor, if it has been through everything before the position."""
        return self._processor if self._positions and self._positions[partition] >= position else None

    def resume_positions(self, tables: Tables) -> list[int]:
        """Where each partition goes on from. Raises IntegrityError if the tables are not of this log."""
        self._log_id, positions = proven_positions(self.topic.log, self.topic.name, tables)
        return positions

    def _resumed(self) -> Processor:
        if self._processor is None:
            tables = self._current_tables()
            # Rebuilt tables may cure a halt; if not, it comes again.
            if tables is not self._tables:
                self._tables = tables
                self.halted.clear()
            self._positions = self.resume_positions(tables)
            self._processor = self._processor_type(tables, self.topic)
        return self._processor

    def retry_until_done(self, step: Callable[[], None]) -> None:
        """Repeats the step through an outage, until it succeeds or the runner is stopping."""
        while not self.stopping.is_set():
            try:
                step()
            except IntegrityError as error:
                for partition in range(self.topic.log.partitions(self.topic.name)):
                    self._halt(partition, str(error))
            except Exception as error:
                if self._outage is None:
                    logger.warning(
                        "%s is waiting: %s",
                        self.topic.name,
                        cause_of(error),
                        exc_info=not isinstance(error, EvalogError),
                    )
                self._outage, self._processor = cause_of(error), None
                self.stopping.wait(_RETRY_SECONDS)
                continue
            self._outage = None
            return

    def catch_up(self, ends: dict[int, int] | None = None) -> None:
        """Reads the log itself, up to `ends` or else to where it ends now."""
        log, name = self.topic.log, self.topic.name
        self._resumed()
        ends = dict(enumerate(log.ends(name))) if ends is None else ends
        while not self.stopping.is_set():
            behind = [at for at, end in ends.items() if self._positions[at] < end and at not in self.halted]
            if not behind:
                return
            share = BATCH_BYTES // len(behind)
            batches = [next(log.batches(name, at, self._positions[at], ends[at], share)) for at in behind]
            self._process([message for batch in batches for message in batch])

    def handle(self, messages: list[LogMessage]) -> None:
        """Takes messages from a host that may repeat some or leave some out."""
        self._resumed()
        self.times_overdue = 0
        expected = list(self._positions)
        batch: list[LogMessage] = []
        for message in messages:
            at = message.partition
            self._delivered[at] = max(self._delivered.get(at, 0), message.offset + 1)
            if message.offset == expected[at]:
                batch.append(message)
                expected[at] += 1
        self._process(batch)
        if any(self._positions[at] < end and at not in self.halted for at, end in self._delivered.items()):
            # Another worker may have covered the gap, so start again from the checkpoints.
            self._processor = None
            self.catch_up(self._delivered)

    def look_around(self) -> None:
        """Notices a rebuild's new tables, and a topic that was replaced under us."""
        if self._resumed().tables is not self._current_tables():
            self._processor = None
            self.catch_up(self._delivered)
        if time.monotonic() - self._log_checked > _LOG_CHECK_SECONDS:
            self.resume_positions(self._resumed().tables)
            self._log_checked = time.monotonic()

    def fetch_overdue(self, owned: set[int]) -> None:
        """Reads the log itself where messages have waited, with no progress, since an earlier call.

        In the end it does so for other processes' partitions too, since two writers are safe and none is not.
        """
        name, tables = self.topic.name, self._resumed().tables
        ends, stored = self.topic.log.ends(name), tables.checkpoints.positions(name)
        positions = [max(own, stored.get(at, 0)) for at, own in enumerate(self._positions)]
        self._waits = {
            (at, position): self._waits.get((at, position), -1) + 1
            for at, position in enumerate(positions)
            if position < ends[at] and at not in self.halted
        }
        overdue = {
            at: ends[at]
            for (at, _), calls in self._waits.items()
            if calls >= (1 if at in owned else _CALLS_BEFORE_HELPING)
        }
        if overdue:
            self.times_overdue += 1
            if any(positions[at] != self._positions[at] for at in overdue):
                self._processor = None
            self.catch_up(overdue)

    def _process(self, messages: list[LogMessage]) -> None:
        messages = [message for message in messages if message.partition not in self.halted]
        if not messages:
            return
        processor = self._resumed()
        try:
            processor.process(messages)
        except _OUTAGES:
            raise
        except Exception as error:
            self._processor = self._processor_type(processor.tables, self.topic)
            if len(messages) > 1:
                middle = len(messages) // 2
                self._process(messages[:middle])
                self._process(messages[middle:])
                return
            if not self._set_aside(processor, messages[0], error):
                return
        positions = {message.partition: message.offset + 1 for message in messages}
        # Before the checkpoint wakes any waiter. If storing it fails, the runner starts again from the last.
        for partition, position in positions.items():
            self._positions[partition] = position
        processor.tables.checkpoints.advance(self.topic.name, positions, self._log_id)
        PROCESSED_MESSAGES.labels(self.topic.name).inc(len(messages))
        if sum(len(message.value) for message in messages) < BATCH_BYTES // 4:
            self.stopping.wait(processor.rest_seconds)

    def _set_aside(self, processor: Processor, message: LogMessage, error: Exception) -> bool:
        name, partition, offset = self.topic.name, message.partition, message.offset
        cause = cause_of(error)
        if not isinstance(error, EvalogError):
            logger.error("%s[%d] failed at offset %d", name, partition, offset, exc_info=error)
        if not processor.may_set_aside:
            self._halt(partition, f"{name}[{partition}] has stopped at offset {offset}: {cause}")
            return False
        logger.error("%s[%d] offset %d was set aside: %s", name, partition, offset, cause)
        processor.tables.checkpoints.set_aside(SetAsideEvent(name, partition, offset, cause))
        return True

    def _halt(self, partition: int, cause: str) -> None:
        if cause not in self.halted.values():
            logger.critical(cause)
        self.halted.setdefault(partition, cause)
