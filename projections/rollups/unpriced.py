"""What a figure of cost leaves out: the model calls that had no price."""

from typing import NamedTuple

from evalog.projections.filters.sql import Sql
from evalog.projections.rollups.measures import Measure, MeasureValues, ValuesByMeasure, is_additive
from evalog.projections.rollups.metrics import MetricQuery, read_measures
from evalog.projections.rollups.minutes import UNPRICED_CALLS
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.schemas.api.traces import MetricPoint
from evalog.schemas.names import to_datetime

_CALLS = Measure(UNPRICED_CALLS, "sum")
_CHECKED_TRACES = Measure(UNPRICED_CALLS, "count")
_TRACES = Measure("traces")
_COMPANIONS = (_CALLS, _CHECKED_TRACES, _TRACES)
_TRACES_READ_FOR_MODELS = 1000


class Unpriced(NamedTuple):
    """`unchecked_traces` were sealed before unpriced calls were counted, so they may have had more."""

    calls: int
    unchecked_traces: int

    @property
    def if_known(self) -> int | None:
        return None if self.unchecked_traces else self.calls


def companions(measure: Measure) -> tuple[Measure, ...]:
    """The measures to read along with this one, for `unpriced_in`. Only measures about cost have any."""
    return _COMPANIONS if measure.metric in ("cost", UNPRICED_CALLS) else ()


def _unpriced(calls: float | None, checked: float | None, traces: float | None) -> Unpriced:
    return Unpriced(calls=int(calls or 0), unchecked_traces=int((traces or 0) - (checked or 0)))


def unpriced_in(readings: ValuesByMeasure) -> Unpriced:
    return _unpriced(*(readings.get(each, MeasureValues()).total for each in _COMPANIONS))


def unpriced_models(
    database: Database, search: TraceSearch, traces: TraceQuery, readings: ValuesByMeasure, every: int
) -> list[str]:
    """The models of the newest retained traces with unpriced calls, the most frequent first."""
    steps = [step for step, _, calls in readings.get(_CALLS, MeasureValues()).points if calls]
    if not steps:
        return []
    first, last = min(steps) * 60_000, (max(steps) + every) * 60_000
    traces = traces._replace(
        since=max(first, traces.since or 0), until=min(last, traces.until or last), production=True
    )
    sql = Sql()
    rows = database.query(
        f"""SELECT arrayJoin(unpriced_models) AS unpriced FROM (
                SELECT unpriced_models FROM traces FINAL WHERE {search.condition(traces, sql)} AND unpriced_calls > 0
                ORDER BY recency LIMIT {_TRACES_READ_FOR_MODELS})
            GROUP BY unpriced ORDER BY count() DESC, unpriced""",
        sql.parameters,
    )
    return [model for (model,) in rows]


def query_cost(database: Database, search: TraceSearch, query: MetricQuery) -> list[MetricPoint]:
    """Returns the points of `cost` in time order. A sum also has a point where every call was unpriced."""
    cost = Measure("cost", query.aggregate)
    readings = read_measures(
        database,
        search,
        [cost, *_COMPANIONS],
        every=query.every,
        group_by=query.group_by,
        traces=query.traces,
    )
    costs, calls, checked, traces = (
        {(step, label): value for step, label, value in readings.get(each, MeasureValues()).points}
        for each in (cost, *_COMPANIONS)
    )
    if is_additive(cost):
        costs = {key: 0.0 for key, count in calls.items() if count} | costs
    return [
        MetricPoint(
            time=to_datetime(key[0] * 60_000),
            group=key[1] or None,
            value=value,
            unpriced_calls=_unpriced(calls.get(key), checked.get(key), traces.get(key)).if_known,
        )
        for key, value in sorted(costs.items())
    ]
