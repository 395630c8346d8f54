"""Parses the text of a filter into a tree."""

import re
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_FILTER_LENGTH

FilterValue = str | int | float | bool

_GRAMMAR = r"""
?start: any
?any: all (_OR all)*
?all: term (_AND term)*
?term: _NOT term -> negation
    | "(" any ")"
    | FIELD COMPARISON literal -> comparison
    | FIELD [NOT] MATCH TEXT -> match
    | FIELD [NOT] _IN "(" literal ("," literal)* ")" -> membership
    | FIELD _IS [NOT] _NULL -> absence
literal: TEXT | NUMBER | BOOLEAN

_OR: /or\b/i
_AND: /and\b/i
_NOT.2: /not(?![\w.-])/i
NOT: /not\b/i
_IN: /in\b/i
_IS: /is\b/i
_NULL: /null\b/i
MATCH: /(i?like|contains)\b/i
COMPARISON: /==|!=|<>|<=|>=|=|<|>/
BOOLEAN: /(true|false)\b/i
NUMBER: /-?\d{1,30}(\.\d+)?(e[-+]?\d{1,2})?(?![\w.])/i
TEXT: /'([^']|'')*'/ | /"([^"]|"")*"/
FIELD: /(`[^`]*`|[^\W\d][\w-]*)(\.(`[^`]*`|[\w-]+))*/
%ignore /\s+/
"""
_EXPECTED = {
    "FIELD": "a field name",
    "COMPARISON": "an operator such as =, >, LIKE, CONTAINS, IN or IS NULL",
    "TEXT": "text in quotes",
    "NUMBER": "a number, true or false",
    "_NULL": "NULL",
    "_AND": "AND",
    "_OR": "OR",
    "RPAR": "')'",
}
_SAME_AS = {"==": "=", "<>": "!="}
_MAX_NESTING = 32


class FilterTest(NamedTuple):
    """One test of a field, such as `latency_ms > 500`. `position` is where it starts in the filter's text.

    `operator` is a comparison, IN, LIKE, ILIKE, CONTAINS or EXISTS. A number in `path` may be a list index.
    """

    path: list[str | int]
    operator: str
    value: FilterValue
    position: int
    # All the values that an IN lists.
    values: tuple[FilterValue, ...] = ()


class FilterGroup(NamedTuple):
    """Terms that are joined by AND or OR, or one term that is negated by NOT."""

    operator: str
    terms: list["FilterTest | FilterGroup"]
    depth: int


FilterNode = FilterTest | FilterGroup


def filter_error(position: int, cause: str) -> InvalidInputError:
    return InvalidInputError(f"bad filter at position {position + 1}: {cause}", position=position + 1)


def split_path(field: str) -> list[str | int]:
    steps = re.findall(r"`[^`]*`|[^.]+", field)
    return [int(step) if re.fullmatch(r"0|[1-9][0-9]{0,8}", step) else step.strip("`") for step in steps]


def _group(operator: str, terms: list[FilterNode]) -> FilterGroup:
    depth = 1 + max(term.depth if isinstance(term, FilterGroup) else 0 for term in terms)
    if depth > _MAX_NESTING:
        raise InvalidInputError(f"the filter is nested more than {_MAX_NESTING} levels deep")
    return FilterGroup(operator, terms, depth)


def _test(field: Token, operator: str, value: FilterValue) -> FilterTest:
    return FilterTest(split_path(field), operator, value, field.start_pos or 0)


def _negated_if(negated: Token | None, node: FilterNode) -> FilterNode:
    return _group("NOT", [node]) if negated else node


class _Builder(Transformer[Token, FilterNode]):
    def literal(self, tokens: list[Token]) -> FilterValue:
        [token] = tokens
        if token.type == "TEXT":
            return token[1:-1].replace(token[0] * 2, token[0])
        if token.type == "BOOLEAN":
            return token.lower() == "true"
        return int(token) if token.lstrip("-").isdecimal() else float(token)

    def comparison(self, items: list[Any]) -> FilterNode:
        field, operator, value = items
        return _test(field, _SAME_AS.get(operator, str(operator)), value)

    def match(self, items: list[Any]) -> FilterNode:
        field, negated, operator, text = items
        return _negated_if(negated, _test(field, operator.upper(), self.literal([text])))

    def membership(self, items: list[Any]) -> FilterNode:
        field, negated, *values = items
        return _negated_if(negated, _test(field, "IN", values[0])._replace(values=tuple(values)))

    def absence(self, items: list[Any]) -> FilterNode:
        field, negated = items
        exists = _test(field, "EXISTS", True)
        return exists if negated else _group("NOT", [exists])

    def negation(self, terms: list[FilterNode]) -> FilterNode:
        return _group("NOT", terms)

    def all(self, terms: list[FilterNode]) -> FilterNode:
        return _group("AND", terms)

    def any(self, terms: list[FilterNode]) -> FilterNode:
        return _group("OR", terms)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder())


def parse(text: str) -> FilterNode:
    if len(text) > MAX_FILTER_LENGTH:
        raise InvalidInputError(f"the filter has {len(text)} characters; the limit is {MAX_FILTER_LENGTH}")
    try:
        node: Any = _parser().parse(text)
    except UnexpectedInput as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(text) if at_end else error.pos_in_stream or 0
        allowed = getattr(error, "expected", None) or getattr(error, "allowed", None) or ()
        expected = " or ".join(words for name, words in _EXPECTED.items() if name in allowed)
        found = "the end" if at_end else repr(text[position : position + 20])
        raise filter_error(position, f"expected {expected or 'something else'}, found {found}") from None
    assert isinstance(node, FilterTest | FilterGroup)
    return node
