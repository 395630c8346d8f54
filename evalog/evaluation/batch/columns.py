"""The columns that a batch run's mapping can read: those of its data, and those of its base run."""

from collections.abc import Sequence

from evalog.evaluation.batch.sources import Base, Data, data_columns, output_columns, received_columns
from evalog.evaluation.binding import Field, Missing, Source
from evalog.flows.graph import reference_text
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.schemas.values import JsonObject

# A reference starts with one of these, and goes on with the name of a column.
_PREFIXES = ("data", "run.inputs", "run.outputs")

# One line's values, by prefix and then by column. The line's own number is under "line".
LineColumns = dict[str, JsonObject]

# What an input named line_number reads unless it is mapped.
NUMBER_FIELD: Field[LineColumns] = Field(lambda columns: columns["line"]["number"])


def line_columns(number: int, row: JsonObject, base: LineResult | None = None) -> LineColumns:
    columns = {"line": {"number": number}, "data": data_columns(row)}
    if base:
        columns |= {"run.inputs": received_columns(base), "run.outputs": output_columns(base)}
    return columns


class Columns(Source[LineColumns]):
    """A column exists if any line has it. Without `data`, "${data.x}" reads the rows that `base` received."""

    def __init__(self, data: Data | None, base: Base | None) -> None:
        self._names: dict[str, set[str]] = {}
        if base:
            self._names = {
                "data": base.data_columns,
                "run.inputs": base.input_columns,
                "run.outputs": base.output_columns,
            }
        if data:
            self._names["data"] = data.columns

    def field_at(self, reference: str, input_name: str) -> Field[LineColumns]:
        text = str(reference_text(reference))
        prefix = next((each for each in _PREFIXES if f"{text}.".startswith(f"{each}.")), None)
        if prefix is None:
            raise InvalidInputError(
                _refusal(input_name, text, f"a reference starts with one of {', '.join(_PREFIXES)}")
            )
        if prefix not in self._names:
            raise InvalidInputError(_refusal(input_name, text, "there is no base run"))
        name = text[len(prefix) + 1 :]
        if name not in self._names[prefix]:
            raise InvalidInputError(_refusal(input_name, text, self._no_such_column(prefix)))
        return self._field(prefix, name, input_name)

    def field_named(self, input_name: str) -> Field[LineColumns] | None:
        return self._field("data", input_name, input_name) if input_name in self._names["data"] else None

    def explain_unmapped(self, input_name: str) -> str:
        return _refusal(input_name, f"data.{input_name}", self._no_such_column("data"))

    def explain_missing(self, missing: Sequence[Missing]) -> str:
        return f"the line has no {', '.join(each.description for each in missing)}"

    def _field(self, prefix: str, name: str, input_name: str) -> Field[LineColumns]:
        text = f"{prefix}.{name}" if name else prefix
        is_expectation = f"expectations.{name}" in self._names[prefix]
        if is_expectation and f"inputs.{name}" in self._names[prefix]:
            choices = f"${{{prefix}.inputs.{name}}} or ${{{prefix}.expectations.{name}}}"
            raise InvalidInputError(
                _refusal(input_name, text, f"that is both an input and an expectation; write {choices}")
            )
        reference = f"${{{text}}}"
        # A record without an expectation has not been labelled yet. Any other gap is a fault in the data.
        missing = Missing(reference, skips=is_expectation or name.startswith("expectations."))
        return Field(lambda columns: columns[prefix].get(name, missing), reference)

    def _no_such_column(self, prefix: str) -> str:
        known = ", ".join(sorted(filter(None, map(str, self._names[prefix])))[:40]) or "none"
        return f"there is no such column; the columns of {prefix} are {known}"


def _refusal(input_name: str, text: str, problem: str) -> str:
    return f"input {input_name!r} reads ${{{text}}}, but {problem}"
