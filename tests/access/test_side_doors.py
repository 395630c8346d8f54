"""What is hidden stays hidden in whatever is made from it."""

import base64
import os

import pytest

import evalog
from evalog import NotFoundError, PermissionDeniedError
from tests.access.access_kit import User
from tests.support.spans import PROTOBUF, body_of, chat_trace, id_of, send


@pytest.fixture
def hidden(name):
    return f"{name}_hidden"


def test_searches_metrics_and_suggestions_leave_out_other_experiments(owner, user, name, hidden):
    [secret] = send(owner, hidden, chat_trace("secret", model=hidden))
    [mine] = send(owner, name, chat_trace("mine"))
    evalog.log_feedback(secret, hidden, 1)
    with user(f"read experiment {name}"):
        assert [trace.trace_id for trace in evalog.search_traces()] == [mine]
        assert evalog.count_traces(f"trace_id = '{secret}' OR NOT error = true") == 1
        for filter in (None, "latency_ms > 0"):
            points = evalog.query_metrics("traces", every="1h", group_by="experiment", filter=filter)
            assert [(each.group, each.value) for each in points] == [(name, 1)]
        with pytest.raises(evalog.InvalidInputError) as refusal:
            evalog.query_metrics(f"feedback_{hidden}"[:-1])
        assert f"feedback.{hidden}" not in str(refusal.value)
        assert [item.trace_id for item in evalog.preview_capture_rule()] == [mine]
        with pytest.raises(PermissionDeniedError, match="lacks read on the experiment"):
            evalog.count_traces(experiment=hidden)


def test_a_trace_reaches_a_dataset_and_its_copy_a_reader_only_with_both_rights(owner, user, name):
    [trace_id] = send(owner, name, chat_trace("secret"))
    dataset = evalog.create_dataset(f"{name}.cx.t")
    edit = {"edits": [{"op": "trace", "source": {"trace": {"trace_id": trace_id}}}]}
    editor, watcher = user(f"write namespace {name}.cx"), user(f"read experiment {name}")
    editor.api("POST", f"/datasets/{dataset.dataset_id}/commits", edit, status=404)
    owner.api("POST", f"/datasets/{dataset.dataset_id}/commits", edit)
    with watcher:
        assert not evalog.get_trace(trace_id).redacted
    evalog.delete_traces([trace_id])
    for each in (editor, watcher):
        each.api("GET", f"/traces/{trace_id}", status=404)
        assert each.request("GET", f"/api/3.0/mlflow/traces/{trace_id}").status == 404
    with watcher.grant(f"read namespace {name}.cx"):
        assert evalog.get_trace(trace_id).redacted


def test_a_run_and_its_traces_and_scores_are_hidden_with_its_dataset(owner, user, name):
    dataset = evalog.create_dataset(f"{name}.cx.t", experiment=name)
    dataset.merge_records([{"inputs": {"q": "secret"}}])

    @evalog.scorer
    def length(outputs):
        return len(outputs)

    run = evalog.evaluate(data=dataset, predict_fn=lambda q: q, scorers=[length])
    plain = evalog.evaluate(data=[{"inputs": {}, "outputs": "x"}], scorers=[length], experiment=f"{name}_2")
    [trace_id] = [line.trace_id for line in run.lines()]

    def seen_by(reader):
        dashboard = reader.request("GET", f"/api/v1/dashboard?experiment={name}").data.decode()
        paths = (
            f"/runs/{run.id}/lines",
            f"/traces/{trace_id}",
            f"/runs/compare?baseline={run.id}&candidate={plain.id}",
            f"/runs/comparisons?baseline={plain.id}&candidate={plain.id}&candidate={run.id}",
            f"/runs/changes?baseline={plain.id}&candidate={run.id}",
            f"/runs/{run.id}/tag-keys",
        )
        return [
            *(reader.request("GET", f"/api/v1{path}").status == 200 for path in paths),
            run.id in [each.id for each in evalog.search_runs()],
            evalog.count_traces("text CONTAINS 'secret'", include_runs=True) == 1,
            bool(evalog.query_metrics("runs.length", every="1h", experiment=name)),
            dataset.name in dashboard,
        ]

    # As a second `mlflow.genai.evaluate` in the same run would.
    public = {"dataset_id": evalog.create_dataset(f"{name}.public.t").dataset_id}
    owner.api("POST", f"/runs/{run.id}/updates", {"report": {"dataset": public}}, status=409)
    with user(f"read experiment {name}", f"read experiment {name}_2", f"read namespace {name}.public") as ana:
        assert seen_by(ana) == [False] * 10
        ana.grant(f"read namespace {name}.cx")
        assert seen_by(ana) == [True] * 10


def test_an_ingest_token_sends_only_to_its_experiment(user, name, hidden):
    app = user(ingest=name)
    [trace_id] = send(app, "any-service-name", chat_trace("q"))
    with app:
        evalog.log_feedback(trace_id, "thumbs_up", True)
    keys = base64.b64encode(f"pk:{app.token}".encode()).decode()
    score = {"traceId": trace_id, "name": "stars", "value": 5}
    langfuse = User(app.server, None, None)
    assert (
        langfuse.request("POST", "/api/public/scores", {"Authorization": f"Basic {keys}"}, json=score).status
        == 200
    )
    app.wait_for_processors()
    trace = evalog.get_trace(trace_id)
    assert trace.experiment == name
    assert [(each.author, each.author_verified) for each in trace.assessments] == [(app.name, True)] * 2
    reply = app.request(
        "POST", "/v1/traces", PROTOBUF | {"x-evalog-experiment": hidden}, body=body_of(chat_trace("q"))
    )
    assert reply.status == 403
    assert hidden not in [each.name for each in evalog.list_experiments()]


def test_nobody_adds_to_or_takes_over_another_experiments_trace(owner, user, name, hidden):
    root, child = theirs = chat_trace("secret")
    trace_id = id_of(theirs)
    intruder, reader = user(f"manage experiment {name}"), user(f"read experiment {hidden}")
    with intruder:
        evalog.log_expectation(trace_id, "expected_response", "before the spans")
    send(owner, hidden, [child])
    forged = chat_trace("forged", start=1)[0]
    forged.trace_id, forged.span_id = root.trace_id, root.span_id
    send(intruder, name, [forged])
    send(owner, hidden, [root])
    with intruder:
        evalog.log_feedback(trace_id, "thumbs_up", False)
        evalog.delete_traces([trace_id])
        with pytest.raises(NotFoundError):
            evalog.get_trace(trace_id)
    with reader.grant(f"write experiment {name}"), pytest.raises(PermissionDeniedError, match="lacks write"):
        evalog.log_feedback(trace_id, "thumbs_up", False)
    trace = evalog.get_trace(trace_id)
    assert (trace.experiment, trace.question, trace.assessments, trace.refused_parts) == (
        hidden,
        "secret",
        [],
        3,
    )
    assert trace.start_ns == root.start_time_unix_nano
    assert evalog.count_traces(experiment=hidden, since="1h") == 1
    assert evalog.count_traces("attributes.input.value = 'forged'", experiment=hidden) == 0


def test_services_share_a_trace_if_each_may_send_to_the_others_experiment(user, name):
    root, child = chat_trace("q")
    root.trace_id = child.trace_id = os.urandom(16)
    back, front = (user(ingest=[f"{name}_front", f"{name}_back"]) for _ in range(2))
    send(back, f"{name}_back", [child])
    [trace_id] = send(front, f"{name}_front", [root])
    trace = evalog.get_trace(trace_id)
    assert (trace.experiment, len(trace.spans)) == (f"{name}_front", 2)
