"""Events of the `catalog` topic about erasures."""

from typing import Literal

from evalog.schemas.events.catalog import CatalogEvent

ErasureKind = Literal["record", "dataset", "trace", "user"]


class ErasureEvent(CatalogEvent, kw_only=True):
    erasure_id: str


class ErasureRequested(ErasureEvent):
    """`target` is the id of the record, dataset, trace or user. A user's id is blanked by the erasure."""

    kind: ErasureKind
    target: str
    # Empty for a trace or a user.
    dataset_id: str
    reason: str


class ErasureCompleted(ErasureEvent):
    """Records what an erasure removed. It is appended only to the new generation, which lacks the erased text."""

    records: int
    traces: int
    lines: int
