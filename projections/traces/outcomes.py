"""What capture and scoring rules did with each trace, and how far each reactor has got."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.scoring import ScoringCounts
from evalog.schemas.api.traces import RuleCounts
from evalog.schemas.events.traces import ReactorProgressed
from evalog.schemas.sequences import batches

CAPTURE_REACTOR = "capture"
SCORING_REACTOR = "scoring"
# A rule can look at a trace many times. Of its results, the one that is latest in this list counts.
_BY_PROGRESS = [
    "sampled_out",
    "unmappable",
    "capped",
    "duplicate",
    "clashed",
    "captured",
    "skipped",
    "failed",
    "scored",
]
_MOST_REASONS = 20


class OutcomeRow(msgspec.Struct, gc=False):
    rule_id: str
    trace_id: str
    log_offset: int
    time: int
    result: str
    reason: str


class CursorRow(msgspec.Struct):
    reactor: str
    log_partition: int
    cursor: int


def write_progress(database: Database, events: list[tuple[int, int, ReactorProgressed]]) -> None:
    """Stores the outcomes and cursors in the events, each given as (partition, offset, event)."""
    outcomes = [
        OutcomeRow(
            rule_id=outcome.rule_id,
            trace_id=outcome.trace_id,
            log_offset=offset,
            time=event.time,
            result=outcome.result,
            reason=outcome.reason,
        )
        for _, offset, event in events
        for outcome in event.outcomes
    ]
    database.insert("rule_outcomes", outcomes)
    cursors = [
        CursorRow(reactor=event.reactor, log_partition=at, cursor=event.cursor)
        for at, _, event in events
        if event.cursor is not None
    ]
    database.insert("reactor_cursors", cursors)


def cursors(database: Database, reactor: str) -> dict[int, int]:
    sql = """SELECT log_partition, max(cursor) FROM reactor_cursors
             WHERE reactor = {reactor:String} GROUP BY log_partition"""
    return {row[0]: row[1] for row in database.query(sql, {"reactor": reactor})}


def _results(database: Database, rule_ids: Sequence[str]) -> dict[str, list[Sequence[Any]]]:
    """Maps each rule's id to rows of (result, reason, number of traces), with the commonest first."""
    found: dict[str, list[Sequence[Any]]] = {rule_id: [] for rule_id in rule_ids}
    for rule_id, *result in database.query(
        """SELECT rule_id, best.1 AS result, best.2 AS reason, count() FROM (
               SELECT rule_id, argMax((result, reason), (indexOf({order:Array(String)}, result), log_offset)) AS best
               FROM rule_outcomes WHERE rule_id IN {rules:Array(String)} GROUP BY rule_id, trace_id)
           GROUP BY rule_id, result, reason ORDER BY count() DESC, reason""",
        {"rules": list(rule_ids), "order": _BY_PROGRESS},
    ):
        found[rule_id].append(result)
    return found


def rule_counts(database: Database, rule_ids: Sequence[str]) -> dict[str, RuleCounts]:
    return {rule_id: tally(rows) for rule_id, rows in _results(database, rule_ids).items()}


def scoring_counts(database: Database, rule_id: str) -> ScoringCounts:
    counts = ScoringCounts()
    for result, reason, number in _results(database, [rule_id])[rule_id]:
        setattr(counts, result, getattr(counts, result) + number)
        if reason and (reason in counts.reasons or len(counts.reasons) < _MOST_REASONS):
            counts.reasons[reason] = counts.reasons.get(reason, 0) + number
    return counts


def already_tried(database: Database, rule_id: str, trace_ids: Sequence[str]) -> set[str]:
    """Returns the traces that the scoring rule has already tried. A rule tries each trace only once."""
    sql = """SELECT trace_id FROM rule_outcomes
             WHERE rule_id = {rule:String} AND trace_id IN {ids:Array(String)} AND result != 'unmappable'"""
    return {
        row[0]
        for some in batches(trace_ids, IDS_PER_QUERY)
        for row in database.query(sql, {"rule": rule_id, "ids": some})
    }


def tally(rows: Iterable[Sequence[Any]]) -> RuleCounts:
    """Adds up rows of (result, reason, number of traces)."""
    counts = RuleCounts()
    for result, reason, number in rows:
        counts.matched += number
        setattr(counts, result, getattr(counts, result) + number)
        if reason:
            counts.reasons[reason] = counts.reasons.get(reason, 0) + number
    return counts
