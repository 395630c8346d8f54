"""What this feature declares to the server."""

from evalog.server.feature import Feature
from evalog.server.jobs.routes import routes

FEATURE = Feature(routes=[routes])
