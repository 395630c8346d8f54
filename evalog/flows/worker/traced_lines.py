"""Makes a trace for each line of a flow whose code uses `@trace`. Other flows never load OpenTelemetry."""

from collections.abc import Callable
from typing import Any

from opentelemetry.trace import StatusCode

from evalog.flows.worker.protocol import LineReply
from evalog.schemas.traces import Span
from evalog.tracing.span_collection import collecting_spans, root_span
from evalog.tracing.values import call_attributes, value_attributes


def run_traced(run_line: Callable[[dict[str, Any]], LineReply], inputs: dict[str, Any]) -> LineReply:
    spans: list[Span] = []
    # A worker outlives runs, so its caller fills in the run's id.
    with collecting_spans(None), root_span("flow", "", call_attributes(inputs), spans) as root:
        reply = run_line(inputs)
        if reply.status == "failed":
            root.set_status(StatusCode.ERROR, reply.error)
        elif reply.outputs:
            root.set_attributes(value_attributes("output", reply.outputs))
    return reply._replace(spans=tuple(spans))
