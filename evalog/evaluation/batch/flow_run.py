"""A batch run: every line of a plan through a pool, then aggregation."""

import threading
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from evalog.evaluation.batch.plan import PlannedLine
from evalog.evaluation.scores import nan_outputs
from evalog.evaluation.spool import Spool
from evalog.flows.execution.pool import DEFAULT_TIMEOUT, Carried, FlowPool, OnSpans
from evalog.flows.loading.flow import Flow
from evalog.models.connections import ConnectionLookup
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineCounts, LineResult, RunStatus
from evalog.user_code.parallel import map_unordered
from evalog.user_code.plain import to_plain


class FlowRun:
    """Runs as it is iterated, yielding lines as they finish. Its attributes are final once that ends.

    To resume, pass an earlier attempt's lines as `finished`. Those that completed with the same inputs
    are yielded again without running; the others run.
    """

    def __init__(
        self,
        pool: FlowPool,
        plan: Iterable[PlannedLine],
        finished: Iterable[LineResult] = (),
        on_spans: OnSpans | None = None,
    ) -> None:
        self.status: RunStatus = "running"
        self.error: str | None = None
        self.counts = LineCounts()
        self.reused = 0
        # By output, the lines in which it was NaN.
        self.nan_counts: Counter[str] = Counter()
        # The last value logged for each key. None stands for NaN.
        self.metrics: dict[str, int | float | None] = {}
        # By key, then by variant id.
        self.variant_metrics: dict[str, dict[str, int | float | None]] = {}
        self._pool = pool
        self._plan = plan
        self._on_spans = on_spans
        self._cancel = threading.Event()
        self._first_error: str | None = None
        self._finished: Spool[LineResult] = Spool()
        needed = pool.flow.graph.carried.keys()
        for line in finished:
            if line.status == "completed" and needed <= (line.carried or {}).keys():
                self._finished[line.number] = line

    def cancel(self) -> None:
        """Ends the iteration soon, without aggregation. Safe from any thread."""
        self._cancel.set()

    def __iter__(self) -> Generator[LineResult, None, None]:
        aggregates = self._pool.flow.graph.aggregates
        carried: Spool[Carried] = Spool()
        results = map_unordered(
            self._run, self._work(), concurrency=self._pool.concurrency, cancel=self._cancel
        )
        try:
            with closing(results):
                for line, values in results:
                    self.counts.add(line.status)
                    if line.notes:
                        self.nan_counts.update(nan_outputs(line))
                    if line.status == "failed":
                        self._first_error = self._first_error or f"line {line.number}: {line.error}"
                    if aggregates and values is not None:
                        carried[line.number] = values
                    yield line
            if not self._cancel.is_set():
                self._conclude(carried if aggregates else None)
        finally:
            if self.status == "running":
                self.status = "cancelled"

    def _work(self) -> Iterator[PlannedLine | LineResult]:
        for planned in self._plan:
            earlier = self._finished.get(planned.number)
            if earlier and not planned.verdict and earlier.inputs == to_plain(planned.inputs):
                self.reused += 1
                earlier.record_id, earlier.data = planned.record_id, to_plain(planned.data)
                earlier.base_case = planned.base_case
                yield earlier
            else:
                yield planned

    def _run(self, work: PlannedLine | LineResult) -> tuple[LineResult, Carried | None]:
        if isinstance(work, LineResult):
            return work, work.carried or {}
        return self._pool.execute(work, self._on_spans)

    def _conclude(self, carried: Spool[Carried] | None) -> None:
        if carried is not None:
            metrics, error = self._pool.aggregate(carried[number] for number in carried)
            self.error = error and f"aggregation failed: {error}"
            for key, value, variant_id in metrics:
                self.metrics[key] = value
                if variant_id is not None:
                    self.variant_metrics.setdefault(key, {})[variant_id] = value
        if not self.counts.completed:
            self.error = f"no line completed; {self._first_error or 'every line was skipped'}"
        self.status = "failed" if self.error else "completed"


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
    planned = PlannedLine(0, flow.prepare_inputs(inputs), dict(inputs))
    with FlowPool(
        flow, connections=connections, environment=environment, concurrency=1, timeout=timeout
    ) as pool:
        run = FlowRun(pool, [planned])
        [line] = run
    return line, run
