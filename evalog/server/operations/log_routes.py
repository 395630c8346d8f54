"""The route that reads the log itself."""

from dataclasses import dataclass
from typing import Annotated

from litestar.params import Parameter

from evalog.schemas.api.log import EventPage
from evalog.schemas.errors import ConflictError, InvalidInputError
from evalog.schemas.limits import MAX_PAGE_SIZE
from evalog.server.access.guard import Access
from evalog.server.http.paging import Natural, page_token, read_token
from evalog.server.http.routes import API, Routes
from evalog.server.wiring import Service
from evalog.streams.logs.base import TOPIC_PARTITIONS, Log
from evalog.streams.upkeep.tailing import read_events, start_of_last

routes = Routes(API, tags=["log"])


@dataclass
class EventLog(Service):
    _log: Log

    def page(self, topic: str | None, last: int | None, page: str | None) -> EventPage:
        log, topics = self._log, [topic] if topic else list(TOPIC_PARTITIONS)
        if topic and topic not in TOPIC_PARTITIONS:
            raise InvalidInputError(f"there is no topic {topic!r}; there are {', '.join(TOPIC_PARTITIONS)}")
        if page:
            generation, positions = read_token(page, tuple[str, dict[str, list[Natural]]])
            if generation != log.generation:
                raise ConflictError(
                    "an erasure has replaced the log, so its offsets have changed; start again"
                )
            if {name: len(each) for name, each in positions.items()} != {
                name: log.partitions(name) for name in topics
            }:
                raise InvalidInputError("the page token is for other topics")
        else:
            positions = (
                {name: log.starts(name) for name in topics}
                if last is None
                else start_of_last(log, topics, last)
            )
        events, at_end = read_events(log, positions)
        return EventPage(events, page_token(log.generation, positions), at_end)


@routes.get("/log", access=Access.ADMIN, description="From the start, or from the `last` so many events.")
def read_event_log(
    event_log: EventLog,
    topic: str | None = None,
    last: Annotated[int, Parameter(ge=0, le=MAX_PAGE_SIZE)] | None = None,
    page: str | None = None,
) -> EventPage:
    return event_log.page(topic, last, page)
