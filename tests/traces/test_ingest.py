"""OTLP in, over each transport, and traces out."""

import gzip
import json
import os
import random
from pathlib import Path

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter as GrpcMetricExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter as HttpMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import evalog
from evalog.server.http.bodies import zstd
from tests.support.spans import PROTOBUF, attributes_of, body_of, chat_trace, id_of, post_body, send

BODIES = Path(__file__).parents[1] / "data" / "otlp"
CASES = json.loads((BODIES / "expected.json").read_bytes())["files"]
FACTS = (
    "root_span_id",
    "question",
    "answer",
    "model",
    "input_tokens",
    "output_tokens",
    "error",
    "session_id",
    "user_id",
)


def one_span_a_request(body):
    for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        for scope in resource.scope_spans:
            for span in scope.spans:
                spans = {
                    "resource": resource.resource,
                    "scope_spans": [{"scope": scope.scope, "spans": [span]}],
                }
                yield ExportTraceServiceRequest(resource_spans=[spans]).SerializeToString()


@pytest.mark.slow
def test_every_library_reads_right_in_any_order_split_and_repetition(server, name):
    requests = []
    for file, case in CASES.items():
        whole = (BODIES / file).read_bytes()
        requests += [("/v1/traces", body) for body in (*one_span_a_request(whole), whole)]
        requests += [("/v1/logs", (BODIES / case["logs_file"]).read_bytes())] * 2 if case["logs_file"] else []
    random.Random(7).shuffle(requests)
    for path, body in requests:
        post_body(server, body, path, **{"x-evalog-experiment": name})
    server.wait_for_processors()
    listed = {summary.trace_id: summary for summary in evalog.list_traces(experiment=name)}
    expected = [trace for case in CASES.values() for trace in case["traces"]]
    for facts in expected:
        trace, summary = evalog.get_trace(f"tr-{facts['trace_id'].upper()}"), listed[facts["trace_id"]]
        assert {fact: getattr(trace, fact) for fact in FACTS} == {fact: facts[fact] for fact in FACTS}
        assert (len(trace.spans), summary.span_count, summary.question) == (
            *[facts["span_count"]] * 2,
            facts["question"],
        )

    def total(metric, aggregate):
        return sum(
            point.value for point in evalog.query_metrics(metric, aggregate, since=None, experiment=name)
        )

    assert evalog.count_traces(experiment=name) == total("traces", "count") == len(expected)
    assert total("input_tokens", "sum") == sum(facts["input_tokens"] or 0 for facts in expected)


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_the_opentelemetry_sdk_exports_and_the_service_names_the_experiment(server, name, transport):
    if transport == "http":
        exporter = HttpExporter(f"{server.url}/v1/traces", compression=Compression.Gzip)
    else:
        exporter = GrpcExporter(
            f"127.0.0.1:{server.grpc_port}", insecure=True, compression=grpc.Compression.Gzip
        )
    provider = TracerProvider(resource=Resource({"service.name": name}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("app")
    with tracer.start_as_current_span("outer"), tracer.start_as_current_span("unknown") as inner:
        inner.set_attributes({"custom.list": [1, 2], "custom.json": '{"a": "\\"b\\""}'})
        inner.add_event("happened", {"n": 1})
    provider.shutdown()
    server.wait_for_processors()
    [trace] = evalog.search_traces(experiment=name)
    span = trace.spans[1]
    assert (trace.name, span.attributes) == (
        "outer",
        {"custom.list": [1, 2], "custom.json": '{"a": "\\"b\\""}'},
    )
    assert (span.events[0]["attributes"], span.resource, span.scope) == (
        {"n": 1},
        {"service.name": name},
        {"name": "app"},
    )
    assert name in [experiment.name for experiment in evalog.list_experiments()]


def test_json_with_upper_case_ids_a_charset_and_half_a_surrogate_pair(server):
    trace_id = os.urandom(16).hex()
    spans = [
        {
            "traceId": trace_id.upper(),
            "spanId": f"{number:016X}",
            "name": text,
            "startTimeUnixNano": str(number),
        }
        for number, text in ((10, "hi \ud83d"), (11, "good"))
    ]
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [*spans, {"traceId": "zz"}]}]}]})
    reply = post_body(server, body, **{"Content-Type": "application/json; charset=utf-8"}).json()
    server.wait_for_processors()
    assert reply["partialSuccess"]["rejectedSpans"] == "1"
    assert [span.name for span in evalog.get_trace(trace_id).spans] == ["hi \ufffd", "good"]


def test_one_bad_span_does_not_cost_its_neighbours(server, name):
    good, bad = chat_trace("good"), chat_trace("bad")
    bad[0].trace_id = bad[1].trace_id = b"short"
    reply = ExportTraceServiceResponse.FromString(post_body(server, body_of(bad + good, name)).data)
    assert (reply.partial_success.rejected_spans, "16 bytes" in reply.partial_success.error_message) == (
        2,
        True,
    )
    server.wait_for_processors()
    assert [trace.question for trace in evalog.search_traces(experiment=name)] == ["good"]
    assert post_body(server, b"").data == b""


