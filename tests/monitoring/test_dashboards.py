"""What a dashboard shows, its saved panels, and its stream."""

import json
import signal
import time
from contextlib import ExitStack
from datetime import timedelta

import pytest

import evalog
from tests.monitoring.monitoring_kit import until_shown, until_state, watching
from tests.support.processes import Server, eventually, new_clickhouse
from tests.support.spans import body_of, chat_trace, post_body, send


def panels_of(experiment, **view):
    return {panel.title: panel for panel in evalog.get_dashboard(experiment, **view).panels}


def totals(panel):
    return {series.name: sum(point.value for point in series.points) for series in panel.series}


@pytest.fixture
def trace_ids(server, name):
    start = time.time() - 120
    return send(
        server,
        name,
        chat_trace("a", latency_ms=100, start=start, root={"tier": "it's gold"}),
        chat_trace("b", latency_ms=200, start=start, root={"tier": 3}),
        chat_trace("c", latency_ms=900, start=start - 60, model="other", error=True),
    )


@pytest.mark.slow
def test_an_experiment_has_a_dashboard_with_no_set_up(server, name, trace_ids):
    ds = evalog.create_dataset(name, name)
    ds.merge_records([{"inputs": {"q": "by hand"}, "outputs": "yes"}])
    run = evalog.evaluate(data=ds, scorers=[evalog.scorer(name="yes")(lambda outputs: outputs == "yes")])
    evalog.create_capture_rule(name, ds, "error = true", experiment=name).backfill(since="1h")
    evalog.log_feedback(trace_ids[0], "stars", 5)
    evalog.log_feedback(trace_ids[1], "stars", 2)
    score = {"kind": "score", "name": "grounded", "value": 0.25}
    server.request("POST", f"/api/v1/traces/{trace_ids[0]}/assessments", json=score)
    panels = panels_of(name)
    assert {title: panel.value for title, panel in panels.items()} == {
        "Traffic": 3,
        "Errors": 1,
        "Latency": 900,
        "Tokens": 45,
        "Cost": pytest.approx(sum(evalog.get_trace(each).cost for each in trace_ids[:2])),
        "Feedback: stars": 3.5,
        "Online scores: grounded": 0.25,
        "Records captured": 1,
        "Dataset growth": 2,
        "Runs: yes/mean": 1,
    }
    assert totals(panels["Tokens"]) == {"Input": 30, "Output": 15}
    [point] = panels["Runs: yes/mean"].series[0].points
    assert (point.run_id, point.label) == (run.id, "v1")
    assert totals(panels_of(name, group_by="model")["Traffic"]) == {"gpt-4o-mini": 2, "other": 1}
    assert panels_of(name, filter="latency_ms < 500")["Latency"].value == 200
    assert [panels_of(name, since=since)["Traffic"].value for since in ("30s", "30d", None)] == [0, 3, 3]


@pytest.mark.parametrize("group_by", [None, "status", "attributes.tier", "span_count"])
def test_each_point_names_exactly_the_traces_that_it_counts(name, trace_ids, group_by):
    panels = panels_of(name, group_by=group_by, filter="question = 'a' OR latency_ms > 100")
    assert [sum(totals(panels[title]).values()) for title in ("Traffic", "Errors")] == [3, 1]
    for series in panels["Traffic"].series + panels["Errors"].series:
        for point in series.points:
            step = {"since": point.time, "until": point.time + timedelta(minutes=1)}
            assert evalog.count_traces(series.trace_filter, name, **step) == point.value


