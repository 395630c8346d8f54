"""What this feature declares to the server. It stores nothing."""

from evalog.server.evidence.routes import routes
from evalog.server.feature import Feature

FEATURE = Feature(routes=[routes])
