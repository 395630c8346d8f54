"""Real processes that are killed, cut off from their tables, and rebuilt."""

import itertools
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import evalog
from deploy.kafka.broker import Broker
from evalog.schemas.names import DAY_MS, now_ms
from evalog.streams.logs.embedded import EmbeddedLog
from evalog.streams.logs.kafka.log import KafkaLog
from tests.support.processes import (
    Server,
    eventually,
    free_port,
    is_listening,
    new_clickhouse,
)
from tests.support.spans import PROTOBUF, append_span, body_of, chat_trace, id_of, post_body, send


def batch(writer, number):
    return [{"inputs": {"writer": writer, "batch": number, "row": row}} for row in range(20)]


def test_kill_9_during_writes_loses_no_acknowledged_commit_and_shows_no_half_version(own_server, monkeypatch):
    monkeypatch.setenv("EVALOG_RETRY_SECONDS", "60")
    ds, done, acknowledged = evalog.create_dataset("crash"), threading.Event(), {}

    def write(writer):
        # The SDK repeats a commit whose reply was lost, with the same id.
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            acknowledged[writer, number] = ds.merge_records(batch(writer, number))

    def read():
        seen = []
        while not done.is_set():
            version = ds.at()
            assert version.count() == 20 * version.version
            seen.append(version.version)
        assert seen == sorted(seen)

    with ThreadPoolExecutor(4) as pool:
        tasks = [pool.submit(read), *(pool.submit(write, writer) for writer in range(3))]
        try:
            for _ in range(2):
                goal = len(acknowledged) + 15
                eventually(lambda goal=goal: len(acknowledged) > goal)
                own_server.kill()
                own_server.start()
        finally:
            done.set()
        for task in tasks:
            task.result()
    assert sorted(acknowledged.values(), key=lambda version: version.number) == ds.versions()
    assert {version.added for version in acknowledged.values()} == {20}
    assert {(record.inputs["writer"], record.inputs["batch"]) for record in ds} == acknowledged.keys()
    assert ds.merge_records(batch(0, 0), commit_id=acknowledged[0, 0].commit_id) == acknowledged[0, 0]
    assert ds.verify().records == 20 * len(acknowledged)


def test_of_writers_on_one_expected_version_exactly_one_wins(ds):
    for version in range(5):
        with ThreadPoolExecutor(4) as pool:
            tasks = [
                pool.submit(ds.merge_records, batch(writer, version), expected_version=version)
                for writer in range(4)
            ]
        assert sorted(type(task.exception()).__name__ for task in tasks) == ["ConflictError"] * 3 + [
            "NoneType"
        ]
    assert (ds.version, ds.verify().records) == (5, 100)


def test_capture_keeps_its_promises_through_kill_9_and_rebuild(own_server):
    ds = evalog.create_dataset("captured")
    rule = evalog.create_capture_rule("all", ds)
    first = send(
        own_server, "app", *(chat_trace(question) for question in ("deleted", "corrected", "trace deleted"))
    )
    eventually(lambda: len(ds) == 3)
    ids = {record.inputs["question"]: record.dataset_record_id for record in ds}
    ds.delete_records(ids["deleted"])
    ds.update_record(ids["corrected"], expectations={"expected_response": "by a person"})
    evalog.log_expectation(first[1], "expected_response", "from the trace")
    evalog.delete_traces(first[2])
    # The first kill comes before these can settle; the second around the time that they are captured.
    for round_number, pause in enumerate((0, 1.25)):
        for number in range(10):
            post_body(own_server, body_of(chat_trace(f"q{round_number}-{number}")))
        time.sleep(pause)
        own_server.kill()
        own_server.start()
    eventually(lambda: rule.counts().captured == 23)

    def answers():
        return (
            ds.versions(),
            ds.records(),
            ds.log(),
            rule.counts(),
            evalog.search_traces(include_runs=True),
            evalog.query_metrics("latency_ms", "p95"),
        )

    before = answers()
    assert (sum(version.added for version in before[0]), len(before[1]), len(before[4])) == (23, 22, 22)
    assert ds.records("inputs.question = 'corrected'")[0].expectations == {"expected_response": "by a person"}
    own_server.rebuild()
    assert answers() == before
    # Once a new trace has been captured, the rule has also been past all the old ones.
    send(own_server, "app", chat_trace("deleted"), chat_trace("new"))
    eventually(lambda: rule.counts().matched == 25)
    assert (ds.versions()[:-1], ds.versions()[-1].added, ds.records()[:-1]) == (before[0], 1, before[1])


