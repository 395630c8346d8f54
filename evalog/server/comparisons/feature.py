"""What this feature declares to the server."""

from evalog.server.comparisons import routes
from evalog.server.feature import Feature

FEATURE = Feature(routes=[routes.routes])
