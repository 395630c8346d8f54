"""Erasures as the API shows them."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from evalog.schemas.events.erasure import ErasureKind

_Given = Annotated[str, Meta(min_length=1, max_length=5000)] | None


class ErasureRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Give a deleted `dataset`, a `dataset` and a `record_id`, a `trace_id`, or a `user_id`.

    A client that makes the `erasure_id` can repeat the request safely.
    """

    dataset: _Given = None
    record_id: _Given = None
    trace_id: _Given = None
    user_id: _Given = None
    reason: str = ""
    erasure_id: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")] | None = None


class KeptRecord(msgspec.Struct, frozen=True):
    """A record that stays although a trace that it was made from is erased."""

    dataset: str
    record_id: str
    trace_id: str


class ErasurePreview(msgspec.Struct):
    """What an erasure would remove. `kept` lists up to 100 records."""

    records: int
    traces: int
    lines: int
    kept: list[KeptRecord]


class Erasure(msgspec.Struct, frozen=True):
    """The counts are 0 until it has a `completion_time`. `problem` is why its last attempt failed."""

    erasure_id: str
    kind: ErasureKind
    target: str
    dataset_id: str | None
    reason: str
    time: datetime
    actor: str
    completion_time: datetime | None = None
    records: int = 0
    traces: int = 0
    lines: int = 0
    problem: str | None = None
