"""Rollup tiers, the evaluation of alerts and the sharing of dashboards, with the processors driven by hand."""

import asyncio
import json
import random
import statistics
from types import SimpleNamespace

import pytest

from evalog.projections.rollups import tiers as rollup_tiers
from evalog.projections.rollups.measures import Measure
from evalog.projections.rollups.metrics import read_measures
from evalog.projections.rollups.minutes import metric_names
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.projections.visibility import EVERYTHING
from evalog.schemas.api.monitoring import AlertSettings
from evalog.schemas.errors import AlreadyExistsError, ConflictError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.monitoring import AlertChanged, AlertSaved
from evalog.schemas.events.traces import AssessmentLogged, TracesDeleted
from evalog.schemas.names import DAY_MS, now_ms
from evalog.schemas.values import dumps
from evalog.server.alerts.catalog import AlertCatalog
from evalog.server.alerts.conditions import value_at
from evalog.server.alerts.evaluator import Evaluator
from evalog.server.dashboards.live import LiveDashboards
from evalog.server.dashboards.meter import Meter
from evalog.server.dashboards.service import Dashboards, View
from evalog.server.experiments.catalog import ensure_experiments
from evalog.server.retention.expiry import seal_and_expire
from evalog.streams.logs.base import CATALOG, TRACES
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


@pytest.mark.parametrize("filter", [None, "span_count > 0"])
def test_the_highest_groups_and_the_rest_equal_a_count_by_hand(log, tables, filter):
    chance, start = random.Random(2), (now_ms() // DAY_MS - 1) * 86_400
    calls = [(f"m{chance.randrange(14)}", chance.randrange(1, 999), chance.random() < 0.3) for _ in range(90)]
    for at, (model, latency, error) in enumerate(calls):
        for span in chat_trace("q", latency_ms=latency, start=start + 60 * at, model=model, error=error):
            append_span(log, span)
    process(log, tables)
    by_hand = {
        Measure("traces"): len,
        Measure("error_rate"): lambda some: statistics.mean(error for _, _, error in some),
        Measure("latency_ms"): lambda some: statistics.mean(latency for _, latency, _ in some),
        Measure("latency_ms", "p50"): lambda some: statistics.median_low(latency for _, latency, _ in some),
    }
    readings = read_measures(
        tables, TraceSearch(tables), by_hand, 1440, "model", TraceQuery(filter), most_groups=8
    )
    groups = {model: [call for call in calls if call[0] == model] for model, _, _ in calls}
    for measure, value_of in by_hand.items():
        ranked = sorted(groups, key=lambda model: (-value_of(groups[model]), -len(groups[model]), model))
        expected = {model: value_of(groups[model]) for model in ranked[:8]}
        expected[None] = value_of([call for call in calls if call[0] in ranked[8:]])
        reading = readings[measure]
        assert {group: value for _, group, value in reading.points} == pytest.approx(expected)
        assert (reading.total, reading.other_groups) == (pytest.approx(value_of(calls)), len(groups) - 8)


@pytest.mark.slow
def test_a_window_holds_what_ended_or_was_assessed_in_it_once(log, tables):
    chance, now, topic = random.Random(3), now_ms() // 60_000 * 60_000, Topic(log, TRACES)
    requests = []
    for at in range(60):
        end, rated = (now - 1000 * chance.randrange(1, 1200) - 500 for _ in range(2))
        start, rated = end - 1000 * chance.choice([1, 200, 600, 90_000]), max(end, rated)
        spans = chat_trace("q", latency_ms=end - start, start=start / 1000, root={"user.id": str(at)})
        for span in spans:
            append_span(log, span, end)
        trace_id = id_of(spans)
        for name, time in (("a.b", rated), ("unrelated", now - 1)):
            topic.append(
                trace_id, AssessmentLogged(trace_id, name, "score", name, "1", TESTER, None, None, time=time)
            )
        requests.append((end, rated))
    process(log, tables)
    meter = Meter(log, catalog_of(log).state, tables, EVERYTHING)
    for minutes in (1, 5, 15, 2880):
        ended, rated = (
            sum(time >= now - 60_000 * minutes for time in times) for times in zip(*requests, strict=True)
        )
        for metric, aggregate, filter, expected in [
            ("traces", None, None, ended),
            ("traces", None, "span_count > 0", ended),
            ("users", None, None, ended),
            ("scores.a.b", "count", None, rated),
            ("traces", None, "NOT a.b = 0", rated),
            ("traces", None, "scores IS NOT NULL", len(requests)),
        ]:
            settings = AlertSettings(
                metric=metric, aggregate=aggregate, filter=filter, threshold=0, window=f"{minutes}m"
            )
            assert value_at(meter, settings, now)[:2] == (expected, not expected), settings


@pytest.mark.parametrize("filter", [None, "span_count > 0"])
@pytest.mark.slow
def test_running_requests_dilute_no_error_rate_or_latency(log, tables, filter):
    now = now_ms() // 60_000 * 60_000

    def add(number, minutes_ago, spans, **more):
        for _ in range(number):
            for span in chat_trace("q", start=now / 1000 - 60 * minutes_ago, **more)[spans]:
                append_span(log, span)
        process(log, tables)

    def value(metric, window, aggregate=None):
        settings = AlertSettings(
            metric=metric, aggregate=aggregate, filter=filter, threshold=0, window=window
        )
        return value_at(Meter(log, catalog_of(log).state, tables, EVERYTHING), settings, now).value

    whole, without_root = slice(2), slice(1, 2)
    add(6, 2, without_root)
    assert value("error_rate", "5m") == 0, "an app whose roots never come is not waited for"
    add(2, 11, whole, latency_ms=600_000, error=True)
    assert [value("error_rate", "5m"), value("latency_ms", "5m", "p50"), value("traces", "5m")] == [
        1,
        600_000,
        8,
    ]

    # These two crashed, and settled two minutes ago.
    add(2, 17, without_root)
    add(4, 100, whole)
    rates = [value("error_rate", window) for window in ("1m", "5m", "30m", "2h")]
    assert rates == [1, 2 / 4, 2 / 4, 2 / 8]


def test_stored_alerts_keep_their_outcome(log):
    """The first release refused a name that any experiment used, and took any threshold."""

    def saved(experiment, **more):
        settings = dumps({"metric": "error_rate", "threshold": 5, "experiment": experiment})
        return AlertSaved(1, "errors", settings, None, alert_id=experiment, time=0, actor=TESTER, **more)

    for event in (saved("a"), saved("b"), saved("c", name_per_experiment=True)):
        Topic(log, CATALOG).append(CATALOG, event)
    catalog = catalog_of(log)
    alerts = [entry.info for entry in catalog.state[AlertCatalog].all()]
    assert [each.alert_id for each in alerts] == ["a", "c"]
    assert "could never fire" in alerts[0].warning
    with pytest.raises(AlreadyExistsError):
        catalog.submit(saved("b"))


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


@pytest.mark.slow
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
