"""Sealing finished days' rollups into the log, then letting go of the traces that have passed retention."""

import time
from dataclasses import dataclass, field

from evalog.projections.rollups.minutes import sealing_events
from evalog.projections.storage.tables import Tables, TableSets
from evalog.projections.traces.retention import drop_days_before, traces_straddling
from evalog.schemas.events.base import Actor
from evalog.schemas.events.traces import TracesDeleted
from evalog.schemas.names import DAY_MS, now_ms
from evalog.server.retention.catalog import RetentionCatalog
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import ROLLUPS, TRACES, Log
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import Reactor

_RUN_AGAIN_SECONDS = 600


@dataclass
class RetentionReactor(Reactor):
    """Applies the retention every ten minutes, and at once whenever it changes."""

    name = "retention"
    pause_seconds = 1

    _catalog: Catalog
    _log: Log
    _table_sets: TableSets
    _processors: Processors
    _applied_days: int = field(default=0, init=False)
    _applied_at: float = field(default=0, init=False)

    def step(self) -> None:
        days = self._catalog.current()[RetentionCatalog].days
        is_due = days != self._applied_days or time.monotonic() - self._applied_at > _RUN_AGAIN_SECONDS
        if is_due and self._processors.leads():
            seal_and_expire(self._log, self._table_sets.current, days, now_ms())
            self._applied_days, self._applied_at = days, time.monotonic()


def seal_and_expire(log: Log, tables: Tables, retention_days: int, now: int) -> None:
    """Whole UTC days expire, so a trace is kept for the retention and up to a day more."""
    today, topic = now // DAY_MS, Topic(log, ROLLUPS)
    for partition in range(log.partitions(TRACES)):
        for event in sealing_events(tables, partition, today):
            topic.append(event.source, event)
    first_kept = today - retention_days
    remnants = traces_straddling(tables, first_kept)
    drop_days_before(tables, first_kept)
    tables.checkpoints.save()
    log.expire_traces(first_kept * DAY_MS)
    # These traces began on an expired day and went on into a kept one. Their later spans would otherwise be
    # counted again, as a trace of the next day.
    traces = Topic(log, TRACES)
    deletions = (
        (each, TracesDeleted(Actor("retention", verified=True), [each], time=now)) for each in remnants
    )
    traces.append_each((traces.partition_of(trace_id), event) for trace_id, event in deletions)
