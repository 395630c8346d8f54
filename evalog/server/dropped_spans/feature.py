"""What this feature declares to the server."""

from evalog.schemas.events.dropped_spans import SpansDropped
from evalog.server.dropped_spans.catalog import DroppedSpanCatalog
from evalog.server.dropped_spans.routes import routes
from evalog.server.erasure.policy import ONLY_IDS
from evalog.server.feature import Feature

FEATURE = Feature(routes=[routes], catalog=[DroppedSpanCatalog], erasure={SpansDropped: ONLY_IDS})
