"""The catalog: folded in memory straight from the log, so that it works while ClickHouse is down."""

import threading
from collections.abc import Iterable

from evalog.projections.storage.tables import Tables
from evalog.schemas.errors import (
    AlreadyExistsError,
    ConflictError,
    EvalogError,
    IntegrityError,
    NotFoundError,
    UnavailableError,
)
from evalog.schemas.events.base import Actor
from evalog.schemas.events.catalog import CatalogEvent, ExperimentCreated
from evalog.schemas.limits import MIB
from evalog.schemas.names import check_name, now_ms
from evalog.streams.catalog.state import CatalogState
from evalog.streams.logs.base import CATALOG, Log
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.resuming import proven_positions


class Catalog:
    """`state` may be a moment behind other servers; `current()` is not."""

    def __init__(self, log: Log) -> None:
        self.state = CatalogState()
        self._topic = Topic(log, CATALOG)
        self._identity = log.identity(CATALOG)
        self._position = 0
        self._rejected: dict[int, EvalogError] = {}
        self._lock = threading.Lock()
        self.current()

    def current(self) -> CatalogState:
        folded = self._position
        if (end := self._topic.log.ends(CATALOG)[0]) < folded:
            raise UnavailableError(f"the catalog ends at {end}, but this process has read to {folded}")
        self._fold_to(end)
        return self.state

    def prove(self, tables: Tables) -> None:
        """Keeps a checkpoint, only so that a catalog that was replaced or cut short raises IntegrityError."""
        identity, [stored] = proven_positions(self._topic.log, CATALOG, tables)
        if identity != self._identity:
            raise IntegrityError("the topic catalog was recreated while evalog ran")
        if self._position > stored:
            tables.checkpoints.advance(CATALOG, {0: self._position}, identity)

    def _fold_to(self, end: int) -> None:
        with self._lock:
            for messages in self._topic.log.batches(CATALOG, 0, self._position, end, MIB):
                for _, offset, event in self._topic.entries(messages):
                    try:
                        self.state.decide(event)()
                    except (AlreadyExistsError, ConflictError, NotFoundError) as error:
                        self._rejected[offset] = error.with_traceback(None)
                    self._position = offset + 1
                self._position = messages[-1].offset + 1

    def submit(self, event: CatalogEvent) -> CatalogState:
        """Appends the event and raises if, at its place in the log, it is rejected."""
        self.current()
        with self._lock:
            self.state.decide(event)
        _, offset = self._topic.append(CATALOG, event)
        self._fold_to(offset + 1)
        if error := self._rejected.pop(offset, None):
            raise error
        return self.state

    def ensure_experiments(self, names: Iterable[str], actor: Actor) -> None:
        missing = [
            check_name(name, "the experiment name") for name in names if name not in self.state.experiments
        ]
        for name in missing:
            self.submit(ExperimentCreated(name, time=now_ms(), actor=actor))
