"""Whether this process works, and how far behind it is. It answers in time even if Kafka or ClickHouse hangs."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, NamedTuple, TypeVar

from evalog import __version__
from evalog.projections.storage.tables import TableSets
from evalog.schemas.api.status import SetAsideEvent, Status, TopicStatus
from evalog.schemas.errors import EvalogError, UnavailableError, cause_of
from evalog.server.dropped_spans.catalog import DroppedSpanCatalog
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import CATALOG, Log
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import ReactorThreads
from evalog.streams.upkeep.housekeeping import LogCheck

Answer = TypeVar("Answer")

# This is well under the ten seconds that Prometheus allows for a scrape.
_PATIENCE_SECONDS = 4

logger = logging.getLogger(__name__)


class _Probe(Generic[Answer]):
    """Makes a call that may hang, on a thread of its own. Only one call runs at a time, however many callers wait."""

    def __init__(self, subject: str, call: Callable[[], Answer]) -> None:
        self._subject = subject
        self._call = call
        self._next: Future[Answer | UnavailableError] | None = None
        self._joining = threading.Lock()
        self._calling = threading.Lock()

    async def ask(self) -> Answer | UnavailableError:
        """Gives the answer of a call that begins after this moment, so that it covers all the caller has written."""
        with self._joining:
            if (answer := self._next) is None:
                answer = self._next = Future()
                answer.set_running_or_notify_cancel()
                threading.Thread(target=self._answer, args=(answer,), name="probe", daemon=True).start()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(answer), _PATIENCE_SECONDS)
        except TimeoutError:
            return UnavailableError(f"no answer from {self._subject} in {_PATIENCE_SECONDS} s")

    def _answer(self, answer: Future[Answer | UnavailableError]) -> None:
        with self._calling:
            with self._joining:
                self._next = None
            try:
                answer.set_result(self._call())
            except Exception as error:
                if not isinstance(error, EvalogError):
                    logger.exception("%s could not be checked", self._subject)
                answer.set_result(UnavailableError(cause_of(error)))


class _Lag(NamedTuple):
    lags: dict[str, int]
    set_aside_count: int | None
    set_aside: list[SetAsideEvent]


class Health(Service):
    def __init__(
        self,
        log: Log,
        catalog: Catalog,
        table_sets: TableSets,
        processors: Processors,
        log_check: LogCheck,
        reactors: ReactorThreads,
    ) -> None:
        self._log = log
        self._catalog = catalog
        self._table_sets = table_sets
        self._processors = processors
        self._log_check = log_check
        self._reactors = reactors
        self._log_probe = _Probe("the log", lambda: log.ends(CATALOG))
        self._tables_probe = _Probe("the tables", self.why_tables_are_unready)
        self._progress_probe = _Probe("the log and the tables", self._measure)

    @property
    def reactor_names(self) -> list[str]:
        return list(self._reactors.problems)

    def why_tables_are_unready(self) -> str | None:
        """This blocks, and raises UnavailableError if ClickHouse is down."""
        return self._processors.why_unready() or self._log_check.fault

    def _measure(self) -> _Lag:
        checkpoints = self._table_sets.current.checkpoints
        lags = {topic: self._processors.lag(topic) for topic in self._processors.runners}
        count = checkpoints.count_set_aside()
        return _Lag(lags, count, checkpoints.events_set_aside() if count else [])

    async def why_unready(self) -> str | None:
        """Why reads or writes do not work, or None if they do."""
        log, tables = await asyncio.gather(self._log_probe.ask(), self._tables_probe.ask())
        cause = log if isinstance(log, UnavailableError) else tables
        return str(cause) if cause else None

    async def status(self) -> Status:
        unready, progress = await asyncio.gather(self.why_unready(), self._progress_probe.ask())
        if isinstance(progress, UnavailableError):
            unready, progress = unready or str(progress), _Lag({}, None, [])
        drops = self._catalog.state[DroppedSpanCatalog].all()
        return Status(
            version=__version__,
            log=self._log.location,
            tables=self._table_sets.clickhouse.location,
            unready=unready,
            topics=[
                TopicStatus(name, progress.lags.get(name), runner.problem)
                for name, runner in self._processors.runners.items()
            ],
            set_aside_count=progress.set_aside_count,
            set_aside=progress.set_aside,
            problems={name: problem for name, problem in self._reactors.problems.items() if problem},
            dropped_spans=sum(each.count for each in drops),
        )
