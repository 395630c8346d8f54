"""Decides where each input of a flow gets its value, and reads those values for each line.

An input takes the first of these that applies:

1. what the mapping gives it, which is a reference or a literal;
2. its default, where the source allows that (see `Defaults`);
3. the source's field of the same name;
4. None, if it is optional.

If none applies to any line, the binder refuses the flow. If none applies to one line, that line does not run.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from evalog.evaluation.roles import is_case_content, is_ground_truth
from evalog.flows.graph import reference_text
from evalog.flows.loading.definition import InputDefinition
from evalog.flows.loading.flow import GALLERY_PREFIX, Flow
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineStatus
from evalog.schemas.values import JsonObject
from evalog.user_code.coercion import coerce

Item = TypeVar("Item")
# The status of a line that cannot run, and the reason.
Verdict = tuple[LineStatus, str]


class Defaults(Enum):
    """When an input that is not mapped takes its default.

    A setting is an input that does not hold the case itself, as a question or an answer does.
    """

    # Always, as in prompt flow.
    FIRST = auto()
    # Always for a setting, and never for another input.
    SETTINGS_FIRST = auto()
    # For a setting on the lines that lack the field of its name, and never for another input.
    SETTINGS_LAST = auto()


class Missing(NamedTuple):
    """What a field gives in place of a value that an item lacks."""

    description: str
    # False if the lack is a fault in the data, so that the line fails instead of being skipped.
    skips: bool = True


class Field(NamedTuple, Generic[Item]):
    """One value of a source, such as a column. `read` returns it from an item, or returns a Missing."""

    read: Callable[[Item], Any]
    # How a mapping names the field, if it can.
    reference: str | None = None


class Source(Generic[Item]):
    """Where the values come from, such as rows or traces. This base class has no fields at all."""

    defaults = Defaults.FIRST

    def field_at(self, reference: str, input_name: str) -> Field[Item]:
        """Returns the field that a mapping names as "${…}". Raises InvalidInputError if no item can have it."""
        raise InvalidInputError(f"input {input_name!r} reads {reference}, but there is no data to read")

    def field_named(self, input_name: str) -> Field[Item] | None:
        """Returns the field that has an input's name, or None if no item can have one."""
        return None

    def explain_unmapped(self, input_name: str) -> str:
        """Says why a required input that has no field of its name is refused."""
        return f"input {input_name!r} has no value and no default"

    def explain_missing(self, missing: Sequence[Missing]) -> str:
        """Says why a line that lacks these values does not run."""
        return missing[0].description


class Binding(msgspec.Struct, gc=False):
    """The inputs of one line. If the line cannot run, they are as they were read, and `verdict` says why."""

    inputs: JsonObject
    verdict: Verdict | None = None
    # True if the reason is that the item lacks a required value.
    is_incomplete: bool = False


class Binder(Generic[Item]):
    """Binds a flow's inputs to a source. Building it raises InvalidInputError if no line could run.

    Each value of `mapping` is a "${…}" reference, a Field or a literal. `bind` is safe from many threads.
    """

    def __init__(self, flow: Flow, source: Source[Item], mapping: Mapping[str, Any]) -> None:
        self.fields: dict[str, Field[Item]] = {}
        self.literals: JsonObject = {}
        # The defaults in use: those that every line gets, and those that some line has fallen back on.
        self.defaults: JsonObject = {}
        self._source = source
        self._declared = flow.definition.inputs
        # The names that were mapped or given but are not inputs of the flow. The dict serves as an ordered set.
        self.ignored = dict.fromkeys(name for name in mapping if name not in self._declared)
        # The defaults of inputs that try their field first.
        self._fallbacks: JsonObject = {}
        # Other flows get null as the text "None", as they do in prompt flow.
        self._is_gallery = flow.name.startswith(GALLERY_PREFIX)
        for name, declared in self._declared.items():
            if name in mapping:
                self._bind_mapped(name, declared, mapping[name])
            else:
                self._bind_unmapped(name, declared)
        self._constants = dict.fromkeys(self._declared) | self.literals | self.defaults

    @property
    def mapping(self) -> JsonObject:
        """The mapping in force, with the inputs that were matched by name but without defaults."""
        return {name: each.reference for name, each in self.fields.items() if each.reference} | self.literals

    def _bind_mapped(self, name: str, declared: InputDefinition, value: Any) -> None:
        if isinstance(value, Field):
            self.fields[name] = value
        elif reference_text(value) is not None:
            self.fields[name] = self._source.field_at(value, name)
        else:
            _convert(value, declared, name)
            self.literals[name] = value

    def _bind_unmapped(self, name: str, declared: InputDefinition) -> None:
        policy = self._source.defaults
        # The default of an answer or a question is a placeholder, and grading it would give a false score.
        if declared.default is not None and (policy is Defaults.FIRST or not is_case_content(name)):
            if policy is not Defaults.SETTINGS_LAST:
                _convert(declared.default, declared, name)
                self.defaults[name] = declared.default
                return
            self._fallbacks[name] = declared.default
        if field := self._source.field_named(name):
            self.fields[name] = field
        elif name in self._fallbacks:
            self.defaults[name] = declared.default
        elif not declared.optional:
            raise InvalidInputError(self._source.explain_unmapped(name))

    def bind(self, item: Item, given: Mapping[str, Any] | None = None) -> Binding:
        """Reads one line's inputs and converts them to their types. Values in `given` win over all others."""
        values, fields = self._constants.copy(), self.fields
        if given:
            values |= {name: value for name, value in given.items() if name in self._declared}
            self.ignored |= {name: None for name in given if name not in self._declared}
            fields = {name: field for name, field in fields.items() if name not in given}
        missing = []
        for name, field in fields.items():
            if type(value := field.read(item)) is not Missing:
                values[name] = value
            elif name in self._fallbacks:
                values[name] = self.defaults[name] = self._fallbacks[name]
            elif not self._declared[name].optional:
                missing.append(value)
                del values[name]
        if self._is_gallery and (ground_truth := self._settle_nulls(values)):
            return Binding(values, ("skipped", f"its {ground_truth} is null"))
        if missing:
            status: LineStatus = "skipped" if any(each.skips for each in missing) else "failed"
            return Binding(values, (status, self._source.explain_missing(missing)), is_incomplete=True)
        try:
            return Binding(
                {name: _convert(values[name], each, name) for name, each in self._declared.items()}
            )
        except InvalidInputError as error:
            return Binding(values, ("failed", str(error)))

    def _settle_nulls(self, values: JsonObject) -> str | None:
        """Makes null text empty. If a ground truth is null, returns its name instead."""
        for name, value in values.items():
            if value is None and not self._declared[name].optional:
                if is_ground_truth(name):
                    return name
                if self._declared[name].type == "string":
                    values[name] = ""
        return None


def _convert(value: Any, declared: InputDefinition, name: str) -> Any:
    return None if value is None and declared.optional else coerce(value, declared.type, name)
