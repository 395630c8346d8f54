"""A flow loaded into worker processes, which can stay warm for any number of lines and runs."""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from evalog.flows.execution.keyring import Keyring
from evalog.flows.execution.model_usage import add_calls
from evalog.flows.execution.processes import Launch, Worker, WorkerGroup, WorkerLost
from evalog.flows.loading.flow import Flow
from evalog.flows.tools import Metric
from evalog.flows.worker.protocol import Aggregate, Carried, LineReply, Setup
from evalog.models.connections import ConnectionLookup
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.sequences import batches
from evalog.schemas.values import JsonObject
from evalog.tracing.run_scope import current_run_id, marked_environment
from evalog.user_code.limits import check_limits

DEFAULT_TIMEOUT = 600.0
# Up to this concurrency, each line gets a process of its own, so that tools need not be thread-safe.
_MOST_UNSHARED = 8
_DEFAULT_WORKERS = 4


class FlowPool:
    """Use as a context manager. Entering it loads the flow's code, and raises if that cannot be done.

    `concurrency` lines run at once, so that is also the most model calls under way. `workers` processes
    share those lines, and `timeout` is the seconds that one may take. With `quiet`, what tools print is
    discarded. The pool is safe to use from many threads.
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
        check_limits(concurrency=concurrency, workers=workers, timeout=timeout)
        self.flow = flow
        self.concurrency = concurrency or max(workers or _DEFAULT_WORKERS, 16 if flow.calls_model else 1)
        if workers is None and self.concurrency > _MOST_UNSHARED:
            workers = min(os.cpu_count() or 1, _DEFAULT_WORKERS)
        self._workers = min(workers or self.concurrency, self.concurrency)
        self._timeout = timeout
        self._quiet = quiet
        self.keyring = Keyring(connections)
        self._environment = flow.definition.environment_variables | dict(environment or {})
        self._resources = ExitStack()
        self._run_id: str | None = None

    def __enter__(self) -> Self:
        self._run_id = current_run_id()
        with ExitStack() as stack:
            launch = _prepare(self.flow, self.keyring, self._environment, stack)
            if self._quiet:
                launch = launch._replace(output=subprocess.DEVNULL)
            self._group = WorkerGroup(
                launch, size=self._workers, slots=math.ceil(self.concurrency / self._workers)
            )
            # When a shared process dies, its lines run again here, each alone, so only the guilty one fails.
            self._isolation = WorkerGroup(launch, size=_MOST_UNSHARED, slots=1)
            stack.callback(self._group.close)
            stack.callback(self._isolation.close)
            try:
                self._group.start()
            except InvalidInputError as error:
                raise InvalidInputError(
                    f"{self.flow.name}: {self.keyring.hide_in_error(str(error))}"
                ) from None
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        """Ends the workers, with any line that is still running."""
        self._resources.close()

    def run_line(self, inputs: JsonObject) -> LineReply:
        """Runs one line, without aggregation. `inputs` must hold every input, converted to its type.

        A fault in the flow gives a failed reply. Secrets are hidden in all of the reply but `carried`.
        """
        try:
            reply = self._ask(inputs)
        except WorkerLost as lost:
            reply = LineReply("failed", error=f"the line {lost}")
        if reply.model_calls and self._run_id:
            add_calls(self._run_id, reply.model_calls)
        for span in reply.spans:
            self.keyring.hide_in_span(span)
        if not (reply.error or self.keyring.hides_outputs):
            return reply
        return reply._replace(
            outputs=self.keyring.hide(reply.outputs),
            error=self.keyring.hide_in_error(reply.error),
            nans=tuple(map(self.keyring.hide, reply.nans)),
        )

    def _ask(self, inputs: JsonObject) -> LineReply:
        try:
            reply: LineReply = self._group.ask([inputs], self._timeout)
        except WorkerLost as lost:
            if not lost.blameless:
                raise
            reply = self._isolation.ask([inputs], self._timeout)
        return reply

    def aggregate(self, lines: Iterable[Carried]) -> tuple[list[Metric], str | None]:
        """Runs the aggregation nodes. Returns what they logged, and their error if they raised."""
        try:
            metrics, error = self._group.ask(
                _aggregation_messages(lines), max(self._timeout, DEFAULT_TIMEOUT)
            )
        except WorkerLost as lost:
            return [], f"it {lost}"
        hidden = [each._replace(key=self.keyring.hide(each.key)) for each in metrics]
        return hidden, self.keyring.hide_in_error(error)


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
    # Whatever exporter a flow's code sets up, its spans are not production traffic. A scoring rule has no run.
    environment = marked_environment(environment, current_run_id() or f"flow:{flow.name}")
    setup = Setup(flow.graph, [str(Path(entry).absolute()) for entry in sys.path])
    return Launch(setup=setup, folder=folder, environment=environment, connect=keyring.connections)


def check_code(flow: Flow) -> list[str]:
    """Loads the flow's tools and templates in a worker, and returns the names of its nodes' connections."""
    variables = {name: str(value) for name, value in flow.definition.environment_variables.items()}
    with ExitStack() as stack:
        launch = _prepare(flow, Keyring(None), {}, stack)
        worker = Worker(launch._replace(environment=launch.environment | variables), slots=0)
        stack.callback(worker.stop)
        return worker.wait_until_loaded(connect=False)
