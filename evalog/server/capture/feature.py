"""What this feature declares to the server."""

from evalog.schemas.events.catalog import CaptureRuleDeleted, CaptureRuleSaved
from evalog.server.capture.catalog import CaptureRuleCatalog
from evalog.server.capture.reactor import CaptureReactor
from evalog.server.capture.routes import routes
from evalog.server.erasure.policy import ONLY_IDS, WRITTEN_BY_THE_TEAM
from evalog.server.feature import Feature

FEATURE = Feature(
    routes=[routes],
    catalog=[CaptureRuleCatalog],
    reactors=[CaptureReactor],
    erasure={CaptureRuleSaved: WRITTEN_BY_THE_TEAM, CaptureRuleDeleted: ONLY_IDS},
)
