"""What this feature declares to the server."""

from evalog.schemas.events import traces as events
from evalog.server.erasure.policy import ONLY_IDS
from evalog.server.feature import Feature
from evalog.server.traces import erasure, routes

FEATURE = Feature(
    routes=[routes.routes],
    erasure={
        events.SpansReceived: erasure.blank_spans,
        events.LogsReceived: erasure.drop_logs,
        events.AssessmentLogged: erasure.blank_assessment,
        events.TraceAnnotated: erasure.blank_annotation,
        events.TracesDeleted: ONLY_IDS,
        events.ReactorProgressed: erasure.blank_reasons,
    },
)
