"""One evalog process: its log and tables, and the threads that keep the tables up to date."""

import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import Self

from filelock import FileLock, Timeout

from evalog.projections.rollups.tiers import merge_finished
from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import Tables, TableSets
from evalog.schemas.errors import ConflictError, IntegrityError, InvalidInputError, UnavailableError
from evalog.schemas.names import now_ms
from evalog.server.capture.capturer import Capturer
from evalog.server.capture.reactor import CaptureReactor
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.erasure.eraser import Eraser
from evalog.server.ingest.backlog import Backlog
from evalog.server.retention.expiry import seal_and_expire
from evalog.streams.catalog.catalog import Catalog
from evalog.streams.logs.base import DATASET_EDITS, TRACES, Log
from evalog.streams.logs.embedded import LOG_FILE, EmbeddedLog
from evalog.streams.logs.kafka.security import KafkaSecurity
from evalog.streams.processors.hosts import EmbeddedHost, Host
from evalog.streams.processors.replay import PROCESSORS, replay
from evalog.streams.processors.runner import Runner
from evalog.streams.reactors.base import Loop

_CAPTURE_SECONDS = 0.3
# How long a token that another server revoked may still work here.
_CATALOG_SECONDS = 0.5
_BACKLOG_SECONDS = 0.25
_LOG_CHECK_SECONDS = 10
_SAVE_SECONDS = 10
_MERGE_SECONDS = 30
_RETENTION_SECONDS = 600


@dataclass(frozen=True)
class Locations:
    """Where the log and the tables are. What is not on a server is in `data_dir`."""

    data_dir: Path
    kafka: str | None = None
    # The URL may hold a password.
    clickhouse: str | None = field(default=None, repr=False)
    topic_prefix: str = "evalog"
    kafka_security: KafkaSecurity | None = None
    clickhouse_ca_file: Path | None = None


