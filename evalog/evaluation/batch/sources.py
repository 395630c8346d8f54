"""What a batch run reads: dataset records, file rows and a base run's lines, each as named columns."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from evalog.evaluation.spool import Spool
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.schemas.records import Record, RecordInput
from evalog.schemas.values import JsonObject

LINE_NUMBER = "line_number"

_RECORD_FIELDS = frozenset(RecordInput.__struct_fields__)


class DatasetRecords(NamedTuple):
    records: Iterable[Record]


class FileRows(NamedTuple):
    rows: Iterable[JsonObject]


def is_record(row: JsonObject) -> bool:
    """Returns True for a dataset's record, and for a row of a file that was exported from one."""
    return isinstance(row.get("inputs"), dict) and row.keys() <= _RECORD_FIELDS


def data_columns(row: JsonObject) -> JsonObject:
    """Returns everything that "${data.NAME}" can read from a row, keyed by NAME."""
    if not is_record(row):
        return row
    # A null expectation says that the ground truth is not known yet.
    expectations = {key: value for key, value in _section(row, "expectations").items() if value is not None}
    columns = row | expectations | row["inputs"]
    for name, section in (
        ("inputs", row["inputs"]),
        ("expectations", expectations),
        ("outputs", _section(row, "outputs")),
        ("tags", _section(row, "tags")),
    ):
        for key, value in section.items():
            columns[f"{name}.{key}"] = value
    return dict(columns)


def _section(row: JsonObject, name: str) -> JsonObject:
    return section if isinstance(section := row.get(name), dict) else {}


def received_columns(line: LineResult) -> JsonObject:
    """Returns what "${run.inputs.NAME}" reads: the base line's data column, or else its flow input."""
    return line.inputs | data_columns(line.data)


def output_columns(line: LineResult) -> JsonObject:
    """Returns what "${run.outputs.NAME}" reads. The whole output is under the empty name."""
    return {"": line.outputs} | (line.outputs if isinstance(line.outputs, dict) else {})


class Data:
    """Reads a dataset or a file once, and keeps each row with its record id under its line number."""

    def __init__(self, source: DatasetRecords | FileRows) -> None:
        self.rows: Spool[tuple[JsonObject, str | None]] = Spool()
        self.columns: set[str] = set()
        self.is_dataset = isinstance(source, DatasetRecords)
        self.holds_records = True
        # False if the rows have a line_number column of their own.
        self.by_position = True
        if isinstance(source, DatasetRecords):
            for number, record in enumerate(source.records):
                self._keep(number, _record_row(record), record.dataset_record_id)
        else:
            self._read_file(source.rows)
        if not self.rows:
            raise InvalidInputError("the data has no rows")

    def _keep(self, number: int, row: JsonObject, record_id: str | None) -> None:
        self.rows[number] = (row, record_id)
        self.columns.update(data_columns(row))

    def _read_file(self, rows: Iterable[JsonObject]) -> None:
        for position, row in enumerate(rows):
            if not isinstance(row, dict):
                raise InvalidInputError(f"row {position + 1} is a {type(row).__name__}, not an object")
            if position == 0:
                self.by_position = LINE_NUMBER not in row
            if self.by_position == (LINE_NUMBER in row):
                raise InvalidInputError(f"row {position + 1}: every row or none must have a {LINE_NUMBER}")
            number = position if self.by_position else _line_number(row[LINE_NUMBER], position)
            if number in self.rows:
                raise InvalidInputError(f"row {position + 1}: two rows have {LINE_NUMBER} {number}")
            self.holds_records = self.holds_records and is_record(row)
            self._keep(number, row, row.get("dataset_record_id") if is_record(row) else None)


def _record_row(record: Record) -> JsonObject:
    row = {"inputs": record.inputs, "expectations": record.expectations}
    if record.outputs is not None:
        row["outputs"] = record.outputs
    if record.tags:
        row["tags"] = record.tags
    return row


def _line_number(value: Any, position: int) -> int:
    text = str(value).strip().removesuffix(".0")
    if not (text.isdecimal() and len(text) < 19):
        raise InvalidInputError(f"row {position + 1}: {LINE_NUMBER} must be a whole number, not {value!r}")
    return int(text)


class Base:
    """Reads a base run's lines once, and keeps them by number."""

    def __init__(self, lines: Iterable[LineResult]) -> None:
        self.lines: Spool[LineResult] = Spool()
        self.data_columns: set[str] = set()
        self.input_columns: set[str] = set()
        self.output_columns: set[str] = set()
        self.holds_records = True
        self.trials = 1
        for line in lines:
            self.trials = max(self.trials, line.trial + 1)
            self.lines[line.number] = line
            self.data_columns.update(data_columns(line.data))
            self.input_columns.update(line.inputs)
            self.holds_records = self.holds_records and is_record(line.data)
            if line.status == "completed":
                self.output_columns.update(output_columns(line))
        if not self.output_columns:
            raise InvalidInputError("the base run has no completed line, so there is nothing to evaluate")
        self.input_columns |= self.data_columns
        self.by_position = LINE_NUMBER not in self.data_columns and max(self.lines) == len(self.lines) - 1