@pytest.mark.slow
def test_a_score_shows_its_lowest_groups_as_well_as_its_highest(server, name):
    trace_ids = send(server, name, *(chat_trace("q", root={"user.id": f"u{at:02}"}) for at in range(11)))
    for at, trace_id in enumerate(trace_ids):
        evalog.log_feedback(trace_id, "stars", at)
        evalog.log_feedback(trace_id, "thumbs_up", at != 10)
    panels = panels_of(name, group_by="user_id")
    stars, thumbs = panels["Feedback: stars"], totals(panels["Feedback: thumbs_up"])
    assert totals(stars) == {f"u{at:02}": at for at in (0, 1, 2, 3, 7, 8, 9, 10)} | {"Other": 5}
    assert stars.note == "The 4 highest and 4 lowest of 11 groups, and the rest as Other"
    assert (len(thumbs), thumbs["u10"], thumbs["Other"]) == (9, 0, 1)


def test_groups_are_ranked_by_each_panels_metric_and_the_rest_are_other(server, name):
    busy = [chat_trace("q", root={"user.id": f"user {at % 10}"}) for at in range(70)]
    unlucky = [chat_trace("q", latency_ms=5000, error=True, root={"user.id": "Other"}) for _ in range(6)]
    send(server, name, *busy, *unlucky)
    for title, metric in (("Rate", "error_rate"), ("People", "users")):
        evalog.add_panel(name, title, metric, chart="bar")
    panels = panels_of(name, group_by="user_id")
    assert totals(panels["Traffic"]) == {f"user {at}": 7 for at in range(8)} | {"Other": 20}
    assert {group: total for group, total in totals(panels["Errors"]).items() if total} == {"Other": 6}
    assert [(each.name, each.other_groups) for each in panels["Errors"].series[::8]] == [
        ("Other", 0),
        ("Other (the rest)", 3),
    ]
    assert evalog.count_traces(panels["Traffic"].series[-1].trace_filter, name) == 20
    assert [title for title, panel in panels.items() if panel.stacked and panel.series] == [
        "Traffic",
        "Errors",
        "Tokens",
        "Cost",
    ]
    shown = server.cli("dashboard", "show", name, "--group-by", "user_id").stdout
    assert "The 8 highest of 11 groups, and the rest as Other" in shown
    assert shown.splitlines()[1].split()[:2] == ["Rate", "7.89474%"]


@pytest.mark.slow
def test_what_gets_no_panel_or_series_is_said(server, name):
    trace_ids = send(server, name, chat_trace("a"), chat_trace("b"))
    for at in range(13):
        evalog.log_feedback(trace_ids[0], f"f{at:02}", at)
    evalog.log_feedback(trace_ids[1], "f12", 1)
    scorers = [evalog.scorer(name=f"s{at:02}")(lambda outputs: 1) for at in range(13)]
    for at in range(10):
        dataset = evalog.create_dataset(f"{name}_{at}", name)
        dataset.merge_records([{"inputs": {"q": each}, "outputs": "a"} for each in range(at + 1)])
        if at:
            evalog.evaluate(data=dataset, scorers=scorers)
    dashboard = evalog.get_dashboard(name)
    feedback, runs = dashboard.notes
    assert feedback.startswith("Feedback: only the 12 commonest of 13 names have a panel. Not shown: f11.")
    assert runs.startswith("Run metrics: only the 12 most recent of 13 names have a panel. Not shown: s")
    assert feedback in server.cli("dashboard", "show", name).stdout
    assert dashboard.panels[-1].note == "Only the 8 most recently used of 9 datasets"
    growth = panels_of(name)["Dataset growth"]
    *largest, other = (each.points[-1].value for each in growth.series)
    assert (sorted(largest), other) == ([3, 4, 5, 6, 7, 8, 9, 10], 1 + 2)


@pytest.mark.slow
def test_saved_panels_in_the_sdk_and_the_cli(server, name, trace_ids):
    evalog.add_panel(name, "Slowest", "latency_ms", "max", filter="error = false")
    server.cli("dashboard", "add", name, "By tier", "--metric", "traces", "--group-by", "attributes.tier")
    panels = panels_of(name)
    assert (panels["Slowest"].value, panels_of(name, filter="question = 'a'")["Slowest"].value) == (200, 100)
    assert totals(panels["By tier"]) == {"(none)": 1, "3": 1, "it's gold": 1}
    with pytest.raises(evalog.AlreadyExistsError, match="Slowest"):
        evalog.add_panel(name, "Slowest", "cost")
    server.cli("dashboard", "edit", name, "Slowest", "--filter", "")
    server.cli("dashboard", "remove", name, "By tier")
    assert server.cli("dashboard", "show", name).stdout.splitlines()[1].split() == [
        "Slowest",
        "900",
        "ms",
        "max",
    ]
    listed = json.loads(server.cli("dashboard", "panels", name, "--json").stdout)
    assert [each["settings"]["title"] for each in listed] == ["Slowest"]


