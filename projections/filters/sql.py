"""Compiles a parsed filter to a SQL condition. Users' text is only ever sent as parameters."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from evalog.projections.filters import syntax
from evalog.projections.filters.syntax import FilterGroup, FilterNode, FilterTest, filter_error
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.names import parse_moment
from evalog.schemas.values import dumps

# The most ids to put in one array parameter. A ClickHouse server limits the size of a parameter.
IDS_PER_QUERY = 2000


class FilterField(NamedTuple):
    """Something that a filter can test, and the SQL that reads it.

    A `time` is in Unix milliseconds. A `json` field can be followed by a path into its value. A `keyed` field
    is a JSON object whose keys may contain dots, so all that follows its name is one key. For a field of
    another table, `within` is a subquery with "$condition" where the test goes.
    """

    sql: str
    kind: Literal["text", "number", "bool", "time", "json", "keyed"]
    within: str = "$condition"
    # If given, these are the only values that the field can have. They match in upper or lower case.
    choices: tuple[str, ...] = ()


Fields = Mapping[str, FilterField]
ScoreNames = Callable[[], Collection[str] | None]


class Sql:
    """Collects the parameters of one statement."""

    def __init__(self, **parameters: Any) -> None:
        self.parameters = parameters

    def bind(self, value: Any, kind: str) -> str:
        name = f"p{len(self.parameters)}"
        self.parameters[name] = value
        return f"{{{name}:{kind}}}"


class Operand(NamedTuple):
    """A field with its path applied. For JSON, `sql` is the argument list of ClickHouse's JSON functions."""

    name: str
    sql: str
    field: FilterField

    @property
    def is_json(self) -> bool:
        return self.field.kind in ("json", "keyed")

    def as_text(self) -> str:
        if not self.is_json:
            return f"ifNull(toString({self.sql}), '')"
        return (
            f"if(JSONType({self.sql}) = 'String', JSONExtractString({self.sql}), JSONExtractRaw({self.sql}))"
        )


