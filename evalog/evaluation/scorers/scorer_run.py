"""Runs an app and its scorers over rows.

They run in the caller's process, because they are often closures, which cannot be sent to another.
"""

import copy
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from typing import Any

import msgspec

from evalog.evaluation.loop import RunLoop
from evalog.evaluation.scorers.base import Row, Scorer
from evalog.evaluation.scorers.flows import FlowScorer
from evalog.evaluation.scorers.functions import FunctionScorer
from evalog.evaluation.scorers.totals import Totals
from evalog.evaluation.scores import Score, add_scorer_scores, returned_scores
from evalog.flows.tools import SkipRow
from evalog.models.connections import ConnectionLookup
from evalog.schemas.api.runs import RunReport
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import Direction, LineCounts, LineResult, LineStatus, ScorerNote
from evalog.schemas.names import check_name
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject
from evalog.user_code.awaiting import resolve
from evalog.user_code.plain import describe_error, to_plain

Prediction = tuple[Any, Trace | None]
# Calls the app with a row's inputs. An exception with a `trace_id` attribute links the failed line to that trace.
Predict = Callable[[JsonObject], Prediction | Awaitable[Prediction]]


def as_scorers(given: Iterable[Scorer | Callable[..., Any] | str]) -> list[Scorer]:
    """Makes scorers of any plain functions and names of flows. Refuses two scorers that have one name."""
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


class ScorerRun(RunLoop[tuple[int, Row]]):
    """Scores each row, after calling the app on it if there is one. Its metrics are the scores' means.

    A line fails if the app or any scorer failed, and is skipped if every scorer skipped it.
    The scores that it did get count either way. With `trials`, each row must come that many times in a row.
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
        trials: int = 1,
    ) -> None:
        super().__init__(enumerate(rows), concurrency=concurrency, timeout=(timeout, self._timed_out))
        self.scorers = as_scorers(scorers)
        self.scorer_counts = {each.name: LineCounts() for each in self.scorers}
        # The direction of each score. A score's name is known only once its scorer has returned.
        self.directions: dict[str, Direction] = {}
        self._predict = predict
        self._connections = connections
        self._seconds = timeout
        # Each scorer, with the function that its `open` gave.
        self._opened: list[tuple[Scorer, Callable[[Row], Any]]] = []
        self._trials = trials
        self._totals = Totals(trials)

    @property
    def warnings(self) -> list[str]:
        idle = [name for name, counts in self.scorer_counts.items() if not counts.completed]
        own = [warning for each in self.scorers for warning in each.warnings()]
        return [f"the scorer {name!r} scored no line" for name in idle] + own

    def report(self) -> RunReport:
        return RunReport(
            metrics=self.metrics,
            directions=dict(self.directions),
            scorer_counts=self.scorer_counts,
            warnings=self.warnings,
        )

    def _start(self, resources: ExitStack) -> None:
        self._opened = [
            (each, resources.enter_context(each.open(self._connections, self._concurrency, self._seconds)))
            for each in self.scorers
        ]

    def _tally(self, line: LineResult) -> None:
        for name, counts in self.scorer_counts.items():
            counts.add(note.status if (note := line.notes.get(name)) else "completed")
        self._totals.add(line)

    def _finish(self) -> None:
        self.metrics = self._totals.metrics()

    def _timed_out(self, item: tuple[int, Row]) -> LineResult:
        number, row = item
        return self._unscored(
            _new_line(number, row, self._trials), f"the line took more than {self._seconds:g} s"
        )

    def _unscored(self, line: LineResult, error: str) -> LineResult:
        line.status, line.error = "failed", error
        line.notes = {each.name: ScorerNote("failed", error=error) for each in self.scorers}
        return line

    def _run_line(self, item: tuple[int, Row]) -> LineResult:
        began = time.perf_counter()
        number, row = item
        line = _new_line(number, row, self._trials)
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
            statuses = [self._apply(each, score, row, line) for each, score in self._opened]
            if "failed" in statuses or (statuses and "completed" not in statuses):
                line.status = "failed" if "failed" in statuses else "skipped"
                line.error = "; ".join(
                    f"{name}: {note.error}" for name, note in line.notes.items() if note.status == line.status
                )
        line.duration_ms = (time.perf_counter() - began) * 1000
        return line

    def _apply(self, scorer: Scorer, score: Callable[[Row], Any], row: Row, line: LineResult) -> LineStatus:
        """Adds one scorer's scores to the line, and returns the status of the line for that scorer."""
        note: ScorerNote | None
        try:
            scores = returned_scores(scorer.name, score(row))
            _check_names(line, scores)
        except SkipRow as skip:
            note = ScorerNote("skipped", error=to_plain(str(skip)))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            note = ScorerNote("failed", error=describe_error(error))
        else:
            note = add_scorer_scores(line, scores)
            for name, _, _ in scores:
                if name not in self.directions and name in line.scores:
                    self.directions[name] = scorer.direction_of(name)
        if note is None:
            return "completed"
        line.notes[scorer.name] = note
        return note.status


def _check_names(line: LineResult, scores: Iterable[Score]) -> None:
    taken = set(line.scores)
    for name, _, _ in scores:
        if check_name(name, "the name of a score") in taken:
            raise ValueError(f"two scores are named {name!r}")
        taken.add(name)


def _own_copy(inputs: JsonObject) -> JsonObject:
    """Copies the inputs, since an app may append to a list of messages and scorers must see the original."""
    return {
        key: copy.deepcopy(value) if isinstance(value, list | dict) else value
        for key, value in inputs.items()
    }


def _new_line(number: int, row: Row, trials: int) -> LineResult:
    # The inputs are copied before user code runs, since it may change what it is given.
    inputs = to_plain(row.inputs)
    data = {"inputs": inputs, "expectations": to_plain(row.expectations)}
    if row.tags:
        data["tags"] = to_plain(row.tags)
    if source := row.trace.trace_id if row.trace else row.source_trace_id:
        # `line.trace_id` may become the app's own trace. An erasure of the source trace must still find the line.
        data["source"] = {"trace": {"trace_id": source}}
    return LineResult(
        number, "completed", record_id=row.record_id, inputs=inputs, data=data, trial=number % trials
    )
