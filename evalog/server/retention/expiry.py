"""Sealing finished days' rollups into the log, then letting go of the traces that have passed retention."""

from evalog.projections.rollups.minutes import unsealed
from evalog.projections.storage.tables import Tables
from evalog.projections.traces.retention import drop_days_before, straddling
from evalog.schemas.events.base import Actor
from evalog.schemas.events.traces import TracesDeleted
from evalog.schemas.names import DAY_MS
from evalog.streams.logs.base import ROLLUPS, TRACES, Log
from evalog.streams.logs.topic import Topic


def seal_and_expire(log: Log, tables: Tables, retention_days: int, now: int) -> None:
    """Whole UTC days expire, so a trace is kept for the retention and up to a day more."""
    today, topic = now // DAY_MS, Topic(log, ROLLUPS)
    for partition in range(log.partitions(TRACES)):
        for event in unsealed(tables, partition, today):
            topic.append(event.source, event)
    first_kept = today - retention_days
    remnants = straddling(tables, first_kept)
    drop_days_before(tables, first_kept)
    tables.checkpoints.save()
    log.expire_traces(first_kept * DAY_MS)
    # Their later spans would otherwise be counted again, as a trace of the next day.
    traces = Topic(log, TRACES)
    deletions = (
        (each, TracesDeleted(Actor("retention", verified=True), [each], time=now)) for each in remnants
    )
    traces.append_each((traces.partition_of(trace_id), event) for trace_id, event in deletions)
