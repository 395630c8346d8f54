"""Keeping a trace from the parts of senders who may not add to it.

Ingest cannot look a trace up, so each event names the experiments that its sender may send to, and they are
held against the trace here, in log order.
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
    """Judges each part by the spans before it. A span can move the trace to its own experiment, so its sender
    needs all of the trace's experiments; any other part's needs one of them."""
    experiments: set[str] = set()
    for part in parts:
        if part.sender_experiments and experiments:
            allowed = _allowed(part.sender_experiments)
            if not (experiments <= allowed if part.kind == "span" else experiments & allowed):
                part.kind, part.start_ns = REFUSED, 0
        if part.kind == "span":
            experiments.add(part.experiment)


def admitted(parts: list[TracePart], experiments: Collection[str] = ()) -> list[TracePart]:
    """Also judges the parts that came before any span: by the spans, or else by the `experiments` given."""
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
