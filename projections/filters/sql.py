"""Compiles a parsed filter to a SQL condition. Users' text is only ever sent as parameters."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from evalog.projections.filters import syntax
from evalog.projections.filters.json_text import escaped_pattern
from evalog.projections.filters.syntax import FilterGroup, FilterNode, FilterTest, filter_error
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.names import parse_moment
from evalog.schemas.values import dumps

# The most ids to put in one array parameter. A ClickHouse server limits the size of a parameter.
IDS_PER_QUERY = 2000
# The most parts that the key of an attribute may have for a path to go on into its value.
_MOST_KEY_PARTS = 8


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
    # Whether the field holds what other programs wrote, where text may itself be JSON with escapes in it.
    has_json_text: bool = False
    # Turns a text in a filter into the form that is stored.
    as_stored: Callable[[str], str] | None = None
    # For a field of each item of a list, such as a trace's tool calls: a lambda that gives "$value", and its arrays.
    items: str = ""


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

    def as_label(self) -> str:
        """SQL for the text that a row is grouped by. Of a list's items, the first that has a value gives it."""
        if not self.field.items:
            return self.as_text()
        return (
            f"arrayFirst(text -> text != '', arrayMap({self.field.items.replace('$value', self.as_text())}))"
        )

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
        elif (pair := ".".join(map(str, path[:2]))) in self._fields:
            name, rest = pair, path[2:]
        elif name not in self._fields:
            if (scores := self._score_names()) is not None and whole not in scores:
                raise _unknown_field(whole, name, [*self._fields, *scores])
            name, rest = "scores", [whole]
        field = self._fields[name]
        self.used.add(name)
        if rest and field.kind not in ("json", "keyed"):
            raise InvalidInputError(f"{name} has no keys")
        if len(rest) > 1 and field.kind == "keyed" and field.has_json_text:
            return Operand(whole, self._key_and_path(field.sql, rest), field)
        if rest and field.kind == "keyed":
            rest = [".".join(map(str, rest))]
        return Operand(whole, self._follow(field.sql, rest), field)

    def _key_and_path(self, json_object: str, path: Sequence[str | int]) -> str:
        """SQL for the JSON at a path that starts with a key, which may have dots, and goes on into its value.

        The value may be JSON text. The longest key that the object has wins.
        """
        branches = []
        for length in (len(path), *range(min(len(path) - 1, _MOST_KEY_PARTS), 0, -1)):
            key, rest = ".".join(map(str, path[:length])), path[length:]
            found = f"JSONExtractRaw({json_object}, {self._sql.bind(key, 'String')})"
            # Looking for the key's text first spares nearly every row a parse.
            has_key = f"position({json_object}, {self._sql.bind(dumps(key) + ':', 'String')}) > 0"
            value = found
            if rest:
                decoded = "if(startsWith(value, '\"'), JSONExtractString(value), value)"
                inner = f"JSONExtractRaw({self._follow(decoded, rest)})"
                if len(rest) > 1:
                    dotted = f"JSONExtractRaw({self._follow(decoded, ['.'.join(map(str, rest))])})"
                    inner = f"coalesce(nullIf({inner}, ''), {dotted})"
                value = f"arrayMap(value -> {inner}, [{found}])[1]"
            branches += [f"{has_key} AND {found} != ''", value]
        return f"multiIf({', '.join(branches)}, '')"

    def _follow(self, arguments: str, path: Sequence[str | int]) -> str:
        for step in path:
            arguments = (
                _item(arguments, step)
                if isinstance(step, int)
                else f"{arguments}, {self._sql.bind(step, 'String')}"
            )
        return arguments

    def _node(self, node: FilterNode) -> str:
        if isinstance(node, FilterTest):
            return self._all_of([node])
        if node.operator == "AND":
            return self._all_of(node.terms)
        terms = [self._node(term) for term in node.terms]
        return f"(NOT {terms[0]})" if node.operator == "NOT" else f"({' OR '.join(terms)})"

    def _all_of(self, nodes: Sequence[FilterNode]) -> str:
        """Compiles AND. A test of `span.name` or `tool.name` says which item the tests beside it are about."""
        terms: list[str] = []
        lists: dict[str, tuple[list[str], list[str]]] = {}
        for node in nodes:
            if isinstance(node, FilterGroup):
                terms.append(self._node(node))
                continue
            operand, condition = self._condition_of(node)
            if operand.field.items:
                names, others = lists.setdefault(operand.field.items, ([], []))
                (names if operand.name.partition(".")[2] == "name" else others).append(condition)
            else:
                terms.append(f"({self._within(operand.field, condition)})")
        for items, (names, others) in lists.items():
            tests = [" AND ".join([name, *others]) for name in names or ["1"]]
            terms += [f"arrayExists({items.replace('$value', test)})" for test in tests]
        return f"({' AND '.join(terms)})"

    def _condition_of(self, test: FilterTest) -> tuple[Operand, str]:
        try:
            operand = self.operand(test.path)
            if as_stored := operand.field.as_stored:
                value, *values = [
                    as_stored(each) if isinstance(each, str) else each for each in (test.value, *test.values)
                ]
                test = test._replace(value=value, values=tuple(values))
            condition = (
                self._membership(operand, test) if test.operator == "IN" else self._test(operand, test)
            )
        except InvalidInputError as error:
            raise filter_error(test.position, str(error)) from None
        return operand, f"ifNull({condition}, 0)"

    def _within(self, field: FilterField, condition: str) -> str:
        return field.within.replace("$condition", condition)

    def _test(self, operand: Operand, test: FilterTest) -> str:
        condition = self._json_test(operand, test) if operand.is_json else self._plain_test(operand, test)
        is_search = test.operator in ("CONTAINS", "LIKE", "ILIKE") and operand.field.has_json_text
        if is_search and (pattern := escaped_pattern(test.operator, str(test.value))):
            text, bound = operand.as_text(), self._sql.bind(pattern, "String")
            return f"({condition}) OR (position({text}, char(92)) > 0 AND match({text}, {bound}))"
        return condition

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
        spellings = [each for text in texts for each in _spellings(operand, str(text))]
        terms = [f"{as_text} IN {self._sql.bind(spellings, 'Array(String)')}"] if texts else []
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
            if test.operator == "=" and operand.field.has_json_text:
                return self._membership(operand, test._replace(values=(value,)))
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


def _spellings(operand: Operand, text: str) -> set[str]:
    """The text and, since some senders write even a text as JSON, the ways in which they do."""
    return (
        {text, dumps(text), json.dumps(text)} if operand.is_json and operand.field.has_json_text else {text}
    )


def json_escaped(text: str) -> str:
    """The text as it appears inside stored JSON."""
    return dumps(text)[1:-1]


def _unknown_field(whole: str, first: str, names: Collection[str]) -> InvalidInputError:
    nearest = (
        get_close_matches(whole, names, 1, 0) if first == whole else get_close_matches(first, names, 1, 0)
    )
    return InvalidInputError(f"unknown field {whole!r}; the nearest is {nearest[0]!r}")
