"""Erasure through a running server. Whatever must go has the word SECRET in it, in some form."""

import json
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import evalog
from evalog.projections.storage.clickhouse import ClickHouse, Database
from evalog.schemas.names import now_ms
from evalog.schemas.traces import RUN_ID_ATTRIBUTE
from evalog.streams.logs.base import TOPIC_PARTITIONS
from evalog.streams.logs.embedded import EmbeddedLog
from evalog.streams.logs.kafka.log import KafkaLog
from tests.flows.flow_kit import one_node_flow
from tests.support.processes import Server, Worker, as_admin, eventually
from tests.support.spans import chat_trace, send


def stored_in_log(server):
    if not server.kafka:
        return b"".join(path.read_bytes() for path in server.data_dir.glob("*.sqlite*"))
    with closing(KafkaLog(server.kafka, server.name)) as log:
        with log.administering() as admin:
            topics = {name for name in admin.list_topics() if name.startswith(server.name)}
        assert topics == {log.name(topic) for topic in (*TOPIC_PARTITIONS, "generations")}
        places = [(topic, at) for topic, count in TOPIC_PARTITIONS.items() for at in range(count)]
        return b"".join(message.value for place in places for message in log.messages(*place, 1 << 20))


def stored_in_tables(server):
    """Every row of every database that the server has made. A process can open only one embedded engine."""
    command = [
        sys.executable,
        "-m",
        "tests.support.table_dump",
        as_admin(server.clickhouse) if server.clickhouse else server.data_dir / "tables",
    ]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def assert_nowhere(server, gone, kept):
    """Leaves the server running, on rebuilt tables."""
    for step in (server.stop, lambda: server.cli("rebuild", *server.locations)):
        step()
        for stored in (stored_in_log(server), stored_in_tables(server)):
            assert [word for word in (*gone, *kept) if word.encode() in stored] == kept
    server.start()


def chains(ds):
    return [(version.digest, version.chain) for version in ds.versions()]


def captured(server, ds, *traces):
    rule = evalog.create_capture_rule(f"into {ds.name}", ds, redact=False)
    trace_ids = send(server, "app", *traces)
    eventually(lambda: rule.counts().matched == len(traces))
    return trace_ids


