"""Feeds a processor every message once and in order, and stores a checkpoint only after the rows behind it."""

import logging
import threading
import time
from collections.abc import Callable

from prometheus_client import Counter

from evalog.projections.storage.tables import OutdatedTablesError, Tables
from evalog.schemas.api.status import SetAsideEvent
from evalog.schemas.errors import EvalogError, IntegrityError, UnavailableError, cause_of
from evalog.schemas.limits import MIB
from evalog.streams.counters import DELIVERED_MESSAGES, FETCHED_MESSAGES, PROCESSED_MESSAGES
from evalog.streams.logs.base import Log, LogMessage
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.base import Processor
from evalog.streams.processors.resuming import proven_positions

BATCH_BYTES = 8 * MIB
_RETRY_SECONDS = 0.5
_LOG_CHECK_SECONDS = 10
# After this many calls of `fetch_overdue`, a runner also takes on a stuck partition of another process.
_CALLS_BEFORE_HELPING = 10
# These errors are not the fault of an event, so they neither set one aside nor stop its partition.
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
        # How many times the runner has had to fetch messages since the host last delivered any.
        self.times_overdue = 0
        # For how many calls of `fetch_overdue` a partition has had messages waiting. The key is the partition,
        # its position and whether this process owns it, so the count starts again when either changes.
        self._waits: dict[tuple[int, int, bool], int] = {}
        self._outage: str | None = None
        self._processor_type = processor_type
        self._current_tables = current_tables
        self._processor: Processor | None = None
        self._tables: Tables | None = None
        # The next offset to process in each partition.
        self._positions: list[int] = []
        # For each partition, the offset after the newest message that the host has delivered.
        self._delivered: dict[int, int] = {}
        self._log_id = ""
        self._log_checked = 0.0

    @property
    def problem(self) -> str | None:
        return next(iter(list(self.halted.values())), self._outage)

    def processor_past(self, partition: int, position: int) -> Processor | None:
        """Returns the processor if it has processed all of the partition before `position`, and otherwise None."""
        return self._processor if self._positions and self._positions[partition] >= position else None

    def resume_positions(self, tables: Tables) -> list[int]:
        """Returns each partition's next offset. Raises IntegrityError if the tables were built from another log."""
        self._log_id, positions = proven_positions(self.topic.log, self.topic.name, tables)
        return positions

    def _resumed(self) -> Processor:
        """Returns the processor. If there is none, it makes one that starts from the stored checkpoints."""
        if self._processor is None:
            tables = self._current_tables()
            # A rebuild may have removed the reason why a partition stopped. If not, it will stop again.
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
            except OutdatedTablesError:
                # The upgrade reports its own progress, and waiting for it is no failure.
                self._outage, self._processor = None, None
                self.stopping.wait(_RETRY_SECONDS)
                continue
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
        """Reads and processes each partition up to its offset in `ends`, or else to where the log ends now."""
        self._read_up_to(ends, counter=None)

    def _fetch_undelivered(self, ends: dict[int, int]) -> None:
        """The fallback: reads from the log what the host should have delivered."""
        self._read_up_to(ends, counter=FETCHED_MESSAGES)

    def _read_up_to(self, ends: dict[int, int] | None, counter: Counter | None) -> None:
        log, name = self.topic.log, self.topic.name
        self._resumed()
        ends = dict(enumerate(log.ends(name))) if ends is None else ends
        while not self.stopping.is_set() and (behind := self._partitions_behind(ends)):
            share = BATCH_BYTES // len(behind)
            batches = [next(log.batches(name, at, self._positions[at], ends[at], share)) for at in behind]
            self._process([message for batch in batches for message in batch], counter)

    def _partitions_behind(self, ends: dict[int, int]) -> list[int]:
        return [at for at, end in ends.items() if self._positions[at] < end and at not in self.halted]

    def handle(self, messages: list[LogMessage]) -> None:
        """Processes messages from a host that may repeat some or leave some out."""
        self._resumed()
        self.times_overdue = 0
        for message in messages:
            at = message.partition
            self._delivered[at] = max(self._delivered.get(at, 0), message.offset + 1)
        self._process_next_in_line(messages)
        if self._partitions_behind(self._delivered):
            # There is a gap. It is usually the work of the partition's previous owner, so the runner starts
            # again from the checkpoints and tries the same messages. It fetches only what is then still missing.
            self._processor = None
            self._process_next_in_line(messages)
            self._fetch_undelivered(self._delivered)

    def _process_next_in_line(self, messages: list[LogMessage]) -> None:
        """Processes the messages that continue their partitions without a gap, and ignores the others."""
        self._resumed()
        expected = list(self._positions)
        batch: list[LogMessage] = []
        for message in messages:
            if message.offset == expected[message.partition]:
                batch.append(message)
                expected[message.partition] += 1
        self._process(batch, DELIVERED_MESSAGES)

    def look_around(self) -> None:
        """Switches to new tables after a rebuild, and now and then checks that the topic has not been replaced."""
        if self._resumed().tables is not self._current_tables():
            self._processor = None
            self._fetch_undelivered(self._delivered)
        if time.monotonic() - self._log_checked > _LOG_CHECK_SECONDS:
            self.resume_positions(self._resumed().tables)
            self._log_checked = time.monotonic()

    def fetch_overdue(self, owned: set[int]) -> None:
        """Fetches the messages of each partition in `owned` that has made no progress since the previous call.

        After more calls it does the same for other processes' partitions. Two writers on a partition do no harm,
        while a partition with no writer falls behind for ever.
        """
        name, tables = self.topic.name, self._resumed().tables
        ends, stored = self.topic.log.ends(name), tables.checkpoints.positions(name)
        positions = [max(own, stored.get(at, 0)) for at, own in enumerate(self._positions)]
        self._waits = {
            (at, position, at in owned): self._waits.get((at, position, at in owned), -1) + 1
            for at, position in enumerate(positions)
            if position < ends[at] and at not in self.halted
        }
        overdue = {
            at: ends[at]
            for (at, _, is_owned), calls in self._waits.items()
            if calls >= (1 if is_owned else _CALLS_BEFORE_HELPING)
        }
        if overdue:
            self.times_overdue += 1
            if any(positions[at] != self._positions[at] for at in overdue):
                self._processor = None
            self._fetch_undelivered(overdue)

    def _process(self, messages: list[LogMessage], counter: Counter | None) -> None:
        """Writes the rows and then the checkpoint. A batch that fails is halved until the bad message is found."""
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
                self._process(messages[:middle], counter)
                self._process(messages[middle:], counter)
                return
            if not self._set_aside(processor, messages[0], error):
                return
        positions = {message.partition: message.offset + 1 for message in messages}
        # The positions move first, because the checkpoint wakes threads that read them. If storing the checkpoint
        # fails, the runner starts again from the previous one.
        for partition, position in positions.items():
            self._positions[partition] = position
        processor.tables.checkpoints.advance(self.topic.name, positions, self._log_id)
        PROCESSED_MESSAGES.labels(self.topic.name).inc(len(messages))
        if counter:
            counter.labels(self.topic.name).inc(len(messages))
        if sum(len(message.value) for message in messages) < BATCH_BYTES // 4:
            self.stopping.wait(processor.rest_seconds)

    def _set_aside(self, processor: Processor, message: LogMessage, error: Exception) -> bool:
        """Records the message as set aside. If its topic does not allow that, stops the partition and returns False."""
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
