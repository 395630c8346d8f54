"""The Grafana dashboard's SQL, run as the ClickHouse user that the compose file gives Grafana."""

import json
import random
import time
from pathlib import Path

import pytest

import evalog
from tests.support.processes import PASSWORDS, Server, http, new_clickhouse
from tests.support.spans import chat_trace, send

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
EXPERIMENT = "o'brien\\' --"


@pytest.fixture
def listener(tmp_path):
    """It has the user of deploy/clickhouse/grafana-user.xml."""
    started = new_clickhouse(tmp_path / "clickhouse").start()
    yield started
    started.kill()


@pytest.fixture
def watched(listener, tmp_path, monkeypatch):
    server = Server(tmp_path, clickhouse=listener.url, name="evalog")
    monkeypatch.setenv("EVALOG_URL", server.url)
    try:
        yield server.start()
    finally:
        server.kill()


def run_as(user, listener, sql):
    login = {"X-ClickHouse-User": user, "X-ClickHouse-Key": PASSWORDS[user]}
    return http.request(
        "POST", f"http://127.0.0.1:{listener.port}/?database=evalog", body=sql.encode(), headers=login
    )


def rows_of(listener, sql, minutes=1, experiments=()):
    """Expands the macros as Grafana's plugin does, for the last six hours."""
    now = int(time.time())
    for macro, text in {
        "$__timeFilter(minute)": f"minute >= toDateTime({now - 6 * 3600}) AND minute <= toDateTime({now})",
        "$__timeInterval(minute)": f"toStartOfInterval(toDateTime(minute), INTERVAL {minutes * 60} second)",
        "${experiment:singlequote}": ",".join(f"'{each}'" for each in experiments),
    }.items():
        sql = sql.replace(macro, text)
    reply = run_as("grafana", listener, f"{sql} FORMAT JSONEachRow")
    assert reply.status == 200, reply.data
    return [json.loads(line) for line in reply.data.splitlines()]


def shown(listener, minutes, experiments):
    """Each value by its panel, time and series."""
    values = {}
    for panel in DASHBOARD["panels"]:
        [target] = panel["targets"]
        for row in rows_of(listener, target["rawSql"], minutes, experiments):
            when, series = row.pop("time"), row.pop("series", None)
            values |= {(panel["title"], when, series or column): value for column, value in row.items()}
    return values


def queried(minutes, experiment):
    def points(title, metric, aggregate=None, group_by=None, series=None):
        found = evalog.query_metrics(metric, aggregate, f"{minutes}m", "6h", group_by, experiment=experiment)
        assert found
        return {(title, f"{point.time:%F %T}", series or point.group): point.value for point in found}

    values = points("Traces", "traces", group_by="experiment")
    values |= points("Error rate", "error_rate", group_by="experiment")
    values |= points("Tokens", "tokens", "sum", "model") | points("Cost", "cost", "sum", "model")
    for level in ("p50", "p95", "p99"):
        values |= points("Latency", "latency_ms", level, series=level)
    return values | points("Scores and feedback", "feedback.good", "mean", series="feedback.good")


def send_some(server, experiment, chance):
    traces = [
        chat_trace(
            "q",
            latency_ms=chance.lognormvariate(6, 1),
            start=time.time() - chance.choice([100, 200, 4000, 8000]) - chance.uniform(0, 100),
            model=chance.choice(["gpt-4o", "gpt-4o-mini"]),
            error=chance.random() < 0.2,
        )
        for _ in range(100)
    ]
    # Twice, since a repeat must not count.
    send(server, experiment, *traces)
    for trace_id in send(server, experiment, *traces)[:4]:
        evalog.log_feedback(trace_id, name="good", value=chance.random() < 0.5)
    server.wait_for_processors()


@pytest.mark.slow
def test_the_dashboard_shows_what_query_metrics_does_and_follows_a_rebuild(watched, listener):
    chance = random.Random(1)
    send_some(watched, "plain", chance)
    assert shown(listener, 1, [b"plain".hex().upper()]) == pytest.approx(queried(1, None))

    watched.rebuild()
    send_some(watched, EXPERIMENT, chance)
    [variable] = DASHBOARD["templating"]["list"]
    choices = {name: value for value, name in map(dict.values, rows_of(listener, variable["query"]))}
    assert list(choices) == [EXPERIMENT, "plain"]
    assert shown(listener, 60, choices.values()) == pytest.approx(queried(60, None))
    assert shown(listener, 5, [choices[EXPERIMENT]]) == pytest.approx(queried(5, EXPERIMENT))

    tables = run_as("admin", listener, "SELECT database FROM rebuilds").data.decode().strip()
    for statement in (f"SELECT * FROM {tables}.traces", "DROP VIEW rollup_cells"):
        assert b"ACCESS_DENIED" in run_as("grafana", listener, statement).data
