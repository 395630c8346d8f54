"""The route that reads the log itself."""

from typing import Annotated

from litestar import Router
from litestar.params import Parameter

from evalog.schemas.api.log import EventPage
from evalog.schemas.errors import ConflictError, InvalidInputError
from evalog.schemas.limits import MAX_PAGE_SIZE
from evalog.server.access.guard import Access
from evalog.server.http.paging import Natural, page_token, read_token
from evalog.server.http.routes import get
from evalog.server.wiring import Services
from evalog.streams.logs.base import TOPIC_PARTITIONS
from evalog.streams.upkeep.tailing import read_events, start_of_last


@get("/log", access=Access.ADMIN, description="From the start, or from the `last` so many events.")
def read_event_log(
    services: Services,
    topic: str | None = None,
    last: Annotated[int, Parameter(ge=0, le=MAX_PAGE_SIZE)] | None = None,
    page: str | None = None,
) -> EventPage:
    log, topics = services.installation.log, [topic] if topic else list(TOPIC_PARTITIONS)
    if topic and topic not in TOPIC_PARTITIONS:
        raise InvalidInputError(f"there is no topic {topic!r}; there are {', '.join(TOPIC_PARTITIONS)}")
    if page:
        generation, positions = read_token(page, tuple[str, dict[str, list[Natural]]])
        if generation != log.generation:
            raise ConflictError("an erasure has replaced the log, so its offsets have changed; start again")
        if {name: len(each) for name, each in positions.items()} != {
            name: log.partitions(name) for name in topics
        }:
            raise InvalidInputError("the page token is for other topics")
    else:
        positions = (
            {name: log.starts(name) for name in topics} if last is None else start_of_last(log, topics, last)
        )
    events, at_end = read_events(log, positions)
    return EventPage(events, page_token(log.generation, positions), at_end)


router = Router("/", tags=["log"], route_handlers=[read_event_log])
