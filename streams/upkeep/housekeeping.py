"""The reactors that look after the log, the catalog and the tables themselves."""

from contextlib import suppress
from dataclasses import dataclass, field

from evalog.projections.rollups.tiers import merge_finished
from evalog.projections.storage.tables import TableSets
from evalog.schemas.errors import IntegrityError, UnavailableError
from evalog.schemas.names import now_ms
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import Log
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import Reactor, Stopping
from evalog.streams.upkeep.rebuilding import upgrade_if_outdated


@dataclass
class CatalogFollower(Reactor):
    """Reads what other processes have added to the catalog."""

    name = "catalog"
    # This is also how long a token that another server has revoked may still work here.
    pause_seconds = 0.5

    _catalog: Catalog

    def step(self) -> None:
        self._catalog.current()


@dataclass
class LogCheck(Reactor):
    """Repeats the checks that are made at start-up. While one fails, the process reports that it is unready."""

    name = "log checks"
    pause_seconds = 10

    _log: Log
    _catalog: Catalog
    _table_sets: TableSets
    fault: str | None = field(default=None, init=False)

    def step(self) -> None:
        try:
            with suppress(UnavailableError):
                self._log.check_settings()
                self._catalog.check_against(self._table_sets.current)
                self.fault = None
        except IntegrityError as error:
            self.fault = str(error)
            raise


@dataclass
class GenerationWatch(Reactor):
    """Notices when an erasure has replaced the log. The installation must then be closed and opened again."""

    name = "generations"
    pause_seconds = 1

    _log: Log
    is_superseded: bool = field(default=False, init=False)

    def step(self) -> None:
        self.is_superseded = self.is_superseded or self._log.is_superseded()


@dataclass
class CheckpointSaver(Reactor):
    """Stores the checkpoints of embedded tables, which bounds how much must be replayed after a crash."""

    name = "checkpoints"
    pause_seconds = 10

    _processors: Processors

    def step(self) -> None:
        self._processors.save_checkpoints()


@dataclass
class RollupMerger(Reactor):
    """Merges the rollups of finished minutes into hours and days."""

    name = "rollup tiers"
    pause_seconds = 30

    _processors: Processors
    _table_sets: TableSets
    _stopping: Stopping

    def step(self) -> None:
        if self._processors.leads():
            for _ in merge_finished(self._table_sets.current, now_ms() // 60_000):
                if self._stopping.is_set():
                    return


@dataclass
class TableUpgrade(Reactor):
    """Rebuilds tables that an earlier release made, if they cannot be migrated where they are."""

    name = "upgrade"
    pause_seconds = 1

    _log: Log
    _table_sets: TableSets
    _stopping: Stopping

    def step(self) -> None:
        upgrade_if_outdated(self._log, self._table_sets, self._stopping)


HOUSEKEEPING = (TableUpgrade, CatalogFollower, LogCheck, GenerationWatch, CheckpointSaver, RollupMerger)
