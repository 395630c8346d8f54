"""Moving a log to Kafka, backing it up, and reading it."""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import evalog
from tests.support.processes import EVALOG, Server, eventually
from tests.support.spans import chat_trace, send

ROOT = Path(__file__).parents[2]


def everything():
    """What a user can read back."""
    datasets = {ds.name: (ds.versions(), list(ds)) for ds in evalog.search_datasets()}
    runs = {run.id: (run.metrics, list(run.lines())) for run in evalog.search_runs()}
    points = evalog.query_metrics("latency_ms", aggregate="sum", since="1h")
    return datasets, runs, evalog.search_traces(include_runs=True), [point for point in points if point.value]


def fill(server):
    ds = evalog.create_dataset("golden")
    ds.merge_records([{"inputs": {"n": n}, "outputs": n} for n in range(2500)], message="in parts")
    ds.merge_records([{"inputs": {"text": "é" * 800_000}}], message="in fragments")
    ds.restore(1)
    rule = evalog.create_capture_rule("all", evalog.create_dataset("captured"))
    send(server, "app", *(chat_trace(f"q{n}") for n in range(5)))
    eventually(lambda: rule.counts().captured == 5)
    evalog.evaluate(
        data=[{"inputs": {}, "outputs": 1}], scorers=[evalog.scorer(lambda outputs: outputs, name="one")]
    )
    evalog.create_connection("mine", "custom", secrets={"key": "value"})
    return ds


@pytest.mark.parametrize("tables", ["embedded", "clickhouse"])
def test_a_move_to_kafka_changes_nothing_that_can_be_read(
    embedded, kafka, clickhouse, tables, tmp_path, monkeypatch
):
    ds = fill(embedded)
    if tables == "embedded":
        evalog.erase("golden", ds.records()[0].dataset_record_id)
    before = everything()
    moved = Server(tmp_path, kafka, clickhouse if tables == "clickhouse" else None)
    assert "another evalog is using" in embedded.cli("log", "copy", *moved.locations, status=1).stderr
    embedded.stop()
    assert "2 of 2" in embedded.cli("log", "copy", *moved.locations).stdout
    monkeypatch.setenv("EVALOG_URL", moved.url)
    try:
        moved.start()
        assert everything() == before
        evalog.get_dataset("golden").verify(expect=before[0]["golden"][0][-1].chain)
        evalog.get_dataset("golden").merge_records([{"inputs": {"after": "the move"}}])
    finally:
        moved.stop()
    assert (
        "events that are not from this log" in embedded.cli("log", "copy", *moved.locations, status=1).stderr
    )


@pytest.mark.slow
def test_a_backup_made_under_load_restores_to_a_whole_history(embedded, tmp_path, monkeypatch):
    ds, done = fill(embedded), threading.Event()

    def write():
        while not done.is_set():
            ds.merge_records([{"inputs": {"version": ds.version}}])

    writer = threading.Thread(target=write)
    writer.start()
    acknowledged = ds.versions()
    embedded.cli("backup", tmp_path / "backup", "--data-dir", embedded.data_dir)
    done.set()
    writer.join()
    history = ds.versions()
    assert {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "backup").iterdir()} == {
        "log.sqlite": 0o600,
        "secret-key": 0o600,
    }
    refused = embedded.cli("restore", tmp_path / "backup", "--data-dir", embedded.data_dir, status=1)
    assert "is not empty" in refused.stderr
    restored = Server(tmp_path / "restored")
    embedded.cli("restore", tmp_path / "backup", "--data-dir", restored.data_dir)
    monkeypatch.setenv("EVALOG_URL", restored.url)
    try:
        restored.start()
        versions = evalog.get_dataset("golden").versions()
        assert len(versions) >= len(acknowledged)
        assert versions == history[: len(versions)]
        assert (evalog.count_traces(include_runs=True), len(evalog.search_runs())) == (5, 1)
        evalog.update_connection("mine", configs={"needs": "the key"})
    finally:
        restored.kill()


def test_a_damaged_backup_is_refused_and_leaves_nothing(tmp_path):
    (tmp_path / "log.sqlite").write_bytes(b"not a database" * 100)
    result = subprocess.run(
        [EVALOG, "restore", tmp_path, "--data-dir", tmp_path / "new"], capture_output=True, text=True
    )
    assert (result.returncode, "not a database" in result.stderr, list((tmp_path / "new").iterdir())) == (
        1,
        True,
        [],
    )


def test_tail_prints_decoded_events_and_follows(server, ds):
    ds.merge_records([{"inputs": {"q": "\x1b[31m\u202e"}}], message=ds.name)
    printed = server.cli("log", "tail", "dataset-edits", "-n", 1).stdout
    [event] = map(json.loads, printed.splitlines())
    assert (event["type"], event["event"]["message"], printed.strip().isprintable()) == (
        "RecordsEdited",
        ds.name,
        True,
    )
    assert "there is no topic" in server.cli("log", "tail", "edits", status=1).stderr
    command = [EVALOG, "log", "tail", "catalog", "--follow", "-n", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as following:
        try:
            assert json.loads(following.stdout.readline())["event"]["name"] == ds.name
            evalog.delete_dataset(ds.name)
            assert json.loads(following.stdout.readline())["type"] == "DatasetDeleted"
        finally:
            following.kill()


def test_the_manuals_reader_needs_only_kafka_and_the_schemas(kafka, tmp_path, monkeypatch):
    server = Server(tmp_path, kafka)
    monkeypatch.setenv("EVALOG_URL", server.url)
    try:
        server.start()
        kept, erased = send(server, "app", chat_trace("kept"), chat_trace("erased"))
        evalog.log_feedback(kept, "before", False)
        evalog.log_feedback(erased, "gone", True)
        evalog.erase(trace_id=erased)
        evalog.log_feedback(kept, "long", 1, rationale="x" * 1_500_000)
    finally:
        server.kill()
    [example] = re.findall(r"```python[^\n]*\n(.*?)```", (ROOT / "docs" / "topics.md").read_text(), re.DOTALL)
    example = example.replace('"127.0.0.1:9092"', repr(kafka)).replace(
        'PREFIX = "evalog"', f"PREFIX = {server.name!r}"
    )
    checked = f"{example}\nimport sys\nassert 'evalog' not in sys.modules"
    printed = subprocess.run(
        [sys.executable, "-c", checked], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True
    )
    assert printed.stdout.splitlines() == [f"{kept} before false", f"{kept} long 1"]
