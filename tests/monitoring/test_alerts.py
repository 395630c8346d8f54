"""Alerts and their webhooks, on a running server."""

import json
import time

import pytest

import evalog
from tests.monitoring.monitoring_kit import webhook_receiver
from tests.support.processes import eventually
from tests.support.spans import chat_trace, send


@pytest.fixture
def receiver():
    with webhook_receiver() as started:
        yield started


def deliveries(alert):
    return [(change.state, change.delivery) for change in reversed(alert.history())]


def error_alert(name, receiver, title=None):
    evalog.create_experiment(name)
    settings = {"experiment": name, "recover_after": "0s", "webhook": receiver.url}
    return evalog.create_alert(title or name, "error_rate", ">", 0.5, **settings)


@pytest.mark.slow
def test_firing_and_recovery_are_retried_in_order_with_one_id_each(server, name, receiver):
    receiver.status = 307
    alert = error_alert(name, receiver, f"<!channel> & *{name}*")
    assert (alert.value(), alert.firing) == (None, False)
    send(server, name, chat_trace("q", error=True))
    failure = eventually(lambda: [change.error for change in alert.history() if change.error])
    assert failure == ["the webhook answered 307; redirects are not followed"]
    assert (alert.refresh().info.delivery, alert.info.delivery_error) == ("pending", failure[0])
    assert failure[0] in repr(alert)
    assert failure[0] in server.cli("alert", "list").stdout
    send(server, name, *(chat_trace("q") for _ in range(3)))
    eventually(lambda: deliveries(alert) == [("firing", "pending"), ("recovered", "pending")])
    receiver.status = 200
    alert.update(window="10m")
    eventually(lambda: deliveries(alert) == [("firing", "delivered"), ("recovered", "delivered")])
    assert (alert.refresh().info.delivery, alert.info.delivery_error) == ("delivered", None)
    *fired, recovered = receiver.calls
    recovery, firing = alert.history()
    assert len(fired) == firing.attempts > 1
    assert all(call == fired[0] for call in fired)
    assert (fired[0]["id"], fired[0]["key"], recovered["id"]) == (firing.change_id,) * 2 + (
        recovery.change_id,
    )
    assert (fired[0]["text"], fired[0]["mrkdwn"]) == (
        f"FIRING: &lt;!channel&gt; &amp; *{name}* in {name}\nerror_rate &gt; 50% over 5m; the value is 100%",
        False,
    )
    assert (recovered["state"], recovered["path"]) == ("recovered", "/hooks/very-secret-path")
    assert recovered["value"] <= 0.5
    alert.delete()


def test_a_crash_loses_no_notification_and_a_rebuild_repeats_none(own_server, name, receiver):
    alert = error_alert(name, receiver)
    evalog.add_panel(name, "Mine", "errors")
    receiver.answering.clear()
    send(own_server, name, chat_trace("q", error=True))
    eventually(lambda: receiver.calls)
    own_server.kill()
    receiver.answering.set()
    own_server.start()
    eventually(lambda: deliveries(alert) == [("firing", "delivered")], 60)
    history, panels = alert.history(), evalog.get_dashboard(name).panels
    own_server.rebuild()
    assert (alert.history(), evalog.get_dashboard(name).panels) == (history, panels)
    send(own_server, name, chat_trace("q"))
    eventually(lambda: deliveries(alert) == [("firing", "delivered"), ("recovered", "delivered")])
    assert [call["id"].removeprefix(alert.alert_id) for call in receiver.calls] == ["-1", "-1", "-2"]
    kept = [own_server.output, *own_server.data_dir.glob("log.sqlite*")]
    seen = [own_server.request("GET", "/api/v1/alerts").data, *(path.read_bytes() for path in kept)]
    assert not any(b"very-secret" in each for each in seen)


def test_a_webhook_needs_the_owner(server, name, receiver):
    alert = error_alert(name, receiver)
    new = {"name": name + "2", "settings": {"metric": "traces", "threshold": 1e9}}
    edit = new | {"alert_id": alert.alert_id, "revision": 1}
    replies = [
        server.request("POST", "/api/v1/alerts", json=new | {"webhook": receiver.url}),
        server.request("POST", "/api/v1/alerts", json=edit),
        server.request("DELETE", f"/api/v1/alerts/{alert.alert_id}"),
    ]
    assert [reply.status for reply in replies] == [403, 403, 403]
    alert.update(webhook="")
    assert server.request("DELETE", f"/api/v1/alerts/{alert.alert_id}").status == 200


def test_bad_input_names_the_cause(server, name):
    good = {"name": name, "metric": "traces", "operator": ">", "threshold": 1e9}
    for change, cause in [
        ({"metric": "latency"}, "the nearest is 'latency_ms'"),
        ({"window": "90s"}, "whole minutes"),
        ({"recover_after": "soon"}, "not a duration"),
        ({"operator": "="}, "operator"),
        ({"threshold": float("nan")}, "threshold"),
        (
            {"metric": "error_rate", "threshold": 5},
            "from 0 to 1.* > 500% could never fire; 5% is the fraction 0.05",
        ),
        ({"metric": "error_rate", "threshold": 1}, "could never fire; 1% is the fraction 0.01"),
        ({"metric": "error_rate", "operator": "<", "threshold": 5}, "would always fire"),
        ({"metric": "error_rate", "operator": "<", "threshold": 0}, "could never fire"),
        ({"metric": "cost", "operator": "<=", "threshold": -1}, "cost is never below 0"),
        ({"filter": "modle = 'a'"}, "the nearest is 'model'"),
        ({"experiment": name}, "there is no experiment"),
        ({"webhook": "very-secret"}, "must be an http"),
    ]:
        with pytest.raises(evalog.EvalogError, match=cause) as refusal:
            evalog.create_alert(**good | change)
        assert "very-secret" not in str(refusal.value)
    alert, stale = evalog.create_alert(**good), evalog.get_alert(name)
    with pytest.raises(evalog.AlreadyExistsError):
        evalog.create_alert(**good)
    alert.pause()
    with pytest.raises(evalog.ConflictError, match="changed meanwhile"):
        stale.update(threshold=5)
    alert.delete()


