"""Decides which lines a batch run has and what each of them receives, before any line runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from evalog.evaluation.batch.cases import base_case
from evalog.evaluation.batch.columns import NUMBER_FIELD, Columns, line_columns
from evalog.evaluation.batch.joining import Pairing, join
from evalog.evaluation.batch.sources import LINE_NUMBER, Base, Data, DatasetRecords, FileRows
from evalog.evaluation.binding import Binder, Binding, Verdict
from evalog.flows.graph import reference_text
from evalog.flows.loading.flow import Flow
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.schemas.sequences import listed
from evalog.schemas.values import JsonObject


class PlannedLine(msgspec.Struct, gc=False):
    number: int
    binding: Binding
    # These are copied to the line's result.
    data: JsonObject
    record_id: str | None = None
    base_case: str | None = None
    trial: int = 0

    @property
    def inputs(self) -> JsonObject:
        return self.binding.inputs

    @property
    def verdict(self) -> Verdict | None:
        return self.binding.verdict


class RunPlan:
    """The lines of a run, in order. Building it reads each source once, and raises if the run cannot work.

    With `base` and no `data`, "${data.x}" reads the rows that the base run received.
    """

    def __init__(
        self,
        flow: Flow,
        data: DatasetRecords | FileRows | None = None,
        *,
        base: Iterable[LineResult] | None = None,
        column_mapping: Mapping[str, Any] | None = None,
        join_on: str | Sequence[str] | None = None,
    ) -> None:
        if data is None and base is None:
            raise InvalidInputError("a run needs data, a base run or both")
        if join_on and (data is None or base is None):
            raise InvalidInputError("join_on pairs data with a base run, so it needs both")
        self._base = None if base is None else Base(base)
        self._data = None if data is None else Data(data)

        mapping = dict(column_mapping or {})
        if mapping and not any(map(reference_text, mapping.values())):
            raise InvalidInputError(
                "the column mapping has only literals; map an input to ${data.…} or ${run.…}"
            )
        if LINE_NUMBER in flow.definition.inputs:
            mapping.setdefault(LINE_NUMBER, NUMBER_FIELD)
        self._binder = Binder(flow, Columns(self._data, self._base), mapping)
        # The inputs that are not mapped, and so have their default on every line.
        self.defaulted = list(self._binder.defaults)
        # The keys of the mapping that are not inputs of the flow.
        self.ignored = list(self._binder.ignored)

        # How many base lines have no data row, and so are skipped, and how many data rows have no base line.
        self.unmatched_base = self.unmatched_data = 0
        self._pairing = Pairing({})
        self._numbers = list(self._base.lines if self._base else self._data.rows if self._data else ())
        if self._base and self._data:
            self._pairing = join(self._base, self._data, listed(join_on))
            self.unmatched_base = len(self._base.lines) - len(self._pairing.rows)
            self.unmatched_data = len(self._data.rows) - len(set(self._pairing.rows.values()))

    @property
    def records(self) -> int:
        """How many records or rows the lines are of. A record's trials in the base run have consecutive numbers."""
        trials = self._base.trials if self._base else 1
        return len({number // trials for number in self._numbers})

    @property
    def column_mapping(self) -> JsonObject:
        """The mapping in force, with the inputs that were matched by name."""
        return self._binder.mapping

    @property
    def warnings(self) -> list[str]:
        """What a user should be told before trusting the run's metrics."""
        warnings = [
            f"input {name!r} is not mapped, so every line gets its default" for name in self.defaulted
        ]
        warnings += [
            f"the mapping names {name!r}, which is not an input of the flow" for name in self.ignored
        ]
        if self.unmatched_base:
            warnings.append(f"lines of the base run that match no data row: {self.unmatched_base}")
        if edited := len(self._pairing.edited):
            warnings.append(f"of those, records whose inputs have changed since the base run: {edited}")
        if self._pairing.by_position and self._base and self._base.holds_records:
            warnings.append(
                "the data is paired with the base run's records by position, which is wrong once records "
                "have been added or deleted; name a column that they share with join_on"
            )
        if self.unmatched_data:
            warnings.append(f"data rows that match no line of the base run: {self.unmatched_data}")
        return warnings

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[PlannedLine]:
        return map(self._plan_line, self._numbers)

    def _plan_line(self, number: int) -> PlannedLine:
        if self._base is None:
            assert self._data
            row, record_id = self._data.rows[number]
            return PlannedLine(
                number, self._binder.bind(line_columns(number, row)), data=row, record_id=record_id
            )
        base = self._base.lines[number]
        row, record_id, case, reason = base.data, base.record_id, base.base_case, None
        if self._data and number in self._pairing.rows:
            row, row_id = self._data.rows[self._pairing.rows[number]]
            # The base line's record id comes first, because this line judges the answer to that record.
            record_id, case = record_id or row_id, base_case(base, row)
        elif number in self._pairing.edited:
            reason = "its record's inputs have changed since the base run"
        elif self._data:
            reason = "no data row matches it"
        if not reason and base.status != "completed":
            reason = f"its line in the base run {'failed' if base.status == 'failed' else 'was skipped'}"
        skipped = Binding({}, ("skipped", reason)) if reason else None
        binding = skipped or self._binder.bind(line_columns(number, row, base))
        return PlannedLine(number, binding, data=row, record_id=record_id, base_case=case, trial=base.trial)
