"""OTLP requests of 512 spans: four spans a trace, about 700 bytes a span."""

import itertools
import os
import time

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.workloads import prose
from tests.support.spans import attributes_of, body_of

TRACES_PER_REQUEST = 128
SPANS_PER_REQUEST = 4 * TRACES_PER_REQUEST


def rag_trace(number, end_ns):
    question, answer, trace_id, root_id = f"{number} {prose(120)}", prose(200), os.urandom(16), os.urandom(8)
    steps = {
        "retrieve": {
            "openinference.span.kind": "RETRIEVER",
            "input.value": question,
            "retrieval.documents.0.document.id": f"doc-{number % 977}",
            "retrieval.documents.0.document.content": prose(330),
        },
        "look_up_order": {
            "openinference.span.kind": "TOOL",
            "tool.name": "look_up_order",
            "input.value": f'{{"order": {number}}}',
            "output.value": prose(450),
        },
        "ChatCompletion": {
            "openinference.span.kind": "LLM",
            "llm.model_name": ("gpt-4o-mini", "gpt-4.1")[number % 2],
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": question,
            "llm.output_messages.0.message.role": "assistant",
            "llm.output_messages.0.message.content": answer,
            "llm.token_count.prompt": 50 + number % 400,
            "llm.token_count.completion": 10 + number % 90,
        },
        "answer": {
            "openinference.span.kind": "CHAIN",
            "input.value": question,
            "output.value": answer,
            "session.id": f"session-{number // 5}",
            "user.id": f"user-{number % 1000}",
            "metadata": prose(110),
        },
    }
    start_ns = end_ns - (200 + number * 7919 % 3000) * 1_000_000
    return [
        Span(
            trace_id=trace_id,
            span_id=root_id if name == "answer" else os.urandom(8),
            parent_span_id=b"" if name == "answer" else root_id,
            name=name,
            start_time_unix_nano=start_ns + (0 if name == "answer" else 1_000_000 * (step + 1)),
            end_time_unix_nano=end_ns,
            attributes=attributes_of(values),
        )
        for step, (name, values) in enumerate(steps.items())
    ]


def request_body(number, traces=TRACES_PER_REQUEST):
    """The request's bytes, and the id of its last trace."""
    first, now = number * traces, time.time_ns()
    spans = [span for each in range(first, first + traces) for span in rag_trace(each, now)]
    return body_of(spans, "bench"), spans[-1].trace_id.hex()


def repeated_bodies():
    """Requests without end, and quickly: 200 different ones, in turn, with new trace ids and times."""
    templates = [ExportTraceServiceRequest.FromString(request_body(number)[0]) for number in range(200)]
    for request in itertools.cycle(templates):
        spans = request.resource_spans[0].scope_spans[0].spans
        shift = time.time_ns() - spans[0].end_time_unix_nano
        for number, span in enumerate(spans):
            span.trace_id = spans[number - 1].trace_id if number % 4 else os.urandom(16)
            span.start_time_unix_nano += shift
            span.end_time_unix_nano += shift
        yield request.SerializeToString(), spans[-1].trace_id.hex()
