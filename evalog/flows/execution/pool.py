"""A flow loaded into worker processes, which can stay warm for any number of lines and runs."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from evalog.evaluation.batch.plan import PlannedLine
from evalog.evaluation.scores import add_scores
from evalog.flows.execution.keyring import Keyring
from evalog.flows.execution.processes import Launch, Worker, WorkerGroup, WorkerLost
from evalog.flows.loading.flow import Flow
from evalog.flows.tools import Metric
from evalog.flows.worker.protocol import Aggregate, LineReply, Setup
from evalog.models.connections import ConnectionLookup
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.schemas.sequences import batches
from evalog.schemas.traces import Span
from evalog.schemas.values import JsonObject
from evalog.user_code.limits import check_limits
from evalog.user_code.parallel import map_unordered
from evalog.user_code.plain import to_plain

Carried = JsonObject | bytes
# Takes the trace of a line, in the line's own thread.
OnSpans = Callable[[list[Span]], object]

DEFAULT_TIMEOUT = 600.0
# Up to this many lines at once each get a process, so that tools need not be safe for threads.
_MOST_UNSHARED = 8
_DEFAULT_WORKERS = 4


class FlowPool:
    """Use as a context manager. Entering it loads the flow's code, and raises if that cannot be done.

    `concurrency` lines run at once, which is also the most model calls under way; `workers` processes
    share them. `timeout` is the seconds that one line may take. Safe to use from many threads.
    """

    def __init__(
        self,
        flow: Flow,
        *,
        connections: ConnectionLookup | None = None,
        environment: Mapping[str, Any] | None = None,
        concurrency: int | None = None,
        workers: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        quiet: bool = False,
    ) -> None:
        check_limits(concurrency, workers, timeout)
        self.flow = flow
        self._directed = set(flow.directions)
        self.concurrency = concurrency or max(workers or _DEFAULT_WORKERS, 16 if flow.calls_model else 1)
        if workers is None and self.concurrency > _MOST_UNSHARED:
            workers = min(os.cpu_count() or 1, _DEFAULT_WORKERS)
        self._workers = min(workers or self.concurrency, self.concurrency)
        self._timeout = timeout
        self._quiet = quiet
        self._keyring = Keyring(connections)
        self._environment = flow.definition.environment_variables | dict(environment or {})
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            launch = _prepare(self.flow, self._keyring, self._environment, stack)
            if self._quiet:
                launch = launch._replace(output=subprocess.DEVNULL)
            self._group = WorkerGroup(launch, self._workers, math.ceil(self.concurrency / self._workers))
            # For lines whose shared process died: alone in one, only the guilty line fails again.
            self._isolation = WorkerGroup(launch, _MOST_UNSHARED, 1)
            stack.callback(self._group.close)
            stack.callback(self._isolation.close)
            try:
                self._group.start()
            except InvalidInputError as error:
                raise InvalidInputError(
                    f"{self.flow.name}: {self._keyring.hide_in_error(str(error))}"
                ) from None
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        """Ends the workers, with any line that is still running."""
        self._resources.close()

    def run_line(self, inputs: Mapping[str, Any], number: int = 0) -> LineResult:
        """Runs one line, without aggregation. A fault in the inputs or the flow gives a failed line."""
        try:
            planned = PlannedLine(number, self.flow.prepare_inputs(inputs), {})
        except InvalidInputError as error:
            planned = PlannedLine(number, dict(inputs), {}, verdict=("failed", str(error)))
        return self.execute(planned)[0]

    def run_lines(self, batch: Iterable[Mapping[str, Any]]) -> list[LineResult]:
        """Runs a small batch side by side, without aggregation, and returns its lines in order."""
        lines = map_unordered(
            lambda each: self.run_line(each[1], each[0]), enumerate(batch), concurrency=self.concurrency
        )
        return sorted(lines, key=lambda line: line.number)

    def execute(
        self, planned: PlannedLine, on_spans: OnSpans | None = None
    ) -> tuple[LineResult, Carried | None]:
        """The line's result and, if it completed, what `aggregate` needs from it."""
        began = time.perf_counter()
        reply = (
            LineReply(planned.verdict[0], error=planned.verdict[1]) if planned.verdict else self._ask(planned)
        )
        outputs = self._keyring.hide(reply.outputs)
        line = LineResult(
            planned.number,
            reply.status,
            planned.record_id,
            to_plain(planned.inputs),
            outputs,
            self._keyring.hide_in_error(reply.error),
            duration_ms=(time.perf_counter() - began) * 1000,
            data=to_plain(planned.data),
            bypassed=list(reply.bypassed),
            base_case=planned.base_case,
        )
        if isinstance(reply.carried, dict) and self._keyring.hide(reply.carried) == reply.carried:
            line.carried = reply.carried
        if outputs:
            add_scores(line, self._directed, map(self._keyring.hide, reply.nans))
        if reply.spans and on_spans:
            for span in reply.spans:
                self._keyring.hide_in_span(span)
            line.trace_id = reply.spans[0].trace_id
            on_spans(list(reply.spans))
        return line, reply.carried

    def _ask(self, planned: PlannedLine) -> LineReply:
        try:
            try:
                reply: LineReply = self._group.ask([planned.inputs], self._timeout)
            except WorkerLost as lost:
                if not lost.blameless:
                    raise
                reply = self._isolation.ask([planned.inputs], self._timeout)
        except WorkerLost as lost:
            return LineReply("failed", error=f"the line {lost}")
        return reply

    def aggregate(self, lines: Iterable[Carried]) -> tuple[list[Metric], str | None]:
        """Runs the aggregation nodes. Returns what they logged, and their error if they raised."""
        try:
            metrics, error = self._group.ask(
                _aggregation_messages(lines), max(self._timeout, DEFAULT_TIMEOUT)
            )
        except WorkerLost as lost:
            return [], f"it {lost}"
        hidden = [each._replace(key=self._keyring.hide(each.key)) for each in metrics]
        return hidden, self._keyring.hide_in_error(error)


def _aggregation_messages(lines: Iterable[Carried]) -> Iterator[Any]:
    yield Aggregate()
    yield from batches(lines, 500)
    yield []


def _prepare(flow: Flow, keyring: Keyring, variables: Mapping[str, Any], stack: ExitStack) -> Launch:
    folder = flow.folder
    if flow.includes:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalog-flow-")))
        flow.copy_to(folder, secrets=True)
    environment = os.environ | keyring.environment(variables)
    keyring.watch_variables(environment)
    if paths := environment.get("PYTHONPATH"):
        # The worker starts in another folder, and may need these to find evalog itself.
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(p).absolute()) for p in paths.split(os.pathsep))
    setup = Setup(flow.graph, [str(Path(entry).absolute()) for entry in sys.path])
    return Launch(setup, folder, environment, keyring.connections)


def check_code(flow: Flow) -> list[str]:
    """Loads the flow's tools and templates in a worker, and returns the names of its nodes' connections."""
    variables = {name: str(value) for name, value in flow.definition.environment_variables.items()}
    with ExitStack() as stack:
        launch = _prepare(flow, Keyring(None), {}, stack)
        worker = Worker(launch._replace(environment=launch.environment | variables), slots=0)
        stack.callback(worker.stop)
        return worker.wait_until_loaded(connect=False)
