"""What this feature declares to the server."""

from evalog.schemas.events.monitoring import PanelDeleted, PanelSaved
from evalog.server.dashboards.catalog import PanelCatalog
from evalog.server.dashboards.routes import routes
from evalog.server.erasure.policy import ONLY_IDS, WRITTEN_BY_THE_TEAM
from evalog.server.feature import Feature

FEATURE = Feature(
    routes=[routes],
    catalog=[PanelCatalog],
    erasure={PanelSaved: WRITTEN_BY_THE_TEAM, PanelDeleted: ONLY_IDS},
)
