"""The metrics of a run of scorers."""

from collections import defaultdict
from collections.abc import Mapping

from evalog.schemas.api.runs import Metrics
from evalog.schemas.lines import LineResult


class Totals:
    """Each score's mean over the rows that have it. A row's trials are averaged first, so all rows weigh the same."""

    def __init__(self, trials: int) -> None:
        self._trials = trials
        # The scores of the rows that still wait for a trial, by the number of the row.
        self._waiting: defaultdict[int, list[Mapping[str, float]]] = defaultdict(list)
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._rows: defaultdict[str, int] = defaultdict(int)

    def add(self, line: LineResult) -> None:
        if self._trials == 1:
            self._add_row(line.scores)
            return
        row = line.number // self._trials
        self._waiting[row].append(line.scores)
        if len(self._waiting[row]) == self._trials:
            self._add_trials(row)

    def metrics(self) -> Metrics:
        for row in list(self._waiting):
            self._add_trials(row)
        return {f"{name}/mean": total / self._rows[name] for name, total in self._sums.items()}

    def _add_trials(self, row: int) -> None:
        values = defaultdict[str, list[float]](list)
        for scores in self._waiting.pop(row):
            for name, value in scores.items():
                values[name].append(value)
        self._add_row({name: sum(each) / len(each) for name, each in values.items()})

    def _add_row(self, scores: Mapping[str, float]) -> None:
        for name, value in scores.items():
            self._sums[name] += value
            self._rows[name] += 1
