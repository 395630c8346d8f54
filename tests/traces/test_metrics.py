"""Rollups, and their agreement with a recount."""

import random
import time
from datetime import UTC, datetime

import pytest

import evalog
from tests.support.spans import chat_trace, id_of, send


@pytest.fixture
def minute():
    return (int(time.time()) // 600 - 1) * 600


def series(name, metric, aggregate=None, **options):
    points = evalog.query_metrics(metric, aggregate, experiment=name, **options)
    return {(int(point.time.timestamp()), point.group): point.value for point in points}


@pytest.mark.slow
def test_rollups_equal_a_recount(server, name, minute):
    chance = random.Random(3)
    latencies = [round(chance.lognormvariate(6, 1), 3) for _ in range(300)]
    traces = [
        chat_trace(
            "q",
            latency_ms=latency,
            start=minute + 60 * (number % 2),
            model="ab"[number % 3 == 0],
            error=number < 30,
        )
        for number, latency in enumerate(latencies)
    ]
    spans = [span for trace in traces + traces[:50] for span in trace]
    chance.shuffle(spans)
    for start in range(0, len(spans), 150):
        send(server, name, spans[start : start + 150])
    assert series(name, "traces", "count") == {(minute, None): 150, (minute + 60, None): 150}
    assert series(name, "traces", every="10m", group_by="model") == {(minute, "a"): 200, (minute, "b"): 100}
    exact = {
        "p95": sorted(latencies)[284],
        "p50": sorted(latencies)[149],
        "mean": sum(latencies) / 300,
        "max": max(latencies),
    }
    for filter in (None, "span_count = 2"):
        measured = {
            each: series(name, "latency_ms", each, every="10m", filter=filter)[minute, None] for each in exact
        }
        assert measured == pytest.approx(exact, rel=0.01)
        assert series(name, "error_rate", every="10m", filter=filter) == {(minute, None): 0.1}
        assert series(name, "tokens", "sum", every="10m", filter=filter) == {(minute, None): 4500}


def test_a_late_root_moves_the_trace_to_its_own_minute(server, name, minute):
    root, call = chat_trace("q", latency_ms=120_000, start=minute + 30)
    send(server, name, [call])
    assert series(name, "traces") == {(minute + 60, None): 1}
    send(server, name, [root])
    assert series(name, "traces") == {(minute, None): 1}
    assert series(name, "traces", since=datetime.fromtimestamp(minute + 60, UTC)) == {}


def test_feedback_users_and_attributes(server, name, minute):
    traces = [
        chat_trace("q", start=minute, root={"user.id": "one", "tier": tier})
        for tier in ("gold", "gold", "free")
    ]
    send(server, name, *traces)
    for trace, value in zip(traces, (True, False, "text is no number"), strict=True):
        evalog.log_feedback(id_of(trace), name, value)
    assert series(name, f"feedback.{name}") == series(name, name, "mean") == {(minute, None): 0.5}
    assert series(name, "users") == {(minute, None): 1}
    assert series(name, "traces", group_by="attributes.tier") == {(minute, "gold"): 2, (minute, "free"): 1}
    assert series(name, "traces", group_by=f"feedback.{name}", filter="attributes.tier = 'gold'") == {
        (minute, "true"): 1,
        (minute, "false"): 1,
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"metric": "latency"}, "the nearest is 'latency_ms'"),
        ({"metric": "latency_ms", "aggregate": "p100x"}, "unknown aggregate"),
        ({"metric": "traces", "every": "30s"}, "whole minutes"),
        ({"metric": "traces", "since": "yesterday"}, "neither a time"),
        ({"metric": "traces", "group_by": "modle"}, "the nearest is 'model'"),
    ],
)
def test_a_bad_query_names_the_cause(server, arguments, cause):
    with pytest.raises(evalog.InvalidInputError, match=cause):
        evalog.query_metrics(**arguments)
