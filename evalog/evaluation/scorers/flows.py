"""Flows as scorers, and the choice of the gallery's flows as the default scorers."""

import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evalog.evaluation.binding import Binder
from evalog.evaluation.flow_lines import run_flow_line
from evalog.evaluation.scorers.base import Feedback, Row, Scorer
from evalog.evaluation.scorers.row_inputs import RowFields
from evalog.evaluation.scores import directed_output, flow_scores
from evalog.flows.execution.pool import FlowPool
from evalog.flows.loading.flow import GALLERY_PREFIX, load_flow
from evalog.flows.tools import SkipRow
from evalog.models.connections import ConnectionLookup
from evalog.schemas.errors import EvalogError, InvalidInputError
from evalog.schemas.lines import Direction
from evalog.user_code.fingerprints import fingerprint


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
        self._model = model
        self._binder = Binder(self.flow, RowFields(), {})

    def fingerprint(self) -> str:
        """Returns a hash of the flow's files and the scorer's options. A connection's name is not among them."""
        return fingerprint(self.flow.snapshot().digest, self.flow.variant, self._model, self._inputs)

    def warnings(self) -> list[str]:
        """Returns a warning for each default that was used, and for each name that `inputs` gave in vain."""
        return [
            f"the scorer {self.name!r} used the default of its input {name!r}, which rows lack"
            for name in sorted(self._binder.defaults)
        ] + [
            f"the scorer {self.name!r} was given {name!r}, which is not an input of its flow"
            for name in list(self._binder.ignored)
        ]

    def direction_of(self, score_name: str) -> Direction:
        """Returns the direction that the flow states for the output behind a score."""
        output = directed_output(score_name.removeprefix(f"{self.name}."), self._directions)
        return self._directions[output] if output else self.direction

    @contextmanager
    def open(
        self, connections: ConnectionLookup | None, concurrency: int, timeout: float
    ) -> Iterator[Callable[[Row], Any]]:
        """Starts the flow's workers, and gives the function that scores a row with them."""
        # A new binder has forgotten the warnings of any earlier run.
        self._binder = Binder(self.flow, RowFields(), {})
        with FlowPool(self.flow, connections=connections, concurrency=concurrency, timeout=timeout) as pool:
            yield functools.partial(self._score_with, pool)

    def _score_with(self, pool: FlowPool, row: Row) -> list[Feedback]:
        line, _ = run_flow_line(
            pool, self._binder.bind(row, dict(self._inputs(row)) if self._inputs else None)
        )
        if line.status != "completed":
            raise (SkipRow if line.status == "skipped" else EvalogError)(line.error or "")
        return [
            Feedback(value, rationale=rationale, name=self._score_name(name))
            for name, value, rationale in flow_scores(line, self._directions)
        ]

    def _score_name(self, name: str) -> str:
        if len(self._directions) == 1:
            # The scorer's name replaces that of its one output, also in the names of an object's members.
            [output] = self._directions
            return self.name + name.removeprefix(output)
        return f"{self.name}.{name}" if self._renamed else name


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
    """Returns the gallery's scorers for data that has these expectations.

    Judges, which call a model, are among them only if `connection` is given.
    """
    names = [name for name, needs in _DEFAULTS.items() if needs.intersection(expectations)] or ["relevance"]
    scorers = [FlowScorer(GALLERY_PREFIX + name, connection=connection, model=model) for name in names]
    usable: list[Scorer] = [each for each in scorers if connection or not each.flow.calls_model]
    if not usable:
        raise InvalidInputError(
            f"the default for this data is a judge ({', '.join(names)}); name a connection, or pass scorers"
        )
    return usable
