"""What every scorer has in common: the row that it judges, and how it is opened and called."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from evalog.models.connections import ConnectionLookup
from evalog.schemas.lines import Direction
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject
from evalog.user_code.fingerprints import fingerprint


class Row(msgspec.Struct, gc=False):
    """One case for the scorers to judge. `outputs` is None until the app has answered."""

    inputs: JsonObject
    expectations: JsonObject = {}
    outputs: Any = None
    trace: Trace | None = None
    record_id: str | None = None
    # True when `outputs` came from the app just now, so that None is an answer rather than a gap.
    predicted: bool = False
    # The trace that a row without a record says it was made from, even if `trace` has not been read.
    source_trace_id: str | None = None
    tags: JsonObject = {}


class Feedback(msgspec.Struct):
    """A score with the reason for it. `name` replaces the scorer's name."""

    value: Any
    rationale: str | None = None
    name: str | None = None


class Category(str):
    """Text that is a category even if it looks like a grade or a number, such as Category("yes")."""

    __slots__ = ()


class Scorer:
    """Base class of scorers. A subclass overrides `score`, or `open` if it has resources to acquire."""

    name: str
    direction: Direction
    # Set this to False if the scorer never looks at `row.trace`, which saves reading a trace for each row.
    reads_trace = True

    @contextmanager
    def open(
        self, connections: ConnectionLookup | None, concurrency: int, timeout: float
    ) -> Iterator[Callable[[Row], Any]]:
        """Gives the function that scores a row, for the length of one run.

        Up to `concurrency` threads call that function at once, and a row may take `timeout` seconds.
        """
        yield self.score

    def score(self, row: Row) -> Any:
        """Judges one row. It may return anything that a function marked with `@scorer` may."""
        raise NotImplementedError

    def direction_of(self, score_name: str) -> Direction:
        """Says whether higher or lower is better in one of this scorer's scores."""
        return self.direction

    def fingerprint(self) -> str:
        """Returns a hash of the scorer's code and settings. The gate fails if it differs from the baseline's."""
        return fingerprint(self)

    def warnings(self) -> list[str]:
        """Returns what a user should know about the scores given since `open`."""
        return []
