"""Flows as scorers, the gallery's above all."""

import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evalog.evaluation.roles import is_judged
from evalog.evaluation.scorers.base import Feedback, Row, Scorer
from evalog.evaluation.scorers.row_inputs import find_input
from evalog.evaluation.scores import nan_outputs
from evalog.flows.execution.pool import FlowPool
from evalog.flows.loading.flow import GALLERY_PREFIX, load_flow
from evalog.flows.tools import SkipRow
from evalog.models.connections import ConnectionLookup
from evalog.schemas.errors import EvalogError, InvalidInputError
from evalog.schemas.lines import Direction


class FlowScorer(Scorer):
    """Scores each row with one line of a flow. Its aggregation nodes do not run.

    The flow's inputs are found in the row by name, except those that `inputs(row)` returns.
    Its scores are the outputs that state a direction or, if none does, every numeric output.
    """

    def __init__(
        self,
        flow: str | Path,
        *,
        connection: str | None = None,
        model: str | None = None,
        name: str | None = None,
        variant: str | None = None,
        inputs: Callable[[Row], Mapping[str, Any]] | None = None,
    ) -> None:
        self.flow = load_flow(flow, variant).with_connection(connection, model)
        self.name = name or self.flow.name.removeprefix(GALLERY_PREFIX)
        self._directions = self.flow.directions
        self.direction = next(iter(self._directions.values()), "higher")
        self._renamed = name is not None
        self._inputs = inputs
        self._defaulted: set[str] = set()

    def warnings(self) -> list[str]:
        return [
            f"the scorer {self.name!r} used the default of its input {name!r}, which rows lack"
            for name in sorted(self._defaulted)
        ]

    def direction_of(self, score_name: str) -> Direction:
        return self._directions.get(score_name.removeprefix(f"{self.name}."), self.direction)

    @contextmanager
    def open(
        self, connections: ConnectionLookup | None, concurrency: int, timeout: float
    ) -> Iterator[Callable[[Row], Any]]:
        self._defaulted.clear()
        with FlowPool(self.flow, connections=connections, concurrency=concurrency, timeout=timeout) as pool:
            yield functools.partial(self._score_with, pool)

    def _score_with(self, pool: FlowPool, row: Row) -> list[Feedback]:
        given = dict(self._inputs(row)) if self._inputs else {}
        for name, declared in self.flow.definition.inputs.items():
            if name in given:
                continue
            try:
                given[name] = find_input(name, row)
            except SkipRow:
                if declared.default is not None and not is_judged(name):
                    self._defaulted.add(name)
                elif declared.optional:
                    given[name] = None
                else:
                    raise
        line = pool.run_line(given)
        if line.status != "completed":
            raise (SkipRow if line.status == "skipped" else EvalogError)(line.error or "")
        scores = {name: line.scores[name] for name in self._directions or line.scores if name in line.scores}
        if nans := [name for name in nan_outputs(line) if name in self._directions or not scores]:
            raise EvalogError(f"{nans[0]} is NaN, which is not a score")
        return [
            Feedback(
                value, line.notes[name].rationale if name in line.notes else None, self._score_name(name)
            )
            for name, value in scores.items()
        ]

    def _score_name(self, output: str) -> str:
        if len(self._directions) == 1:
            return self.name
        return f"{self.name}.{output}" if self._renamed else output


# Each gallery flow of the default set, with the expectations of which it needs at least one.
_DEFAULTS = {
    "correctness": {"expected_facts", "expected_response"},
    "guidelines": {"guidelines"},
    "f1_score": {"expected_response"},
    "document_recall": {"expected_retrieved_context"},
}


def default_scorers(
    expectations: Collection[str], *, connection: str | None = None, model: str | None = None
) -> list[Scorer]:
    """The gallery's scorers for data that has these expectations; judges only given a connection."""
    names = [name for name, needs in _DEFAULTS.items() if needs.intersection(expectations)] or ["relevance"]
    scorers = [FlowScorer(GALLERY_PREFIX + name, connection=connection, model=model) for name in names]
    usable: list[Scorer] = [each for each in scorers if connection or not each.flow.calls_model]
    if not usable:
        raise InvalidInputError(
            f"the default for this data is a judge ({', '.join(names)}); name a connection, or pass scorers"
        )
    return usable
