"""The orders in which traces can be listed."""

from evalog.projections.rollups.minutes import TOTAL_TOKENS
from evalog.schemas.errors import InvalidInputError

NEWEST_FIRST = "-start_time"
LAST_RANK = (1 << 63) - 1

# Each is a whole number that grows with the field, so that a page token can hold it exactly. The bits of a float
# that is not negative, read as a whole number, have the float's order.
_RANKS = {
    "start_time": "-recency",
    **{
        name: f"reinterpretAsInt64(toFloat64({sql}))"
        for name, sql in (("latency_ms", "latency_ms"), ("cost", "cost"), ("tokens", TOTAL_TOKENS))
    },
}


def rank_of(sort: str) -> str:
    """SQL for a number that is lowest for the first trace. `sort` is a field, with "-" before it for descending.

    Traces that lack the field come last in both directions.
    """
    if (rank := _RANKS.get(sort.removeprefix("-"))) is None:
        raise InvalidInputError(
            f"traces cannot be sorted by {sort[:80]!r}; use one of {', '.join(_RANKS)}, "
            "with '-' before it for descending"
        )
    return f"ifNull({'-' if sort.startswith('-') else ''}({rank}), toInt64({LAST_RANK}))"
