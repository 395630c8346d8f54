"""Column mapping: decides what each line of a batch run receives, before any line runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evalog.evaluation.batch.cases import base_case
from evalog.evaluation.batch.joining import Pairing, join
from evalog.evaluation.batch.sources import (
    LINE_NUMBER,
    Base,
    Data,
    DatasetRecords,
    FileRows,
    data_columns,
    output_columns,
    received_columns,
)
from evalog.evaluation.roles import is_ground_truth
from evalog.flows.loading.flow import GALLERY_PREFIX, Flow
from evalog.flows.loading.graph import reference_text
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult, LineStatus
from evalog.schemas.sequences import listed
from evalog.schemas.values import JsonObject
from evalog.user_code.coercion import coerce

_SOURCES = ("data", "run.inputs", "run.outputs")


class PlannedLine(NamedTuple):
    number: int
    inputs: JsonObject
    data: JsonObject
    record_id: str | None = None
    # The status and the reason, for a line that cannot run.
    verdict: tuple[LineStatus, str] | None = None
    base_case: str | None = None


class _Column(NamedTuple):
    source: str
    name: str
    is_expectation: bool

    def __str__(self) -> str:
        return f"${{{self.source}.{self.name}}}" if self.name else f"${{{self.source}}}"


class RunPlan:
    """The lines of a run, in order. Building it reads each source once and refuses what cannot work.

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
        self._flow = flow
        # Other flows get null as the text "None", as they do in prompt flow.
        self._reads_null_as_missing = flow.name.startswith(GALLERY_PREFIX)
        self._base = None if base is None else Base(base)
        self._data = None if data is None else Data(data)
        self._available: dict[str, set[str]] = {}
        if self._base:
            columns = (self._base.data_columns, self._base.input_columns, self._base.output_columns)
            self._available = dict(zip(_SOURCES, columns, strict=True))
        if self._data:
            self._available["data"] = self._data.columns

        mapping = dict(column_mapping or {})
        # Inputs that nothing feeds, so that every line gets the default.
        self.defaulted: list[str] = []
        # Keys of the mapping that are not inputs of the flow.
        self.ignored = [name for name in mapping if name not in flow.definition.inputs]
        self._columns: dict[str, _Column] = {}
        self._literals: JsonObject = {}
        self._bind_inputs(mapping)

        # Base lines with no data row, which are skipped, and data rows with no base line.
        self.unmatched_base = self.unmatched_data = 0
        self._pairing = Pairing({})
        self._numbers = list(self._base.lines if self._base else self._data.rows if self._data else ())
        if self._base and self._data:
            self._pairing = join(self._base, self._data, listed(join_on))
            self.unmatched_base = len(self._base.lines) - len(self._pairing.rows)
            self.unmatched_data = len(self._data.rows) - len(set(self._pairing.rows.values()))

    @property
    def column_mapping(self) -> JsonObject:
        """The mapping in force, with the inputs that were matched by name."""
        return {name: str(column) for name, column in self._columns.items()} | self._literals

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

    def _bind_inputs(self, mapping: JsonObject) -> None:
        if mapping and not any(map(reference_text, mapping.values())):
            raise InvalidInputError(
                "the column mapping has only literals; map an input to ${data.…} or ${run.…}"
            )
        for name, declared in self._flow.definition.inputs.items():
            if (text := reference_text(mapping.get(name))) is not None:
                self._columns[name] = self._find_column(name, text)
            elif name in mapping:
                self._literals[name] = mapping[name]
                if mapping[name] is not None or not declared.optional:
                    coerce(mapping[name], declared.type, name)
            elif name == LINE_NUMBER:
                continue
            elif declared.default is not None:
                coerce(declared.default, declared.type, name)
                self.defaulted.append(name)
            elif name in self._available["data"] or not declared.optional:
                self._columns[name] = self._find_column(name, f"data.{name}")

    def _find_column(self, input_name: str, text: str) -> _Column:
        where = f"input {input_name!r} reads ${{{text}}}, but"
        source = next((each for each in _SOURCES if f"{text}.".startswith(f"{each}.")), None)
        if source is None:
            raise InvalidInputError(f"{where} a reference starts with one of {', '.join(_SOURCES)}")
        if source not in self._available:
            raise InvalidInputError(f"{where} there is no base run")
        name, columns = text[len(source) + 1 :], self._available[source]
        if name not in columns:
            known = ", ".join(sorted(filter(None, map(str, columns)))[:40]) or "none"
            raise InvalidInputError(f"{where} there is no such column; the columns of {source} are {known}")
        is_expectation = f"expectations.{name}" in columns
        if is_expectation and f"inputs.{name}" in columns:
            raise InvalidInputError(
                f"{where} that is both an input and an expectation; "
                f"write ${{{source}.inputs.{name}}} or ${{{source}.expectations.{name}}}"
            )
        return _Column(source, name, is_expectation or name.startswith("expectations."))

    def _plan_line(self, number: int) -> PlannedLine:
        base = self._base.lines[number] if self._base else None
        if base and self._data and number not in self._pairing.rows:
            edited = number in self._pairing.edited
            reason = (
                "its record's inputs have changed since the base run" if edited else "no data row matches it"
            )
            return PlannedLine(number, {}, base.data, base.record_id, ("skipped", reason), base.base_case)
        row, record_id = self._data.rows[self._pairing.rows.get(number, number)] if self._data else ({}, None)
        if base:
            # The base's id comes first, because the line judges that record's answer.
            row, record_id = row if self._data else base.data, base.record_id or record_id
        asked = (base_case(base, row) if self._data else base.base_case) if base else None
        line = PlannedLine(number, {}, row, record_id, None, asked)
        if base and base.status != "completed":
            reason = "failed" if base.status == "failed" else "was skipped"
            return line._replace(verdict=("skipped", f"its line in the base run {reason}"))
        sources = {"data": data_columns(row)}
        if base:
            sources |= {"run.inputs": received_columns(base), "run.outputs": output_columns(base)}
        given = dict(self._literals)
        lacking = []
        for name, column in self._columns.items():
            if column.name in sources[column.source]:
                given[name] = sources[column.source][column.name]
            elif not self._flow.definition.inputs[name].optional:
                lacking.append(column)
        if self._reads_null_as_missing and (unknown := self._settle_nulls(given)):
            return line._replace(inputs=given, verdict=("skipped", f"its {unknown} is null"))
        if lacking:
            status: LineStatus = "skipped" if any(each.is_expectation for each in lacking) else "failed"
            return line._replace(
                inputs=given, verdict=(status, f"the line has no {', '.join(map(str, lacking))}")
            )
        try:
            return PlannedLine(
                number, self._flow.prepare_inputs({LINE_NUMBER: number} | given), row, record_id, None, asked
            )
        except InvalidInputError as error:
            return line._replace(inputs=given, verdict=("failed", str(error)))

    def _settle_nulls(self, given: JsonObject) -> str | None:
        """Makes null text empty, and returns the name of a ground truth that is null, if one is."""
        for name, value in given.items():
            declared = self._flow.definition.inputs[name]
            if value is None and not declared.optional:
                if is_ground_truth(name):
                    return name
                if declared.type == "string":
                    given[name] = ""
        return None