def test_a_record_a_dataset_and_a_user_are_found_nowhere_afterwards(own_server, tmp_path):
    server = own_server
    ds = evalog.create_dataset("golden")
    source, *_ = captured(
        server, ds, chat_trace("SECRET question", "SECRET answer"), chat_trace("Innocent question")
    )
    [record_id] = [record.dataset_record_id for record in ds if "SECRET" in json.dumps(record.inputs)]
    inputs = next(record.inputs for record in ds if record.dataset_record_id == record_id)
    evalog.log_feedback(source, "note", "SECRET feedback", rationale="SECRET rationale")
    ds.merge_records(
        [{"inputs": inputs, "expectations": {"a": "SECRET expectation"}, "tags": {"t": "SECRET tag"}}]
    )
    with pytest.raises(evalog.ConflictError):
        ds.merge_records([{"inputs": inputs, "outputs": "SECRET rejected"}], expected_version=0)
    # One commit in several parts, one of which travels in fragments.
    large = {"inputs": inputs, "outputs": "SECRET " * 300_000}
    ds.merge_records(
        [*({"inputs": {"n": n}} for n in range(2100)), large, {"inputs": {"q": "Innocent " * 150_000}}]
    )
    ds.update_record(record_id, inputs={"question": "SECRET reworded"}, outputs="SECRET short")
    before_erasure = ds.version
    ds.delete_records(
        [record.dataset_record_id for record in ds if "n" in record.inputs or "q" in record.inputs]
    )

    @evalog.scorer
    def echo(outputs):
        return evalog.Feedback(value=1, rationale=str(outputs))

    run = evalog.evaluate(data=ds, predict_fn=lambda **inputs: str(inputs), scorers=[echo])
    second = evalog.run(
        one_node_flow(tmp_path / "flow", "return x"), run=run, column_mapping={"x": "${run.outputs}"}
    )

    old = evalog.create_dataset("old", description="HIDDEN description", tags={"t": "HIDDEN tag"})
    old.merge_records([{"inputs": {"x": "HIDDEN input"}}], message="HIDDEN message")
    evalog.run(tmp_path / "flow", data=old)
    evalog.delete_dataset("old")

    person = {"user.id": "PRIVATE@example.org"}
    evalog.get_capture_rule("into golden").delete()
    redacted = evalog.create_dataset("redacted")
    rule = evalog.create_capture_rule("redacting", redacted)
    theirs = send(
        server, "app", chat_trace("PRIVATE one", root=person), chat_trace("Harmless", root={"user.id": "u2"})
    )
    eventually(lambda: rule.counts().captured == 2)
    rule.delete()
    evalog.delete_traces(send(server, "app", chat_trace("PRIVATE two", root=person)))
    history = {each.dataset_id: chains(each) for each in (ds, old, redacted)}

    said = server.cli(
        "erase", "--dataset", "golden", "--record", record_id, "--reason", "request 7", input="y\n"
    )
    assert "Erased 1 record, 2 traces, 2 run lines" in said.stdout
    assert evalog.erase("old").records == 1
    assert evalog.erase(user_id="PRIVATE@example.org").traces == 2
    assert_nowhere(
        server, ["SECRET", "HIDDEN", "PRIVATE"], ["Innocent question", "Harmless", "Innocent Innocent"]
    )

    for dataset_id, before in history.items():
        dataset = evalog.get_dataset(dataset_id)
        assert chains(dataset)[: len(before)] == before
        dataset.verify(expect=before[-1][1])
        log = json.loads(server.cli("dataset", "log", dataset_id, "--json").stdout)
        assert [(entry["actor"], entry["actor_verified"]) for entry in log if entry["action"] == "erase"] == [
            ("owner", True)
        ]
    assert (len(ds), len(redacted), ds.versions()[-1].message) == (1, 1, "request 7")
    assert [(each.kind, each.actor) for each in evalog.list_erasures()] == [
        (kind, "owner") for kind in ("record", "dataset", "user")
    ]
    for trace_id in (source, theirs[0]):
        with pytest.raises(evalog.NotFoundError):
            evalog.get_trace(trace_id)
    assert sum(point.value for point in evalog.query_metrics("traces", aggregate="count", since="1h")) == 2
    if server.clickhouse:
        with closing(ClickHouse(as_admin(server.clickhouse))) as engine:
            assert Database(engine, engine.database).query("SELECT 1 FROM rollup_cells LIMIT 1") == [(1,)]
    assert evalog.get_run(run.id).metrics == run.metrics
    assert sorted(bool(line.inputs) for line in evalog.get_run(second.id).lines()) == [False, True]
    assert (ds.restore(before_erasure).added, len(ds)) == (2101, 2102)
    with pytest.raises(evalog.ConflictError, match="has been erased"):
        evalog.undelete_dataset(old.dataset_id)
    ds.verify()


@pytest.mark.slow
def test_what_only_resembles_or_touches_the_erased_thing_is_kept(embedded):
    ds = evalog.create_dataset("golden")
    ds.merge_records([{"dataset_record_id": "a", "inputs": {"q": "shared"}}])
    ds.update_record("a", inputs={"q": "SECRET"})
    ds.merge_records(
        [
            *({"inputs": {"n": n}} for n in range(2100)),
            {"inputs": {"q": "shared"}, "outputs": "other's"},
            *({"inputs": {"m": n}} for n in range(2100)),
        ]
    )
    evalog.erase("golden", "a")
    assert [(record.inputs, record.outputs) for record in ds if record.outputs] == [
        ({"q": "shared"}, "other's")
    ]

    one, two = evalog.create_dataset("one"), evalog.create_dataset("two")
    [first] = captured(embedded, one, chat_trace("asked twice"))
    two.merge_records([evalog.get_trace(first)])
    [again] = send(embedded, "app", chat_trace("asked twice"))
    evalog.log_expectation(again, "expected_response", "SECRET correction")
    eventually(lambda: one.records()[0].expectations)
    assert [each.dataset for each in evalog.preview_erasure(trace_id=again).kept] == ["one"]
    assert evalog.erase(trace_id=again).records == 0
    assert [(bool(record.inputs), record.expectations) for record in one] == [(True, {})]

    record_id = one.records()[0].dataset_record_id
    assert [each.dataset for each in evalog.preview_erasure("one", record_id).kept] == ["two"]
    evalog.erase("one", record_id)
    assert (len(one), [bool(record.inputs) for record in two]) == (0, [True])
    with pytest.raises(evalog.NotFoundError):
        evalog.get_trace(first)
    assert_nowhere(embedded, ["SECRET"], [])
    for each in (ds, one, two):
        each.verify()


