"""Flows that the server runs, in processes of their own."""

import csv
import io
import json
import subprocess

import evalog
from tests.authoring.flow_api import (
    GRADING,
    FlowApi,
    add_questions,
    answering,
    ended,
    evaluations_of,
    waiting_for,
)
from tests.support.processes import eventually

ACCURACY = "gallery-classification_accuracy"


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def test_a_batch_runs_a_pinned_version_and_its_evaluations(server, ds, name):
    api = FlowApi(server)
    add_questions(ds).merge_records([{"inputs": {"question": "later"}}])
    flow_id = api.create(name, content=answering())
    api.post(f"/flows/{flow_id}/versions", base_version=1, content=answering("return 'other'"))
    started = api.post(
        "/batches",
        flow={"flow_id": flow_id, "version": 1, "dataset": f"{name}@1"},
        evaluations=[{"flow_id": ACCURACY, "column_mapping": GRADING}],
    )
    run = ended(evalog.get_run(started["run_id"]))
    assert [line.outputs["answer"] for line in run.lines()] == ["A", "B", "C"]
    assert (run.name, run.info.created_by, run.info.created_by_verified) == (name, "owner", True)
    assert run.tags == {"evalog.flow": flow_id, "evalog.flow_version": "1"}
    assert [each.metrics for each in evaluations_of(run, 1).values()] == [{"accuracy": 2 / 3}]
    references = api.get(f"/batches/references?run={run.id}")
    assert {"${run.outputs.answer}", "${data.expected_response}"} <= set(references)


def test_what_cannot_work_is_refused_before_any_line_runs(server, ds, name):
    api = FlowApi(server)
    flow = {"flow_id": api.create(name, content=answering()), "dataset": add_questions(ds).dataset_id}
    wrong = {"flow_id": ACCURACY, "column_mapping": GRADING | {"prediction": "${run.outputs.reply}"}}
    judge = {
        "flow_id": "gallery-fluency",
        "column_mapping": {"answer": "${run.outputs.answer}"},
        "connection": "gone",
    }
    assert "${run.outputs.reply}, but there is no such" in api.refusal(
        400, "/batches", flow=flow, evaluations=[wrong]
    )
    assert "the connection 'gone'" in api.refusal(404, "/batches", flow=flow, evaluations=[judge])
    assert evalog.search_runs(dataset=ds) == []


def test_a_run_from_elsewhere_is_resumed_only_on_trust(server, ds, tmp_path):
    gate = tmp_path / "gate"
    (folder := tmp_path / "flow").mkdir()
    for path, text in answering(f"return Path({str(gate)!r}).read_text() if question == 'b' else 'kept'")[
        "text"
    ].items():
        (folder / path).write_text(text)
    first = evalog.run(folder, add_questions(ds))
    gate.write_text("retried")
    api = FlowApi(server)
    assert "started without a token" in api.refusal(403, f"/runs/{first.id}/resume")
    second = ended(evalog.get_run(api.post(f"/runs/{first.id}/resume", trust=True)["run_id"]))
    assert [line.outputs["answer"] for line in second.lines()] == ["kept", "retried", "kept"]


def test_flow_code_gets_no_token_and_ends_with_the_server(own_server, tmp_path, monkeypatch):
    api = FlowApi(own_server)
    noted = (
        f"Path({str(tmp_path / 'pids')!r}).write_text(f'{{os.getpid()}} {{os.getppid()}}'); time.sleep(600)"
    )
    flow_id = api.create("slow", content=answering(noted))
    with monkeypatch.context() as patch:
        patch.setenv("EVALOG_TOKEN", api.token)
        # The server comes back with the token in its environment, and with the flow replayed from the log.
        own_server.rebuild()
    seen = answering("return [dict(os.environ), os.popen(f'ps -ww -o args= -p {os.getppid()}').read()]")
    environment, arguments = api.post("/flows/test", content=seen, inputs={"question": ""})["outputs"][
        "answer"
    ]
    assert arguments.split()[-1] == "evalog.sdk.runs.job_process"
    assert api.token not in json.dumps(environment)

    dataset = add_questions(evalog.create_dataset("questions"))
    api.post("/batches", flow={"flow_id": flow_id, "dataset": dataset.name}, concurrency=1)
    pids = eventually(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text().split())
    assert list(map(is_running, pids)) == [True, True]
    own_server.kill()
    eventually(lambda: not any(map(is_running, pids)))


def test_an_evaluation_that_fails_to_start_later_is_noted_on_the_run(server, ds, name, tmp_path):
    api, gate = FlowApi(server), tmp_path / "gate"
    evalog.create_connection(name, api_key="unused", base_url=server.url)
    judge = {
        "flow_id": "gallery-fluency",
        "column_mapping": {"answer": "${run.outputs.answer}"},
        "connection": name,
    }
    flow = {"flow_id": api.create(name, content=waiting_for(gate)), "dataset": add_questions(ds).name}
    run = evalog.get_run(api.post("/batches", flow=flow, evaluations=[judge])["run_id"])
    evalog.delete_connection(name)
    gate.touch()
    assert f"the connection {name!r}" in eventually(lambda: run.refresh().tags.get("evalog.problem"))


def test_an_export_keeps_text_from_becoming_a_formula(server):
    rows = [
        {"inputs": {"=key": "=1+1"}, "outputs": "@SUM(A1)"},
        {"inputs": {"=key": "b"}, "outputs": "plain"},
    ]
    run = evalog.evaluate(data=rows, scorers=[evalog.scorer(name="gain")(lambda outputs: -len(outputs) / 3)])
    api = FlowApi(server)
    table = api.send("GET", f"/runs/{run.id}/export?format=csv&sort=-gain").data.decode("utf-8-sig")
    assert [
        (row["inputs.=key"], row["outputs"], row["scores.gain"]) for row in csv.DictReader(io.StringIO(table))
    ] == [
        ("b", "plain", repr(-5 / 3)),
        ("'=1+1", "'@SUM(A1)", repr(-8 / 3)),
    ]
    [line] = api.send("GET", f"/runs/{run.id}/export?filter=number=0").data.splitlines()
    assert json.loads(line)["outputs"] == "@SUM(A1)"


def test_a_resume_does_not_use_the_cancelled_runs_temporary_folder(server, ds, name, tmp_path):
    api, gate = FlowApi(server), tmp_path / "gate"
    flow = {"flow_id": api.create(name, content=waiting_for(gate)), "dataset": add_questions(ds).name}
    first = api.post("/batches", flow=flow)
    api.post(f"/runs/{first['run_id']}/cancel")
    second = api.post(f"/runs/{first['run_id']}/resume")
    gate.touch()
    assert second["flow"]["path"] != first["flow"]["path"]
    assert ended(evalog.get_run(second["run_id"])).counts.completed == 3
