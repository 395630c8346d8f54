"""Folding the `catalog` topic into memory. It needs only the log, so it works while ClickHouse is down."""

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
from evalog.schemas.events.catalog import CatalogEvent
from evalog.schemas.limits import MIB
from evalog.streams.catalog.state import CatalogState, Section
from evalog.streams.logs.base import CATALOG, Log
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.resuming import proven_positions


class Catalog:
    """Reading `state` costs nothing, but it may lack what other servers did a moment ago. `current()` does not."""

    def __init__(self, log: Log, section_types: Iterable[type[Section]]) -> None:
        self.state = CatalogState(section_types)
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

    def check_against(self, tables: Tables) -> None:
        """Raises IntegrityError if the topic has been replaced or cut short.

        The tables hold nothing of the catalog but a checkpoint, which is stored here for this purpose.
        """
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
        """Appends the event, and returns the state after it. Raises the error that rejects it, if one does.

        The event is tried first, but another process may append before this one, so its place in the log decides.
        """
        self.current()
        with self._lock:
            self.state.decide(event)
        _, offset = self._topic.append(CATALOG, event)
        self._fold_to(offset + 1)
        if error := self._rejected.pop(offset, None):
            raise error
        return self.state
