"""Runs an app and its scorers over rows, in the caller's process, since closures cannot be sent away."""

import copy
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Generator, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import msgspec

from evalog.evaluation.scorers.base import Row, Scorer
from evalog.evaluation.scorers.flows import FlowScorer
from evalog.evaluation.scorers.functions import FunctionScorer, read_scores
from evalog.flows.tools import SkipRow
from evalog.models.connections import ConnectionLookup
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import Direction, LineCounts, LineResult, LineStatus, ScorerNote
from evalog.schemas.names import check_name
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject
from evalog.user_code.awaiting import resolve
from evalog.user_code.parallel import map_unordered
from evalog.user_code.plain import describe_error, to_plain

Prediction = tuple[Any, Trace | None]
# Takes a row's inputs. An exception with a `trace_id` attribute links the failed line to that trace.
Predict = Callable[[JsonObject], Prediction | Awaitable[Prediction]]


def as_scorers(given: Iterable[Scorer | Callable[..., Any] | str]) -> list[Scorer]:
    """Accepts plain functions and the names of flows too, and refuses two scorers of one name."""
    scorers = [
        each
        if isinstance(each, Scorer)
        else FlowScorer(each)
        if isinstance(each, str)
        else FunctionScorer(each)
        for each in given
    ]
    names = [each.name for each in scorers]
    for name in names:
        if names.count(name) > 1:
            raise InvalidInputError(f"two scorers are named {name!r}; rename one with @scorer(name=…)")
    return scorers


class ScorerRun:
    """Scores `rows` as it is iterated, yielding lines as they finish. Totals are final once it ends.

    A line fails if the app or any scorer failed, and is skipped if every scorer skipped it.
    The scores that it did get count either way.
    """

    def __init__(
        self,
        rows: Iterable[Row],
        scorers: Iterable[Scorer | Callable[..., Any] | str],
        predict: Predict | None = None,
        *,
        connections: ConnectionLookup | None = None,
        concurrency: int = 10,
        timeout: float = 600.0,
    ) -> None:
        self.scorers = as_scorers(scorers)
        self.counts = LineCounts()
        self.scorer_counts = {each.name: LineCounts() for each in self.scorers}
        # By score name, which is known only once a scorer has returned.
        self.directions: dict[str, Direction] = {}
        self.first_error: str | None = None
        self._rows = rows
        self._predict = predict
        self._connections = connections
        self._concurrency = concurrency
        self._timeout = timeout
        self._cancel = threading.Event()
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._scored: defaultdict[str, int] = defaultdict(int)

    @property
    def metrics(self) -> dict[str, float]:
        """The mean of every score over the lines that have it, as "NAME/mean"."""
        return {f"{name}/mean": total / self._scored[name] for name, total in self._sums.items()}

    @property
    def warnings(self) -> list[str]:
        idle = [name for name, counts in self.scorer_counts.items() if not counts.completed]
        own = [warning for each in self.scorers for warning in each.warnings()]
        return [f"the scorer {name!r} scored no line" for name in idle] + own

    def cancel(self) -> None:
        """Ends the iteration soon. Safe from any thread."""
        self._cancel.set()

    def __iter__(self) -> Generator[LineResult, None, None]:
        with ExitStack() as stack:
            opened = [
                (each, stack.enter_context(each.open(self._connections, self._concurrency, self._timeout)))
                for each in self.scorers
            ]
            lines = map_unordered(
                lambda numbered: self._score(*numbered, opened),
                enumerate(self._rows),
                concurrency=self._concurrency,
                cancel=self._cancel,
                timeout=(self._timeout, self._timed_out),
            )
            stack.callback(lines.close)
            for line in lines:
                self._count(line)
                yield line

    def _count(self, line: LineResult) -> None:
        self.counts.add(line.status)
        if line.error and not self.first_error:
            self.first_error = f"line {line.number}: {line.error}"
        for name, counts in self.scorer_counts.items():
            counts.add(note.status if (note := line.notes.get(name)) else "completed")
        for name, value in line.scores.items():
            self._sums[name] += value
            self._scored[name] += 1

    def _timed_out(self, numbered: tuple[int, Row]) -> LineResult:
        return self._unscored(_new_line(*numbered), f"the line took more than {self._timeout:g} s")

    def _unscored(self, line: LineResult, error: str) -> LineResult:
        line.status, line.error = "failed", error
        line.notes = {each.name: ScorerNote("failed", error=error) for each in self.scorers}
        return line

    def _score(
        self, number: int, row: Row, opened: Sequence[tuple[Scorer, Callable[[Row], Any]]]
    ) -> LineResult:
        began = time.perf_counter()
        line = _new_line(number, row)
        try:
            if self._predict:
                outputs, trace = resolve(self._predict(_own_copy(row.inputs)))
                row = msgspec.structs.replace(row, outputs=outputs, trace=trace, predicted=True)
            line.outputs = to_plain(row.outputs)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            line.trace_id = getattr(error, "trace_id", None)
            self._unscored(line, describe_error(error))
        else:
            line.trace_id = row.trace.trace_id if row.trace else None
            statuses = [self._apply(each, score, row, line) for each, score in opened]
            if "failed" in statuses or (statuses and "completed" not in statuses):
                line.status = "failed" if "failed" in statuses else "skipped"
                line.error = "; ".join(
                    f"{name}: {note.error}" for name, note in line.notes.items() if note.status == line.status
                )
        line.duration_ms = (time.perf_counter() - began) * 1000
        return line

    def _apply(self, scorer: Scorer, score: Callable[[Row], Any], row: Row, line: LineResult) -> LineStatus:
        try:
            scores = read_scores(scorer.name, score(row))
            if not scores:
                raise SkipRow("the scorer gave no score")
            names = [*line.scores, *(check_name(name, "the name of a score") for name, _, _ in scores)]
            if len(set(names)) < len(names):
                raise ValueError(f"two scores are named {max(names, key=names.count)!r}")
        except SkipRow as skip:
            line.notes[scorer.name] = ScorerNote("skipped", error=to_plain(str(skip)))
            return "skipped"
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            line.notes[scorer.name] = ScorerNote("failed", error=describe_error(error))
            return "failed"
        for name, value, rationale in scores:
            line.scores[name] = value
            self.directions[name] = scorer.direction_of(name)
            if rationale is not None:
                line.notes.setdefault(name, ScorerNote(rationale=rationale))
        return "completed"


def _own_copy(inputs: JsonObject) -> JsonObject:
    """An app may append to a list of messages, and the scorers must see what it was asked."""
    return {
        key: copy.deepcopy(value) if isinstance(value, list | dict) else value
        for key, value in inputs.items()
    }


def _new_line(number: int, row: Row) -> LineResult:
    # Copied before user code runs, since it may change what it is given.
    inputs = to_plain(row.inputs)
    data = {"inputs": inputs, "expectations": to_plain(row.expectations)}
    if row.trace:
        # The line may go on to name the app's own trace, and an erasure must still find it by this one.
        data["source"] = {"trace": {"trace_id": row.trace.trace_id}}
    return LineResult(number, "completed", row.record_id, inputs, data=data)
