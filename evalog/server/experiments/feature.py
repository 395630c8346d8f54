"""What this feature declares to the server."""

from evalog.schemas.events.catalog import ExperimentCreated
from evalog.server.erasure.policy import ONLY_IDS
from evalog.server.experiments.catalog import ExperimentCatalog
from evalog.server.experiments.routes import routes
from evalog.server.feature import Feature

FEATURE = Feature(routes=[routes], catalog=[ExperimentCatalog], erasure={ExperimentCreated: ONLY_IDS})