def test_the_command_reads_and_shows_percentages_only_for_rates(server, name):
    send(server, name, chat_trace("q", error=True))
    assert server.cli("metric", "error_rate", "--experiment", name).stdout.split()[-1] == "100%"
    refused = server.cli("alert", "create", name, "--metric", "latency_ms", "--above", "5%", status=2)
    assert "latency_ms is not a rate" in refused.stderr


def test_requests_that_time_out_fire_the_default_alert(server, name):
    evalog.create_experiment(name)
    alert = evalog.create_alert(name, "error_rate", ">", 0.05, experiment=name)
    send(server, name, *(chat_trace("q", latency_ms=600_000, error=True) for _ in range(30)))
    assert [(change.state, change.value) for change in eventually(alert.history)] == [("firing", 1)]
    [point] = evalog.query_metrics("errors", experiment=name)
    assert (point.value, point.time.timestamp() <= time.time() - 600) == (30, True)
    alert.delete()


def test_late_feedback_counts_when_it_arrives_and_its_threshold_is_a_fraction(server, name):
    [trace_id] = send(server, name, chat_trace("q", start=time.time() - 86_400, error=True))
    evalog.log_feedback(trace_id, "thumbs_up", False)
    evalog.log_feedback(trace_id, "stars", 1)
    with pytest.raises(evalog.InvalidInputError, match=r"true or false.* 80% is the fraction 0\.8"):
        evalog.create_alert(name, "feedback.thumbs_up", "<", 80, experiment=name)
    alert = evalog.create_alert(name, "feedback.stars", "<", 3, experiment=name)
    assert [change.value for change in eventually(alert.history)] == [1]
    alert.update(metric="errors", filter="feedback.thumbs_up = false")
    assert alert.value() == 1
    alert.update(filter=None)
    assert alert.value() == 0
    alert.delete()


@pytest.mark.slow
def test_an_alert_that_fires_with_no_data_says_why(server, name, receiver):
    evalog.create_experiment(name)
    alert = evalog.create_alert(name, "traces", "<", 1, experiment=name, webhook=receiver.url)
    [call] = eventually(lambda: receiver.calls)
    note = "No data in the last 5m, which counts as 0."
    assert (call["note"], alert.history()[0].note, alert.reading().note) == (note,) * 3
    assert call["text"].endswith(note)
    send(server, name, chat_trace("q", error=True))
    alert.update(metric="error_rate", operator=">", threshold=0.5)
    assert alert.reading().note is None
    alert.update(filter="model = 'retired'")
    for command in (("list",), ("show", name)):
        assert "It fired on earlier data" in server.cli("alert", *command).stdout
    alert.delete()


def test_each_experiment_has_its_own_names(server, name):
    first, second = (evalog.create_experiment(name + end).name for end in "ab")
    for experiment in (first, second):
        server.cli(
            "alert", "create", name, "--metric", "error_rate", "--above", "7%", "--experiment", experiment
        )
    with pytest.raises(evalog.AlreadyExistsError, match=f"already an alert '{name}' in '{first}'"):
        evalog.create_alert(name, "traces", ">", 1, experiment=first)
    with pytest.raises(evalog.InvalidInputError, match=f"give '{first}/{name}' or '{second}/{name}'"):
        evalog.get_alert(name)
    server.cli("alert", "delete", f"{first}/{name}")
    left = evalog.get_alert(name)
    assert (left.settings.experiment, left.settings.threshold) == (second, 0.07)
    assert left.info.condition == "error_rate > 7% over 5m"
    left.delete()


@pytest.mark.slow
def test_the_commands(server, name):
    evalog.create_dataset(name, evalog.create_experiment(name).name).merge_records([{"inputs": {"q": 1}}])
    create = ("alert", "create", name, "--metric", "dataset_records", "--experiment", name)
    assert "give one of --above" in server.cli(*create, status=2).stderr
    assert "dataset_records >= 2 over 5m" in server.cli(*create, "--at-least", 2).stdout
    server.cli("alert", "edit", name, "--below", 2)
    eventually(evalog.get_alert(name).history)
    assert server.cli("alert", "history", name).stdout.split()[-4:] == ["firing", "1", "none", "0"]
    server.cli("alert", "pause", name)
    shown = json.loads(server.cli("alert", "show", name, "--json").stdout)
    assert (shown["value"], shown["firing"], shown["paused"]) == (1, True, True)
    server.cli("alert", "resume", name)
    assert "dataset_records < 2" in server.cli("alert", "list").stdout
    server.cli("alert", "delete", name)
    assert name not in [each.name for each in evalog.list_alerts()]
