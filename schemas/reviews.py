"""Reviews: what the team's own people say of a trace. Each reviewer has one for each name."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

from evalog.schemas.events.base import Actor
from evalog.schemas.hashes import hash_of

# Only the id of a review starts with this, so no other assessment can take a review's place.
REVIEW_PREFIX = "evalog-review-"


def review_id(trace_id: str, name: str, reviewer: Actor) -> str:
    """An assessment replaces the one with its id, so a review replaces its author's earlier one and no other."""
    return REVIEW_PREFIX + hash_of("review", trace_id, name, reviewer.name, reviewer.verified).hex()[:32]


def consensus(values: Sequence[Any]) -> Any:
    """The median of numbers, or else the value that more than half gave. None means that it is disputed."""
    if all(type(value) in (int, float) for value in values):
        return median(values)
    # Hashes are compared, since lists and objects cannot be counted, and True would pass for 1.
    keys = [hash_of(value) for value in values]
    [(commonest, votes)] = Counter(keys).most_common(1)
    return values[keys.index(commonest)] if 2 * votes > len(values) else None
