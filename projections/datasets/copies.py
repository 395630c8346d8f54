"""Queries on the copies that datasets keep of their records' source traces."""

from collections.abc import Collection, Iterable

import msgspec

from evalog.projections.datasets.rows import CommitRow
from evalog.projections.filters.sql import Sql
from evalog.projections.storage.clickhouse import Database
from evalog.projections.visibility import Visibility
from evalog.schemas.traces import Trace


class TraceLink(msgspec.Struct):
    """A row of `trace_copies` without the copy itself. It ties a trace to a record.

    `added` is true if the trace created the record. `rule_id` is empty if a person added the trace.
    """

    trace_id: str
    dataset_id: str
    log_offset: int
    record_id: str
    rule_id: str
    added: bool
    redact: bool
    redact_patterns: list[str]
    copy_hash: bytes


def links_at(head: CommitRow, links: Iterable[TraceLink]) -> dict[str, list[TraceLink]]:
    """Groups the links of `head`'s dataset by trace id, leaving out those of later or abandoned commits."""
    abandoned = head.read_state().abandoned
    found: dict[str, list[TraceLink]] = {}
    for link in links:
        if (
            link.dataset_id == head.dataset_id
            and link.log_offset <= head.log_offset
            and link.log_offset not in abandoned
        ):
            found.setdefault(link.trace_id, []).append(link)
    return found


def trace_links(database: Database, trace_ids: Collection[str]) -> list[TraceLink]:
    if not trace_ids:
        return []
    rest = "FROM trace_copies WHERE trace_id IN {ids:Array(String)} ORDER BY log_offset, position"
    return database.select(TraceLink, rest, {"ids": list(trace_ids)})


def trace_copies(database: Database, trace_ids: Collection[str], visibility: Visibility) -> dict[str, Trace]:
    """Returns the newest copy of each trace, from the datasets that may be read. Not every trace has one."""
    if not trace_ids:
        return {}
    sql = Sql(ids=list(trace_ids))
    rows = database.query(
        f"""SELECT trace_id, argMax(copy, (time, log_offset)) FROM trace_copies
            WHERE trace_id IN {{ids:Array(String)}} AND copy != '' AND {visibility.in_datasets(sql)}
            GROUP BY trace_id""",
        sql.parameters,
    )
    return {trace_id: msgspec.json.decode(copy, type=Trace) for trace_id, copy in rows}
