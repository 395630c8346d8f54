"""What a gate checks, as `Run.gate` and `Run.export_evidence` take it."""

import math
from collections.abc import Iterable, Mapping
from typing import TypedDict

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.sequences import listed
from evalog.schemas.values import JsonObject


class GateChecks(TypedDict, total=False):
    min: Mapping[str, float] | None
    max: Mapping[str, float] | None
    max_failed: int
    max_drop: float | Mapping[str, float] | None
    scores: str | Iterable[str]
    lower: str | Iterable[str]
    higher: str | Iterable[str]
    allow_changed_scorers: bool


def gate_request(baseline: str | None, checks: GateChecks) -> JsonObject:
    """The server refuses a check that it does not know, so a misspelt one is an error."""
    max_drop = checks.get("max_drop")
    for drop in max_drop.values() if isinstance(max_drop, Mapping) else [max_drop]:
        # JSON has no NaN, so it would arrive as no limit at all.
        if isinstance(drop, float) and not math.isfinite(drop):
            raise InvalidInputError(f"max_drop must be a finite number, not {drop}")
    given: JsonObject = {name: value for name, value in checks.items() if value is not None}
    return (
        given
        | {"baseline": baseline}
        | {name: listed(given.get(name)) for name in ("scores", "lower", "higher")}
    )
