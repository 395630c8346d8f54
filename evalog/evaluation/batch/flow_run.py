"""A batch run: every line of a plan through a pool of workers, and then aggregation."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any

from evalog.evaluation.batch.plan import PlannedLine
from evalog.evaluation.binding import Binder, Field, Source
from evalog.evaluation.flow_lines import OnSpans, run_flow_line
from evalog.evaluation.loop import RunLoop
from evalog.evaluation.scores import nan_outputs
from evalog.evaluation.spool import Spool
from evalog.flows.execution.pool import DEFAULT_TIMEOUT, FlowPool
from evalog.flows.loading.flow import Flow
from evalog.flows.worker.protocol import Carried
from evalog.models.connections import ConnectionLookup
from evalog.schemas.api.runs import Metrics, RunReport
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.user_code.plain import to_plain

# A line to run, and the result of an earlier attempt at it if that can be kept.
_Work = tuple[PlannedLine, LineResult | None]


class FlowRun(RunLoop[_Work]):
    """Runs a flow on each line of a plan. Its metrics are those that the aggregation nodes log.

    To resume, pass an earlier attempt's lines as `finished`. Those that completed with the same inputs
    are yielded again without running, and the others run.
    """

    def __init__(
        self,
        pool: FlowPool,
        plan: Iterable[PlannedLine],
        finished: Iterable[LineResult] = (),
        on_spans: OnSpans | None = None,
    ) -> None:
        super().__init__(self._work(plan), concurrency=pool.concurrency)
        # How many lines were taken from `finished`.
        self.reused = 0
        # For each output, the number of lines in which it was NaN or infinite.
        self.nan_counts: Counter[str] = Counter()
        # The metrics that were logged with a variant id, by key and then by that id.
        self.variant_metrics: dict[str, Metrics] = {}
        self._pool = pool
        self._on_spans = on_spans
        self._aggregates = pool.flow.graph.aggregates
        # What aggregation needs from each line. A spool serves one thread, so each line's thread leaves
        # its values in `_arriving`, and `_tally` moves them.
        self._carried: Spool[Carried] = Spool()
        self._arriving: dict[int, Carried] = {}
        self._finished: Spool[LineResult] = Spool()
        needed = pool.flow.graph.carried.keys()
        for line in finished:
            if line.status == "completed" and needed <= (line.carried or {}).keys():
                self._finished[line.number] = line

    def report(self) -> RunReport:
        return RunReport(
            metrics=self.metrics,
            variant_metrics=self.variant_metrics,
            nan_counts=dict(self.nan_counts),
            warnings=[
                f"lines in which {name} is NaN, and so is no score: {count}"
                for name, count in self.nan_counts.items()
            ],
        )

    def _work(self, plan: Iterable[PlannedLine]) -> Iterator[_Work]:
        for planned in plan:
            earlier = self._finished.get(planned.number)
            if earlier and not planned.verdict and earlier.inputs == to_plain(planned.inputs):
                self.reused += 1
                yield planned, earlier
            else:
                yield planned, None

    def _run_line(self, item: _Work) -> LineResult:
        planned, line = item
        carried: Carried | None
        if line:
            carried = line.carried or {}
        else:
            line, carried = run_flow_line(self._pool, planned.binding, self._on_spans)
        line.number = planned.number
        line.record_id = planned.record_id
        line.data = to_plain(planned.data)
        line.base_case = planned.base_case
        line.trial = planned.trial
        if self._aggregates and carried is not None:
            self._arriving[line.number] = carried
        return line

    def _tally(self, line: LineResult) -> None:
        if line.notes:
            self.nan_counts.update(nan_outputs(line))
        if line.number in self._arriving:
            self._carried[line.number] = self._arriving.pop(line.number)

    def _finish(self) -> None:
        if not self._aggregates:
            return
        metrics, error = self._pool.aggregate(self._carried[number] for number in self._carried)
        self.error = error and f"aggregation failed: {error}"
        for key, value, variant_id in metrics:
            self.metrics[key] = value
            if variant_id is not None:
                self.variant_metrics.setdefault(key, {})[variant_id] = value


def try_flow(
    flow: Flow,
    inputs: Mapping[str, Any],
    *,
    connections: ConnectionLookup | None = None,
    environment: Mapping[str, Any] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> tuple[LineResult, FlowRun]:
    """Runs one line and aggregates it. Returns the line, and the ended run for its metrics and error."""
    if unknown := sorted(inputs.keys() - flow.definition.inputs.keys()):
        known = ", ".join(flow.definition.inputs) or "none"
        raise InvalidInputError(f"{flow.name} has no input {unknown[0]!r}; it has {known}")
    # These are fields rather than literals, so that text such as "${x}" is not taken for a reference.
    binding = Binder(flow, Source[Any](), {name: Field(itemgetter(name)) for name in inputs}).bind(inputs)
    if binding.verdict and binding.verdict[0] == "failed":
        raise InvalidInputError(binding.verdict[1])
    with FlowPool(
        flow, connections=connections, environment=environment, concurrency=1, timeout=timeout
    ) as pool:
        run = FlowRun(pool, [PlannedLine(0, binding, data=dict(inputs))])
        [line] = run
    return line, run
