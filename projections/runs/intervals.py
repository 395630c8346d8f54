"""95% confidence intervals for a mean over records, which hold for few records and never have zero width.

A small sample often lacks the rare records that matter most, so its own spread cannot be trusted. Each end of an
interval is therefore worked out as if one more record had been seen, at that end of the score's scale. The end is a
quantile of the mean under random (Dirichlet) weights, read from the beta distribution with the same mean and variance.
For independent scores of 0 and 1 this is exactly the Clopper-Pearson interval.
"""

import math
import sys
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Interval = tuple[float, float] | tuple[None, None]

_TAIL = 0.025


class Scale(NamedTuple):
    """The values that a score is taken to be able to have. No scorer declares them, so they come from those seen."""

    low: float
    high: float
    # Every value is 0 or 1.
    is_binary: bool = False
    # It is a scale that scorers commonly use, and not just a margin around the values.
    is_bounded: bool = False

    @classmethod
    def of(cls, values: Floats) -> Self:
        low, high = float(values.min()), float(values.max())
        is_whole = bool((values == np.rint(values)).all())
        if low >= 0 and high <= 1:
            # Twice the highest keeps the scale of small amounts, such as costs, in proportion.
            return cls(0.0, 1.0 if is_whole else min(1.0, 2 * high), is_binary=is_whole, is_bounded=True)
        if is_whole and low >= 1 and high <= 5:
            return cls(1.0, 5.0, is_bounded=True)
        # The fewer the values, the less of their range they show.
        margin = (high - low) * max(1, 6 / math.sqrt(len(values))) or abs(high)
        return cls(max(low - margin, 0.0 if low >= 0 else -sys.float_info.max), _finite(high + margin))


class Clusters(NamedTuple):
    """The mean and the number of records of each cluster. Clusters are what is taken to be independent."""

    means: Floats
    sizes: Floats

    @classmethod
    def of(cls, values: Floats, cluster: Integers) -> Self:
        sizes = np.bincount(cluster).astype(np.float64)
        means = np.bincount(cluster, values / sizes[cluster])
        return cls(means[sizes > 0].astype(np.float64), sizes[sizes > 0])


def _finite(value: float) -> float:
    return max(-sys.float_info.max, min(value, sys.float_info.max))


def mean_of(values: Floats) -> float:
    """The sum is exact, so a mean does not depend on the order of the lines."""
    try:
        mean = math.fsum(values.data) / len(values)
    except OverflowError:
        mean = 2 * math.fsum((values / (2 * len(values))).tolist())
    return min(max(mean, float(values.min())), float(values.max()))


def mean_interval(clusters: Clusters, scale: Scale) -> Interval:
    """One cluster says nothing about the spread, unless the score can only be 0 or 1."""
    if len(clusters.means) < 2 and not scale.is_binary:
        return None, None
    return _end(clusters, scale.low, _TAIL), _end(clusters, scale.high, 1 - _TAIL)


def difference_interval(clusters: Clusters, scale: Scale, shown: int = 0) -> Interval:
    """The interval for the mean of paired differences in a score of this `scale`.

    `shown` is the sign of a regression that the test has established, if any. The unseen record then gains no more
    than the largest change seen, or a small drop in every record could never be told from zero.
    """
    if len(clusters.means) < 2:
        return None, None
    largest = float(np.abs(clusters.means).max())
    reach = _finite(scale.high - scale.low if scale.is_bounded or not largest else 3 * largest)
    return (
        _end(clusters, -(largest if shown > 0 else reach), _TAIL),
        _end(clusters, largest if shown < 0 else reach, 1 - _TAIL),
    )


def _end(clusters: Clusters, unseen: float, quantile: float) -> float:
    """A quantile of the randomly weighted mean of the clusters and of one more, whose mean is `unseen`."""
    # Importing scipy would slow the server's start.
    from scipy.special import betaincinv

    # The unseen cluster is as large as the one that a typical record is in.
    weights = np.append(clusters.sizes, (clusters.sizes**2).sum() / clusters.sizes.sum())
    weights /= weights.sum()
    points = np.append(clusters.means, unseen)
    low, high = float(points.min()), float(points.max())
    # Halves are subtracted so that the largest floats do not overflow.
    if not (half_width := high / 2 - low / 2):
        return low
    shares = (points / 2 - low / 2) / half_width
    mean, effective = float((weights * shares).sum()), 1 / float((weights**2).sum())
    # A large cluster pulls the mean towards itself and so hides part of its own deviation. The divisor restores it.
    variance = float(((weights * (shares - mean)) ** 2 / (1 - weights)).sum())
    variance *= (effective - 1) / (effective + 1)
    concentration = max(mean * (1 - mean) / variance - 1, 1.0)
    share = float(betaincinv(mean * concentration, (1 - mean) * concentration, quantile))
    return low * (1 - share) + high * share
