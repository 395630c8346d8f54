"""95% confidence intervals for a mean."""

import math
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)
# Below five degrees of freedom, the series is too coarse.
_SMALL_T = {1: 12.706205, 2: 4.302653, 3: 3.182446, 4: 2.776445}


def _t_quantile(freedom: int) -> float:
    """Fisher's expansion of Student's t around the normal quantile."""
    z = _Z
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return _SMALL_T.get(freedom) or z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def student_interval(mean: float, stddev: float, count: int) -> tuple[float, float] | tuple[None, None]:
    if count < 2:
        return None, None
    margin = _t_quantile(count - 1) * stddev / math.sqrt(count)
    return mean - margin, mean + margin


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The interval for scores that are all 0 or 1. Student's would have no width after a few straight passes."""
    spread = _Z**2 / count
    centre, margin = share + spread / 2, math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return max(0.0, (centre - margin) / (1 + spread)), min(1.0, (centre + margin) / (1 + spread))
