"""Settles where each column of a file goes in a record, by the user's choice or by default, and puts it there."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from evalog.formats.files.columns.defaults import DefaultMapping
from evalog.formats.files.columns.lists import LIST_READERS, read_structure
from evalog.formats.files.columns.meanings import Meaning, meaning_of
from evalog.formats.files.columns.names import KEY_ORDER, RECORD_ID, key_from_heading, normal_name, split_name
from evalog.formats.files.columns.targets import (
    EXPECTED_RESPONSE,
    IGNORED,
    ColumnChoice,
    Part,
    Target,
    parse_target,
)
from evalog.formats.files.source import RowSource
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.records import LINEAGE_FIELDS, RESERVED_EXPECTATIONS
from evalog.schemas.sequences import listed
from evalog.schemas.values import JsonObject

_OBJECT_FIELDS = ("inputs", "expectations", "tags")


class _Step(NamedTuple):
    """What is done with each cell of a column."""

    field: str
    key: str | None
    read_text: Callable[[str], Any] | None
    divide: Callable[[Any], Iterable[Part]] | None
    skips_null: bool


class ColumnMapper:
    def __init__(self, source: RowSource, choice: ColumnChoice) -> None:
        self.mapping: dict[str, str] = {}
        self.paths: list[str] = []
        """The main place of each column."""
        self._source = source
        self._choice = choice
        self._targets: dict[str, _Step] = {}
        self._column_of: dict[str, str] = {}
        self._in_doubt: dict[str, list[str]] = {"inputs": [], "tags": []}
        self._names = self._tidy_names()
        self._examples = {self._names.get(column, column): value for column, value in source.examples.items()}
        self._chosen = self._match_choice()
        self._defaults = DefaultMapping(
            list(self._names.values()),
            self._examples,
            truth_is_listed=bool(choice.expectations),
            response_is_chosen=EXPECTED_RESPONSE in self._chosen.values(),
        )
        # Columns named "source" and "tags" are the record's own fields only in an export or beside "inputs". In
        # other files they are ordinary columns.
        self._names_fields = source.exported or any(
            name.partition(".")[0] == "inputs" for name in self._names.values()
        )
        self._place_columns()

    @property
    def remarks(self) -> list[str]:
        """What the defaults assumed, in sentences for the user."""
        remarks = []
        if (layout := self._defaults.layout_name) and len(self._chosen) < len(self.mapping):
            remarks.append(f"The columns are read as those of {layout}.")
        if held := self._in_doubt["tags"]:
            remarks.append(
                f"Kept in the tags, since it is not clear that the app may see them: {_quoted(held)}."
            )
        if given := self._in_doubt["inputs"]:
            remarks.append(
                f"Made inputs, which the app sees, so check that none holds the answer: {_quoted(given)}."
            )
        return remarks

    def _place_columns(self) -> None:
        """An error has the `places` of all the columns, with "" for one that the user must place."""
        source, errors = self._source, []
        for column in source.columns:
            try:
                self._add(column)
            except InvalidInputError as error:
                self.mapping[column] = ""
                errors.append(error)
        has_inputs = any("inputs" in _fields_of(target) for target in self.mapping.values())
        if source.has_header and not has_inputs and not source.exported:
            cause = (
                f"none of the columns ({_quoted(source.columns)}) is an input; map at least one to the inputs"
            )
            errors.append(source.file.error(cause))
        if errors:
            errors[0].details["places"] = self.mapping
            raise errors[0]

    def build(self, line: int, row: JsonObject) -> JsonObject:
        record: JsonObject = {}
        skip_empty = self._source.hand_typed
        for column, value in row.items():
            field, key, read_text, divide, skips_null = self._targets.get(column) or self._add(column)
            if field == IGNORED or (skip_empty and value == "") or (value is None and skips_null):
                continue
            try:
                if divide:
                    for part in divide(value):
                        _put(record, *part)
                    continue
                if read_text and isinstance(value, str):
                    value = read_text(value)
                if key is None:
                    self._put_whole(record, field, value, column)
                elif field not in record:
                    record[field] = {key: value}
                else:
                    _put(record, field, key, value)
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

    def _choices(self) -> Iterator[tuple[str, Target]]:
        for field in (*_OBJECT_FIELDS, "outputs", IGNORED):
            names = listed(getattr(self._choice, field))
            for column in map(self._column_called, names):
                is_lone_output = field == "outputs" and len(names) == 1 and not split_name(column)
                yield (
                    column,
                    Target(field) if field == IGNORED or is_lone_output else self._key_in(field, column),
                )
        for name, place in self._choice.mapping.items():
            column, target = self._column_called(name), parse_target(place)
            # An object is spread over the field, and any other value becomes one of its keys.
            if target.path in _OBJECT_FIELDS and not isinstance(self._source.examples.get(column), dict):
                target = self._key_in(target.field, column)
            yield column, target

    def _key_in(self, field: str, column: str) -> Target:
        name = self._names.get(column, column)
        spelled_out = split_name(name)
        return Target(field, spelled_out[1] if spelled_out else None if name == field else name)

    def _match_choice(self) -> dict[str, Target]:
        chosen: dict[str, Target] = {}
        for column, target in self._choices():
            if (first := chosen.setdefault(column, target)) != target:
                one, other = (first.field, target.field) if first.field != target.field else (first, target)
                raise self._source.file.error(f"column {column!r} is named for {one} and for {other}")
        return chosen

    def _column_called(self, name: str) -> str:
        columns = self._source.columns
        alike = [name] if name in columns else [c for c in columns if normal_name(c) == normal_name(name)]
        if len(alike) != 1 and self._source.has_header:
            raise self._no_such_column(name, columns)
        return alike[0] if len(alike) == 1 else name

    def _no_such_column(self, name: str, columns: list[str]) -> InvalidInputError:
        return self._source.file.error(f"there is no column {name!r}; the columns are {_quoted(columns)}")

    def _add(self, column: str) -> _Step:
        name = self._names.get(column, column)
        target = self._chosen.get(column) or self._own_place(name)
        is_guess = target is None
        target = target or self._guess(column, name)
        field, key = target.field, target.key
        if (
            field == "expectations"
            and key
            and self._source.hand_typed
            and normal_name(key) in RESERVED_EXPECTATIONS
        ):
            target = target._replace(key=(key := normal_name(key)))
        # Several objects can be spread over one field.
        if field not in (IGNORED, KEY_ORDER):
            other = self._column_of.setdefault(target.path, column)
            if other != column and not (key is None and field in _OBJECT_FIELDS):
                raise self._source.file.error(f"columns {other!r} and {column!r} would both be {target.path}")
        # Other tools write null for each field that they have no value for.
        skips_null = key is None or bool(target.divide) or (is_guess and field in ("tags", "outputs"))
        read_text = self._text_reader(field, key)
        # They also write their lists and objects into a sheet's cells as text.
        if is_guess and self._source.hand_typed and self._defaults.holds_structures(name):
            read_text = read_text or read_structure
        step = self._targets[column] = _Step(field, key, read_text, target.divide, skips_null)
        if field != KEY_ORDER:
            self.mapping[column] = str(target)
            self.paths.append(target.path)
        return step

    def _own_place(self, name: str) -> Target | None:
        """The place of a column whose name is that of a part of a record."""
        if spelled_out := split_name(name):
            return Target(*spelled_out)
        if name in (RECORD_ID, "inputs", "expectations", "outputs") and not self._defaults.replaces_field(
            name
        ):
            return Target(name)
        if self._names_fields and name in ("tags", "source", *LINEAGE_FIELDS):
            return Target(IGNORED if name in LINEAGE_FIELDS else name)
        return Target(name) if self._source.exported and name == KEY_ORDER else None

    def _guess(self, column: str, name: str) -> Target:
        target = self._defaults.target(name)
        if target.field in ("expectations", "outputs"):
            # The user listed the columns of this field, or gave this column's place to another.
            is_taken = getattr(self._choice, target.field) or target.path in map(str, self._chosen.values())
            target = Target("tags", name) if is_taken else target
        if self._choice.inputs and target.field in ("inputs", "tags"):
            return Target(IGNORED)
        if self._source.exported and (
            target.field != "expectations" or meaning_of(name) not in (Meaning.TRUTH, Meaning.REPLY)
        ):
            # A guess would change every record because of a reviewer's notes.
            raise self._source.file.error(
                f"column {column!r} was added to an exported sheet; "
                f"rename it inputs.{name}, expectations.{name} or tags.{name}, map it to a place, or delete it"
            )
        if target.field in self._in_doubt and self._defaults.is_in_doubt(name):
            self._in_doubt[target.field].append(column)
        return target

    def _text_reader(self, field: str, key: str | None) -> Callable[[str], Any] | None:
        if key is None:
            return None if field in ("outputs", RECORD_ID) else read_structure
        if field != "expectations":
            return None
        # Guidelines may be either text or a list. Text is parsed as a list only if a person typed it, since other
        # formats can hold a real list.
        return read_structure if key == "guidelines" and self._source.hand_typed else LIST_READERS.get(key)

    def _put_whole(self, record: JsonObject, field: str, value: Any, column: str) -> None:
        if field == RECORD_ID and type(value) is int:
            value = str(value)
        elif field in _OBJECT_FIELDS and not isinstance(value, dict):
            name = self._names.get(column, column)
            # In a column of objects, or in text that starts like one, any other value is a mistake.
            is_broken = isinstance(self._examples.get(name), dict) or str(value).lstrip().startswith("{")
            if name == field and column not in self._chosen and (is_broken or self._source.exported):
                raise InvalidInputError(
                    f"{field} must be a JSON object; to keep the cell as one value, map the column to {field}.{field}",
                    field=field,
                )
            value = {name: value}
        _put(record, field, None, value)


def _put(record: JsonObject, field: str, key: str | None, value: Any) -> None:
    """A key that has a column of its own wins over the same key of a whole object."""
    if field not in record:
        record[field] = value if key is None else {key: value}
    elif not isinstance(record[field], dict) or (key is None and not isinstance(value, dict)):
        raise InvalidInputError(f"{field} must be an object, as several columns are part of it")
    elif key is None:
        record[field] = {**value, **record[field]}
    else:
        record[field][key] = value


def _fields_of(shown: str) -> list[str]:
    return [place.partition(".")[0] for place in shown.split(" + ")]


def _quoted(columns: list[str]) -> str:
    return ", ".join(repr(column[:60]) for column in columns[:30]) + (", …" if len(columns) > 30 else "")
