"""Metrics, log lines and `evalog status`."""

import json
import logging
import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import evalog
from evalog.server.operations.log_lines import Discreet
from evalog.streams.logs.base import TRACES, Outgoing
from evalog.streams.logs.embedded import EmbeddedLog
from tests.authoring.flow_api import FlowApi, answering
from tests.support.metrics import scraped
from tests.support.processes import Server, eventually, new_clickhouse
from tests.support.spans import PROTOBUF, body_of, chat_trace, post_body, send

PRIVATE = "private-text"


def test_metrics_count_what_happened_under_labels_that_no_caller_chose(server):
    before = scraped(server.url)
    broken = chat_trace("no id")[0]
    broken.trace_id = b"short"
    send(server, PRIVATE, chat_trace("q"), [broken])
    assert server.request("POST", "/v1/traces", body=b"\xff", headers=PROTOBUF).status == 400
    for path in (f"/api/v1/datasets/{PRIVATE}", f"/api/v1/{PRIVATE}", f"/api/2.0/mlflow/{PRIVATE}"):
        assert server.request("GET", path).status == 404
    assert server.request("PURGE", f"/{PRIVATE}").status == 405
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(b"\xff")
    after = scraped(server.url)

    def rise(*key):
        return after[key] - before.get(key, 0)

    assert (rise("accepted_spans_total"), rise("rejected_items_total", "spans")) == (2, 1)
    assert (rise("refusals_total", "invalid_input"), rise("refusals_total", "not_found")) == (3, 2)
    assert rise("requests_total", "GET", "/api/v1/datasets/{dataset_id}", "404") == 1
    assert rise("request_seconds_count", "POST", "/v1/traces") == 2
    assert min(rise(f"{name}_total", TRACES) for name in ("appended_messages", "appended_bytes")) >= 1
    assert rise("processed_messages_total", TRACES) >= 1
    assert (after["ready",], after["failing", "capture"], after["lag_messages", "rollups"]) == (1, 0, 0)
    assert not [key for key in after if PRIVATE in str(key) or "PURGE" in key]


@pytest.mark.slow
def test_a_frozen_clickhouse_holds_up_no_answer_and_no_password_is_shown(tmp_path):
    listener = new_clickhouse(tmp_path / "clickhouse").start()
    server = Server(tmp_path, clickhouse=listener.url)
    try:
        server.start()
        well = server.cli("status").stdout
        assert (
            f"http://127.0.0.1:{listener.port}/{server.name}" in well
            and "log.sqlite" in well
            and "All is well" in well
        )
        listener.process.send_signal(signal.SIGSTOP)
        post_body(server, body_of(chat_trace("q")))
        with ThreadPoolExecutor() as pool:
            health = pool.submit(server.request, "GET", "/healthz")
            metrics = pool.submit(scraped, server.url)
            unwell = server.cli("status", status=1).stdout
        assert "Not ready: no answer from the tables" in unwell and "unknown" in unwell
        assert health.result().status == 503
        assert (metrics.result()["ready",], metrics.result()["accepted_spans_total",]) == (0, 2)
        assert ("lag_messages", TRACES) not in metrics.result()
        listener.kill()
        eventually(lambda: scraped(server.url)["failing", TRACES])
        assert "s3cret" not in well + unwell + server.cli("status", "--json", status=1).stdout
        eventually(lambda: "Connection refused" in server.cli("status", status=1).stdout)
        assert "s3cret" not in server.output.read_text() and "url:" not in server.output.read_text()
    finally:
        server.kill()
        listener.kill()


@pytest.mark.slow
def test_the_log_is_json_without_data_and_unreadable_events_are_reported(tmp_path):
    (tmp_path / "data").mkdir()
    log = EmbeddedLog(tmp_path / "data/log.sqlite")
    log.append(TRACES, [Outgoing(0, "", PRIVATE.encode())])
    log.append("dataset-edits", [Outgoing(0, "", PRIVATE.encode())] * 3)
    log.close()
    server = Server(tmp_path).launch("--log-level", "info")
    try:
        eventually(lambda: server.has_printed("was set aside") and server.has_printed("has stopped"))
        report = server.cli("status", "--max-lag", 2, status=1).stdout
        for fault in ("has stopped at offset 0", "dataset-edits is 3 messages behind", "Events set aside: 1"):
            assert fault in report
        metrics = scraped(server.url)
        assert (metrics["set_aside_events",], metrics["lag_messages", "dataset-edits"]) == (1, 3)
        assert server.request("GET", f"/api/v1/datasets/{PRIVATE}?filter={PRIVATE}").status == 404
        printing = answering("print(question); return question")
        api = FlowApi(server)
        assert (
            api.post("/flows/test", content=printing, inputs={"question": PRIVATE})["status"] == "completed"
        )
        server.stop()
    finally:
        server.kill()
    printed = server.output.read_text()
    lines = [json.loads(line) for line in printed.splitlines()]
    assert all(line.keys() >= {"time", "level", "logger", "message"} for line in lines)
    assert [line["route"] for line in lines if line.get("status") == 404] == ["/api/v1/datasets/{dataset_id}"]
    assert PRIVATE not in printed and api.token not in printed


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
@pytest.mark.slow
def test_what_a_scoring_flow_prints_is_not_logged(server, name, tmp_path):
    for path, text in answering("print(question, file=sys.stderr); return 1")["text"].items():
        (tmp_path / path).write_text(text.replace("answer: {type: string", "score: {type: double"))
    rule = evalog.create_scoring_rule(name, flow=tmp_path, experiment=name, sample_rate=1)
    [trace_id] = send(server, name, chat_trace(PRIVATE))
    eventually(lambda: evalog.get_trace(trace_id).assessments)
    rule.delete()
    assert PRIVATE not in server.output.read_text()


def test_an_exception_is_logged_by_its_type_and_frames_alone():
    try:
        try:
            float(PRIVATE)
        except ValueError as error:
            raise KeyError(PRIVATE) from error
    except KeyError as error:
        record = logging.makeLogRecord({"msg": "failed", "exc_info": (KeyError, error, error.__traceback__)})
    shown = json.loads(Discreet().format(record))["exc_info"]
    assert "float(PRIVATE)\nValueError" in shown and shown.endswith("KeyError") and PRIVATE not in shown