class Installation:
    """Opens the log and the tables; `start` sets the processors and reactors going."""

    def __init__(self, locations: Locations) -> None:
        self.data_dir = locations.data_dir
        with ExitStack() as self._resources:
            if not (locations.kafka and locations.clickhouse):
                self._lock(locations.data_dir)
            clickhouse = ClickHouse(
                locations.clickhouse or locations.data_dir / "tables", locations.clickhouse_ca_file
            )
            self._resources.callback(clickhouse.close)
            self.log = open_log(locations)
            self._resources.callback(self.log.close)
            self.table_sets = TableSets(clickhouse, self.log.generation)
            self.catalog = Catalog(self.log)
            self._ends_at_start = {each.topic_name: self.log.ends(each.topic_name) for each in PROCESSORS}
            self._resources = self._resources.pop_all()
        self.runners = {
            each.topic_name: Runner(each, self.log, self.table_sets.refresh) for each in PROCESSORS
        }
        self.traces = self.runners[TRACES].topic
        self.datasets = DatasetLog(self.runners[DATASET_EDITS], self.table_sets)
        self.capturer = Capturer(self.catalog, self.datasets, self.table_sets)
        self.backlog = Backlog(lambda: self._counts(TRACES))
        # Whatever repeats in the background is listed here, so that its problems are shown.
        self.loops: list[Loop] = []
        # Set once an erasure has replaced the log. The installation must then be closed and opened again.
        self.superseded = threading.Event()
        self._host: Host | None = None
        self._log_fault: str | None = None
        self._retention_applied = (0, 0.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._resources.close()

    def _lock(self, data_dir: Path) -> None:
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._resources.enter_context(FileLock(data_dir / "lock", timeout=0, thread_local=False))
        except Timeout:
            raise ConflictError(
                f"another evalog is using {data_dir}; stop it, or pass another --data-dir"
            ) from None
        except OSError as error:
            raise InvalidInputError(
                f"cannot use {data_dir} as the data directory: {error.strerror}"
            ) from None

    def start(self) -> None:
        """Raises IntegrityError if the tables were built from another log."""
        with suppress(UnavailableError):
            for runner in self.runners.values():
                runner.resume_positions(self.table_sets.current)
            self.catalog.prove(self.table_sets.current)
        self._resources.callback(self._save_checkpoints)
        self._host = self._new_host()
        self._host.start()
        self._resources.callback(self._host.stop)
        stopping = threading.Event()
        capture = CaptureReactor(self.catalog, self.capturer, self.table_sets, self.traces)
        eraser = Eraser(self.log, self.table_sets, self.catalog, stopping)
        for loop in (
            Loop("capture", lambda: capture.step(self.reacting_partitions()), _CAPTURE_SECONDS, stopping),
            Loop("catalog", self._follow_catalog, _CATALOG_SECONDS, stopping),
            Loop("retention", self._apply_retention, 1, stopping),
            Loop("rollup tiers", lambda: self._merge_rollups(stopping), _MERGE_SECONDS, stopping),
            Loop("erasure", lambda: eraser.step(self.leads), 1, stopping),
            Loop("generations", self._watch_generation, 1, stopping),
            Loop("backlog", self.backlog.observe, _BACKLOG_SECONDS, stopping),
            Loop("log checks", self._check_log, _LOG_CHECK_SECONDS, stopping),
            Loop("checkpoints", self._save_checkpoints, _SAVE_SECONDS, stopping),
        ):
            loop.start()
            self.loops.append(loop)
            self._resources.callback(loop.join)
        self._resources.callback(stopping.set)

    def _new_host(self) -> Host:
        if isinstance(self.log, EmbeddedLog):
            return EmbeddedHost(list(self.runners.values()), self.log)
        from evalog.streams.logs.kafka.log import KafkaLog
        from evalog.streams.processors.faust_app import FaustHost

        assert isinstance(self.log, KafkaLog)
        return FaustHost(list(self.runners.values()), self.log, self.table_sets.refresh)

    def _watch_generation(self) -> None:
        if self.log.is_superseded():
            self.superseded.set()

    def _check_log(self) -> None:
        """What would refuse a start makes a running process unready."""
        try:
            with suppress(UnavailableError):
                self.log.check_settings()
                self.catalog.prove(self.table_sets.current)
                self._log_fault = None
        except IntegrityError as error:
            self._log_fault = str(error)
            raise

    def _save_checkpoints(self) -> None:
        with suppress(UnavailableError):
            self.table_sets.current.checkpoints.save()

    def _merge_rollups(self, stopping: threading.Event) -> None:
        if self.leads():
            for _ in merge_finished(self.table_sets.current, now_ms() // 60_000):
                if stopping.is_set():
                    return

    def _follow_catalog(self) -> None:
        self.catalog.current()

    def _apply_retention(self) -> None:
        """Now and then, and whenever it changes."""
        days = self.catalog.current().retention_days
        applied_days, applied_at = self._retention_applied
        if (days != applied_days or time.monotonic() - applied_at > _RETENTION_SECONDS) and self.leads():
            seal_and_expire(self.log, self.table_sets.current, days, now_ms())
            self._retention_applied = (days, time.monotonic())

    def _positions(self, topic: str) -> list[int]:
        stored = self.table_sets.current.checkpoints.positions(topic)
        return [max(start, stored.get(at, 0)) for at, start in enumerate(self.log.starts(topic))]

    def _counts(self, topic: str) -> tuple[int, int]:
        """How many messages have been appended, and how many processed."""
        processed = sum(self._positions(topic))
        return sum(self.log.ends(topic)), processed

    def lag(self, topic: str) -> int:
        """How many messages are not yet visible."""
        appended, processed = self._counts(topic)
        return appended - processed

    def _behind(self, topic: str) -> set[int]:
        """The partitions in which something that was in the log at start-up is not yet visible."""
        if not (ends := self._ends_at_start.get(topic)):
            return set()
        positions = self._positions(topic)
        if not (behind := {at for at, end in enumerate(ends) if positions[at] < end}):
            self._ends_at_start.pop(topic, None)
        return behind

    def _catching_up(self) -> list[str]:
        return [topic for topic, runner in self.runners.items() if self._behind(topic) - runner.halted.keys()]

    def readable(self, topic: str, key: str | None = None) -> Tables:
        """The tables, once reading the topic (or the key's partition) cannot show less than before a restart."""
        behind, halted = self._behind(topic), self.runners[topic].halted
        if behind and key is not None:
            behind &= {partition := self.log.partition_of(topic, key)}
            if behind and partition in halted:
                raise UnavailableError(halted[partition])
        if behind - halted.keys():
            raise UnavailableError(f"the server is catching up with {topic}")
        return self.table_sets.current

    def why_unready(self) -> str | None:
        """None once reads and writes work."""
        self.table_sets.current.query("SELECT 1")
        if problem := next(
            (runner.problem for runner in self.runners.values() if runner.problem), self._log_fault
        ):
            return problem
        if self._host is None or self._host.owned(TRACES) is None:
            return "waiting for partitions from Kafka"
        behind = self._catching_up()
        return f"catching up with {', '.join(behind)}" if behind else None

    def reacting_partitions(self) -> set[int]:
        """The partitions of traces that this process reacts to: none until the processors have caught up."""
        if self._host and not self._catching_up():
            return self._host.owned(TRACES) or set()
        return set()

    def leads(self) -> bool:
        """Whether this process does the work that only one of those on a log should."""
        return 0 in self.reacting_partitions()

    def rebuild(self) -> dict[str, int]:
        """Replays the log into new tables and switches to them. Returns each topic's number of events."""
        with self.table_sets.replacement() as tables:
            self._replay(tables)
        # Running workers may have written a little more to the old tables meanwhile.
        self._replay(tables)
        tables.checkpoints.save()
        return {topic: sum(self.log.ends(topic)) - sum(self.log.starts(topic)) for topic in self.runners}

    def _replay(self, tables: Tables) -> None:
        if problems := replay(self.log, tables):
            raise IntegrityError(problems[0])


def open_log(locations: Locations) -> Log:
    if not locations.kafka:
        return EmbeddedLog(locations.data_dir / LOG_FILE)
    # Kafka's libraries are slow to import, and the default set-up never needs them.
    from evalog.streams.logs.kafka.log import KafkaLog

    return KafkaLog(locations.kafka, locations.topic_prefix, locations.kafka_security)