def test_bad_input_names_the_cause(server, name):
    evalog.create_experiment(name)
    for call, cause in [
        (lambda: evalog.get_dashboard(name + "x"), "there is no experiment"),
        (lambda: evalog.get_dashboard(name, "1h", "2h"), "ends before it starts"),
        (lambda: evalog.get_dashboard(name, group_by="modle"), "the nearest is 'model'"),
        (lambda: evalog.add_panel(name, " ", "traces"), "title is empty"),
        (lambda: evalog.add_panel(name, "t", "latency"), "the nearest is 'latency_ms'"),
        (lambda: evalog.add_panel(name, "t", "traces", "p95"), "traces has no p95"),
        (lambda: evalog.add_panel(name, "t", "traces", filter="a ="), "bad filter at position 4"),
        (lambda: evalog.add_panel(name, "t", "dataset_records", "max"), "takes no aggregate"),
        (lambda: evalog.delete_panel(name, "t"), "no saved panel 't'"),
    ]:
        with pytest.raises(evalog.EvalogError, match=cause):
            call()
    assert evalog.list_panels(name) == []
    refused = server.request("GET", "/api/v1/dashboard/live", fields={"experiment": name, "filter": "("})
    assert (refused.status, refused.json()["code"]) == (400, "invalid_input")


def test_more_viewers_than_threads_are_all_pushed_to_and_hold_up_no_stop(own_server, name):
    evalog.create_experiment(name)
    with ExitStack() as stack:
        viewers = [stack.enter_context(watching(own_server, experiment=name, since="1h")) for _ in range(140)]
        until_shown(viewers[0], "Traffic", 0)
        send(own_server, name, chat_trace("q"))
        evalog.add_panel(name, "Mine", "tokens", "sum")
        assert {until_shown(each, "Mine", 15)["panels"]["Traffic"]["value"] for each in viewers} == {1}
        own_server.stop()
        # A stream that was cut off instead of ended would raise here.
        for each in viewers:
            list(each)
    assert "ERROR" not in own_server.output.read_text()


def test_any_server_pushes_and_says_when_it_is_behind(kafka, tmp_path, name, monkeypatch):
    with ExitStack() as stack:
        listener = new_clickhouse(tmp_path / "clickhouse").start()
        stack.callback(listener.kill)
        servers = []
        for folder in (tmp_path / "a", tmp_path / "b"):
            folder.mkdir()
            servers.append(Server(folder, kafka, listener.url, name))
            stack.callback(servers[-1].kill)
            servers[-1].start()
        monkeypatch.setenv("EVALOG_URL", servers[0].url)
        alert = evalog.create_alert("busy", "traces", ">", 10)
        send(servers[0], name, *(chat_trace("q") for _ in range(20)))
        viewers = [stack.enter_context(watching(each, experiment=name, since="1h")) for each in servers]
        for each in viewers:
            until_shown(each, "Traffic", 20)
            until_state(each, "live")
        listener.process.send_signal(signal.SIGSTOP)
        post_body(servers[0], body_of(chat_trace("q"), name))
        assert [until_state(each, "lagging")["panels"]["Traffic"]["value"] for each in viewers] == [20, 20]
        listener.process.send_signal(signal.SIGCONT)
        for each in viewers:
            until_shown(each, "Traffic", 21)
            until_state(each, "live")
        assert [change.state for change in eventually(alert.history)] == ["firing"]
