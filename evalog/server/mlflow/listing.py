"""Filtering and ordering what the catalog holds in memory, with our own filter parser."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import re2

from evalog.projections.filters.syntax import FilterGroup, FilterNode, FilterTest, filter_error, parse
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.values import JsonObject

Matcher = Callable[[JsonObject], bool]

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_WILDCARDS = {"%": ".*", "_": "."}


class Listing(NamedTuple):
    """The fields that a list of items can be filtered by, besides `tags`. The first time is that of creation."""

    texts: tuple[str, ...]
    times: tuple[str, ...]


def parse_filter(text: str, listing: Listing) -> Matcher:
    return _matcher(parse(text), listing) if text.strip() else lambda _: True


def _matcher(node: FilterNode, listing: Listing) -> Matcher:
    if isinstance(node, FilterGroup):
        terms = [_matcher(term, listing) for term in node.terms]
        combine = all if node.operator == "AND" else any
        negated = node.operator == "NOT"
        return lambda item: combine(term(item) for term in terms) != negated
    field, _, key = ".".join(map(str, node.path)).partition(".")
    if field in ("tag", "tags") and key:
        accepts = _value_test(node, is_time=False)
        return lambda item: key in item.get("tags", ()) and accepts(item["tags"][key])
    if key or field not in listing.texts + listing.times:
        known = listing.texts + listing.times
        raise filter_error(node.position, f"the fields are {', '.join(known)} and tags.KEY")
    accepts = _value_test(node, is_time=field in listing.times)
    return lambda item: accepts(item[field])


def _value_test(test: FilterTest, is_time: bool) -> Callable[[Any], bool]:
    wanted = test.value
    if test.operator == "EXISTS":
        return lambda _: True
    if is_time == isinstance(wanted, str):
        raise filter_error(test.position, "compare a time with milliseconds, and text with text in quotes")
    if compare := _COMPARISONS.get(test.operator):
        return lambda value: compare(value, wanted)
    if test.operator == "IN":
        return lambda value: value in test.values
    if test.operator == "CONTAINS":
        raise filter_error(test.position, "use LIKE or ILIKE")
    pattern = "".join(_WILDCARDS.get(each) or re2.escape(each) for each in str(wanted))
    like = re2.compile(("(?si)" if test.operator == "ILIKE" else "(?s)") + pattern)
    return lambda value: bool(like.fullmatch(value))


def ordered(items: list[JsonObject], order: list[tuple[str, bool]], listing: Listing) -> list[JsonObject]:
    """Sorts the items. Of two that are equal in this order, the newer comes first."""
    for field, descending in reversed([*order, (listing.times[0], True)]):
        if field not in (known := listing.texts + listing.times):
            raise InvalidInputError(f"cannot order by {field!r}; the fields are {', '.join(known)}")
        items.sort(key=operator.itemgetter(field), reverse=descending)
    return items