@pytest.mark.slow
def test_what_runs_made_of_a_record_or_a_trace_goes_however_it_is_linked(embedded):
    ds, other = evalog.create_dataset("golden"), evalog.create_dataset("other")
    [source] = captured(embedded, ds, chat_trace("SECRET asked"))
    ds.merge_records([{"inputs": {"q": "Innocent"}}])
    secret = ds.records()[0].inputs
    scorers = [evalog.scorer(name="one")(lambda outputs: 1)]

    def evaluated(data):
        return evalog.evaluate(data=data, predict_fn=lambda **inputs: "fine", scorers=scorers)

    made = [evalog.get_trace(line.trace_id) for line in evaluated(ds).lines()]
    evalog.evaluate(data=made, scorers=scorers)
    evaluated([evalog.get_trace(source)])

    def post(path, **body):
        return embedded.request("POST", f"/api/v1/runs{path}", json=body)

    # As MLflow's client leaves a run: lines that name no record, traces that no line names, two datasets.
    loose = "a" * 32
    post("", run_id=loose, name="loose", dataset={"dataset_id": ds.dataset_id})
    send(
        embedded,
        "app",
        *(chat_trace(text, root={RUN_ID_ATTRIBUTE: loose}) for text in ("Say: SECRET asked", "Harmless")),
    )
    lines = [
        {"number": number, "status": "completed", "inputs": inputs | {"default": 2}}
        for number, inputs in enumerate([secret, {"q": "Unrelated"}])
    ]
    report, end = {"dataset": {"dataset_id": other.dataset_id}}, {"status": "cancelled"}
    assert post(f"/{loose}/updates", lines=lines, report=report, end=end).status == 200
    eventually(lambda: evalog.count_traces(f"run_id = '{loose}'") == 2)

    evalog.erase(trace_id=source)
    late = post(f"/{loose}/updates", lines=lines)
    stored = stored_in_log(embedded)
    assert (stored.count(b"SECRET"), late.status) == (0, 409)
    assert all(word in stored for word in (b"Innocent", b"Harmless", b"Unrelated"))


@pytest.mark.slow
def test_a_doubtful_request_erases_nothing(server, ds, name):
    ds.merge_records([{"dataset_record_id": "a", "inputs": {"q": 1}}])
    for arguments, cause in (
        ([], "name one thing to erase"),
        (["--trace", "0" * 31 + "1", "--user", "u"], "name one thing to erase"),
        (["--dataset", name], "is not deleted"),
        (["--dataset", name, "--record", "b"], "nothing is stored for the record 'b'"),
        (["--user", name], "nothing is stored for the user"),
        (["--dataset", name, "--record", "a"], "Aborted"),
    ):
        assert cause in server.cli("erase", *arguments, status=1, input="n\n").stderr
    run = {"name": "slow", "dataset": {"dataset_id": ds.dataset_id}}
    assert server.request("POST", "/api/v1/runs", json=run).status == 200
    with pytest.raises(evalog.ConflictError, match=r"'slow' .* is running"):
        evalog.erase(name, "a")
    assert server.request("POST", "/api/v1/erasures", json={"dataset": name, "record_id": "a"}).status == 403
    assert evalog.list_erasures() == []


