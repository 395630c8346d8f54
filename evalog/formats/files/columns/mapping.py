"""Decides where each column of a flat file goes in a record, and puts it there."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evalog.formats.files.columns.lists import LIST_READERS, read_structure
from evalog.formats.files.columns.names import KEY_ORDER, RECORD_ID, key_from_heading, normal_name, split_name
from evalog.formats.files.source import RowSource
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.records import CONTENT_FIELDS, LINEAGE_FIELDS, RESERVED_EXPECTATIONS
from evalog.schemas.sequences import listed
from evalog.schemas.values import JsonObject

IGNORED = "ignored"
_LABELS = {"answer", "label", "category", "ground_truth", "groundtruth", "expected", *RESERVED_EXPECTATIONS}


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that the user named for each field.

    If a field has none, its columns are chosen by their names.
    """

    inputs: Sequence[str] = ()
    expectations: Sequence[str] = ()
    tags: Sequence[str] = ()
    ignored: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.inputs or self.expectations or self.tags or self.ignored)


class _Target(NamedTuple):
    field: str
    key: str | None = None
    """None when the column holds the whole field."""
    read_text: Callable[[str], Any] | None = None

    def __str__(self) -> str:
        return self.field if self.key is None else f"{self.field}.{self.key}"


class ColumnMapper:
    def __init__(self, source: RowSource, choice: ColumnChoice) -> None:
        self.mapping: dict[str, str] = {}
        self._source = source
        self._choice = choice
        self._targets: dict[str, _Target] = {}
        self._column_of: dict[str, str] = {}
        self._names = self._tidy_names()
        self._chosen = self._match_choice()
        # Columns named "source" and "tags" are the record's own fields only in an export or beside "inputs". In
        # other files they are ordinary columns.
        self._names_fields = source.exported or any(
            name.partition(".")[0] == "inputs" for name in self._names.values()
        )
        for column in source.columns:
            self._add(column)
        has_inputs = any(target.field == "inputs" for target in self._targets.values())
        if source.has_header and not has_inputs and not source.exported:
            raise source.file.error(
                f"none of the columns ({_quoted(source.columns)}) is an input; name the inputs with --inputs"
            )

    def build(self, line: int, row: JsonObject) -> JsonObject:
        record: JsonObject = {}
        skip_empty = self._source.hand_typed
        for column, value in row.items():
            field, key, read_text = self._targets.get(column) or self._add(column)
            if field == IGNORED or (skip_empty and value == ""):
                continue
            try:
                if read_text and isinstance(value, str):
                    value = read_text(value)
                if key is None:
                    _set_whole(record, field, value, column in self._chosen)
                elif field not in record:
                    record[field] = {key: value}
                elif isinstance(record[field], dict):
                    record[field][key] = value
                else:
                    raise InvalidInputError(f"{field} must be an object, as this column is part of it")
            except InvalidInputError as error:
                raise self._source.file.error(error, line, column) from None
        return record

    def column_for(self, path: str) -> str | None:
        """The column that the value at a path, such as `inputs.messages[0]`, came from."""
        for target in sorted(self._column_of, key=len, reverse=True):
            if path == target or path.startswith((f"{target}.", f"{target}[")):
                return self._column_of[target]
        inside = [column for target, column in self._column_of.items() if target.startswith(f"{path}.")]
        return inside[0] if len(inside) == 1 else None

    def check_chosen_were_seen(self) -> None:
        """Raises if no row had a column that the user named. Without a header, that is known only at the end."""
        for column in self._chosen:
            if self._targets and column not in self._targets:
                raise self._no_such_column(column, list(self._targets))

    def _tidy_names(self) -> dict[str, str]:
        columns = self._source.columns
        if not (self._source.hand_typed or self._source.exported):
            return {column: column for column in columns}
        tidied = {column: key_from_heading(column) for column in columns}
        uses = Counter(tidied.values())
        return {column: name if uses[name] == 1 else column for column, name in tidied.items()}

    def _match_choice(self) -> dict[str, str]:
        chosen: dict[str, str] = {}
        columns = self._source.columns
        for field in ("inputs", "expectations", "tags", IGNORED):
            for name in listed(getattr(self._choice, field)):
                alike = (
                    [name] if name in columns else [c for c in columns if normal_name(c) == normal_name(name)]
                )
                if len(alike) != 1 and self._source.has_header:
                    raise self._no_such_column(name, columns)
                column = alike[0] if len(alike) == 1 else name
                if chosen.setdefault(column, field) != field:
                    raise self._source.file.error(
                        f"column {column!r} is named for {chosen[column]} and for {field}"
                    )
        return chosen

    def _no_such_column(self, name: str, columns: list[str]) -> InvalidInputError:
        return self._source.file.error(f"there is no column {name!r}; the columns are {_quoted(columns)}")

    def _add(self, column: str) -> _Target:
        field, key = self._place(column)
        if (
            field == "expectations"
            and key
            and self._source.hand_typed
            and normal_name(key) in RESERVED_EXPECTATIONS
        ):
            key = normal_name(key)
        target = _Target(field, key, self._text_reader(field, key))
        if field not in (IGNORED, KEY_ORDER):
            other = self._column_of.setdefault(str(target), column)
            if other != column:
                raise self._source.file.error(f"columns {other!r} and {column!r} would both be {target}")
        self._targets[column] = target
        if field != KEY_ORDER:
            self.mapping[column] = str(target)
        return target

    def _place(self, column: str) -> tuple[str, str | None]:
        name = self._names.get(column, column)
        spelled_out = split_name(name)
        if field := self._chosen.get(column):
            return field, None if field in (name, IGNORED) else spelled_out[1] if spelled_out else name
        if spelled_out:
            return spelled_out
        if name in (RECORD_ID, "inputs", "expectations", "outputs"):
            return name, None
        if self._names_fields and name in ("tags", "source", *LINEAGE_FIELDS):
            return IGNORED if name in LINEAGE_FIELDS else name, None
        if self._source.exported and name == KEY_ORDER:
            return name, None
        if not self._choice.expectations and (
            normal_name(name) in _LABELS or normal_name(name).startswith("expected_")
        ):
            return "expectations", name
        if self._choice.inputs:
            return IGNORED, None
        if self._source.exported:
            # Guessing that the column is an input would turn a reviewer's notes into part of every record's
            # inputs.
            raise self._source.file.error(
                f"column {column!r} was added to an exported sheet; "
                f"rename it inputs.{name}, expectations.{name} or tags.{name}, or delete it"
            )
        return "inputs", name

    def _text_reader(self, field: str, key: str | None) -> Callable[[str], Any] | None:
        if key is None:
            return None if field in ("outputs", RECORD_ID) else read_structure
        if field != "expectations":
            return None
        # Guidelines may be either text or a list. Text is parsed as a list only if a person typed it, since other
        # formats can hold a real list.
        return read_structure if key == "guidelines" and self._source.hand_typed else LIST_READERS.get(key)


def _set_whole(record: JsonObject, field: str, value: Any, chosen: bool) -> None:
    if value is None:
        return
    if field == RECORD_ID and type(value) is int:
        value = str(value)
    elif field in CONTENT_FIELDS and field != "outputs" and not isinstance(value, dict):
        if not chosen:
            raise InvalidInputError(
                f"{field} must be a JSON object; to keep the cell as one value, pass --{field} {field}",
                field=field,
            )
        value = {field: value}
    if field not in record:
        record[field] = value
    elif isinstance(value, dict):
        record[field] = {**value, **record[field]}
    else:
        raise InvalidInputError(f"{field} must be an object, as other columns are part of it")


def _quoted(columns: list[str]) -> str:
    return ", ".join(repr(column[:60]) for column in columns[:30]) + (", …" if len(columns) > 30 else "")
