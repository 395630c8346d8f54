"""What this feature declares to the server."""

from evalog.server.feature import Feature
from evalog.server.web.pages import routes

FEATURE = Feature(routes=[routes])
