import json
import subprocess
import threading

import pytest

import evalog
from evalog.streams.reactors.settled_traces import is_sampled
from tests.flows.flow_kit import one_node_flow
from tests.flows.model_server import ModelServer
from tests.support.processes import EVALOG, Server, eventually
from tests.support.spans import chat_trace, id_of, send


def verdict(request):
    return (
        "No idea." if "garbled" in request.text else "Score: 1" if "made up" in request.text else "Score: 5"
    )


def grounded(name, model):
    evalog.create_connection(name, api_key="key", base_url=model.url)
    mapping = {"answer": "${trace.answer}", "context": "${trace.question}"}
    return evalog.create_scoring_rule(
        name,
        flow="gallery/groundedness",
        experiment=name,
        sample_rate=1,
        connection=name,
        column_mapping=mapping,
    )


def test_scores_feed_capture_and_rollups_and_are_paid_for_once(own_server, name):
    with ModelServer(verdict) as model:
        rule, ds = grounded(name, model), evalog.create_dataset(name)
        evalog.create_capture_rule(name, ds, "groundedness < 3")
        answers = ["It is made up.", "Write to ada@example.com.", "It is garbled."]
        ids = send(own_server, name, *(chat_trace(f"Question {n}?", each) for n, each in enumerate(answers)))
        eventually(lambda: (rule.counts().scored, rule.counts().failed, len(ds)) == (2, 1, 1))
        assert ds.records()[0].source == {"trace": {"trace_id": ids[0]}}
        [score] = evalog.get_trace(ids[1]).assessments
        assert (score.kind, score.name, score.value, score.author) == (
            "score",
            "groundedness",
            5,
            f"rule:{name}",
        )
        assert "ada@example.com" not in repr(model.requests)

        own_server.kill()
        own_server.rebuild()
        for trace_id in ids:
            evalog.log_feedback(trace_id, "thumbs_up", True)
        send(own_server, name, chat_trace("One more?"))
        eventually(lambda: rule.counts().scored == 3)
        assert len(model.requests) == 4
        assert sum(point.value for point in evalog.query_metrics("groundedness", "sum")) == 11


@pytest.mark.slow
def test_a_slow_judge_delays_neither_ingest_nor_capture(server, ds, name):
    released = threading.Event()
    with ModelServer(lambda request: released.wait(60) and "Score: 5") as model:
        rule = grounded(name, model)
        try:
            evalog.create_capture_rule(name, ds, experiment=name)
            send(server, name, chat_trace("First?"))
            eventually(lambda: model.requests)
            send(server, name, chat_trace("Second?"))
            eventually(lambda: len(ds) == 2)
            assert rule.counts().scored == 0
        finally:
            released.set()
        eventually(lambda: rule.counts().scored == 2)
        rule.delete()


@pytest.mark.slow
def test_sampling_pausing_and_late_inputs(server, name, tmp_path):
    flow = one_node_flow(tmp_path, "return os.getpid()", kind="object")
    flags = ["--flow", flow.folder, "--experiment", name, "--sample-rate", 0.5]
    server.cli("scoring", "create", name, *flags, "--column-mapping", "x=${trace.feedback.stars}")
    rule, traces = evalog.get_scoring_rule(name), [chat_trace(f"Question {n}?") for n in range(40)]
    sampled = [id_of(trace) for trace in traces if is_sampled(f"score/{id_of(trace)}", 0.5)]
    send(server, name, *traces)
    eventually(lambda: rule.counts().unmappable == len(sampled))
    assert rule.counts().reasons == {"the trace has no ${trace.feedback.stars}": len(sampled)}
    server.cli("scoring", "pause", name)
    evalog.log_feedback(sampled[0], "stars", 1)
    rule.resume()
    evalog.log_feedback(sampled[1], "stars", 2)
    eventually(lambda: rule.counts().scored)
    [scored] = evalog.search_traces("y > 0", name)
    assert scored.trace_id == sampled[1] and scored.values("score")["y"] != server.process.pid
    [listed] = [
        each for each in json.loads(server.cli("scoring", "list", "--json").stdout) if each["name"] == name
    ]
    assert (listed["scored"], listed["unmappable"]) == (1, len(sampled) - 1)
    server.cli("scoring", "delete", name)
    assert name not in [each.name for each in evalog.list_scoring_rules()]


