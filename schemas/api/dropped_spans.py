"""Spans that apps could not send."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta


class DropReport(msgspec.Struct, forbid_unknown_fields=True):
    """The spans that one process has dropped since its last report. A repeated `report_id` counts once."""

    report_id: Annotated[str, Meta(min_length=1, max_length=64)]
    experiment: str
    count: Annotated[int, Meta(ge=1, le=10**12)]


class DroppedSpans(msgspec.Struct, frozen=True):
    """All that apps have reported for one experiment, and when the last report came."""

    experiment: str
    count: int
    last_time: datetime
