"""Reading the records of one version: pages, counts and the schema they imply."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from evalog.projections.datasets.reading.json_types import type_name, typed_keys
from evalog.projections.datasets.revisions import (
    NEWEST_OF_EACH,
    PAGE_CHARACTERS,
    Revisions,
    SeqAndSize,
    fit_page,
)
from evalog.projections.datasets.rows import CommitRow
from evalog.projections.filters.sql import Compiler, FilterField, Sql, json_escaped
from evalog.projections.filters.syntax import split_path
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.datasets import InferredSchema
from evalog.schemas.records import CONTENT_FIELDS

RECORD_FIELDS = {
    **{name: FilterField(name, "json") for name in (*CONTENT_FIELDS, "source")},
    # An expectation that is null, blank or empty says that the ground truth is still to come.
    "has_ground_truth": FilterField(
        r"""arrayExists(pair -> NOT match(pair.2, '^(null|\\[\\]|\\{\\}|"( |\\\\[nrt])*")$'), """
        "JSONExtractKeysAndValuesRaw(expectations))",
        "bool",
    ),
    "dataset_record_id": FilterField("record_id", "text"),
    "create_time": FilterField("toUnixTimestamp64Milli(create_time)", "time"),
    "created_by": FilterField("created_by", "text"),
    "last_update_time": FilterField("toUnixTimestamp64Milli(update_time)", "time"),
    "last_updated_by": FilterField("updated_by", "text"),
}

# ClickHouse writes the reply, so that no record becomes Python objects on its way out.
_RECORD_JSON = """concat(
    '{"dataset_record_id":', toJSONString(record_id), ',"inputs":', inputs, ',"expectations":', expectations,
    ',"outputs":', outputs, ',"tags":', tags, ',"source":', source,
    ',"create_time":"', replaceOne(toString(create_time), ' ', 'T'), 'Z","created_by":', toJSONString(created_by),
    ',"last_update_time":"', replaceOne(toString(update_time), ' ', 'T'),
    'Z","last_updated_by":', toJSONString(updated_by), '},')"""
# To jump to the nth record, records are counted in stretches of this many seqs.
_STRETCH = 1024


class RecordQuery(NamedTuple):
    """`search` is text to find anywhere in the content. `sort` is a field, with "-" before it for descending."""

    filter: str | None = None
    search: str | None = None
    sort: str | None = None


class PageStart(NamedTuple):
    """Where a page starts: go to the record numbered `seq`, then pass over `skip` records."""

    seq: int = 0
    skip: int = 0


@lru_cache(maxsize=16)
def _cached_query(database: Database, sql: str, dataset_id: str) -> Sequence[Sequence[int]]:
    """Runs a query about one version and caches the answer, which can never change."""
    return database.query(sql, {"dataset": dataset_id})


class VersionReader:
    """The records of one version."""

    def __init__(self, database: Database, head: CommitRow, version: int) -> None:
        self._database = database
        self._revisions = Revisions.at_head(database, head)
        state = head.read_state()
        self._end, self._largest = state.next_seq, state.largest
        self._nothing_removed = version == head.version and head.records == self._end
        self._where = f"{self._revisions.where} AND version <= {version}"
        self.version = version

    def _live(self, columns: str, condition: str = "1", matches: str = "1") -> str:
        """SQL to put after FROM, for the records that exist in this version.

        `condition` picks the revisions to read. `matches` is tested on the newest revision of each record.
        """
        return (
            f"(SELECT seq, notEmpty(content_hash) AND {matches} AS wanted, {columns} FROM revisions "
            f"WHERE {self._where} AND {condition} {NEWEST_OF_EACH}) WHERE wanted"
        )

    def _matches(self, query: RecordQuery, sql: Sql) -> str:
        condition = Compiler(RECORD_FIELDS, sql).condition(query.filter)
        if not query.search:
            return condition
        needle = sql.bind(json_escaped(query.search), "String")
        found = (
            f"positionCaseInsensitiveUTF8({column}, {needle}) > 0"
            for column in (*CONTENT_FIELDS, "record_id")
        )
        return f"{condition} AND ({' OR '.join(found)})"

    def count(self, query: RecordQuery) -> int:
        sql = Sql(**self._revisions.parameters)
        source = self._live("1", matches=self._matches(query, sql))
        return int(self._database.query(f"SELECT count() FROM {source}", sql.parameters)[0][0])

    def page(self, query: RecordQuery, start: PageStart, limit: int) -> tuple[bytes, PageStart | None]:
        """Returns a JSON array of records, and where the next page starts if there is one."""
        sql = Sql(**self._revisions.parameters)
        find = self._find_sorted if query.sort else self._find_in_order
        sized = find(query, sql, start, limit + 1)
        seqs = fit_page(sized[:limit])
        if not seqs:
            return b"[]", None
        sql = Sql(**self._revisions.parameters)
        if query == RecordQuery():
            source = self._live(f"{_RECORD_JSON} AS record_json", f"seq BETWEEN {seqs[0]} AND {seqs[-1]}")
        else:
            chosen = sql.bind(seqs, "Array(UInt64)")
            source = self._live(f"{_RECORD_JSON} AS record_json", f"seq IN {chosen}")
            source += f" ORDER BY transform(seq, {chosen}, range({len(seqs)}), 0)" if query.sort else ""
        body = self._database.raw(f"SELECT record_json FROM {source}", sql.parameters, "RawBLOB")
        following = PageStart(0, start.skip + len(seqs)) if query.sort else PageStart(seqs[-1] + 1)
        return b"".join((b"[", memoryview(body)[:-1], b"]")), following if len(seqs) < len(sized) else None

    def _find_in_order(self, query: RecordQuery, sql: Sql, start: PageStart, limit: int) -> list[SeqAndSize]:
        """Searches ever wider ranges of seq until the page is full, so its cost does not grow with the dataset."""
        matches, unfiltered = self._matches(query, sql), query == RecordQuery()
        first, skip = self._jump_to(start.skip) if start.skip and unfiltered else start
        if unfiltered and self._nothing_removed and limit * self._largest <= PAGE_CHARACTERS:
            return [(seq, 0) for seq in range(first, min(first + limit, self._end))]
        found: list[SeqAndSize] = []
        width = 2 * (skip + limit)
        while first < self._end and (missing := skip + limit - len(found)) > 0:
            source = self._live("size", f"seq >= {first} AND seq < {first + width}", matches)
            found += self._database.query(
                f"SELECT seq, size FROM {source} ORDER BY seq LIMIT {missing}", sql.parameters
            )
            first, width = first + width, width * 16
        return found[skip:]

    def _jump_to(self, offset: int) -> PageStart:
        """Finds where the record at index `offset` is, without reading all the records before it.

        Removed records leave gaps in the seqs. The records in each stretch of seqs are counted, once for a
        version, and the result is the first seq of the right stretch with the number of records to skip in
        it.
        """
        if self._nothing_removed:
            return PageStart(offset)
        sql = (
            f"SELECT intDiv(seq, {_STRETCH}) AS stretch, count() FROM {self._live('1')} GROUP BY 1 ORDER BY 1"
        )
        for stretch, count in _cached_query(self._database, sql, self._revisions.dataset_id):
            if offset < count:
                return PageStart(stretch * _STRETCH, offset)
            offset -= count
        return PageStart(self._end)

    def _find_sorted(self, query: RecordQuery, sql: Sql, start: PageStart, limit: int) -> list[SeqAndSize]:
        assert query.sort
        operand = Compiler(RECORD_FIELDS, sql).operand(split_path(query.sort.removeprefix("-")))
        key = operand.sql
        if operand.is_json:
            # Numbers sort first, by value, and then text. Only the first 200 characters of a text are compared.
            number = f"toFloat64OrNull(JSONExtractRaw({operand.sql}))"
            key = f"(isNull({number}), ifNull({number}, 0), left({operand.as_text()}, 200))"
        source = self._live(f"size, {key} AS key", matches=self._matches(query, sql))
        direction = "DESC" if query.sort.startswith("-") else "ASC"
        rest = f"ORDER BY key {direction}, seq {direction} LIMIT {limit} OFFSET {start.skip}"
        return list(self._database.query(f"SELECT seq, size FROM {source} {rest}", sql.parameters))

    def inferred_schema(self) -> InferredSchema:
        source = self._live(f"{typed_keys(CONTENT_FIELDS)} AS keys")
        sql = f"SELECT DISTINCT arrayJoin(keys) AS key FROM {source} ORDER BY key LIMIT 10000"
        found: dict[str, dict[str, set[str]]] = {field: defaultdict(set) for field in CONTENT_FIELDS}
        for ((field, key, kind),) in self._database.query(sql, self._revisions.parameters):
            found[field][key].add(type_name(kind))
        return InferredSchema(
            **{field: {key: sorted(kinds) for key, kinds in keys.items()} for field, keys in found.items()}
        )
