"""OpenInference traces for tests, and the sending of OTLP bodies."""

import os
import time

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from evalog.formats.traces.otlp.requests import decode_spans
from evalog.schemas.events.traces import EncodedSpan, SpanGroup, SpansReceived
from evalog.schemas.names import now_ms
from evalog.schemas.values import dumps
from evalog.streams.logs.base import TRACES
from evalog.streams.logs.topic import Topic

PROTOBUF = {"Content-Type": "application/x-protobuf"}
_VALUE_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}


def attributes_of(values):
    return [
        KeyValue(key=key, value=AnyValue(**{_VALUE_FIELDS[type(value)]: value}))
        for key, value in values.items()
    ]


def chat_trace(
    question, answer="An answer.", *, latency_ms=100, start=None, model="gpt-4o-mini", error=False, root=None
):
    """A root and its model call. `start` is in Unix seconds; `root` has more attributes for the root."""
    trace_id, root_id = os.urandom(16), os.urandom(8)
    start_ns = int((start or time.time() - latency_ms / 1000) * 1e9)
    end_ns = start_ns + int(latency_ms * 1e6)
    said = {
        "openinference.span.kind": "CHAIN",
        "input.value": question,
        "output.value": answer,
        **(root or {}),
    }
    called = {
        "openinference.span.kind": "LLM",
        "llm.model_name": model,
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": question,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
        "llm.token_count.prompt": 10,
        "llm.token_count.completion": 5,
    }
    return [
        Span(
            trace_id=trace_id,
            span_id=root_id,
            name="answer",
            start_time_unix_nano=start_ns,
            end_time_unix_nano=end_ns,
            attributes=attributes_of(said),
            status={"code": 2 if error else 1},
        ),
        Span(
            trace_id=trace_id,
            span_id=os.urandom(8),
            parent_span_id=root_id,
            name="ChatCompletion",
            start_time_unix_nano=(start_ns + end_ns) // 2,
            end_time_unix_nano=end_ns,
            attributes=attributes_of(called),
        ),
    ]


def id_of(trace):
    return trace[0].trace_id.hex()


def body_of(spans, service="app"):
    request = ExportTraceServiceRequest()
    resource_spans = request.resource_spans.add()
    resource_spans.resource.attributes.extend(attributes_of({"service.name": service}))
    resource_spans.scope_spans.add().spans.extend(spans)
    return request.SerializeToString()


def post_body(server, body, path="/v1/traces", **headers):
    response = server.request("POST", path, body=body, headers=PROTOBUF | headers)
    assert response.status == 200, response.data
    return response


def send(server, service, *traces):
    """Sends whole traces in one request, waits until they are readable, and returns their ids."""
    post_body(server, body_of([span for trace in traces for span in trace], service))
    server.wait_for_processors()
    return [id_of(trace) for trace in traces]


def append_span(log, otlp_span, arrival=None):
    """Writes straight to a log, so that a span can have arrived long ago."""
    [span] = decode_spans(body_of([otlp_span]), json=False).items
    identity = (span.trace_id, span.span_id, span.parent_span_id, span.name, span.start_ns, span.end_ns)
    encoded = EncodedSpan(*identity, 0, 0, span.status_code, "", dumps(span.attributes), "")
    Topic(log, TRACES).append(
        span.trace_id, SpansReceived({}, [SpanGroup("app", "{}", "{}", [encoded])], time=arrival or now_ms())
    )
