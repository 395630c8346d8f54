"""Splits, such as train and test: which tags hold them, and how one is drawn for a record."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from hashlib import sha256
from itertools import accumulate

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.names import check_name

SPLIT_TAG = "split"
# Names the conversation that a record is a turn of.
SESSION_TAG = "session_id"
_MOST_SPLITS = 100


class SplitDraw:
    """Draws a split from a record's own content, so that no other record and no order of adding can change it.

    Stored rules draw with this recipe, and people rely on the same question landing in the same split, so it must
    not change.
    """

    def __init__(self, shares: Mapping[str, float]) -> None:
        _check(shares)
        self._names = sorted(shares)
        self._bounds = list(accumulate(shares[name] for name in self._names))[:-1]

    def of(self, group: str, inputs_hash: bytes) -> str:
        """`group` names the record's conversation. It is empty if the record stands alone."""
        key = b"group " + group.encode() if group else b"inputs " + inputs_hash
        point = int.from_bytes(sha256(key).digest()[:6]) / (1 << 48)
        return self._names[bisect_right(self._bounds, point)]


def _check(shares: Mapping[str, float]) -> None:
    if not 0 < len(shares) <= _MOST_SPLITS:
        raise InvalidInputError(f"give 1 to {_MOST_SPLITS} splits, each with its share of the records")
    for name, share in shares.items():
        check_name(name, "a split's name")
        if not share > 0:
            raise InvalidInputError(f"the share of the split {name!r} must be more than 0")
    if not math.isclose(total := sum(shares.values()), 1, abs_tol=1e-6):
        raise InvalidInputError(f"the splits' shares must add up to 1, but they add up to {total:g}")