@pytest.mark.slow
def test_a_rule_counts_nan_as_a_failure_and_no_score_as_a_skip(server, name, tmp_path):
    flow = one_node_flow(tmp_path, "return None if x == 'none' else float(x)", kind="string")
    rule = evalog.create_scoring_rule(
        name, flow.folder, experiment=name, sample_rate=1, column_mapping={"x": "${trace.answer}"}
    )
    send(server, name, *(chat_trace("How good?", answer) for answer in ("0.5", "nan", "inf", "none")))
    eventually(lambda: (rule.counts().scored, rule.counts().failed, rule.counts().skipped) == (1, 2, 1))
    assert sorted(reason.split(",")[0] for reason in rule.counts().reasons) == [
        "the flow gave no score",
        "y is NaN or infinite",
    ]
    rule.delete()


@pytest.mark.slow
def test_a_score_that_is_lost_beside_a_good_one_is_counted(server, name, tmp_path):
    flow = one_node_flow(tmp_path, "return {'good': 1, 'lost': float(x)}", kind="string")
    rule = evalog.create_scoring_rule(
        name, flow.folder, experiment=name, sample_rate=1, column_mapping={"x": "${trace.answer}"}
    )
    partly, _ = send(server, name, chat_trace("How good?", "nan"), chat_trace("How good?", "2"))
    eventually(lambda: (rule.counts().scored, rule.counts().failed) == (1, 1))
    [reason] = rule.counts().reasons
    assert "lost is NaN or infinite" in reason
    assert list(evalog.get_trace(partly).values("score").values()) == [1]
    rule.delete()


@pytest.mark.slow
def test_a_trace_that_has_its_score_but_no_outcome_is_not_paid_for_again(server, name):
    """A crash between the two events leaves a trace like this."""
    with ModelServer(verdict) as model:
        rule, spans = grounded(name, model), chat_trace("Why?")
        score = {
            "kind": "score",
            "name": "groundedness",
            "value": 2,
            "assessment_id": f"{rule.rule_id}/groundedness",
        }
        assert server.request("POST", f"/api/v1/traces/{id_of(spans)}/assessments", json=score).status == 200
        send(server, name, spans)
        eventually(lambda: rule.counts().scored == 1)
        assert (model.requests, evalog.get_trace(id_of(spans)).values("score")) == ([], {"groundedness": 2})
        rule.delete()


@pytest.mark.slow
def test_a_rule_that_cannot_start_fails_its_traces_and_holds_up_no_other(server, name, tmp_path):
    with ModelServer(verdict) as model:
        broken = grounded(name, model)
    evalog.delete_connection(name)
    flow = one_node_flow(tmp_path, "return len(x)", kind="string")
    working = evalog.create_scoring_rule(
        f"{name}-length", flow.folder, experiment=name, sample_rate=1, column_mapping={"x": "${trace.answer}"}
    )
    send(server, name, chat_trace("Why?"))
    eventually(lambda: (broken.counts().failed, working.counts().scored) == (1, 1))
    [reason] = broken.counts().reasons
    assert name in reason
    broken.delete()
    working.delete()


def test_a_rule_that_could_never_score_is_refused(server, name):
    for flow, settings, cause in [
        ("fluency", {"connection": name}, "which does not exist"),
        ("fluency", {"column_mapping": {"answer": "${trace.anser}"}}, "nearest is"),
        ("fluency", {"filter": "latncy > 1"}, "unknown field"),
        ("fluency", {"sample_rate": 2}, "sample_rate"),
        ("f1_score", {}, "'ground_truth' is not mapped"),
    ]:
        with pytest.raises(evalog.EvalogError, match=cause):
            evalog.create_scoring_rule(name, f"gallery/{flow}", **settings)


def test_a_worker_scores_what_arrived_before_it_started(kafka, clickhouse, tmp_path, name, monkeypatch):
    server, released = Server(tmp_path, kafka, clickhouse), threading.Event()
    monkeypatch.setenv("EVALOG_URL", server.url)
    with ModelServer(lambda request: released.wait(60) and "Score: 5") as model:
        try:
            server.start()
            grounded(name, model)
            send(server, name, chat_trace("Why?"))
            eventually(lambda: model.requests)
            server.stop()
        finally:
            server.kill()
            released.set()
        worker = subprocess.Popen([EVALOG, "worker", *server.locations])
        try:
            eventually(lambda: len(model.requests) == 2, 60)
        finally:
            worker.terminate()
            assert worker.wait(60) == 0
