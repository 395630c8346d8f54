"""Runs an app and its scorers over rows.

They run in the caller's process, because they are often closures, which cannot be sent to another.
"""

import copy
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import msgspec

from evalog.evaluation.loop import RunLoop
from evalog.evaluation.scorers.base import Row, Scorer
from evalog.evaluation.scorers.flows import FlowScorer
from evalog.evaluation.scorers.functions import FunctionScorer
from evalog.evaluation.scorers.returned import Judgement, judgements
from evalog.evaluation.scorers.tasks import Task, leave_unanswered
from evalog.evaluation.scorers.totals import Totals
from evalog.evaluation.scores import Score, add_scorer_scores
from evalog.evaluation.spool import Spool
from evalog.flows.tools import SkipRow
from evalog.models.connections import ConnectionLookup
from evalog.schemas.api.runs import RunReport
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import Direction, LineCounts, LineResult, ScorerNote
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


class ScorerRun(RunLoop[Task]):
    """Scores each row, after calling the app on it if there is one. Its metrics are the scores' means.

    A line fails if the app or any scorer failed, and is skipped if every scorer skipped it.
    The scores that it did get count either way. `trials` says how many tasks there are for each row.
    """

    def __init__(
        self,
        rows: Iterable[Row | Task],
        scorers: Iterable[Scorer | Callable[..., Any] | str],
        predict: Predict | None = None,
        *,
        connections: ConnectionLookup | None = None,
        concurrency: int = 10,
        timeout: float = 600.0,
        trials: int = 1,
    ) -> None:
        tasks = (each if isinstance(each, Task) else Task(number, each) for number, each in enumerate(rows))
        super().__init__(tasks, concurrency=concurrency, timeout=(timeout, self._timed_out))
        self.scorers = as_scorers(scorers)
        self._by_name = {each.name: each for each in self.scorers}
        self.scorer_counts = {each.name: LineCounts() for each in self.scorers}
        # The direction of each score. A score's name is known only once its scorer has returned.
        self.directions: dict[str, Direction] = {}
        self._predict = predict
        self._connections = connections
        self._seconds = timeout
        # Each scorer, with the function that its `open` gave.
        self._opened: list[tuple[Scorer, Callable[[Row], Any]]] = []
        self._totals = Totals(trials)
        self._with_categories: Spool[LineResult] = Spool()

    @property
    def warnings(self) -> list[str]:
        idle = [name for name, counts in self.scorer_counts.items() if not counts.completed]
        own = [warning for each in self.scorers for warning in each.warnings()]
        return [f"the scorer {name!r} scored no line" for name in idle] + own + list(self._totals.warnings())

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
        if line.categories:
            self._with_categories[line.number] = line
        for name in line.scores:
            if name not in self.directions:
                self.directions[name] = self._by_name[line.given_by.get(name, name)].direction_of(name)

    def _corrections(self) -> Iterator[LineResult]:
        """Fails the lines that got text where others got a score, since the score's mean leaves them out."""
        for line in map(self._with_categories.__getitem__, self._with_categories):
            if not (mixed := sorted((line.categories.keys() - line.scores.keys()) & self.directions.keys())):
                continue
            self._count(line, -1)
            for name in mixed:
                self._totals.withdraw(name, text := line.categories.pop(name))
                error = (
                    f"{name} is {text!r}, but a score on other lines; a score is a bool, a number, 'yes' or 'no', "
                    "and evalog.Category makes any text a category"
                )
                line.notes[line.given_by.pop(name, name)] = ScorerNote("failed", error=error)
            self._settle(line)
            self._count(line, 1)
            yield line

    def _count(self, line: LineResult, lines: int) -> None:
        self.counts.add(line.status, lines)
        for name, counts in self.scorer_counts.items():
            counts.add(note.status if (note := line.notes.get(name)) else "completed", lines)

    def _finish(self) -> None:
        self.metrics = self._totals.metrics()

    def _timed_out(self, task: Task) -> LineResult:
        line, error = task.new_line(), f"the line took more than {self._seconds:g} s"
        if task.begun:
            pending = self._by_name if task.scorers is None else task.scorers
            line.notes |= {name: ScorerNote("failed", error=error) for name in pending}
            self._settle(line)
        else:
            leave_unanswered(line, "failed", error, self._by_name)
        return line

    def _run_line(self, item: Task) -> LineResult:
        began = time.perf_counter()
        line, pending = item.new_line(), item.scorers
        if pending is not None and not pending:
            return line
        if row := item.row if item.begun else self._answered(item.row, line):
            for each, score in self._opened:
                if pending is None or each.name in pending:
                    self._apply(each.name, score, row, line)
            if line.notes:
                self._settle(line)
        line.duration_ms += (time.perf_counter() - began) * 1000
        return line

    def _answered(self, row: Row, line: LineResult) -> Row | None:
        """Gives the line its outputs, and returns the row with them. Returns None if the app failed."""
        try:
            if self._predict:
                outputs, trace = resolve(self._predict(_own_copy(row.inputs)))
                row = msgspec.structs.replace(row, outputs=outputs, trace=trace, predicted=True)
            line.outputs = to_plain(row.outputs)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            line.trace_id = getattr(error, "trace_id", None)
            leave_unanswered(line, "failed", describe_error(error), self._by_name)
            return None
        line.converted = line.outputs is not row.outputs and not _is_equal(line.outputs, row.outputs)
        line.trace_id = row.trace.trace_id if row.trace else None
        return row

    def _settle(self, line: LineResult) -> None:
        """Gives the line the status that follows from its scorers' notes."""
        statuses = {note.status if (note := line.notes.get(name)) else "completed" for name in self._by_name}
        if "failed" in statuses or "completed" not in statuses:
            line.status = "failed" if "failed" in statuses else "skipped"
            line.error = "; ".join(
                f"{name}: {note.error}" for name, note in line.notes.items() if note.status == line.status
            )

    def _apply(self, scorer: str, score: Callable[[Row], Any], row: Row, line: LineResult) -> None:
        """Adds one scorer's scores and categories to the line, or a note that says why there are none."""
        note: ScorerNote | None
        try:
            returned = score(row)
            # This is the usual case, made quick. A name that has a direction has passed the checks before.
            is_plain = type(returned) is bool or (type(returned) is float and math.isfinite(returned))
            if is_plain and scorer in self.directions and not line.given_by:
                line.scores[scorer] = float(returned)
                return
            found = judgements(scorer, returned)
            _check_names(line, found)
        except SkipRow as skip:
            note = ScorerNote("skipped", error=to_plain(str(skip)))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            note = ScorerNote("failed", error=describe_error(error))
        else:
            scores: list[Score] = []
            for name, value, rationale in found:
                if name != scorer:
                    line.given_by[name] = scorer
                if isinstance(value, str):
                    line.categories[name] = value
                    if rationale is not None:
                        line.notes.setdefault(name, ScorerNote(rationale=rationale))
                else:
                    scores.append((name, value, rationale))
            note = add_scorer_scores(line, scores) if scores or not found else None
        if note:
            line.notes[scorer] = note


def _check_names(line: LineResult, found: Iterable[Judgement]) -> None:
    """One scorer may give a score and a category of one name, as a result of LangSmith's can."""
    given = set()
    for name, value, _ in found:
        key = (check_name(name, "the name of a score"), type(value))
        if key in given or name in line.scores or name in line.categories:
            raise ValueError(f"two scores are named {name!r}")
        given.add(key)


def _own_copy(inputs: JsonObject) -> JsonObject:
    """Copies the inputs, since an app may append to a list of messages and scorers must see the original."""
    return {
        key: copy.deepcopy(value) if isinstance(value, list | dict) else value
        for key, value in inputs.items()
    }


def _is_equal(plain: Any, original: Any) -> bool:
    try:
        return (plain == original) is True
    except Exception:  # An array, for one, cannot say whether it equals a list.
        return False
