"""The reactor that evaluates alerts, and records in the catalog when one fires or recovers."""

import time
from contextlib import suppress
from functools import cache, partial

from evalog.projections.storage.tables import TableSets
from evalog.schemas.errors import ConflictError, NotFoundError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.monitoring import AlertChanged
from evalog.schemas.names import now_ms, parse_duration, to_ms
from evalog.server.access.delegation import owners_visibility
from evalog.server.alerts.catalog import AlertCatalog, AlertEntry
from evalog.server.alerts.conditions import WindowValue, is_met, value_at
from evalog.server.dashboards.meter import Meter, topic_of
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import Log
from evalog.streams.processors.running import Processors
from evalog.streams.processors.watermark import Watermark
from evalog.streams.reactors.reactor import Reactor

# An alert waits this many times as long as its query took, so a costly one cannot crowd out ingest.
_REST_FACTOR = 20
_AFTER_FAILURE_SECONDS = 15
_STALE_MS = 30_000
ALERTS_ACTOR = Actor("alerts", verified=True)


class Evaluator(Reactor):
    """Each window ends where the tables are known to be complete, so unprocessed data is never taken for no data."""

    name = "alerts"
    pause_seconds = 1

    def __init__(self, catalog: Catalog, log: Log, table_sets: TableSets, processors: Processors) -> None:
        self._catalog = catalog
        self._log = log
        self._table_sets = table_sets
        self._processors = processors
        # There is a watermark for each topic, so that a long import of records holds up no alert on traces.
        self._watermarks = cache(partial(Watermark, log))
        # By each alert's id and revision: when to evaluate it next, and since when its condition has been false.
        self._due: dict[tuple[str, int], float] = {}
        self._clear_since: dict[tuple[str, int], int] = {}

    def step(self) -> None:
        catalog = self._catalog.state
        entries = [
            each
            for each in catalog[AlertCatalog].all()
            if not (each.info.settings.paused or catalog[AlertCatalog].why_blocked(each))
        ]
        if not (entries and self._processors.leads()):
            self._clear_since.clear()
            return
        tables = self._table_sets.current
        topics = {topic_of(entry.info.settings.metric) for entry in entries}
        complete_until = {topic: self._watermarks(topic).read(tables).complete_until for topic in topics}
        for entry in entries:
            info = entry.info
            key, as_of = (info.alert_id, info.revision), complete_until[topic_of(info.settings.metric)]
            if as_of is None or now_ms() - as_of > _STALE_MS:
                self._clear_since.pop(key, None)
            elif as_of >= to_ms(info.update_time) and (started := time.monotonic()) >= self._due.get(key, 0):
                # If this one fails, the next step goes on to the others.
                self._due[key] = started + _AFTER_FAILURE_SECONDS
                meter = Meter(self._log, catalog, tables, owners_visibility(catalog, entry.owner))
                self._decide(entry, value_at(meter, info.settings, as_of), as_of)
                self._due[key] = started + _REST_FACTOR * min(time.monotonic() - started, 1)

    def _decide(self, entry: AlertEntry, window: WindowValue, as_of: int) -> None:
        """Fires the alert or lets it recover. A window with no value changes nothing."""
        info, settings, value = entry.info, entry.info.settings, window.value
        key = (info.alert_id, info.revision)
        if value is None or (firing := is_met(settings, value)) == info.firing:
            self._clear_since.pop(key, None)
            return
        if not firing:
            clear_for = as_of - self._clear_since.setdefault(key, as_of)
            if clear_for < 1000 * parse_duration(settings.recover_after).total_seconds():
                return
            del self._clear_since[key]
        # The alert was edited or deleted meanwhile, or another process has reported this change.
        with suppress(ConflictError, NotFoundError):
            self._catalog.submit(
                AlertChanged(
                    number=entry.next_number,
                    revision=info.revision,
                    firing=firing,
                    value=float(value),
                    no_data=window.no_data,
                    unpriced_calls=window.unpriced_calls,
                    alert_id=info.alert_id,
                    time=now_ms(),
                    actor=ALERTS_ACTOR,
                )
            )
