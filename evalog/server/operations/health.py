"""Whether this process works, and how far behind it is. It answers in time even if Kafka or ClickHouse hangs."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from importlib.metadata import version
from typing import Generic, NamedTuple, TypeVar

from evalog.schemas.api.status import SetAsideEvent, Status, TopicStatus
from evalog.schemas.errors import EvalogError, UnavailableError, cause_of
from evalog.streams.installation import Installation
from evalog.streams.logs.base import CATALOG

Answer = TypeVar("Answer")

# Under the ten seconds that Prometheus gives a scrape.
_PATIENCE_SECONDS = 4

logger = logging.getLogger(__name__)


class _Probe(Generic[Answer]):
    """Asks on a thread of its own, since requests may fill theirs. However many callers wait, one call runs."""

    def __init__(self, subject: str, call: Callable[[], Answer]) -> None:
        self._subject = subject
        self._call = call
        self._next: Future[Answer | UnavailableError] | None = None
        self._joining = threading.Lock()
        self._calling = threading.Lock()

    async def ask(self) -> Answer | UnavailableError:
        """The answer of a call that began after this did, so it covers all that the caller has written."""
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


class _Progress(NamedTuple):
    lags: dict[str, int]
    set_aside_count: int | None
    set_aside: list[SetAsideEvent]


class Health:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._log = _Probe("the log", lambda: installation.log.ends(CATALOG))
        self._tables = _Probe("the tables", installation.why_unready)
        self._progress = _Probe("the log and the tables", self._measure)

    def _measure(self) -> _Progress:
        installation = self._installation
        checkpoints = installation.table_sets.current.checkpoints
        lags = {topic: installation.lag(topic) for topic in installation.runners}
        count = checkpoints.count_set_aside()
        return _Progress(lags, count, checkpoints.events_set_aside() if count else [])

    async def why_unready(self) -> str | None:
        """None once reads and writes work."""
        log, tables = await asyncio.gather(self._log.ask(), self._tables.ask())
        cause = log if isinstance(log, UnavailableError) else tables
        return str(cause) if cause else None

    async def status(self) -> Status:
        installation = self._installation
        unready, progress = await asyncio.gather(self.why_unready(), self._progress.ask())
        if isinstance(progress, UnavailableError):
            unready, progress = unready or str(progress), _Progress({}, None, [])
        return Status(
            version("evalog"),
            installation.log.location,
            installation.table_sets.clickhouse.location,
            unready,
            [
                TopicStatus(name, progress.lags.get(name), each.problem)
                for name, each in installation.runners.items()
            ],
            progress.set_aside_count,
            progress.set_aside,
            {loop.name: loop.problem for loop in installation.loops if loop.problem},
        )
