"""Arguments that may be one item or several, and long sequences in pieces."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")


def listed(given: Any) -> list[Any]:
    """Makes a list of an argument. None gives no item. A string, or anything that is not iterable, gives one."""
    if given is None:
        return []
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def sized_batches(
    items: Iterable[Item], size_of: Callable[[Item], int], size: int, most: int
) -> Iterator[list[Item]]:
    """Groups items, at most `most` of them and with sizes that add up to at most `size`. A larger item goes alone."""
    group: list[Item] = []
    room = size
    for item in items:
        needed = size_of(item)
        if group and (needed > room or len(group) == most):
            yield group
            group, room = [], size
        group.append(item)
        room -= needed
    if group:
        yield group
