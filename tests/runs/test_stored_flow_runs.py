import json
import os
import pty
import select
import signal
import subprocess
import sys
import threading

import psutil
import pytest

import evalog
from tests.flows.flow_kit import one_node_flow, ys
from tests.support.processes import EVALOG, eventually

FROM_BASE = {"x": "${run.outputs.y}"}
PAIRED = 'log_metric("paired", int([2 * x for x in xs] == ys)); log_metric("lines", len(xs))'


def rows(*values):
    return [{"x": value} for value in values]


def data_file(path, content):
    path.write_text("".join(json.dumps(row) + "\n" for row in content))
    return path


def held_flow(folder):
    """Lines from 2 on wait until the file `go` exists beside the flow. Each call is noted in `calls`."""
    body = f"""
        with open({str(folder / "calls")!r}, "a") as calls:
            calls.write(f"{{x}} ")
        while x >= 2 and not os.path.exists({str(folder / "go")!r}):
            time.sleep(0.02)
        return 2 * x
    """
    return one_node_flow(folder / "flow", body, PAIRED).folder


def run_with_two_lines(name):
    return eventually(
        lambda: [run for run in evalog.search_runs(tags={"test": name}) if run.counts.completed == 2]
    )[0]


@pytest.mark.slow
def test_failed_lines_are_counted_wherever_a_metric_is_shown(server, tmp_path):
    base = evalog.run(one_node_flow(tmp_path / "base", "return x"), [*rows("1", "abc", 3, 4, 5), {"z": 1}])
    assert [line.status for line in base.lines()] == ["completed", "failed", *["completed"] * 3, "failed"]
    judge = one_node_flow(tmp_path / "judge", "return 6 // (x - 3)", 'log_metric("total", sum(ys))')
    evaluation = evalog.run(judge, run=base, column_mapping=FROM_BASE)
    assert (
        "total = 6  (3 of 6 scored, 1 failed, 2 skipped)"
        in server.cli("run", "metrics", evaluation.id).stdout
    )
    refused = server.cli("run", "gate", evaluation.id, "--max-failed", 2, status=1)
    assert "failed lines: 3, 2 of them in the base run" in refused.stdout
    server.cli("run", "gate", evaluation.id, "--max-failed", 3, "--min", "total=6", "--max", "y=2")


def test_an_evaluation_reads_what_the_run_received_not_the_file(server, tmp_path):
    path = data_file(tmp_path / "data.jsonl", [{"x": 5, "line_number": 7}, {"x": 6, "line_number": 2}])
    flow = one_node_flow(tmp_path / "flow", "return 2 * x", PAIRED)
    base = evalog.run(flow, str(path))
    data_file(path, rows(0, 0))
    evaluation = evalog.run(flow, run=base.id, column_mapping={"x": "${run.inputs.x}"})
    assert [(line.number, line.outputs["y"]) for line in evaluation.lines()] == [(2, 12), (7, 10)]
    assert evaluation.metrics == {"paired": 1, "lines": 2}
    with pytest.raises(evalog.InvalidInputError, match="two rows have line_number"):
        evalog.run(flow, [{"x": 1, "line_number": 0}] * 2)


@pytest.mark.parametrize(("line", "aggregate"), [("1 / 0", None), ("return x", "1 / 0")])
@pytest.mark.slow
def test_a_run_fails_and_keeps_its_lines(server, tmp_path, name, line, aggregate):
    flow, data = (
        one_node_flow(tmp_path / "flow", line, aggregate),
        data_file(tmp_path / "data.jsonl", rows(1, 2)),
    )
    result = server.cli("run", "create", "--flow", flow.folder, "--data", data, "--name", name, status=1)
    run = evalog.get_run(name)
    assert "ZeroDivisionError" in result.stdout and (run.status, len(run.lines())) == ("failed", 2)
    assert run.gate(max_failed=2).reasons == ["the run is failed, not completed"]
    if not aggregate:
        with pytest.raises(evalog.InvalidInputError, match="no completed line"):
            evalog.run(flow, run=run)


def test_nan_and_metrics_by_variant(server, tmp_path):
    logging = (
        'log_metric("m", 1, variant_id="a"); log_metric("m", 2.0, variant_id="b"); log_metric("n", ys[0])'
    )
    run = evalog.run(one_node_flow(tmp_path, "return x or float('nan')", logging), rows(0, 3))
    assert (repr(run.metrics), run.variant_metrics) == ("{'m': 2.0, 'n': None}", {"m": {"a": 1, "b": 2.0}})
    reply = json.loads(server.request("GET", f"/api/v1/runs/{run.id}/lines").data, parse_constant=pytest.fail)
    assert [line["outputs"] for line in reply["lines"]] == [{"y": None}, {"y": 3}]


def test_a_script_with_no_main_guard_runs_once(server, tmp_path):
    flow = one_node_flow(tmp_path / "flow", "return x")
    (tmp_path / "script.py").write_text(
        f"import evalog\nprint(evalog.run({str(flow.folder)!r}, [{{'x': 1}}]).status)"
    )
    assert (
        subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True).stdout == b"completed\n"
    )


