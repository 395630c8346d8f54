"""Leaving out the parts of a trace whose sender had no right to add to it.

Ingest works without ClickHouse, so it cannot look up which experiment an existing trace is in. Instead, each
event lists the experiments that its sender may send to, and that list is compared with the trace's
experiments here, in log order.
"""

from collections.abc import Collection
from functools import lru_cache

from evalog.projections.traces.parts import TracePart
from evalog.schemas.values import loads

REFUSED = "refused"


@lru_cache(maxsize=256)
def _allowed(sender_experiments: str) -> frozenset[str]:
    return frozenset(loads(sender_experiments))


def mark_refused(parts: list[TracePart]) -> None:
    """Changes the kind of each part that its sender might not add to "refused", going by the spans before it.

    A span can move the trace to another experiment, so its sender must be allowed all of the trace's
    experiments. For any other part, one of them is enough.
    """
    experiments: set[str] = set()
    for part in parts:
        if part.sender_experiments and experiments:
            allowed = _allowed(part.sender_experiments)
            if not (experiments <= allowed if part.kind == "span" else experiments & allowed):
                part.kind, part.start_ns = REFUSED, 0
        if part.kind == "span":
            experiments.add(part.experiment)


def admitted(parts: list[TracePart], experiments: Collection[str] = ()) -> list[TracePart]:
    """Returns the parts that were not refused.

    `mark_refused` cannot decide on a part that arrived before any span, so such parts are checked here
    against the experiments of all the spans. If there are no spans, `experiments` is used instead.
    """
    if not any(part.sender_experiments for part in parts):
        return parts
    experiments = {part.experiment for part in parts if part.kind == "span"} or experiments
    return [
        part
        for part in parts
        if part.kind != REFUSED
        and not (
            experiments
            and part.sender_experiments
            and _allowed(part.sender_experiments).isdisjoint(experiments)
        )
    ]
