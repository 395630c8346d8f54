"""What this feature declares to the server."""

from evalog.schemas.events.catalog import ConnectionDeleted, ConnectionSaved
from evalog.server.connections.catalog import ConnectionCatalog
from evalog.server.connections.routes import routes
from evalog.server.erasure.policy import ONLY_IDS, WRITTEN_BY_THE_TEAM
from evalog.server.feature import Feature

FEATURE = Feature(
    routes=[routes],
    catalog=[ConnectionCatalog],
    erasure={ConnectionSaved: WRITTEN_BY_THE_TEAM, ConnectionDeleted: ONLY_IDS},
)
