"""Checks a run's concurrency, numbers of workers and trials, and timeout."""

from numbers import Integral, Real
from typing import Any

from evalog.schemas.errors import InvalidInputError

# The system cannot wait on a socket for much longer.
_MOST_SECONDS = 1_000_000


def check_limits(*, concurrency: Any, timeout: Any, workers: Any = None, trials: Any = 1) -> None:
    optional = {"concurrency": concurrency, "workers": workers}
    counts = {name: value for name, value in optional.items() if value is not None} | {"trials": trials}
    for name, value in counts.items():
        if not (isinstance(value, Integral) and int(value) > 0):
            raise InvalidInputError(f"{name} must be more than 0 and a whole number, not {value!r}")
    if not (isinstance(timeout, Real) and 0 < float(timeout) <= _MOST_SECONDS):
        raise InvalidInputError(
            f"timeout must be more than 0 and at most {_MOST_SECONDS} seconds, not {timeout!r}"
        )
