"""The rows of the `traces` table, which has one summary of each trace.

The table is sorted by `recency`, which is the trace's start in nanoseconds, negated so that the newest trace
comes first. A new row replaces an older one with the same recency and trace id.

A trace's start moves when an earlier span arrives late, and then its summary gets a new key. The row under
the old key would remain, so it is overwritten with a blank row, whose `listed` is false. Queries leave such
rows out.
"""

import msgspec

from evalog.formats.traces.conventions.status import status_of
from evalog.projections.traces.parts import TracePart
from evalog.schemas.names import DAY_MS, to_ms
from evalog.schemas.traces import Trace
from evalog.schemas.values import dumps


class SummaryRow(msgspec.Struct, gc=False):
    recency: int
    trace_id: str
    log_partition: int
    log_offset: int
    day: int
    arrival_time: int
    update_time: int
    listed: bool = False
    has_root: bool = False
    root_is_remote: bool = False
    experiment: str = ""
    name: str = ""
    latency_ms: float = 0.0
    inputs: str = "null"
    outputs: str = "null"
    question: str = ""
    answer: str = ""
    model: str = ""
    models: list[str] = []
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    cost: float | None = None
    unpriced_calls: int = 0
    unpriced_models: list[str] = []
    error: bool = False
    error_message: str = ""
    session_id: str = ""
    user_id: str = ""
    run_id: str = ""
    span_count: int = 0
    feedback: str = "{}"
    expectations: str = "{}"
    scores: str = "{}"
    reviews: str = "{}"
    was_assessed: bool = False
    end_ms: int = 0
    assessed_ms: dict[str, int] = {}
    span_names: list[str] = []
    span_statuses: list[str] = []
    tool_calls: str = "[]"


def summary_rows(partition: int, parts: list[TracePart], trace: Trace | None) -> list[SummaryRow]:
    """Returns a blank row for each start that the trace had earlier, and then its current summary.

    Every earlier start gets a blank, whether or not a summary was ever written under it. That way the table
    is the same however the events were split into batches. If the trace was deleted, `trace` is None and its
    current row is blank too.
    """
    first, last = parts[0], parts[-1]
    arrival_time = min([part.time for part in parts])
    rows = [
        SummaryRow(
            recency=-start,
            trace_id=first.trace_id,
            log_partition=partition,
            log_offset=last.log_offset,
            day=first.time // DAY_MS,
            arrival_time=arrival_time,
            update_time=last.time,
        )
        for start in _starts(parts)
    ]
    if trace is not None:
        _fill_in(rows[-1], trace)
        rows[-1].was_assessed = len(parts) > len(trace.spans) and any(
            part.kind == "assessment" for part in parts
        )
    return rows


def _fill_in(row: SummaryRow, trace: Trace) -> None:
    row.listed = bool(trace.spans)
    row.has_root = trace.root_span_id is not None
    root = next((span for span in trace.spans if span.span_id == trace.root_span_id), None)
    row.root_is_remote = bool(root and root.parent_span_id)
    row.end_ms = (root.end_ns if root else max((span.end_ns for span in trace.spans), default=0)) // 1_000_000
    row.experiment = trace.experiment
    row.name = trace.name
    row.latency_ms = trace.latency_ms
    row.inputs = dumps(trace.inputs)
    row.outputs = dumps(trace.outputs)
    row.question = trace.question or ""
    row.answer = trace.answer or ""
    row.model = trace.model or ""
    row.models = trace.models
    row.input_tokens = trace.input_tokens
    row.output_tokens = trace.output_tokens
    row.cached_input_tokens = trace.cached_input_tokens
    row.cost = trace.cost
    row.unpriced_calls = trace.unpriced_calls or 0
    row.unpriced_models = trace.unpriced_models
    row.error = trace.error
    row.error_message = trace.error_message or ""
    row.session_id = trace.session_id or ""
    row.user_id = trace.user_id or ""
    row.run_id = trace.run_id or ""
    row.span_count = len(trace.spans)
    row.span_names = [span.name for span in trace.spans]
    row.span_statuses = [status_of(span) for span in trace.spans]
    if trace.tool_calls:
        row.tool_calls = dumps(trace.tool_calls)
    if trace.assessments:
        row.feedback = dumps(trace.values("feedback"))
        row.expectations = dumps(trace.values("expectation"))
        row.scores = dumps(trace.values("score"))
        row.reviews = dumps(trace.values("review"))
        row.assessed_ms = {f"{each.kind}.{each.name}": to_ms(each.time) for each in trace.assessments}


def _starts(parts: list[TracePart]) -> list[int]:
    """Lists the different starts that the trace has had after each event. The start is 0 until a span arrives."""
    after_event: dict[int, int] = {}
    start = 0
    for part in parts:
        if part.start_ns and (part.start_ns < start or not start):
            start = part.start_ns
        after_event[part.log_offset] = start
    return list(dict.fromkeys(after_event.values()))
