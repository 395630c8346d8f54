import base64
import json
import random
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalog.formats.traces.otlp.requests import decode_logs, decode_spans, read_spans
from evalog.formats.traces.scores.langfuse import decode_scores
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_DEPTH
from evalog.schemas.traces import Assessment, Span

BODIES = sorted((Path(__file__).parents[2] / "data" / "otlp").glob("*.pb"))
IDS = {"traceId": "ab" * 16, "spanId": "cd" * 8}
RECEIVED = datetime(2030, 1, 1, tzinfo=UTC)


def as_otlp_json(message):
    def with_hex_ids(fields):
        for key in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
            fields[key] = base64.b64decode(fields[key]).hex().upper()
        return fields

    return json.dumps(json.loads(json.dumps(MessageToDict(message)), object_hook=with_hex_ids)).encode()


def json_body(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}).encode()


def three_spans():
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add().scope_spans.add()
    for name in ("before", "middle", "after"):
        group.spans.add(trace_id=b"t" * 16, span_id=b"s" * 8, name=name)
    return request, group.spans[1]


def names(decoded):
    return [span.name for span in decoded.items]


@pytest.mark.parametrize("path", BODIES, ids=lambda path: path.name)
def test_json_with_upper_case_ids_gives_what_protobuf_gives(path):
    is_logs = path.name.endswith(".logs.pb")
    decode, request = (
        (decode_logs, ExportLogsServiceRequest) if is_logs else (decode_spans, ExportTraceServiceRequest)
    )
    from_protobuf = decode(path.read_bytes(), json=False)
    assert from_protobuf.items
    assert decode(as_otlp_json(request.FromString(path.read_bytes())), json=True) == from_protobuf


def test_every_kind_of_value_becomes_json():
    request, span = three_spans()
    values = [
        ("string_value", "", ""),
        ("int_value", 0, 0),
        ("int_value", -(2**63), -(2**63)),
        ("bool_value", False, False),
        ("double_value", 0.5, 0.5),
        ("double_value", float("nan"), "NaN"),
        ("double_value", float("-inf"), "-Infinity"),
        ("bytes_value", b"\xff\x00", "/wA="),
        ("string_value", '{"a": 1}', '{"a": 1}'),
    ]
    for index, (field, value, _) in enumerate(values):
        setattr(span.attributes.add(key=str(index)).value, field, value)
    span.attributes.add(key="unset")
    span.links.add(trace_id=b"\x01" * 16, span_id=b"\x02" * 8)
    for decoded in (read_spans(request), decode_spans(as_otlp_json(request), json=True)):
        assert repr(list(decoded.items[1].attributes.values())) == repr([*(each[2] for each in values), None])
        assert decoded.items[1].links[0]["span_id"] == "02" * 8


def test_spans_of_a_scope_share_their_resource_and_scope():
    request, _ = three_spans()
    request.resource_spans[0].resource.attributes.add(key="service.name").value.string_value = "bot"
    request.resource_spans[0].scope_spans[0].scope.name = "library"
    for decoded in (read_spans(request), decode_spans(as_otlp_json(request), json=True)):
        first, _, last = decoded.items
        assert (first.resource, first.scope) == ({"service.name": "bot"}, {"name": "library"})
        assert first.resource is last.resource and first.scope is last.scope


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("trace_id", b"short", "trace id"),
        ("trace_id", bytes(16), "trace id"),
        ("span_id", bytes(8), "span id"),
        ("span_id", b"", "span id"),
        ("parent_span_id", b"abc", "8 bytes"),
        ("end_time_unix_nano", 2**63, "64-bit"),
    ],
)
def test_a_bad_span_is_rejected_alone(field, value, cause):
    request, span = three_spans()
    setattr(span, field, value)
    for decoded in (read_spans(request), decode_spans(as_otlp_json(request), json=True)):
        assert (names(decoded), decoded.rejected) == (["before", "after"], 1)
        assert cause in decoded.problem


def test_a_parent_id_of_zeros_means_no_parent():
    [span] = decode_spans(json_body(IDS | {"parentSpanId": "0" * 16, "status": None}), json=True).items
    assert span.parent_span_id == ""


@pytest.mark.parametrize(
    "fault",
    [
        {"name": 5},
        {"traceId": "zz" * 16},
        {"startTimeUnixNano": "soon"},
        {"startTimeUnixNano": -1},
        {"kind": 2**40},
        {"attributes": {"a": 1}},
        {"attributes": [{"key": "a", "value": {"intValue": "x"}}]},
        {"events": [{"timeUnixNano": 2**63}]},
    ],
)
def test_a_wrong_type_in_json_costs_one_span(fault):
    decoded = decode_spans(json_body(IDS | fault, IDS | {"name": "good", "unknown": 1}), json=True)
    assert (names(decoded), decoded.rejected) == (["good"], 1)


def test_a_bad_resource_costs_only_its_own_spans():
    group = {"scopeSpans": [{"spans": [IDS, IDS]}]}
    body = json.dumps({"resourceSpans": [{"resource": {"attributes": 5}, **group}, group]}).encode()
    decoded = decode_spans(body, json=True)
    assert (len(decoded.items), decoded.rejected) == (2, 2)


def test_half_a_surrogate_pair_is_replaced():
    attributes = [{"key": "a", "value": {"stringValue": "hi \ud83d \\ud83d 😀"}}]
    decoded = decode_spans(json_body(IDS | {"attributes": attributes}, IDS), json=True)
    assert [span.attributes for span in decoded.items] == [{"a": "hi \ufffd \\ud83d 😀"}, {}]