class Compiler:
    """Compiles filters over the given fields.

    A name that is not a field is read as `scores.NAME` if `score_names()` includes it or returns None.
    """

    def __init__(self, fields: Fields, sql: Sql, score_names: ScoreNames = tuple) -> None:
        self._fields = fields
        self._sql = sql
        self._score_names = score_names
        self.used: set[str] = set()

    def condition(self, text: str | None) -> str:
        """Compiles a filter. An empty filter matches everything, and a test on a missing value is false."""
        return self._node(syntax.parse(text)) if text and text.strip() else "1"

    def operand(self, path: Sequence[str | int]) -> Operand:
        name, rest = str(path[0]) if path else "", path[1:]
        whole = ".".join(map(str, path))
        if whole in self._fields:
            name, rest = whole, []
        elif name not in self._fields:
            if (scores := self._score_names()) is not None and whole not in scores:
                raise _unknown_field(whole, name, [*self._fields, *scores])
            name, rest = "scores", [whole]
        field = self._fields[name]
        self.used.add(name)
        if rest and field.kind not in ("json", "keyed"):
            raise InvalidInputError(f"{name} has no keys")
        if rest and field.kind == "keyed":
            rest = [".".join(map(str, rest))]
        arguments = field.sql
        for step in rest:
            arguments = (
                _item(arguments, step)
                if isinstance(step, int)
                else f"{arguments}, {self._sql.bind(step, 'String')}"
            )
        return Operand(whole, arguments, field)

    def _node(self, node: FilterNode) -> str:
        if isinstance(node, FilterGroup):
            terms = [self._node(term) for term in node.terms]
            return f"(NOT {terms[0]})" if node.operator == "NOT" else f"({f' {node.operator} '.join(terms)})"
        try:
            operand = self.operand(node.path)
            condition = (
                self._membership(operand, node) if node.operator == "IN" else self._test(operand, node)
            )
        except InvalidInputError as error:
            raise filter_error(node.position, str(error)) from None
        return f"({self._within(operand.field, f'ifNull({condition}, 0)')})"

    def _within(self, field: FilterField, condition: str) -> str:
        return field.within.replace("$condition", condition)

    def _test(self, operand: Operand, test: FilterTest) -> str:
        return self._json_test(operand, test) if operand.is_json else self._plain_test(operand, test)

    def _membership(self, operand: Operand, test: FilterTest) -> str:
        """Compiles IN. All the texts share one set look-up, and so do all numbers that a float holds exactly."""
        kind, values = operand.field.kind, dict.fromkeys((type(value), value) for value in test.values)
        in_sets = not operand.field.choices
        texts = [
            value for cls, value in values if cls is str and in_sets and (operand.is_json or kind == "text")
        ]
        numbers = [
            value
            for cls, value in values
            if cls in (int, float) and abs(float(value)) < 2**53 and (operand.is_json or kind == "number")
        ]
        as_text, as_number = operand.sql, f"toFloat64({operand.sql})"
        if operand.is_json:
            as_text = f"if(JSONType({operand.sql}) = 'String', JSONExtractString({operand.sql}), NULL)"
            as_number = f"toFloat64OrNull(JSONExtractRaw({operand.sql}))"
        terms = [f"{as_text} IN {self._sql.bind(texts, 'Array(String)')}"] if texts else []
        terms += [f"{as_number} IN {self._sql.bind(numbers, 'Array(Float64)')}"] if numbers else []
        covered = {(type(value), value) for value in (*texts, *numbers)}
        terms += [
            self._test(operand, test._replace(operator="=", value=pair[1]))
            for pair in values
            if pair not in covered
        ]
        return " OR ".join(f"ifNull({term}, 0)" for term in terms)

    def _plain_test(self, operand: Operand, test: FilterTest) -> str:
        kind, value = operand.field.kind, test.value
        if test.operator == "EXISTS":
            return f"{operand.sql} != ''" if kind == "text" else f"isNotNull({operand.sql})"
        compares = not test.operator.isalpha()
        if (choices := operand.field.choices) and (value := str(value).lower()) not in choices:
            raise InvalidInputError(f"{operand.name} is one of {', '.join(map(repr, choices))}")
        if kind == "text" and isinstance(value, str):
            return self._text_test(operand.sql, test.operator, value)
        if kind == "time" and isinstance(value, str) and compares:
            return f"{operand.sql} {test.operator} {parse_moment(value)}"
        if kind == ("bool" if isinstance(value, bool) else "number") and not isinstance(value, str):
            return f"{operand.sql} {test.operator} {self._sql.bind(float(value), 'Float64')}"
        wanted = {"text": "text in quotes", "bool": "true or false", "number": "a number"}
        raise InvalidInputError(
            f"compare {operand.name} with {wanted.get(kind, 'a time or duration in quotes')}"
        )

    def _json_test(self, operand: Operand, test: FilterTest) -> str:
        raw, value = f"JSONExtractRaw({operand.sql})", test.value
        exists = f"{raw} NOT IN ('', 'null', '{{}}')"
        if test.operator == "EXISTS":
            return exists
        if test.operator == "!=":
            return f"{exists} AND NOT ifNull({self._json_test(operand, test._replace(operator='='))}, 0)"
        if isinstance(value, bool):
            return f"{raw} IN ('true', 'false') AND ({raw} = 'true') {test.operator} {int(value)}"
        if isinstance(value, str):
            is_text = f"JSONType({operand.sql}) = 'String'"
            on_text = self._text_test(f"JSONExtractString({operand.sql})", test.operator, value)
            if not test.operator.isalpha():
                return f"{is_text} AND {on_text}"
            needle = json_escaped(value) if test.operator == "CONTAINS" else value
            return f"if({is_text}, {on_text}, {exists} AND {self._text_test(raw, test.operator, needle)})"
        as_float = f"toFloat64OrNull({raw}) {test.operator} {self._sql.bind(float(value), 'Float64')}"
        if isinstance(value, float):
            return as_float
        # Floats cannot tell large integers apart, and ClickHouse puts those past 64 bits in quotes.
        digits = raw if -(1 << 63) <= value < 1 << 64 else f"trim(BOTH '\"' FROM {raw})"
        return f"coalesce(toInt256OrNull({digits}) {test.operator} toInt256('{value}'), {as_float})"

    def _text_test(self, text: str, operator: str, value: str) -> str:
        bound = self._sql.bind(value, "String")
        if operator == "CONTAINS":
            return f"positionCaseInsensitiveUTF8({text}, {bound}) > 0"
        if operator.endswith("LIKE") and len(re.findall(r"\\*\Z", value)[0]) % 2:
            raise InvalidInputError("a LIKE pattern cannot end in a single backslash")
        return f"{text} {operator} {bound}"


def _item(arguments: str, step: int) -> str:
    """SQL for item number `step` of a list or, if the value is an object, for its member with that key."""
    item = f"if(startsWith(json, '['), JSONExtractRaw(json, {step + 1}), JSONExtractRaw(json, '{step}'))"
    return f"arrayMap(json -> {item}, [JSONExtractRaw({arguments})])[1]"


def json_escaped(text: str) -> str:
    """The text as it appears inside stored JSON."""
    return dumps(text)[1:-1]


def _unknown_field(whole: str, first: str, names: Collection[str]) -> InvalidInputError:
    nearest = (
        get_close_matches(whole, names, 1, 0) if first == whole else get_close_matches(first, names, 1, 0)
    )
    return InvalidInputError(f"unknown field {whole!r}; the nearest is {nearest[0]!r}")
