"""The loop that runs the lines of a batch run, of `evaluate` and of a scoring rule."""

import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from typing import Generic, TypeVar

from evalog.schemas.api.runs import Metrics, RunReport
from evalog.schemas.lines import LineCounts, LineResult, RunStatus
from evalog.user_code.parallel import map_unordered

Item = TypeVar("Item")


class RunLoop(Generic[Item]):
    """Turns each item into a line, several at once. Iterating runs it, and yields lines as they finish.

    The loop owns concurrency, cancellation, the counts and the run's status, which are final once the
    iteration ends. A subclass says how one item is run, and what else to total.

    Items are read lazily. `timeout` holds the seconds that an item may take, and a function that makes
    the line of one that took longer. Lines that run in worker processes are timed by their pool instead.
    """

    def __init__(
        self,
        items: Iterable[Item],
        *,
        concurrency: int,
        cancel: threading.Event | None = None,
        timeout: tuple[float, Callable[[Item], LineResult]] | None = None,
    ) -> None:
        self.status: RunStatus = "running"
        self.error: str | None = None
        self.counts = LineCounts()
        self.metrics: Metrics = {}
        self._items = items
        self._concurrency = concurrency
        self._cancel = cancel or threading.Event()
        self._timeout = timeout

    def cancel(self) -> None:
        """Ends the iteration soon, with no metrics. It is safe to call from any thread."""
        self._cancel.set()

    def report(self) -> RunReport:
        """Returns what to store about the run, besides its lines, once it has ended."""
        return RunReport(metrics=self.metrics)

    def __iter__(self) -> Generator[LineResult, None, None]:
        # The first line of each status. A line that failed but kept some scores counts as completed here.
        first: dict[str, LineResult] = {}
        try:
            with ExitStack() as resources:
                self._start(resources)
                lines = map_unordered(
                    self._run_line,
                    self._items,
                    concurrency=self._concurrency,
                    cancel=self._cancel,
                    timeout=self._timeout,
                )
                for line in filter(None, resources.enter_context(closing(lines))):
                    self.counts.add(line.status)
                    first.setdefault("completed" if line.scores else line.status, line)
                    self._tally(line)
                    yield line
            if not self._cancel.is_set():
                yield from self._corrections()
                self._finish()
                if "completed" not in first:
                    self.error = f"no line completed; {_why_none_completed(first)}"
                self.status = "failed" if self.error else "completed"
        finally:
            if self.status == "running":
                self.status = "cancelled"

    def _start(self, resources: ExitStack) -> None:
        """Opens whatever the lines need. `resources` is closed after the last line."""

    def _run_line(self, item: Item) -> LineResult | None:
        """Runs one item, in any of the loop's threads. Returning None withdraws the item from the run."""
        raise NotImplementedError

    def _tally(self, line: LineResult) -> None:
        """Adds a finished line to the subclass's totals, in the thread that iterates."""

    def _corrections(self) -> Iterable[LineResult]:
        """Gives lines again that turned out wrong once all were known, and adjusts the counts for them."""
        return ()

    def _finish(self) -> None:
        """Sets `metrics` after the last line, unless the run was cancelled. Setting `error` fails the run."""


def _why_none_completed(first: dict[str, LineResult]) -> str:
    if line := first.get("failed"):
        return f"line {line.number}: {line.error}"
    if line := first.get("skipped"):
        return f"every line was skipped, such as line {line.number}: {line.error}"
    return "there were no lines"
