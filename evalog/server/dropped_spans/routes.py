"""Routes for the counts of dropped spans."""

from evalog.schemas.api.dropped_spans import DroppedSpans, DropReport
from evalog.schemas.names import parse_moment, to_datetime
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.dropped_spans.service import Drops
from evalog.server.http.routes import API, Routes

routes = Routes(f"{API}/dropped-spans", tags=["traces"])


@routes.get(
    access=Access.DATA,
    description="Each total is of all time. An experiment with no report after `since` is not listed.",
)
def list_dropped_spans(
    drops: Drops, experiment: str | None = None, since: str | None = None
) -> list[DroppedSpans]:
    start = to_datetime(parse_moment(since) if since else 0)
    return [each for each in drops.totals(experiment) if each.last_time >= start]


@routes.post(access=Access.INGEST)
def report_dropped_spans(drops: Drops, caller: Caller, data: DropReport) -> None:
    drops.report(data, caller.actor)