def test_text_that_is_not_utf8_is_replaced():
    request, span = three_spans()
    span.attributes.add(key="a").value.string_value = "hi X"
    span.attributes.add(key="b").value.double_value = 1.5
    for is_json, body in ((False, request.SerializeToString()), (True, as_otlp_json(request))):
        decoded = decode_spans(body.replace(b"hi X", b"hi \xff"), json=is_json)
        assert [span.attributes for span in decoded.items] == [{}, {"a": "hi \ufffd", "b": 1.5}, {}]


def test_a_corrupt_protobuf_span_is_rejected_alone():
    body = three_spans()[0].SerializeToString().replace(b"\x06middle", b"\x7fmiddle")
    decoded = decode_spans(body, json=False)
    assert (names(decoded), decoded.rejected) == (["before", "after"], 1)


@pytest.mark.parametrize("depth", [60, MAX_DEPTH, MAX_DEPTH + 1, 2000])
def test_depth_is_judged_span_by_span(depth):
    request, span = three_spans()
    value = span.attributes.add(key="deep").value
    for _ in range(depth):
        value = value.kvlist_value.values.add(key="k").value
    value.int_value = 1
    nested = '{"kvlistValue":{"values":[{"key":"k","value":' * depth + '{"intValue":1}' + "}]}}" * depth
    as_json = json_body(IDS, IDS | {"attributes": [{"key": "deep", "value": "HERE"}]}, IDS)
    for is_json, body in (
        (False, request.SerializeToString()),
        (True, as_json.replace(b'"HERE"', nested.encode())),
    ):
        decoded = decode_spans(body, json=is_json)
        if depth <= MAX_DEPTH:
            assert json.dumps(decoded.items[1].attributes["deep"]) == '{"k": ' * depth + "1" + "}" * depth
        else:
            assert (len(decoded.items), decoded.rejected) == (2, 1)
            assert "nested" in decoded.problem


@pytest.mark.parametrize(
    ("body", "is_json"),
    [(b"\xff\xff\xff", False), (b"{}", False), (b"{", True), (b"[]", True), (b'{"resourceSpans": 1}', True)],
)
def test_an_undecodable_body_is_refused(body, is_json):
    with pytest.raises(InvalidInputError, match="not an OTLP"):
        decode_spans(body, json=is_json)


def test_an_empty_request_succeeds():
    assert decode_spans(b"", json=False) == decode_spans(b"{}", json=True) == decode_logs(b"", json=True)


def test_a_log_record_needs_a_trace():
    named = IDS | {"attributes": [{"key": "event.name", "value": {"stringValue": "gen_ai.choice"}}]}
    records = [{"body": {"stringValue": "started"}}, named | {"observedTimeUnixNano": "7"}]
    body = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).encode()
    decoded = decode_logs(body, json=True)
    assert [(record.event_name, record.time_ns) for record in decoded.items] == [("gen_ai.choice", 7)]
    assert (decoded.rejected, decoded.problem) == (1, "a log record: it has no trace id")


@pytest.mark.parametrize("is_json", [False, True])
def test_a_damaged_body_is_refused_or_gives_storable_spans(is_json):
    chance = random.Random(1)
    whole = next(path for path in BODIES if path.name == "strands_tool.pb").read_bytes()
    whole = as_otlp_json(ExportTraceServiceRequest.FromString(whole)) if is_json else whole
    stored = 0
    for _ in range(300):
        body = bytearray(whole)
        for _ in range(3):
            body[chance.randrange(len(body))] = chance.randrange(256)
        try:
            spans = decode_spans(bytes(body), json=is_json).items
        except InvalidInputError:
            continue
        assert msgspec.json.decode(msgspec.json.encode(spans), type=list[Span]) == spans
        stored += len(spans)
    assert stored > 100


def test_langfuse_scores_in_all_three_shapes():
    score = {
        "id": "s1",
        "traceId": "AB" * 16,
        "name": "ok",
        "value": 1.0,
        "dataType": "BOOLEAN",
        "comment": "c",
    }
    stamp = {"timestamp": "2027-01-02T07:00:00+01:00"}
    time = datetime(2027, 1, 2, 6, tzinfo=UTC)
    batch = {"batch": [{"id": "e", "type": "score-create", "body": score, **stamp}]}
    for body in (score | stamp, [score | stamp], batch):
        [found] = decode_scores(json.dumps(body).encode(), RECEIVED).items
        assert found == Assessment("s1", "ab" * 16, "score", "ok", True, time, rationale="c")
        assert found.value is True


def test_a_bad_langfuse_score_is_rejected_alone():
    good = {"traceId": "ab" * 16, "name": "tone", "value": "kind"}
    body = json.dumps(
        [{"name": "n", "value": 1}, good | {"value": None}, good | {"traceId": "x"}, 5, good]
    ).encode()
    decoded = decode_scores(body, RECEIVED)
    assert [(score.value, score.time) for score in decoded.items] == [("kind", RECEIVED)]
    assert decoded.rejected == 4 and "traceId" in decoded.problem
    assert decode_scores(body, datetime.now(UTC)).items[0].assessment_id == decoded.items[0].assessment_id
    with pytest.raises(InvalidInputError):
        decode_scores(b"{", RECEIVED)
