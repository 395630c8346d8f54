"""What this feature declares to the server."""

from evalog.server.feature import Feature
from evalog.server.operations import log_routes, routes
from evalog.streams.upkeep.housekeeping import HOUSEKEEPING

FEATURE = Feature(routes=[routes.routes, log_routes.routes], reactors=HOUSEKEEPING)
