"""Reading what the app answered in the runs that are compared."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from evalog.projections.runs.changes import Answers
from evalog.projections.runs.intervals import Integers
from evalog.projections.runs.lines import LineRow, current_lines
from evalog.projections.runs.states import RunState
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.runs import Line
from evalog.schemas.limits import MIB

# A page of changed records ends early once its lines hold this much.
_PAGE_BYTES = 4 * MIB
_MOST_TAGS = 200
_NUMBERED = "number IN {numbers:Array(UInt64)}"
_ANSWER_ROW = np.dtype([("number", "<i8"), ("hash", "<u8"), ("failed", "?")])


class Side(NamedTuple):
    """A run whose scores are compared, and the run that gave the answers. They differ for an evaluation."""

    scored: RunState
    answered: RunState

    @property
    def is_evaluation(self) -> bool:
        return self.scored is not self.answered

    @property
    def runs(self) -> list[RunState]:
        return [self.scored, self.answered] if self.is_evaluation else [self.scored]


def read_answers(database: Database, run: RunState, numbers: Integers) -> Answers:
    """Returns the answers of the lines with these numbers, which must be in order."""
    data = database.raw(
        f"SELECT number, cityHash64(outputs), toUInt8(status = 'failed') FROM {current_lines(run)}",
        {},
        "RowBinary",
    )
    rows, found = np.frombuffer(data, _ANSWER_ROW), np.zeros(len(numbers), _ANSWER_ROW)
    _, wanted, given = np.intersect1d(numbers, rows["number"], assume_unique=True, return_indices=True)
    found[wanted] = rows[given]
    return Answers(found["hash"], found["failed"])


def lines_at(database: Database, run: RunState, numbers: Sequence[int]) -> dict[int, Line]:
    rows = database.select(LineRow, f"FROM {current_lines(run, _NUMBERED)}", {"numbers": list(numbers)})
    return {row.number: row.line() for row in rows}


def how_many_fit(database: Database, sides: Sequence[Side], numbers: Sequence[Sequence[int]]) -> int:
    """How many of the records make a page, given each record's line on each side. One always fits."""
    totals = [0] * len(numbers)
    for at, side in enumerate(sides):
        for run in side.runs:
            rows = database.query(
                f"""SELECT number, length(inputs) + length(outputs) + length(error) + length(details)
                    FROM {current_lines(run, _NUMBERED)}""",
                {"numbers": [each[at] for each in numbers]},
            )
            sizes = {row[0]: row[1] for row in rows}
            totals = [total + sizes.get(each[at], 0) for total, each in zip(totals, numbers, strict=True)]
    return max(1, sum(total <= _PAGE_BYTES for total in accumulate(totals)))


def tag_keys(database: Database, run: RunState) -> list[str]:
    keys = "arrayJoin(JSONExtractKeys(details, 'data', 'tags'))"
    rows = database.query(
        f"SELECT DISTINCT {keys} AS key FROM {current_lines(run)} ORDER BY key LIMIT {_MOST_TAGS}"
    )
    return [key for (key,) in rows]
