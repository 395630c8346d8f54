"""Whether scores changed by more than chance explains.

If the app is unchanged, each cluster's difference is as likely to have either sign. The p-value is the share of all the
ways to give them signs in which the total is as extreme as the one seen. For scores of 0 and 1 this is McNemar's exact
test. It assumes nothing about a score's distribution.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from evalog.projections.runs.intervals import Clusters, Floats, Integers, mean_of

# The promise is at most 5% false alarms. The rest is room for the approximations, and for plain changes in few records.
LEVEL = 0.035
# Up to this many changed clusters, every way to give them signs is counted.
_MOST_ENUMERATED = 14
# With fewer clusters than this, even a collapse may be too little for the test.
_FEW = 10


class Evidence(NamedTuple):
    """One score's p-value, and the smallest that so many changed clusters could have given."""

    p_value: float
    smallest: float
    is_binary: bool


class Change(NamedTuple):
    """The test of one score's paired differences."""

    fall: Evidence
    rise: Evidence
    # -1 or 1 if there are few clusters and the records plainly fell or rose. Otherwise 0.
    plain: int

    @classmethod
    def of(cls, differences: Floats, cluster: Integers, values: Floats, is_binary: bool) -> Self:
        """`values` are the paired scores of both runs."""
        clusters = Clusters.of(differences / (np.abs(differences).max() or 1), cluster)
        totals = clusters.means * clusters.sizes
        totals = totals[np.abs(totals) > 1e-12]
        smallest = 0.5 ** len(totals)
        fall, rise = (Evidence(max(p, smallest), smallest, is_binary) for p in _p_values(totals))
        return cls(fall, rise, _plain_sign(differences, values) if len(clusters.sizes) < _FEW else 0)

    @property
    def either_way(self) -> Evidence:
        p_value, smallest, is_binary = min(self.fall, self.rise)
        return Evidence(min(1.0, 2 * p_value), 2 * smallest, is_binary)


def _p_values(totals: Floats) -> tuple[float, float]:
    """The chances of a sum that is at most, and at least, that of `totals`, if their signs are random."""
    # Importing scipy would slow the server's start.
    from scipy.special import bdtr, stdtr

    count, seen, sizes = len(totals), float(totals.sum()), np.abs(totals)
    if count <= _MOST_ENUMERATED:
        sums, rounding = np.zeros(1), 1e-9 * float(sizes.sum())
        for size in sizes:
            sums = np.concatenate([sums - size, sums + size])
        return float((sums <= seen + rounding).mean()), float((sums >= seen - rounding).mean())
    if sizes.max() - sizes.min() <= 1e-9 * sizes.max():
        rises = int((totals > 0).sum())
        return float(bdtr(rises, count, 0.5)), float(bdtr(count - rises, count, 0.5))
    # With this many, Student's t is close to the exact count.
    t = seen / (float(totals.std(ddof=1)) * math.sqrt(count))
    return float(stdtr(count - 1, t)), float(stdtr(count - 1, -t))


def _plain_sign(differences: Floats, values: Floats) -> int:
    """Three records that all go wrong are a regression to anyone, though chance gives that one time in eight.

    A change is plain if no record moved against it, and the mean moved by much of the range of the values.
    """
    rose, fell = int((differences > 0).sum()), int((differences < 0).sum())
    needed = (0.5 if len(differences) < _FEW else 0.7) * (float(values.max()) - float(values.min()))
    fewest = 2 if len(differences) <= 2 else 3
    if (rose and fell) or rose + fell < fewest or abs(mean_of(differences)) < needed:
        return 0
    return 1 if rose else -1


def corrected(tests: Sequence[Evidence]) -> list[float]:
    """P-values corrected for their number: with an unchanged app, any is below a level only that often.

    This is Benjamini and Hochberg's correction, so scores that fall together support each other. As Tarone proposed, a
    score counts against another only if enough of it changed that it could have been as extreme. Scores of 0 and 1
    have half of the level to themselves, since their coarse p-values would be drowned by many finer scores.
    """
    results = [1.0] * len(tests)
    for is_binary in (False, True):
        family = sorted((test, at) for at, test in enumerate(tests) if test.is_binary == is_binary)
        floors = np.sort([test.smallest for test, _ in family])
        other_floor = min((test.smallest for test in tests if test.is_binary != is_binary), default=math.inf)
        least = 1.0
        for rank, (test, at) in reversed(list(enumerate(family, 1))):
            rivals = max(rank, int(np.searchsorted(floors, test.p_value, side="right")))
            least = min(least, test.p_value * rivals / rank)
            results[at] = min(1.0, least * (2 if other_floor <= LEVEL else 1))
    return results
