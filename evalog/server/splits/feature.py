"""What this feature declares to the server. A split is a tag on a record, so it has no events of its own."""

from evalog.server.feature import Feature
from evalog.server.splits.routes import routes

FEATURE = Feature(routes=[routes])
