"""The log's events as the API shows them."""

from datetime import datetime
from typing import Any

import msgspec


class LoggedEvent(msgspec.Struct):
    """Bytes are in hex. An event that cannot be read has the type "unreadable" and an `error` field."""

    topic: str
    partition: int
    offset: int
    time: datetime
    type: str
    event: dict[str, Any]


class EventPage(msgspec.Struct):
    """`next_page` gives whatever comes after these, so it is there even at the end of the log."""

    events: list[LoggedEvent]
    next_page: str | None
    at_end: bool
