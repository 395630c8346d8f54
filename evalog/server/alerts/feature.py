"""What this feature declares to the server."""

from evalog.schemas.events.monitoring import AlertChanged, AlertDeleted, AlertDeliveryTried, AlertSaved
from evalog.server.alerts.catalog import AlertCatalog
from evalog.server.alerts.courier import Courier
from evalog.server.alerts.evaluator import Evaluator
from evalog.server.alerts.routes import routes
from evalog.server.erasure.policy import ONLY_IDS, WRITTEN_BY_THE_TEAM, Keep
from evalog.server.feature import Feature

FEATURE = Feature(
    routes=[routes],
    catalog=[AlertCatalog],
    reactors=[Evaluator, Courier],
    erasure={
        AlertSaved: WRITTEN_BY_THE_TEAM,
        AlertDeleted: ONLY_IDS,
        AlertChanged: ONLY_IDS,
        AlertDeliveryTried: Keep(because="its error is in evalog's own words, and quotes no reply"),
    },
)
