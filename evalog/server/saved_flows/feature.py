"""What this feature declares to the server."""

from evalog.schemas.events.flows import FlowDeleted, FlowSaved, FlowShared
from evalog.server.erasure.policy import ONLY_IDS, WRITTEN_BY_THE_TEAM
from evalog.server.feature import Feature
from evalog.server.saved_flows.catalog import FlowCatalog
from evalog.server.saved_flows.routes import routes

FEATURE = Feature(
    routes=[routes],
    catalog=[FlowCatalog],
    erasure={FlowSaved: WRITTEN_BY_THE_TEAM, FlowShared: ONLY_IDS, FlowDeleted: ONLY_IDS},
)
