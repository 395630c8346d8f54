"""SIGTERM under load."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
from urllib3.exceptions import HTTPError

import evalog
from tests.authoring.flow_api import FlowApi, add_questions, waiting_for
from tests.support.processes import EVALOG, Worker, eventually, free_port, http
from tests.support.spans import PROTOBUF, body_of, chat_trace, id_of

MAPPING = {"answer": "${trace.answer}", "ground_truth": "${trace.question}"}


@pytest.fixture(autouse=True)
def says_when_it_stops(no_outside_settings, monkeypatch):
    monkeypatch.setenv("EVALOG_LOG_LEVEL", "info")


@contextmanager
def load_on(server, dataset):
    """Gives the traces and the records that have been acknowledged."""
    traces, records, done = [], [], threading.Event()

    def send_a_trace(_number):
        trace = chat_trace("q")
        if server.request("POST", "/v1/traces", body=body_of(trace), headers=PROTOBUF).status == 200:
            traces.append(id_of(trace))

    def add_a_record(number):
        commit = {"edits": [{"inputs": {"n": number}}]}
        if server.request("POST", f"/api/v1/datasets/{dataset.dataset_id}/commits", json=commit).status < 300:
            records.append(number)

    def repeat(write):
        number = 0
        while not done.wait(0.01):
            with suppress(HTTPError):
                write(number := number + 1)

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(repeat, each) for each in (send_a_trace, send_a_trace, add_a_record)]
        try:
            eventually(lambda: min(len(traces), len(records)) >= 5)
            yield traces, records
        finally:
            done.set()
        for each in writers:
            each.result()


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def assert_stopped_cleanly(stopped, children):
    assert stopped.process.wait(60) == 0
    eventually(lambda: not any(map(is_alive, children)))
    lines = [json.loads(line) for line in stopped.output.read_text().splitlines() if line.startswith("{")]
    assert [line["message"] for line in lines if line["message"] != "request"] == [
        "ready",
        "stopping",
        "stopped",
    ]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def assert_nothing_lost(server, dataset, traces, records):
    server.wait_for_processors()
    assert {trace.trace_id for trace in evalog.search_traces()} >= set(traces)
    assert {record.inputs["n"] for record in dataset.records()} >= set(records)


def test_a_server_finishes_its_requests_and_takes_its_children_along(own_server, tmp_path):
    server, api = own_server, FlowApi(own_server)
    rule = evalog.create_scoring_rule(
        "overlap", flow="gallery/f1_score", column_mapping=MAPPING, sample_rate=1
    )
    add_questions(evalog.create_dataset("questions"))
    hanging = api.create("hanging", content=waiting_for(tmp_path / "never"))
    api.post("/batches", flow={"flow_id": hanging, "dataset": "questions"})
    dataset, slow = evalog.create_dataset("written"), chat_trace("slow")
    body = body_of(slow)
    with (
        load_on(server, dataset) as (traces, records),
        socket.create_connection(("127.0.0.1", server.port)) as late,
    ):
        eventually(lambda: rule.counts().scored)
        late.sendall(
            b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
            b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
        )
        assert late.recv(1000).startswith(b"HTTP/1.1 100")
        children = descendants(server.process)
        assert len(children) >= 3
        server.process.terminate()
        eventually(lambda: server.has_printed('"stopping"'))
        with pytest.raises(psutil.TimeoutExpired):
            psutil.Process(server.process.pid).wait(0.5)
        late.sendall(body)
        assert late.recv(1000).startswith(b"HTTP/1.1 200")
        assert_stopped_cleanly(server, children)
    server.start()
    assert_nothing_lost(server, dataset, [*traces, id_of(slow)], records)


@pytest.mark.parametrize("own_server", ["kafka"], indirect=True)
def test_a_worker_shows_its_state_and_hands_its_partitions_over(own_server, tmp_path):
    server, worker = own_server, Worker(tmp_path / "worker.log", own_server)
    evalog.create_scoring_rule("overlap", flow="gallery/f1_score", column_mapping=MAPPING, sample_rate=1)
    dataset = evalog.create_dataset("written")
    try:
        url = f"http://127.0.0.1:{(port := free_port())}"
        eventually(worker.run([EVALOG, "worker", "--port", str(port), *server.locations]).has_started, 60)
        assert http.request("GET", f"{url}/healthz").status == 200
        assert b'evalog_lag_messages{topic="traces"} 0' in http.request("GET", f"{url}/metrics").data
        assert f"Kafka at {server.kafka}" in server.cli("--url", url, "status").stdout
        assert http.request("GET", f"{url}/api/v1/traces").status == 404
        with load_on(server, dataset) as (traces, records):
            children = eventually(lambda: descendants(worker.process))
            worker.process.terminate()
            assert_stopped_cleanly(worker, children)
    finally:
        worker.kill()
    assert_nothing_lost(server, dataset, traces, records)
    eventually(lambda: all(len(trace.assessments) == 1 for trace in evalog.search_traces()), 60)