def test_a_records_source_and_the_rollups_outlive_retention(own_server):
    own_server.stop()
    arrival, old = (
        now_ms() - 5 * DAY_MS,
        chat_trace("Write to jo@example.org", start=time.time() - 5 * 86_400),
    )
    log = (
        KafkaLog(own_server.kafka, own_server.name)
        if own_server.kafka
        else EmbeddedLog(own_server.data_dir / "log.sqlite")
    )
    for span in old:
        append_span(log, span, arrival)
    log.close()
    own_server.start()
    ds = evalog.create_dataset("kept")
    evalog.log_feedback(id_of(old), "thumbs_up", False)
    assert evalog.create_capture_rule("bad", ds, "feedback.thumbs_up = false").backfill().captured == 1
    evalog.set_trace_retention(2)
    for when in ("now", "after a rebuild"):
        eventually(lambda: evalog.get_trace(id_of(old)).redacted)
        copy = evalog.get_trace(id_of(old))
        assert (copy.question, len(copy.spans), copy.values("feedback")) == (
            "Write to [EMAIL]",
            2,
            {"thumbs_up": False},
        )
        assert (
            evalog.count_traces(),
            [point.value for point in evalog.query_metrics("traces", since="30d")],
        ) == (0, [1])
        evalog.log_expectation(id_of(old), "expected_response", when)
        eventually(lambda when=when: ds.records()[0].expectations == {"expected_response": when})
        if when == "now":
            own_server.rebuild()


def test_deleting_the_tables_loses_nothing(tmp_path, started):
    server = started(Server(tmp_path))
    version = evalog.create_dataset("kept").merge_records(batch(0, 0))
    server.stop()
    shutil.rmtree(server.data_dir / "tables")
    server.start()
    assert evalog.get_dataset("kept").versions() == [version]


def test_a_backup_taken_while_it_runs_restores(tmp_path, started):
    server = started(Server(tmp_path))
    version = evalog.create_dataset("kept").merge_records(batch(0, 0))
    (restored := tmp_path / "restored" / "data").mkdir(parents=True)
    with (
        closing(sqlite3.connect(server.data_dir / "log.sqlite")) as log,
        closing(sqlite3.connect(restored / "log.sqlite")) as copy,
    ):
        log.backup(copy)
    started(Server(restored.parent))
    assert evalog.get_dataset("kept").verify(expect=version.chain).records == 20


def test_an_outage_of_clickhouse(tmp_path, started, monkeypatch):
    monkeypatch.setenv("EVALOG_RETRY_SECONDS", "0")
    listener = new_clickhouse(tmp_path / "clickhouse").start()
    try:
        server = started(Server(tmp_path, clickhouse=listener.url))
        ds = evalog.create_dataset("outage")
        listener.kill()
        post_body(server, body_of(chat_trace("while it was down")))
        for path in ("/healthz", "/api/v1/traces", f"/api/v1/datasets/{ds.dataset_id}/records"):
            response = server.request("GET", path)
            assert (response.status, response.headers["Retry-After"]) == (503, "1")
        with pytest.raises(evalog.UnavailableError, match="ClickHouse is unavailable"):
            ds.merge_records(batch(0, 0))
        server.stop()
        server.launch()
        eventually(lambda: not server.is_healthy() and is_listening(server.port))
        post_body(server, body_of(chat_trace("after a start without it")))
        listener.start()
        eventually(server.is_healthy)
        eventually(lambda: evalog.count_traces() == 2)
        assert (ds.merge_records(batch(0, 0)).number, "Traceback" in server.output.read_text()) == (1, False)
    finally:
        listener.kill()


@pytest.mark.kafka
def test_an_outage_of_kafka(tmp_path, started):
    broker = Broker(tmp_path / "kafka", free_port(), free_port())
    broker.start()
    try:
        server = started(Server(tmp_path, broker.address))
        ds = evalog.create_dataset("outage")
        before = ds.merge_records(batch(0, 0))
        send(server, "app", chat_trace("before"))
        broker.process.kill()
        broker.process.wait()
        with ThreadPoolExecutor(3) as pool:
            metrics = pool.submit(server.request, "GET", "/metrics")
            refused = [
                pool.submit(
                    server.request, "POST", "/v1/traces", body=body_of(chat_trace("q")), headers=PROTOBUF
                ),
                pool.submit(server.request, "POST", f"/api/v1/datasets/{ds.dataset_id}/commits", json={}),
            ]
        assert [(each.result().status, each.result().headers["Retry-After"]) for each in refused] == [
            (503, "1")
        ] * 2
        assert b"evalog_ready 0.0" in metrics.result().data
        second = Server(tmp_path / "second", broker.address, name=server.name).launch()
        try:
            eventually(lambda: second.has_printed("waiting to start: Kafka at"), 60)
            broker.start()
            eventually(second.is_healthy, 60)
        finally:
            second.kill()
        after = ds.merge_records(batch(0, 1))
        assert ds.versions() == [before, after]
        assert evalog.get_trace(send(server, "app", chat_trace("after"))[0]).question == "after"
        broker.kill()
        eventually(lambda: not server.is_healthy())
        server.stop()
        assert "CRITICAL" not in server.output.read_text()
    finally:
        broker.process.kill()
        broker.process.wait()
