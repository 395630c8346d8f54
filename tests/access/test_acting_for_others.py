"""Rules, alerts and jobs have the rights of their owner, at the time that they act."""

import pytest

import evalog
from evalog import NotFoundError, PermissionDeniedError
from tests.authoring.flow_api import answering, ended
from tests.monitoring.monitoring_kit import webhook_receiver
from tests.support.processes import eventually
from tests.support.spans import chat_trace, send


def questions(dataset):
    return sorted(str(record.inputs) for record in dataset)


@pytest.mark.slow
def test_a_capture_rule_reads_and_writes_only_where_its_owner_can(owner, user, name):
    dataset, witness = (evalog.create_dataset(f"{name}.{schema}.t") for schema in ("cx", "other"))
    wanted = f"answer = '{name}'"
    ana = user(f"write namespace {name}.cx", f"read namespace {name}.other", f"read experiment {name}")
    with ana:
        with pytest.raises(PermissionDeniedError, match="lacks write"):
            evalog.create_capture_rule(name, witness.name)
        with pytest.raises(PermissionDeniedError, match="lacks read"):
            evalog.create_capture_rule(name, dataset.name, experiment="Default")
        evalog.create_capture_rule(name, dataset.name, wanted)
    # Later than the other, so that once it has a trace, the other has had its turn.
    evalog.create_capture_rule(f"{name}_witness", witness, wanted)
    # An edit by someone with more rights must not lend them to the rule.
    (rule := evalog.get_capture_rule(name)).update(max_total=100)
    send(owner, f"{name}_hidden", chat_trace("secret", name))
    [mine] = send(owner, name, chat_trace("mine", name))
    eventually(lambda: len(witness) == 2 and len(dataset))
    assert (rule.backfill().matched, len(dataset)) == (1, 1)
    assert "mine" in questions(dataset)[0]

    ana.lose(f"write namespace {name}.cx")
    evalog.log_expectation(mine, "expected_response", "late")
    send(owner, name, chat_trace("later", name))
    eventually(lambda: len(witness) == 3 and any(record.expectations for record in witness))
    assert [record.expectations for record in dataset] == [{}]
    assert "lacks write" in evalog.get_capture_rule(name).info.blocked
    with pytest.raises(PermissionDeniedError, match="acts as its owner"):
        rule.backfill()
    ana.grant(f"write namespace {name}.cx").revoke()
    assert "no active token" in evalog.get_capture_rule(name).info.blocked
    with user(f"write namespace {name}.cx", f"read experiment {name}"), pytest.raises(NotFoundError):
        evalog.get_capture_rule(name)


@pytest.mark.slow
def test_an_alert_measures_what_its_owner_can_read_and_calls_out_while_they_may(owner, user, name):
    send(owner, f"{name}_hidden", chat_trace("q"), chat_trace("q"))
    ana = user(f"write experiment {name}")
    with webhook_receiver() as receiver:
        with ana:
            with pytest.raises(PermissionDeniedError, match="run_code"):
                evalog.create_alert(name, "traces", ">", 0, webhook=receiver.url)
            ana.grant("run_code")
            evalog.create_alert(name, "traces", ">", 0, webhook=receiver.url)
        ana.lose("run_code")
        send(owner, name, chat_trace("q"))
        alert = evalog.get_alert(name)
        [change] = eventually(lambda: [each for each in alert.history() if each.error])
        assert (change.value, change.error, receiver.calls) == (1, f"{ana.name} lacks the right run_code", [])
    ana.lose(f"write experiment {name}")
    assert "lacks read" in alert.refresh().info.blocked
    alert.delete()


@pytest.mark.slow
def test_a_scoring_rule_scores_only_where_and_while_its_owner_may(owner, user, name):
    settings = {"sample_rate": 1, "concurrency": 1, "column_mapping": {"ground_truth": "x"}}
    with user(f"write experiment {name}", f"read experiment {name}_2", "run_code") as ana:
        evalog.create_scoring_rule(name, "gallery/f1_score", f"answer = '{name}'", **settings)
    rule = evalog.get_scoring_rule(name)
    witness = evalog.create_scoring_rule(
        f"{name}_witness", "gallery/f1_score", f"answer = '{name}'", **settings
    )
    send(owner, f"{name}_2", chat_trace("q", name))
    send(owner, name, chat_trace("q", name))
    eventually(lambda: witness.counts().scored == 2)
    ana.lose("run_code")
    send(owner, name, chat_trace("q", name))
    eventually(lambda: witness.counts().scored == 3)
    assert rule.counts().scored == 1
    assert "run_code" in evalog.get_scoring_rule(name).info.blocked
    rule.delete()
    witness.delete()


def test_a_job_acts_as_its_starter_and_a_run_does_not_share_a_private_flow(user, name):
    for schema in ("cx", "hidden"):
        evalog.create_dataset(f"{name}.{schema}.t", experiment=name).merge_records(
            [{"inputs": {"question": "a"}}]
        )
    grants = (f"read namespace {name}.cx", f"write experiment {name}")
    ana, ben = user(*grants), user(*grants, "run_code")
    flow = {"name": name, "content": answering()}
    assert "run_code" in ana.api("POST", "/flows", flow, status=403)["message"]
    flow_id = ana.grant("run_code").api("POST", "/flows", flow)["flow_id"]

    def batch(schema):
        return {"flow": {"flow_id": flow_id, "dataset": f"{name}.{schema}.t"}, "concurrency": 1}

    ana.api("POST", "/batches", batch("hidden"), status=404)
    run = ended(evalog.get_run(ana.api("POST", "/batches", batch("cx"))["run_id"]))
    assert (run.status, run.info.created_by, run.info.created_by_verified) == ("completed", ana.name, True)

    digest = run.info.flow.digest
    private = (f"/flows/{flow_id}", f"/flow-snapshots/{digest}")
    for path in private:
        ana.api("GET", path)
        ben.api("GET", path, status=404)
    ben.api(
        "POST",
        "/runs",
        {"name": "x", "experiment": name, "flow": {"name": "x", "digest": digest}},
        status=404,
    )
    assert "set trust" in ben.api("POST", f"/runs/{run.id}/resume", {}, status=403)["message"]
    ana.api("PATCH", f"/flows/{flow_id}", {"shared": True})
    for path in private:
        ben.api("GET", path)
    ben.api("DELETE", f"/flows/{flow_id}", status=403)
