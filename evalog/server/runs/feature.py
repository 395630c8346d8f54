"""What this feature declares to the server."""

from evalog.schemas.events.runs import FlowPinned, LinesRecorded, RunEnded, RunReported, RunStarted
from evalog.server.erasure.policy import WRITTEN_BY_THE_TEAM, Keep
from evalog.server.feature import Feature
from evalog.server.runs import erasure, export, routes

FEATURE = Feature(
    routes=[routes.routes, export.routes],
    erasure={
        RunStarted: WRITTEN_BY_THE_TEAM,
        LinesRecorded: erasure.blank_lines,
        RunReported: Keep(because="it holds the run's tags, metrics and counts, and no text of a line"),
        RunEnded: erasure.blank_error,
        FlowPinned: WRITTEN_BY_THE_TEAM,
    },
)