def test_extreme_values_are_stored(server, name):
    trace = chat_trace("x" * 3_000_000)
    trace[0].start_time_unix_nano = trace[0].end_time_unix_nano = 2**63 - 1
    trace[1].start_time_unix_nano, trace[1].kind, trace[1].flags = 0, -5, 2**32 - 1
    [trace_id] = send(server, name, trace)
    assert len(evalog.get_trace(trace_id).question) == 3_000_000
    assert [summary.trace_id for summary in evalog.list_traces(experiment=name)] == [trace_id]


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"\xff\xff not protobuf", {}, 400, "protobuf"),
        (b"plain", {"Content-Encoding": "gzip"}, 400, "not valid gzip"),
        (gzip.compress(bytes(65 << 20), 1), {"Content-Encoding": "gzip"}, 413, "64 MiB once decompressed"),
        (b"", {"Content-Encoding": "br"}, 400, "not supported"),
        (b"plain", {"Content-Encoding": "zstd"}, 400, "not valid zstd"),
        (zstd.compress(bytes(1000))[:-1], {"Content-Encoding": "zstd"}, 400, "cut short"),
        (zstd.compress(bytes(65 << 20)), {"Content-Encoding": "zstd"}, 413, "64 MiB once decompressed"),
    ],
    ids=range(7),
)
def test_a_bad_body_gets_a_status_that_names_the_cause(server, body, headers, status, cause):
    response = server.request("POST", "/v1/traces", body=body, headers=PROTOBUF | headers)
    assert (response.status, cause in Status.FromString(response.data).message) == (status, True)


def test_grpc_refuses_undecodable_data(server):
    with (
        grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel,
        pytest.raises(grpc.RpcError) as failure,
    ):
        channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(b"\xff\xff")
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_tokens_count_once_when_parts_come_in_separate_requests(server, name):
    root, call = chat_trace("q", root={"llm.token_count.prompt": 30})
    second = type(call)(
        trace_id=call.trace_id, span_id=os.urandom(8), parent_span_id=root.span_id, name="second"
    )
    second.attributes.extend(attributes_of({"openinference.span.kind": "LLM", "llm.token_count.prompt": 20}))
    for span in (root, call, second):
        send(server, name, [span])
    assert [summary.input_tokens for summary in evalog.list_traces(experiment=name)] == [30]


def test_a_span_keeps_the_price_it_arrived_under(server, name):
    evalog.set_price(name, 2.0, 10.0)
    [before] = send(server, name, chat_trace("q", model=f"vendor/{name}-2026-01-31"))
    evalog.delete_price(name)
    [after] = send(server, name, chat_trace("q", model=name))
    evalog.log_feedback(before, "recomputed", True)
    assert (evalog.get_trace(before).cost, evalog.get_trace(after).cost) == (pytest.approx(70e-6), None)


def test_langfuse_paths_take_spans_and_scores(server, name):
    trace = chat_trace("q")
    score = {"id": name, "traceId": id_of(trace), "name": "helpful", "value": 0.25, "comment": "meh"}
    assert server.request("POST", "/api/public/scores", json=[score]).json()["id"] == name
    post_body(
        server,
        gzip.compress(body_of(trace, name)),
        "/api/public/otel/v1/traces",
        **{"Content-Encoding": "gzip"},
    )
    server.wait_for_processors()
    [found] = evalog.search_traces("helpful < 0.5", name)
    assert [(each.name, each.value, each.rationale) for each in found.assessments] == [
        ("helpful", 0.25, "meh")
    ]


def test_a_thumb_from_langfuse_is_feedback(server, name):
    sent = [
        ({"name": "thumbs_up", "value": 0}, {"thumbs_up": False}),
        ({"name": "thumbs_up", "value": 1, "dataType": "BOOLEAN"}, {"thumbs_up": True}),
        ({"name": "user-thumbs", "value": "down"}, {"user-thumbs": "down", "thumbs_up": False}),
        ({"name": "thumbs_down", "value": 1}, {"thumbs_down": 1, "thumbs_up": False}),
        (
            {"name": "user-feedback", "value": 0, "dataType": "BOOLEAN"},
            {"user-feedback": False, "thumbs_up": False},
        ),
        ({"name": "user_rating", "value": 1}, {"user_rating": 1}),
        ({"name": "user_frustration", "value": 0, "dataType": "BOOLEAN"}, {}),
    ]
    ids = send(server, name, *(chat_trace("q") for _ in sent))
    scores = [score | {"traceId": trace_id} for (score, _), trace_id in zip(sent, ids, strict=True)]
    assert server.request("POST", "/api/public/scores", json=scores).status == 200
    server.wait_for_processors()
    assert [evalog.get_trace(each).values("feedback") for each in ids] == [feedback for _, feedback in sent]
    assert evalog.count_traces("feedback.thumbs_up = false", name) == 4


def test_a_zstd_body_may_have_several_frames(server, name):
    body = body_of(trace := chat_trace("packed"), name)
    post_body(server, zstd.compress(body[:50]) + zstd.compress(body[50:]), **{"Content-Encoding": "zstd"})
    server.wait_for_processors()
    assert evalog.get_trace(id_of(trace)).question == "packed"


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_an_exporter_of_metrics_gets_a_success(server, transport, caplog):
    reader = InMemoryMetricReader()
    MeterProvider([reader], shutdown_on_exit=False).get_meter("app").create_counter("requests").add(1)
    if transport == "http":
        exporter = HttpMetricExporter(f"{server.url}/v1/metrics")
    else:
        exporter = GrpcMetricExporter(f"127.0.0.1:{server.grpc_port}", insecure=True)
    assert (exporter.export(reader.get_metrics_data()), caplog.text) == (MetricExportResult.SUCCESS, "")
    exporter.shutdown()