@pytest.mark.slow
def test_repeated_runs_leave_nothing_behind(server, tmp_path):
    flow, process = one_node_flow(tmp_path, "return x"), psutil.Process()
    evalog.run(flow, rows(1), concurrency=1)
    held, threads = (len(process.children()), process.num_fds()), threading.active_count()
    for _ in range(9):
        evalog.run(flow, rows(1), concurrency=1)
    assert len(process.children()) <= held[0] and process.num_fds() <= held[1]
    eventually(lambda: threading.active_count() <= threads)


@pytest.mark.slow
def test_several_evaluations_show_beside_the_outputs(server, ds, name, tmp_path):
    ds.merge_records(
        {"inputs": {"x": x}, "expectations": {"truth": truth}} for x, truth in [(1, "2"), (2, "5")]
    )
    ds.merge_records([{"inputs": {"x": 3}}])
    flow = one_node_flow(tmp_path / "flow", "return str(2 * x)")
    accuracy = {"prediction": "${run.outputs.y}", "groundtruth": "${data.truth}"}
    labels = [{"x": 3, "truth": "6"}, {"x": 2, "truth": "4 or so"}]
    evaluations = [
        {"flow": "gallery/classification_accuracy", "column_mapping": accuracy},
        {
            "flow": "gallery/f1_score",
            "data": iter(labels),
            "join_on": "x",
            "column_mapping": {"answer": "${run.outputs.y}", "ground_truth": "${data.truth}"},
        },
    ]
    base = evalog.run(flow, ds, evaluations=evaluations)
    f1, graded = base.evaluations()
    assert (graded.metrics, graded.coverage) == ({"accuracy": 0.5}, "2 of 3 scored, 0 failed, 1 skipped")
    assert (f1.metrics, f1.warnings) == (
        {"f1_score": 0.75},
        ["lines of the base run that match no data row: 1"],
    )
    [wrong] = base.lines("accuracy < 1", evaluations=True)
    assert (wrong.outputs, wrong.evaluations[f1.id].scores) == ({"y": "4"}, {"f1_score": 0.5})
    assert ys(base.lines(sort="-f1_score", evaluations=[f1])) == ["6", "4", "2"]
    assert base.to_df()["scores.accuracy"].tolist()[:2] == [1, 0]
    assert "scores.f1_score" in server.cli("run", "lines", base.id).stdout
    listed = json.loads(server.cli("run", "list", "--dataset", f"{name}@2", "--json").stdout)
    assert [each["run_id"] for each in listed] == [f1.id, graded.id, base.id]
    assert "3 pairs; left out: 0 changed" in server.cli("run", "compare", graded.id, graded.id).stdout

    evaluations[0]["column_mapping"] = accuracy | {"prediction": "${run.outputs.answer}"}
    with pytest.raises(evalog.InvalidInputError, match=r"classification_accuracy.*no such column"):
        evalog.run(flow, ds, evaluations=evaluations[:1])
    assert len(evalog.search_runs(ds)) == 3


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
@pytest.mark.slow
def test_a_cancelled_or_killed_run_resumes_from_its_pinned_flow(
    server, ds, name, tmp_path, monkeypatch, ending
):
    monkeypatch.setenv("EVALOG_LEASE_SECONDS", "2" if ending == "failed" else "30")
    ds.merge_records({"inputs": row} for row in rows(2, 0, 1, 3))
    flow = held_flow(tmp_path)
    caller = subprocess.Popen(
        [EVALOG, "run", "create", "--flow", flow, "--data", name, "--tag", f"test={name}"]
    )
    try:
        run = run_with_two_lines(name)
        if ending == "cancelled":
            assert (run.status, ys(run.lines())) == ("running", [0, 2])
            with pytest.raises(evalog.ConflictError, match="still running"):
                evalog.resume_run(run)
            server.cli("run", "cancel", run.id)
            assert caller.wait(30) == 1
    finally:
        caller.kill()
        caller.wait()
    eventually(lambda: run.refresh().status == ending)
    assert run.metrics == {} and evalog.search_runs(ds, filter=f"status = '{ending}'") == [run]

    (tmp_path / "go").touch()
    (tmp_path / "calls").unlink()
    (flow / "line.py").write_text("raise SystemExit")
    ds.merge_records([{"inputs": {"x": 9}}])
    resumed = evalog.get_run(json.loads(server.cli("run", "resume", run.id, "--json").stdout)["run_id"])
    assert (resumed.metrics, ys(resumed.lines())) == ({"paired": 1, "lines": 4}, [4, 0, 2, 6])
    assert sorted((tmp_path / "calls").read_text().split()) == ["2", "3"]
    with pytest.raises(evalog.ConflictError, match="other flow files"):
        evalog.run(flow, ds, resume_from=run)


