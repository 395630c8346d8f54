"""The latecomers of a range of time: traces that started before it, but ended or were assessed in it.

Rollups and the order of the `traces` table go by a trace's start. An alert must also count a request that has
just timed out, and a thumbs down on yesterday's answer, so it adds its window's latecomers to what started in
the window. They are few however long the window is, and an index finds them.

A request whose root span has not come is still running, or has crashed. Counts take it at once, but its status and
its latency are not known yet, so it would dilute them. For those it ends only when it has settled.
"""

from collections.abc import Iterable, Sequence

from evalog.projections.filters.sql import Compiler, Operand, Sql
from evalog.projections.filters.syntax import FilterGroup, FilterNode, parse
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.search import MISSING_ROOT_SECONDS, TraceQuery, TraceSearch

# Requests that are still running are looked for among those that started this long before a range's end.
RUNNING_MS = 3_600_000

_KNOWN_AT_THE_END = ("error_rate", "latency_ms")
_QUIET_MS = MISSING_ROOT_SECONDS * 1000


def waits_for_roots(
    database: Database, search: TraceSearch, traces: TraceQuery, metrics: Iterable[str]
) -> bool:
    """Whether running requests must be left out. If the app's roots never come, waiting would only delay an alert."""
    if not any(metric in _KNOWN_AT_THE_END for metric in metrics):
        return False
    sql = Sql()
    recent = traces._replace(filter=None, since=(traces.until or 0) - RUNNING_MS)
    query = f"SELECT 1 FROM traces WHERE {search.condition(recent, sql)} AND has_root LIMIT 1"
    return bool(database.query(query, sql.parameters))


def has_ended(traces: TraceQuery) -> str:
    return f"(has_root OR end_ms < {(traces.until or 0) - _QUIET_MS})"


def is_latecomer(
    traces: TraceQuery, metrics: Iterable[str], compiler: Compiler, sql: Sql, *, waits: bool
) -> str:
    """Returns a condition on `traces`. `traces` must have both bounds.

    Only the assessments that the metrics or the filter name make a latecomer, so a score on an old request does
    not count its error again. With `waits`, a trace without a root is also one when it settles.
    """
    since, until = max(traces.since or 0, 0), traces.until or 0
    tested = [compiler.operand(path) for path in _paths(parse(traces.filter))] if traces.filter else []
    names = [*metrics, *(_full_name(each) for each in tested if each.is_json)]
    in_range = f"BETWEEN {since} AND {until - 1}"
    late = f"end_ms {in_range}"
    if waits:
        late += f" OR NOT has_root AND end_ms BETWEEN {since - _QUIET_MS} AND {until - 1 - _QUIET_MS}"
    if keys := [_as_stored(name) for name in names if "." in name]:
        is_named = f"hasAny({sql.bind(keys, 'Array(String)')}, [key, concat(splitByChar('.', key)[1], '.')])"
        # The first test is the one that the index can answer.
        late += f""" OR arrayMax(mapValues(assessed_ms)) >= {since}
                     AND mapExists((key, ms) -> ms {in_range} AND {is_named}, assessed_ms)"""
    # FINAL would read every row that lies between two latecomers, so it is used only on the keys found without it.
    found = f"SELECT recency, trace_id FROM traces WHERE recency > {-since * 1_000_000} AND ({late})"
    return f"((recency, trace_id) IN ({found}) AND ({late}))"


def _paths(node: FilterNode) -> list[Sequence[str | int]]:
    if isinstance(node, FilterGroup):
        return [path for term in node.terms for path in _paths(term)]
    return [node.path]


def _full_name(operand: Operand) -> str:
    """Such as "scores.grounded" for "grounded", and "scores." for the whole of "scores"."""
    column = operand.field.sql
    return f"{column}.{f'{operand.name}.'.removeprefix(f'{column}.').removesuffix('.')}"


def _as_stored(name: str) -> str:
    """The key in `assessed_ms`, which starts with the kind: "score.grounded" for "scores.grounded"."""
    column, dot, key = name.partition(".")
    return column.removesuffix("s") + dot + key
