"""Runs one line of a flow in a pool of workers, and makes its result."""

import time
from collections.abc import Callable

from evalog.evaluation.binding import Binding
from evalog.evaluation.scores import add_output_scores
from evalog.flows.execution.pool import FlowPool
from evalog.flows.worker.protocol import Carried, LineReply
from evalog.schemas.lines import LineResult
from evalog.schemas.traces import Span
from evalog.user_code.plain import to_plain

# Takes the spans of one line's trace. It is called in that line's thread.
OnSpans = Callable[[list[Span]], object]


def run_flow_line(
    pool: FlowPool, binding: Binding, on_spans: OnSpans | None = None
) -> tuple[LineResult, Carried | None]:
    """Returns the line, numbered 0, and what aggregation needs from it if it completed.

    A binding that has a verdict calls nothing, and gives a line with that status.
    """
    began = time.perf_counter()
    if binding.verdict:
        status, reason = binding.verdict
        reply = LineReply(status, error=pool.keyring.hide_in_error(reason))
    else:
        reply = pool.run_line(binding.inputs)
    line = LineResult(
        0,
        reply.status,
        inputs=to_plain(binding.inputs),
        outputs=reply.outputs,
        error=reply.error,
        duration_ms=(time.perf_counter() - began) * 1000,
        bypassed=list(reply.bypassed),
    )
    # The carried values are stored with the line, so that the run can resume, unless they hold a secret.
    if isinstance(reply.carried, dict) and pool.keyring.hide(reply.carried) == reply.carried:
        line.carried = reply.carried
    if reply.outputs:
        add_output_scores(line, pool.flow.directions, reply.nans)
    if reply.spans and on_spans:
        line.trace_id = reply.spans[0].trace_id
        on_spans(list(reply.spans))
    return line, reply.carried
