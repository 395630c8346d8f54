"""Reading and changing for how many days traces are kept."""

from dataclasses import dataclass

from evalog.schemas.api.traces import Retention
from evalog.schemas.events.catalog import RetentionSet
from evalog.schemas.names import now_ms
from evalog.server.access.caller import Caller
from evalog.server.retention.catalog import RetentionCatalog
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog


@dataclass
class RetentionSetting(Service):
    _catalog: Catalog

    def get(self) -> Retention:
        return Retention(self._catalog.current()[RetentionCatalog].days)

    def set(self, caller: Caller, days: int) -> Retention:
        event = RetentionSet(days, time=now_ms(), actor=caller.actor)
        return Retention(self._catalog.submit(event)[RetentionCatalog].days)