@pytest.mark.slow
def test_run_yml_and_the_flow_commands(server, tmp_path, name):
    server.cli("flow", "init", tmp_path / "mine")
    server.cli("flow", "clone", "gallery/f1_score", tmp_path / "f1")
    assert "is valid" in server.cli("flow", "validate", tmp_path / "f1").stdout
    assert "gallery/groundedness" in server.cli("flow", "list").stdout
    tried = server.cli(
        "flow", "test", "--flow", tmp_path / "f1", "--inputs", "answer=x y", "ground_truth=x y", "--json"
    )
    assert json.loads(tried.stdout)["metrics"] == {"f1_score": 1.0}
    data_file(tmp_path / "data.jsonl", [{"said": "yes", "truth": "yes"}])
    (tmp_path / "run.yml").write_text(
        """
        $schema: Run.schema.json
        flow: mine
        data: data.jsonl
        display_name: Mine
        column_mapping: {prediction: "${data.said}", groundtruth: "${data.truth}"}
        evaluations:
        - {flow: f1, column_mapping: {answer: "${data.said}", ground_truth: "${run.inputs.truth}"}}
        """
    )
    assert "f1_score = 1" in server.cli("run", "create", "-f", tmp_path / "run.yml", "--name", name).stdout
    assert evalog.get_run(name).tags == {"display_name": "Mine"}
    (tmp_path / "run.yml").write_text("flwo: mine")
    assert "unknown field `flwo`" in server.cli("run", "create", "-f", tmp_path / "run.yml", status=1).stderr


def test_a_run_goes_on_through_a_crash_of_the_server_and_survives_a_rebuild(
    own_server, tmp_path, name, monkeypatch
):
    monkeypatch.setenv("EVALOG_RETRY_SECONDS", "90")
    flow, data = held_flow(tmp_path), data_file(tmp_path / "data.jsonl", rows(*range(6)))
    caller = subprocess.Popen(
        [EVALOG, "run", "create", "--flow", flow, "--data", data, "--tag", f"test={name}"]
    )
    try:
        run = run_with_two_lines(name)
        own_server.kill()
        (tmp_path / "go").touch()
        own_server.start()
        assert caller.wait(90) == 0
    finally:
        caller.kill()

    def answers():
        return run.refresh().info, run.lines(), run.statistics(), evalog.query_metrics("runs.y", "count")

    before = answers()
    assert (run.counts.completed, ys(before[1])) == (6, [0, 2, 4, 6, 8, 10])
    assert sum(point.value for point in before[3]) == 6
    own_server.rebuild()
    assert answers() == before


def test_a_terminal_shows_progress_and_ctrl_c_cancels(server, tmp_path, name):
    flow, data = held_flow(tmp_path), data_file(tmp_path / "data.jsonl", rows(0, 1, 2))
    screen, terminal = pty.openpty()
    command = [EVALOG, "run", "create", "--flow", flow, "--data", data, "--tag", f"test={name}"]
    settings = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    caller = subprocess.Popen(
        command,
        stderr=terminal,
        env=settings,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        shown = b""
        while b"2/3" not in shown:
            shown += os.read(screen, 4096)
        caller.send_signal(signal.SIGINT)
        eventually(
            lambda: caller.poll() or (select.select([screen], [], [], 0)[0] and not os.read(screen, 4096))
        )
    finally:
        caller.kill()
        caller.wait()
        os.close(screen)
        os.close(terminal)
    [run] = evalog.search_runs(tags={"test": name})
    assert (run.status, ys(run.lines())) == ("cancelled", [0, 2])


def test_a_folder_of_data_with_cloud_keys_and_set(server, tmp_path, name):
    one_node_flow(tmp_path / "flow", "return 2 * x")
    (tmp_path / "data").mkdir()
    data_file(tmp_path / "data" / "b.jsonl", [{"n": 3}])
    data_file(tmp_path / "data" / "a.jsonl", [{"n": 1}, {"n": 2}])
    (tmp_path / "run.yml").write_text("flow: flow\ndata: data\nresources:\n  instance_type: large\n")
    server.cli(
        "run", "create", "-f", tmp_path / "run.yml", "--set", f"name={name}", "column_mapping.x=${data.n}"
    )
    assert ys(evalog.get_run(name).lines()) == [2, 4, 6]
    with pytest.raises(evalog.ConflictError, match="other flow connection"):
        evalog.resume_run(name, connection="another")


def test_one_evaluation_needs_no_list(server):
    run = evalog.run(
        "gallery/f1_score", [{"answer": "b", "ground_truth": "b"}], evaluations="gallery/f1_score"
    )
    assert [each.metrics for each in run.evaluations()] == [{"f1_score": 1}]


@pytest.mark.parametrize(
    "options",
    [{"connections": {"a": "b"}}, {"column_mapping": ["a"]}, {"concurrency": "4"}, {"timeout": 1e12}],
)
def test_an_option_of_the_wrong_kind_is_named(options):
    with pytest.raises(evalog.InvalidInputError, match=next(iter(options))):
        evalog.run("gallery/f1_score", [], **options)
