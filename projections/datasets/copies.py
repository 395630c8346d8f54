"""Queries on the copies that datasets keep of their records' source traces."""

from collections.abc import Collection

import msgspec

from evalog.projections.clickhouse import Database
from evalog.schemas.traces import Trace


class TraceLink(msgspec.Struct, frozen=True):
    """A trace that added to a record, or `added` the record itself. `rule_id` is empty if by hand."""

    trace_id: str
    dataset_id: str
    record_id: str
    rule_id: str
    added: bool


def trace_links(database: Database, trace_ids: Collection[str]) -> list[TraceLink]:
    if not trace_ids:
        return []
    rest = "FROM trace_copies WHERE trace_id IN {ids:Array(String)} ORDER BY log_offset"
    return database.select(TraceLink, rest, {"ids": list(trace_ids)})


def trace_copies(database: Database, trace_ids: Collection[str]) -> dict[str, Trace]:
    """The newest copy of each trace that has one."""
    if not trace_ids:
        return {}
    sql = """SELECT trace_id, argMax(copy, time) FROM trace_copies
             WHERE trace_id IN {ids:Array(String)} GROUP BY trace_id"""
    rows = database.query(sql, {"ids": list(trace_ids)})
    return {trace_id: msgspec.json.decode(copy, type=Trace) for trace_id, copy in rows}