def test_an_erasure_survives_a_kill_and_loses_no_write_of_any_process(own_server, tmp_path, monkeypatch):
    server, others = own_server, []
    monkeypatch.setenv("EVALOG_RETRY_SECONDS", "120")
    ds = evalog.create_dataset("golden")
    ds.merge_records([{"dataset_record_id": "a", "inputs": {"q": "SECRET"}}])
    if server.kafka:
        others = [
            Server(tmp_path / "second", server.kafka, server.clickhouse.rpartition("/")[0], server.name)
        ]
        monkeypatch.setenv("EVALOG_URL", others[0].start().url)
        others.append(Worker(tmp_path / "worker.log", server).launch())
    busy, written, done = evalog.create_dataset("busy"), [], threading.Event()

    def write():
        while not done.wait(0.05):
            busy.merge_records([{"inputs": {"n": len(written)}}])
            written.append(len(written))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        token = {"Authorization": f"Bearer {(server.data_dir / 'owner-token').read_text().strip()}"}
        request = {"dataset": "golden", "record_id": "a"}
        assert server.request("POST", "/api/v1/erasures", json=request, headers=token).status == 200
        eventually(lambda: server.request("PUT", "/api/v1/retention", json={"days": 30}).status == 503, 60)
        assert len(evalog.get_dataset("golden", version=1).records()) == 1
        server.kill()
        server.start()
        eventually(lambda: evalog.list_erasures()[0].completion_time, 120)
        so_far = len(written)
        eventually(lambda: len(written) > so_far + 2, 60)
        done.set()
        writer.join()
        assert ([record.inputs["n"] for record in busy], len(ds)) == (written, 0)
        assert b"SECRET" not in stored_in_log(server)
    finally:
        done.set()
        writer.join()
        for each in others:
            each.kill()


@pytest.mark.slow
def test_a_user_is_found_by_a_redacted_record_once_the_trace_has_expired(embedded):
    ds = evalog.create_dataset("golden")
    evalog.create_capture_rule("all", ds)
    send(
        embedded,
        "app",
        *(chat_trace(word, root={"user.id": f"{word}é@example.org"}) for word in ("SECRET", "Kept")),
    )
    eventually(lambda: len(ds) == 2)
    embedded.stop()
    with closing(EmbeddedLog(embedded.data_dir / "log.sqlite")) as log:
        log.expire_traces(now_ms())
    embedded.rebuild()
    assert (evalog.count_traces(), evalog.erase(user_id="SECRETé@example.org").records) == (0, 1)
    assert (b"SECRET" in stored_in_log(embedded), len(ds)) == (False, 1)
    ds.verify()


@pytest.mark.slow
def test_a_failed_attempt_is_reported_and_lets_writes_go_on(embedded):
    ds = evalog.create_dataset("golden")
    source = {"trace_id": "b" * 32}
    ds.merge_records([{"dataset_record_id": "a", "inputs": {"q": "SECRET"}, "source": {"trace": source}}])
    (in_the_way := embedded.data_dir / "draft-log.sqlite").symlink_to("/no/such/folder/log")
    with pytest.raises(evalog.UnavailableError, match="will be tried again"):
        evalog.erase("golden", "a")
    ds.merge_records([{"inputs": {"q": "meanwhile"}}])
    run = {"name": "has read it", "dataset": {"dataset_id": ds.dataset_id}}
    assert embedded.request("POST", "/api/v1/runs", json=run).status == 409
    embedded.request("POST", "/api/v1/runs", json={"name": "overtaken", "run_id": "a" * 32})
    line = {"number": 0, "status": "completed", **source}
    embedded.request("POST", f"/api/v1/runs/{'a' * 32}/updates", json={"lines": [line]})
    in_the_way.unlink(missing_ok=True)
    embedded.stop()
    embedded.start()
    eventually(lambda: evalog.list_erasures()[0].completion_time)
    assert [record.inputs for record in ds] == [{"q": "meanwhile"}]
    assert evalog.get_run("overtaken").status == "cancelled"
