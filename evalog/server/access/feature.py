"""What this feature declares to the server."""

from evalog.schemas.events.access import GrantChanged, TokenCreated, TokenRevoked
from evalog.server.access.catalog import AccessCatalog
from evalog.server.access.routes import routes
from evalog.server.erasure.policy import ONLY_IDS, WRITTEN_BY_THE_TEAM
from evalog.server.feature import Feature

FEATURE = Feature(
    routes=[routes],
    catalog=[AccessCatalog],
    erasure={TokenCreated: WRITTEN_BY_THE_TEAM, TokenRevoked: ONLY_IDS, GrantChanged: ONLY_IDS},
)
