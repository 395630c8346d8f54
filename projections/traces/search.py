"""Finding traces by filter: for listings, for rules, and for metrics."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

from evalog.formats.traces.conventions.status import SpanStatus
from evalog.projections.filters.sql import Compiler, FilterField, ScoreNames, Sql
from evalog.projections.rollups.minutes import TOTAL_TOKENS, metric_names
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.sorting import NEWEST_FIRST, rank_of
from evalog.projections.visibility import EVERYTHING, Visibility
from evalog.schemas.api.traces import TraceCount, TraceSummary
from evalog.schemas.names import now_ms, to_datetime
from evalog.schemas.values import loads

_TEXTS = (
    "experiment",
    "name",
    "question",
    "answer",
    "model",
    "error_message",
    "session_id",
    "user_id",
)
_NUMBERS = (
    *("latency_ms", "input_tokens", "output_tokens", "cost", "span_count"),
    *("cached_input_tokens", "unpriced_calls"),
)
_JUDGEMENTS = ("feedback", "reviews", "scores")
# The SQL that fills each field of a TraceSummary, apart from the id and the start time.
_SUMMARY_COLUMNS = {
    **{name: name for name in ("experiment", "name", "model", "error", "session_id", "user_id", "run_id")},
    **{name: name for name in (*_NUMBERS, *_JUDGEMENTS)},
    **{name: f"leftUTF8({name}, 300)" for name in ("question", "answer", "error_message")},
}
_MAX_NANOSECONDS = (1 << 63) - 1
_PAGES_TRIED_FIRST = 10

# How long a trace whose first span has a parent in another service waits for that service's spans.
REMOTE_ROOT_SECONDS = 30
# How long a trace without a root waits for more. It is longer than the ten minutes that OpenAI's
# client gives a call, so that a request which is only slow is not taken for one that crashed.
MISSING_ROOT_SECONDS = 15 * 60

# A trace's recency (see summaries.py) and its id. Traces are stored in this order.
TraceSortKey = tuple[int, str]
# A trace's rank (see sorting.py), recency and id. Listings are sorted by this, and a page continues after one.
ListingKey = tuple[int, int, str]
# Periods as (start, end) in Unix milliseconds. The end is None for a period that is still going on.
Periods = Sequence[tuple[int, int | None]]
RootKind = Literal["local", "remote", "missing"]

_ROOT_CONDITIONS = {"local": "NOT root_is_remote", "remote": "root_is_remote", "missing": "NOT has_root"}
_ANY_SPAN = "trace_id IN (SELECT trace_id FROM trace_parts WHERE kind = 'span' AND $condition)"
_SPANS = "(span_name, span_status) -> $value, span_names, span_statuses"
_TOOL_CALLS = "call -> $value, JSONExtractArrayRaw(tool_calls)"


def trace_fields() -> dict[str, FilterField]:
    return {
        **{name: FilterField(name, "text") for name in (*_TEXTS, "run_id")},
        **{name: FilterField(name, "number") for name in _NUMBERS},
        **{name: FilterField(name, "keyed") for name in (*_JUDGEMENTS, "expectations")},
        "reviews_disputed": FilterField("has(JSONExtractKeysAndValuesRaw(reviews).2, 'null')", "bool"),
        "trace_id": FilterField("trace_id", "text", as_stored=lambda text: text.lower().removeprefix("tr-")),
        "tokens": FilterField(TOTAL_TOKENS, "number"),
        "error": FilterField("error", "bool"),
        "status": FilterField("if(error, 'error', 'ok')", "text", choices=("ok", "error")),
        "text": FilterField(
            "concat(question, '\\n', answer, '\\n', inputs, '\\n', outputs)", "text", has_json_text=True
        ),
        "start_time": FilterField("intDiv(-recency, 1000000)", "time"),
        "inputs": FilterField("inputs", "json", has_json_text=True),
        "outputs": FilterField("outputs", "json", has_json_text=True),
        "attributes": FilterField("attributes", "keyed", _ANY_SPAN, has_json_text=True),
        "resource": FilterField("resource", "keyed", _ANY_SPAN, has_json_text=True),
        "span.name": FilterField("span_name", "text", items=_SPANS),
        "span.status": FilterField("span_status", "text", choices=get_args(SpanStatus), items=_SPANS),
        "tool_count": FilterField("JSONLength(tool_calls)", "number"),
        "tool.name": FilterField("JSONExtractString(call, 'name')", "text", items=_TOOL_CALLS),
        **{
            f"tool.{name}": FilterField(f"call, '{name}'", "json", has_json_text=True, items=_TOOL_CALLS)
            for name in ("arguments", "result")
        },
    }


class TraceQuery(NamedTuple):
    """Says which traces to find. `since` and `until` bound the start, in Unix milliseconds, excluding `until`.

    `production` leaves out the traces of evaluation runs, unless the filter mentions run_id. `visibility` is
    what the owner of a rule may read, and it applies in addition to the search's own visibility.
    """

    filter: str | None = None
    experiment: str | None = None
    since: int | None = None
    until: int | None = None
    production: bool = False
    visibility: Visibility = EVERYTHING
    # Only the traces to which something has been added since this time, in Unix milliseconds.
    changed_since: int | None = None


def _recency(milliseconds: int) -> int:
    return -min(max(milliseconds * 1_000_000, 0), _MAX_NANOSECONDS)


class _OneScanCompiler(Compiler):
    """Compiles any number of filters so that all their tests on spans share one scan of `trace_parts`."""

    def __init__(self, sql: Sql, score_names: ScoreNames) -> None:
        super().__init__(trace_fields(), sql, score_names)
        self.span_tests: list[str] = []

    def _within(self, field: FilterField, condition: str) -> str:
        if field.within != _ANY_SPAN:
            return condition
        self.span_tests.append(condition)
        return f"span_tests[{len(self.span_tests)}]"

    def traces(self, scope: str) -> str:
        """Returns the SQL to put after FROM. Call it once every filter has been compiled.

        `scope` is a condition on `traces` that limits whose spans are read.
        """
        if not self.span_tests:
            return f"traces FINAL WHERE ({scope})"
        # Trace ids are spread evenly over the table, so only the time keeps old spans from being read.
        return f"""traces FINAL LEFT JOIN (
                       SELECT trace_id, maxForEach([{", ".join(self.span_tests)}]) AS span_tests FROM trace_parts
                       WHERE kind = 'span' AND trace_id IN (SELECT trace_id FROM traces WHERE {scope})
                         AND time >= (SELECT min(arrival_time) FROM traces WHERE {scope})
                       GROUP BY trace_id) AS spans USING trace_id
                   WHERE ({scope})"""


class TraceSearch:
    """Finds the traces that a caller may read.

    A filter may write NAME for `scores.NAME` if the name is in `score_names` or such a score has arrived. If
    `score_names` is None, any name is accepted, which suits filters that were checked when they were saved.
    """

    def __init__(
        self, database: Database, score_names: Sequence[str] | None = (), visibility: Visibility = EVERYTHING
    ) -> None:
        self._database = database
        self.visibility = visibility
        self._score_names = cache(
            lambda: None if score_names is None else [*score_names, *_scores_seen(database, visibility)]
        )

    def compiler(self, sql: Sql) -> Compiler:
        return Compiler(trace_fields(), sql, self._score_names)

    def condition(self, query: TraceQuery, sql: Sql) -> str:
        return self._condition(query, sql, self.compiler(sql))

    def _condition(self, query: TraceQuery, sql: Sql, compiler: Compiler) -> str:
        compiler.used.clear()
        terms = ["listed", compiler.condition(query.filter)]
        terms += [
            visibility.of_traces(sql) for visibility in {self.visibility, query.visibility} - {EVERYTHING}
        ]
        if query.experiment is not None:
            terms.append(f"experiment = {sql.bind(query.experiment, 'String')}")
        if query.since is not None:
            terms.append(f"recency <= {_recency(query.since)}")
        if query.until is not None:
            terms.append(f"recency > {_recency(query.until)}")
        if query.changed_since is not None:
            terms.append(_during([(query.changed_since, None)]))
        if query.production and "run_id" not in compiler.used:
            terms.append("run_id = ''")
        return " AND ".join(terms)

    def try_out(self, query: TraceQuery) -> None:
        """Raises if the query's filter is wrong, without reading any trace."""
        sql = Sql()
        compiler = _OneScanCompiler(sql, self._score_names)
        condition = self._condition(query, sql, compiler)
        self._database.query(f"SELECT {condition} FROM {compiler.traces('0')}", sql.parameters)

    def count(self, query: TraceQuery) -> int:
        sql = Sql()
        statement = f"SELECT count() FROM traces FINAL WHERE {self.condition(query, sql)}"
        return int(self._database.query(statement, sql.parameters)[0][0])

    def count_with_left_out(self, query: TraceQuery) -> TraceCount:
        """Also counts the traces of evaluation runs that match, but that the query leaves out."""
        sql = Sql()
        compiler = self.compiler(sql)
        condition = self._condition(query._replace(production=False), sql, compiler)
        left_out = "run_id != ''" if query.production and "run_id" not in compiler.used else "0"
        [(count, of_runs)] = self._database.query(
            f"SELECT count(), countIf({left_out}) FROM traces FINAL WHERE {condition}", sql.parameters
        )
        return TraceCount(count=count - of_runs, run_traces_left_out=of_runs)

    def _page(
        self, columns: str, query: TraceQuery, after: TraceSortKey | None, limit: int, also: str = "1"
    ) -> Sequence[Any]:
        sql = Sql()
        if after:
            recency, trace_id = after[0], sql.bind(after[1], "String")
            also += f" AND recency >= {recency} AND (recency > {recency} OR trace_id > {trace_id})"

        def select(source: str) -> Sequence[Any]:
            statement = f"SELECT recency, trace_id, {columns} FROM {source} AND {also}"
            return self._database.query(
                f"{statement} ORDER BY recency, trace_id LIMIT {limit}", sql.parameters
            )

        compiler = _OneScanCompiler(sql, self._score_names)
        condition = self._condition(query, sql, compiler)
        if not compiler.span_tests:
            return select(f"traces FINAL WHERE {condition}")
        # A test on spans has to read every span. So the newest traces are tried first, in case they fill the
        # page.
        tried = _PAGES_TRIED_FIRST * limit
        candidates = f"{self.condition(query._replace(filter=None, production=False), sql)} AND {also}"
        [(count, newest, oldest)] = self._database.query(
            f"""SELECT count(), min(recency), max(recency) FROM (
                    SELECT recency FROM traces FINAL WHERE {candidates} ORDER BY recency LIMIT {tried})""",
            sql.parameters,
        )
        rows = select(f"{compiler.traces(f'recency BETWEEN {newest} AND {oldest}')} AND {condition}")
        if len(rows) == limit or count < tried:
            return rows
        return select(f"traces FINAL WHERE {self.condition(query, sql)}")

    def _ranked_page(
        self, columns: str, query: TraceQuery, rank: str, after: ListingKey | None, limit: int
    ) -> Sequence[Any]:
        sql = Sql()
        condition, key = self.condition(query, sql), f"{rank}, recency, trace_id"
        if after:
            condition += f" AND ({key}) > ({after[0]}, {after[1]}, {sql.bind(after[2], 'String')})"
        # Every matching trace has to be ranked, so the wide columns are read only for those on the page.
        return self._database.query(
            f"""SELECT recency, trace_id, {columns} FROM traces FINAL WHERE listed AND (recency, trace_id) IN (
                    SELECT recency, trace_id FROM traces FINAL WHERE {condition} ORDER BY {key} LIMIT {limit})
                ORDER BY {key}""",
            sql.parameters,
        )

    def page(
        self, query: TraceQuery, sort: str, after: ListingKey | None, limit: int
    ) -> tuple[list[TraceSummary], ListingKey | None]:
        """Returns a page of summaries, and the `after` of the next page if there is one. Ties come newest first."""
        rank = rank_of(sort)
        columns = ", ".join([rank, *_SUMMARY_COLUMNS.values()])
        if sort == NEWEST_FIRST:
            rows = self._page(columns, query, after[1:] if after else None, limit + 1)
        else:
            rows = self._ranked_page(columns, query, rank, after, limit + 1)
        summaries, last = [], None
        for recency, trace_id, its_rank, *values in rows[:limit]:
            last = (its_rank, recency, trace_id)
            fields = dict(zip(_SUMMARY_COLUMNS, values, strict=True))
            fields.update({name: loads(fields[name]) for name in _JUDGEMENTS})
            summaries.append(
                TraceSummary(trace_id=trace_id, start_time=to_datetime(-recency // 1_000_000), **fields)
            )
        return summaries, last if len(rows) > limit else None

    def settled(self, query: TraceQuery, after: TraceSortKey | None, limit: int) -> list[TraceSortKey]:
        """Returns the sort keys of the matching traces that have settled, newest first.

        A trace whose root is missing, or has a parent in another service, must first have been quiet for a while.
        """
        wait = (
            f"multiIf(NOT has_root, {MISSING_ROOT_SECONDS}, root_is_remote, {REMOTE_ROOT_SECONDS}, 0) * 1000"
        )
        waited = f"toUnixTimestamp64Milli(update_time) + {wait} < {now_ms()}"
        rows = self._page("1", query, after, limit, also=f"(has_root AND NOT root_is_remote OR {waited})")
        return [(recency, trace_id) for recency, trace_id, _ in rows]

    def changed(
        self, windows: Sequence["OffsetWindow"], rules: Sequence[tuple[TraceQuery, Periods]]
    ) -> list["ChangedTrace"]:
        """Returns the traces that reactors should look at, among those whose last change is in one of the windows.

        A trace is returned if it has an assessment, or if it matches a rule's query and changed during one of
        the periods in which that rule was active.
        """
        sql = Sql()
        in_window = " OR ".join(window.condition for window in windows)
        settled = " OR ".join(
            ["has_root", *(window.condition for window in windows if window.root == "missing")]
        )
        compiler = _OneScanCompiler(sql, self._score_names)
        tests = [
            f"({settled}) AND ({_during(periods)}) AND {self._condition(query, sql, compiler)}"
            for query, periods in rules
        ]
        rows = self._database.query(
            f"""SELECT trace_id, [{", ".join(tests)}] AS matches, expectations != '{{}}' AS expects,
                       expects OR feedback != '{{}}' OR scores != '{{}}' OR was_assessed AS assessed, {settled}
                FROM {compiler.traces(in_window)} AND (has(matches, 1) OR assessed) ORDER BY recency DESC""",
            sql.parameters,
        )
        return [
            ChangedTrace(
                trace_id=trace_id,
                matches=matches,
                has_expectations=expects,
                is_assessed=assessed,
                has_settled=has_settled,
            )
            for trace_id, matches, expects, assessed, has_settled in rows
        ]


class OffsetWindow(NamedTuple):
    """The offsets of one partition from `start` up to, but not including, `end`.

    It covers only the traces with one kind of `root`. A "remote" one has a parent in another service. A trace whose
    root is "missing" is in a "local" window too, for the sake of its assessments, but has not settled there.
    """

    partition: int
    start: int
    end: int
    root: RootKind

    @property
    def condition(self) -> str:
        offsets = (
            f"log_partition = {self.partition} AND log_offset >= {self.start} AND log_offset < {self.end}"
        )
        return f"({offsets} AND {_ROOT_CONDITIONS[self.root]})"


def first_offsets_since(database: Database, time: int, cursors: dict[int, int]) -> dict[int, int]:
    """In each partition, the first offset from its cursor on at which a trace without a root changed after `time`."""
    pending = " OR ".join(
        f"(log_partition = {at} AND log_offset >= {start})" for at, start in cursors.items()
    )
    # A part from a clock that is far ahead must not hold up the traces after it.
    sql = f"""SELECT log_partition, min(log_offset) FROM traces
              WHERE ({pending}) AND NOT has_root
                AND toUnixTimestamp64Milli(update_time) BETWEEN {time} AND {now_ms() + MISSING_ROOT_SECONDS * 1000}
              GROUP BY log_partition"""
    return {row[0]: row[1] for row in database.query(sql)}


class ChangedTrace(NamedTuple):
    """A trace that has changed. `matches` has a 1 or a 0 for each rule, in the order of the rules."""

    trace_id: str
    matches: list[int]
    has_expectations: bool
    is_assessed: bool
    has_settled: bool


def _during(periods: Periods) -> str:
    time = "toUnixTimestamp64Milli(update_time)"
    return (
        " OR ".join(
            f"({time} >= {start}{'' if end is None else f' AND {time} < {end}'})" for start, end in periods
        )
        or "0"
    )


def is_deleted(database: Database, trace_id: str) -> bool:
    sql = "SELECT 1 FROM trace_parts WHERE trace_id = {id:String} AND kind = 'deletion' LIMIT 1"
    return bool(database.query(sql, {"id": trace_id}))


def _scores_seen(database: Database, visibility: Visibility) -> list[str]:
    return [
        name.removeprefix("scores.")
        for name in metric_names(database, visibility)
        if name.startswith("scores.")
    ]
