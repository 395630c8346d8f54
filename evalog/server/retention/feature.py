"""What this feature declares to the server."""

from evalog.schemas.events.catalog import RetentionSet
from evalog.schemas.events.traces import RollupsSealed
from evalog.server.erasure.policy import ONLY_IDS, Keep
from evalog.server.feature import Feature
from evalog.server.retention.catalog import RetentionCatalog
from evalog.server.retention.expiry import RetentionReactor
from evalog.server.retention.routes import routes

FEATURE = Feature(
    routes=[routes],
    catalog=[RetentionCatalog],
    reactors=[RetentionReactor],
    erasure={
        RetentionSet: ONLY_IDS,
        RollupsSealed: Keep(because="it holds totals for whole minutes, which name no trace and no user"),
    },
)
