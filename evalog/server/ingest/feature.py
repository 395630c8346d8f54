"""What this feature declares to the server."""

from evalog.server.feature import Feature
from evalog.server.ingest.backlog import BacklogWatch
from evalog.server.ingest.routes import routes

FEATURE = Feature(routes=[routes], reactors=[BacklogWatch])
