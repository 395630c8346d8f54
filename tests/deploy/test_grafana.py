"""The Grafana dashboard's SQL, run as the ClickHouse user that the compose file gives Grafana."""

import json
import random
import shutil
import time
from pathlib import Path

import pytest

import evalog
from tests.support.processes import ClickHouseFront, Server, http
from tests.support.spans import chat_trace, send

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
EXPERIMENT = "o'brien\\' --"
# The front has no logins of its own, so statements run under EXECUTE AS.
CONFIG = """<clickhouse><users_config>{folder}/users.xml</users_config><access_control_improvements>
    <allow_impersonate_user>1</allow_impersonate_user>
</access_control_improvements></clickhouse>"""
ADMIN = """<clickhouse><profiles><default/></profiles><users><default>
    <password/><profile>default</profile><access_management>1</access_management>
</default></users></clickhouse>"""


@pytest.fixture
def front(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAFANA_CLICKHOUSE_PASSWORD", "unused")
    (tmp_path / "users.xml").write_text(ADMIN)
    (tmp_path / "users.d").mkdir()
    shutil.copy(DEPLOY / "clickhouse/grafana-user.xml", tmp_path / "users.d")
    (tmp_path / "config.xml").write_text(CONFIG.format(folder=tmp_path))
    # chDB reads its options from the path that it is given.
    monkeypatch.chdir(tmp_path)
    started = ClickHouseFront(tmp_path / "tables?config-file=config.xml").start()
    yield started
    started.kill()


@pytest.fixture
def watched(front, tmp_path, monkeypatch):
    server = Server(tmp_path, clickhouse=front.url, name="evalog")
    monkeypatch.setenv("EVALOG_URL", server.url)
    try:
        yield server.start()
    finally:
        server.kill()


def as_grafana(front, sql):
    return http.request("POST", f"{front.url}/?database=evalog", body=f"EXECUTE AS grafana {sql}".encode())


def rows_of(front, sql, minutes=1, experiments=()):
    """Expands the macros as Grafana's plugin does, for the last six hours."""
    now = int(time.time())
    for macro, text in {
        "$__timeFilter(minute)": f"minute >= toDateTime({now - 6 * 3600}) AND minute <= toDateTime({now})",
        "$__timeInterval(minute)": f"toStartOfInterval(toDateTime(minute), INTERVAL {minutes * 60} second)",
        "${experiment:singlequote}": ",".join(f"'{each}'" for each in experiments),
    }.items():
        sql = sql.replace(macro, text)
    reply = as_grafana(front, f"{sql} FORMAT JSONEachRow")
    assert reply.status == 200, reply.data
    return [json.loads(line) for line in reply.data.splitlines()]


def shown(front, minutes, experiments):
    """Each value by its panel, time and series."""
    values = {}
    for panel in DASHBOARD["panels"]:
        [target] = panel["targets"]
        for row in rows_of(front, target["rawSql"], minutes, experiments):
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


def test_the_dashboard_shows_what_query_metrics_does_and_follows_a_rebuild(watched, front):
    chance = random.Random(1)
    send_some(watched, "plain", chance)
    assert shown(front, 1, [b"plain".hex().upper()]) == pytest.approx(queried(1, None))

    watched.rebuild()
    send_some(watched, EXPERIMENT, chance)
    [variable] = DASHBOARD["templating"]["list"]
    choices = {name: value for value, name in map(dict.values, rows_of(front, variable["query"]))}
    assert list(choices) == [EXPERIMENT, "plain"]
    assert shown(front, 60, choices.values()) == pytest.approx(queried(60, None))
    assert shown(front, 5, [choices[EXPERIMENT]]) == pytest.approx(queried(5, EXPERIMENT))

    tables = (
        http.request("POST", front.url, body="SELECT database FROM evalog.rebuilds").data.decode().strip()
    )
    for statement in (f"SELECT * FROM {tables}.traces", "DROP VIEW rollup_cells"):
        assert b"ACCESS_DENIED" in as_grafana(front, statement).data
