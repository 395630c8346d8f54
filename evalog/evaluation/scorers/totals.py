"""The metrics of a run of scorers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from evalog.schemas.api.runs import Metrics
from evalog.schemas.lines import LineResult

# A scorer that gives more is returning free text, which must not stay in a run's metrics.
_MOST_CATEGORIES = 50


class Totals:
    """Each score's mean, and the number of lines in each category.

    A mean is over the rows that have the score. A row's trials are averaged first, so all rows weigh the same.
    """

    def __init__(self, trials: int) -> None:
        self._trials = trials
        # The scores of the rows that still wait for a trial, by the number of the row.
        self._waiting: defaultdict[int, list[Mapping[str, float]]] = defaultdict(list)
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._rows: defaultdict[str, int] = defaultdict(int)
        self._categories: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, line: LineResult) -> None:
        for name, category in line.categories.items():
            self._categories[name][category] += 1
        if self._trials == 1:
            self._add_row(line.scores)
            return
        row = line.number // self._trials
        self._waiting[row].append(line.scores)
        if len(self._waiting[row]) == self._trials:
            self._add_trials(row)

    def withdraw(self, name: str, category: str) -> None:
        self._categories[name][category] -= 1

    def metrics(self) -> Metrics:
        for row in list(self._waiting):
            self._add_trials(row)
        metrics: Metrics = {f"{name}/mean": total / self._rows[name] for name, total in self._sums.items()}
        for name, counts in self._categories.items():
            if len(counts := +counts) <= _MOST_CATEGORIES:
                metrics |= {f"{name}/{category}/count": counts[category] for category in sorted(counts)}
        return metrics

    def warnings(self) -> Iterator[str]:
        for name, counts in self._categories.items():
            if (found := len(+counts)) > _MOST_CATEGORIES:
                yield f"{name} has {found} categories, and the metrics count none if there are over {_MOST_CATEGORIES}"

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
