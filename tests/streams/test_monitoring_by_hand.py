"""Rollup tiers, the evaluation of alerts and the sharing of dashboards, with the processors driven by hand."""

import asyncio
import json
import random
from types import SimpleNamespace

import pytest

from evalog.projections.rollups import tiers as rollup_tiers
from evalog.projections.rollups.metrics import Measure, read_measures
from evalog.projections.rollups.minutes import metric_names
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.projections.visibility import EVERYTHING
from evalog.schemas.errors import ConflictError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.monitoring import AlertChanged, AlertSaved
from evalog.schemas.events.traces import AssessmentLogged, TracesDeleted
from evalog.schemas.names import DAY_MS, now_ms
from evalog.schemas.values import dumps
from evalog.server.alerts.catalog import AlertCatalog
from evalog.server.alerts.evaluator import Evaluator
from evalog.server.dashboards.live import LiveDashboards
from evalog.server.dashboards.service import Dashboards, View
from evalog.server.experiments.catalog import ensure_experiments
from evalog.server.retention.expiry import seal_and_expire
from evalog.streams.logs.base import TRACES
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.runner import Runner
from evalog.streams.processors.traces import SealedRollupProcessor, TraceProcessor
from tests.support.in_process import catalog_of
from tests.support.spans import append_span, chat_trace, id_of

TESTER = Actor("tester")
MEASURES = [
    Measure("traces"),
    Measure("latency_ms", "p95"),
    Measure("latency_ms", "max"),
    Measure("feedback."),
]


def process(log, tables):
    for processor in (SealedRollupProcessor, TraceProcessor):
        Runner(processor, log, lambda: tables).catch_up()


def merge(tables):
    return len(list(rollup_tiers.merge_finished(tables, now_ms() // 60_000)))


@pytest.mark.slow
def test_merged_hours_and_days_always_equal_a_recount(log, store, tables, monkeypatch):
    chance, topic = random.Random(1), Topic(log, TRACES)
    first = (now_ms() // DAY_MS - 40) * DAY_MS
    monkeypatch.setattr("evalog.streams.logs.embedded.now_ms", lambda: first)

    def answers(database, filter=None):
        ranges = [(first + 95 * 60_000, first + 3 * DAY_MS - 70 * 60_000), (None, None)]
        search = TraceSearch(database)
        return [
            read_measures(database, search, MEASURES, every, "model", TraceQuery(filter, "app", *bounds))
            for bounds in ranges
            for every in (180, 1440)
        ]

    traces = [
        chat_trace("q", latency_ms=chance.randrange(9000), start=first / 1000 + 4000 * at, model="ab"[at % 2])
        for at in range(60)
    ]
    for span in [call for _, call in traces]:
        append_span(log, span, first)
    rated = id_of(traces[30])
    topic.append(
        rated, AssessmentLogged(rated, "a", "feedback", "stars", "4", TESTER, None, None, time=first)
    )
    process(log, tables)
    assert (merge(tables), merge(tables)) == (6, 0)
    assert answers(tables) == answers(tables, "span_count > 0")
    assert "feedback.stars" in metric_names(tables)

    # Late roots, repeats and a deletion leave every block out of date.
    for span in [root for root, _ in traces] + traces[3]:
        append_span(log, span, first)
    topic.append(rated, TracesDeleted(TESTER, [rated], time=first))
    process(log, tables)
    recount = answers(tables, "span_count > 0")
    assert recount[-1][Measure("traces")].total == 59
    assert answers(tables) == recount
    merge(tables)
    assert answers(tables) == recount
    assert "feedback.stars" not in metric_names(tables)

    seal_and_expire(log, tables, 30, now_ms())
    with store.scratch() as rebuilt:
        for each in (tables, rebuilt):
            process(log, each)
            assert (TraceSearch(each).count(TraceQuery()), answers(each)) == (0, recount)
            merge(each)
            assert answers(each) == recount
    # With the minutes emptied but their versions kept, only the blocks can give the answer.
    tables.command("ALTER TABLE rollups UPDATE cells = [] WHERE 1 SETTINGS mutations_sync = 1")
    assert answers(tables)[2:] == recount[2:]


@pytest.fixture
def evaluate(log, tables, monkeypatch):
    """Saves an alert on low traffic. Gives a function that lets seconds pass, evaluates, and lists the changes."""
    clock, catalog = SimpleNamespace(ms=now_ms()), catalog_of(log)
    for module in ("streams.processors.watermark", "server.alerts.evaluator"):
        monkeypatch.setattr(f"evalog.{module}.now_ms", lambda: clock.ms)
    monkeypatch.setattr("evalog.server.alerts.evaluator._REST_FACTOR", 0)
    settings = dumps(
        {"metric": "traces", "operator": "<", "threshold": 1, "window": "1h", "recover_after": "10s"}
    )
    catalog.submit(AlertSaved(1, "quiet", settings, None, alert_id="a", time=clock.ms, actor=TESTER))
    evaluator = Evaluator(catalog, log, SimpleNamespace(current=tables), SimpleNamespace(leads=lambda: True))

    def after(seconds):
        clock.ms += 1000 * seconds
        evaluator.step()
        return [change.state for change in catalog.state[AlertCatalog].find("quiet").history]

    return after


def test_data_that_is_merely_lagging_fires_nothing(log, tables, evaluate):
    append_span(log, chat_trace("q", start=now_ms() / 1000 - 60)[0])
    assert [evaluate(1), evaluate(100)] == [[], []]
    process(log, tables)
    assert [evaluate(1), evaluate(1)] == [[], []]
    assert evaluate(7200) == ["firing"]


def test_recovery_waits_and_a_change_counts_once(log, tables, evaluate):
    assert evaluate(1) == ["firing"]
    with pytest.raises(ConflictError):
        catalog_of(log).submit(AlertChanged(1, 1, True, 0.0, alert_id="a", time=0, actor=TESTER))
    append_span(log, chat_trace("q", start=now_ms() / 1000 - 60)[0])
    process(log, tables)
    assert [evaluate(1), evaluate(9), evaluate(1)] == [["firing"], ["firing"], ["firing", "recovered"]]


def test_viewers_share_one_computation_and_nothing_is_computed_while_nothing_changes(
    log, tables, monkeypatch
):
    now = now_ms()
    monkeypatch.setattr("evalog.server.dashboards.live.now_ms", lambda: now)
    catalog, computed = catalog_of(log), []
    ensure_experiments(catalog, ["app"], TESTER)
    processors = SimpleNamespace(readable=lambda _: tables)

    class Counted(Dashboards):
        def compute(self, view):
            computed.append(view)
            return super().compute(view)

    async def traffic(viewer):
        while "dashboard" not in (update := json.loads(await anext(viewer))):
            pass
        return update["dashboard"]["panels"][0]["value"]

    async def watch():
        live = LiveDashboards(
            log, SimpleNamespace(current=tables), catalog, Counted(catalog, log, processors)
        )
        viewers = [live.events(View("app", EVERYTHING, "1h")) for _ in range(20)]
        assert await asyncio.gather(*map(traffic, viewers)) == [0] * 20
        assert "dashboard" not in await anext(viewers[0])
        assert len(computed) == 1
        append_span(log, chat_trace("q")[0])
        process(log, tables)
        assert await asyncio.gather(*map(traffic, viewers)) == [1] * 20
        assert len(computed) == 2

    asyncio.run(watch())
