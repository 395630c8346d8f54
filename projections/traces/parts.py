"""The `trace_parts` table: everything that has arrived for a trace, as it arrived.

A part is one span, log record, assessment, annotation or deletion. A trace is computed from all of its parts.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from operator import attrgetter
from typing import Any

import msgspec

from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.events.traces import (
    AssessmentLogged,
    LogsReceived,
    SentEvent,
    SpansReceived,
    TraceAnnotated,
    TraceEvent,
    TracesDeleted,
)
from evalog.schemas.limits import MIB
from evalog.schemas.names import to_datetime
from evalog.schemas.sequences import batches
from evalog.schemas.traces import Assessment
from evalog.schemas.values import dumps, loads

_KEY = attrgetter("trace_id", "log_offset", "position")
# Whoever works through many traces holds about this much of them at once. Working on them takes several times more.
BYTES_AT_ONCE = 16 * MIB
# What a part counts for beyond its text, since even an empty one takes memory.
_PART_OVERHEAD = 500


class TracePart(msgspec.Struct, gc=False):
    """One row of `trace_parts`. Only a span fills the fields from `span_id` to `prices`.

    `kind` is span, log, assessment, annotation or deletion. It is refused if the sender had no right to add
    the part.
    """

    trace_id: str
    log_offset: int
    position: int
    time: int
    kind: str
    details: str
    span_id: str = ""
    parent_span_id: str = ""
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    span_kind: int = 0
    flags: int = 0
    status_code: int = 0
    status_message: str = ""
    attributes: str = ""
    experiment: str = ""
    resource: str = ""
    scope: str = ""
    prices: str = ""
    sender_experiments: str = ""


def parts_of(offset: int, event: TraceEvent) -> list[TracePart]:
    parts = _parts_of(offset, event)
    if isinstance(event, SentEvent) and event.sender_experiments is not None:
        experiments = dumps(event.sender_experiments)
        for part in parts:
            part.sender_experiments = experiments
    return parts


def _prices_by_position(event: SpansReceived) -> list[str]:
    """The `prices` of a span: a list of its one price, or empty. Version 1 of the event gives an object by model."""
    if event.span_prices is None:
        return [dumps(event.prices)]
    return ["", *(dumps([price]) for price in event.span_prices)]


def _parts_of(offset: int, event: TraceEvent) -> list[TracePart]:
    time = event.time
    if isinstance(event, SpansReceived):
        prices, positions = _prices_by_position(event), count()
        return [
            # Positional, in the order of the fields: keywords here add about 5% to the trace processor's CPU time.
            TracePart(
                span.trace_id,
                offset,
                next(positions),
                time,
                "span",
                span.details,
                span.span_id,
                span.parent_span_id,
                span.name,
                span.start_ns,
                span.end_ns,
                span.kind,
                span.flags,
                span.status_code,
                span.status_message,
                span.attributes,
                group.experiment,
                group.resource,
                group.scope,
                prices[span.price],
            )
            for group in event.groups
            for span in group.spans
        ]
    if isinstance(event, LogsReceived):
        return [
            TracePart(
                trace_id=log.trace_id,
                log_offset=offset,
                position=at,
                time=time,
                kind="log",
                details=log.record,
            )
            for at, log in enumerate(event.records)
        ]
    if isinstance(event, TraceAnnotated):
        return [
            TracePart(
                trace_id=event.trace_id,
                log_offset=offset,
                position=0,
                time=time,
                kind="annotation",
                details=event.annotation,
            )
        ]
    if isinstance(event, TracesDeleted):
        actor = dumps(event.actor)
        return [
            TracePart(
                trace_id=trace_id, log_offset=offset, position=at, time=time, kind="deletion", details=actor
            )
            for at, trace_id in enumerate(event.trace_ids)
        ]
    assert isinstance(event, AssessmentLogged)
    assessment = Assessment(
        assessment_id=event.assessment_id,
        trace_id=event.trace_id,
        kind=event.kind,
        name=event.name,
        value=loads(event.value),
        time=to_datetime(time),
        author=event.actor.name,
        author_verified=event.actor.verified,
        rationale=event.rationale,
        span_id=event.span_id,
    )
    return [
        TracePart(
            trace_id=event.trace_id,
            log_offset=offset,
            position=0,
            time=time,
            kind="assessment",
            details=dumps(assessment),
        )
    ]


def stored_parts(database: Database, trace_ids: Sequence[str]) -> dict[str, list[TracePart]]:
    """Returns the parts of each trace, by trace id and in log order."""
    found: dict[str, list[TracePart]] = {}
    for some in batches(trace_ids, IDS_PER_QUERY):
        rows = database.select(
            TracePart, "FROM trace_parts PREWHERE trace_id IN {ids:Array(String)}", {"ids": some}
        )
        # Sorting and dropping duplicates is done here. In ClickHouse, planning it takes a third of a small
        # look-up.
        for _, part in sorted(dict(zip(map(_KEY, rows), rows, strict=True)).items()):
            found.setdefault(part.trace_id, []).append(part)
    return found


def stored_sizes(database: Database, trace_ids: Sequence[str]) -> Iterator[Sequence[Any]]:
    """Yields the id of each trace that has parts, their size in bytes, and whether they can be read as a trace."""
    sql = f"""SELECT trace_id, sum(size + {_PART_OVERHEAD}), max(kind = 'span') AND NOT max(kind = 'deletion')
              FROM trace_parts WHERE trace_id IN {{ids:Array(String)}} GROUP BY trace_id"""
    for some in batches(trace_ids, IDS_PER_QUERY):
        yield from database.query(sql, {"ids": some})
