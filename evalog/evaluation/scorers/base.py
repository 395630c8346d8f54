"""What every scorer has in common: the row that it judges, and how it is opened and called."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from evalog.models.connections import ConnectionLookup
from evalog.schemas.lines import Direction
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject


class Row(msgspec.Struct, gc=False):
    """What there is to judge. `outputs` is None until the app has answered."""

    inputs: JsonObject
    expectations: JsonObject = {}
    outputs: Any = None
    trace: Trace | None = None
    record_id: str | None = None
    # True when `outputs` came from the app just now, so that None is an answer rather than a gap.
    predicted: bool = False


class Feedback(msgspec.Struct):
    """A score with the reason for it. `name` replaces the scorer's name."""

    value: Any
    rationale: str | None = None
    name: str | None = None


class Scorer:
    """Judges rows. A subclass that holds resources acquires them in `open`."""

    name: str
    direction: Direction
    # False spares reading a trace for each row.
    reads_trace = True

    @contextmanager
    def open(
        self, connections: ConnectionLookup | None, concurrency: int, timeout: float
    ) -> Iterator[Callable[[Row], Any]]:
        """Gives the function that scores a row; up to `concurrency` threads call it at once, for `timeout` s."""
        yield self.score

    def score(self, row: Row) -> Any:
        raise NotImplementedError

    def direction_of(self, score_name: str) -> Direction:
        return self.direction

    def warnings(self) -> list[str]:
        """What a user should know about the scores given since `open`."""
        return []
