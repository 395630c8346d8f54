"""Queries on the copies that datasets keep of their records' source traces."""

from collections.abc import Collection, Iterable

import msgspec

from evalog.projections.datasets.rows import CommitRow
from evalog.projections.filters.sql import IDS_PER_QUERY, Sql
from evalog.projections.storage.clickhouse import Database
from evalog.projections.visibility import Visibility
from evalog.schemas.encoding.copies import extended
from evalog.schemas.sequences import batches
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
    joins: str


class _StoredCopy(msgspec.Struct):
    """A whole copy or an extension of one, without its text."""

    trace_id: str
    copy_hash: bytes
    extends: bytes
    size: int


class WholeCopy(msgspec.Struct):
    """A copy with its extensions applied. `copy_hash` is that of the last of them."""

    copy_hash: bytes
    text: str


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
    rest = "FROM trace_copies WHERE trace_id IN {ids:Array(String)} ORDER BY log_offset, position"
    return [
        link
        for some in batches(trace_ids, IDS_PER_QUERY)
        for link in database.select(TraceLink, rest, {"ids": some})
    ]


def _newest_copies(
    database: Database, trace_ids: Collection[str], visibility: Visibility
) -> dict[str, list[_StoredCopy]]:
    """Returns what each trace's newest copy consists of: a whole copy, and then its extensions in order."""
    stored: dict[str, list[_StoredCopy]] = {}
    for some in batches(trace_ids, IDS_PER_QUERY):
        sql = Sql(ids=some)
        rest = f"""FROM trace_copies WHERE trace_id IN {{ids:Array(String)}} AND size > 0
                   AND {visibility.in_datasets(sql)} ORDER BY time, log_offset, position"""
        for copy in database.select(_StoredCopy, rest, sql.parameters):
            stored.setdefault(copy.trace_id, []).append(copy)
    found = {}
    for trace_id, copies in stored.items():
        # An extension names what it extends, since two writers may have extended the same copy at once.
        by_hash, parts = {copy.copy_hash: copy for copy in copies}, [copies[-1]]
        while earlier := by_hash.pop(parts[-1].extends, None):
            parts.append(earlier)
        if not parts[-1].extends:
            found[trace_id] = parts[::-1]
    return found


def copy_sizes(database: Database, trace_ids: Collection[str], visibility: Visibility) -> dict[str, int]:
    newest = _newest_copies(database, trace_ids, visibility)
    return {trace_id: sum(part.size for part in parts) for trace_id, parts in newest.items()}


def whole_copies(
    database: Database, trace_ids: Collection[str], visibility: Visibility
) -> dict[str, WholeCopy]:
    """Returns the newest copy of each trace, from the datasets that may be read. Not every trace has one."""
    newest = _newest_copies(database, trace_ids, visibility)
    texts: dict[str, str] = {}
    for some in batches((part for parts in newest.values() for part in parts), IDS_PER_QUERY // 2):
        rows = database.query(
            """SELECT lower(hex(copy_hash)) AS hash, copy FROM trace_copies
               PREWHERE trace_id IN {ids:Array(String)} AND hash IN {hashes:Array(String)} AND size > 0
               LIMIT 1 BY hash""",
            {
                "ids": list({part.trace_id for part in some}),
                "hashes": [part.copy_hash.hex() for part in some],
            },
        )
        texts.update((row[0], row[1]) for row in rows)
    found = {}
    for trace_id, parts in newest.items():
        whole, *extensions = (texts[part.copy_hash.hex()] for part in parts)
        found[trace_id] = WholeCopy(parts[-1].copy_hash, extended(whole, extensions) if extensions else whole)
    return found


def trace_copies(database: Database, trace_ids: Collection[str], visibility: Visibility) -> dict[str, Trace]:
    copies = whole_copies(database, trace_ids, visibility)
    return {trace_id: msgspec.json.decode(copy.text, type=Trace) for trace_id, copy in copies.items()}
