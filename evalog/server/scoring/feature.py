"""What this feature declares to the server."""

from evalog.schemas.events.catalog import ScoringRuleCreated, ScoringRuleDeleted, ScoringRulePaused
from evalog.server.erasure.policy import ONLY_IDS, WRITTEN_BY_THE_TEAM
from evalog.server.feature import Feature
from evalog.server.scoring.catalog import ScoringRuleCatalog
from evalog.server.scoring.reactor import ScoringReactor
from evalog.server.scoring.routes import routes

FEATURE = Feature(
    routes=[routes],
    catalog=[ScoringRuleCatalog],
    reactors=[ScoringReactor],
    erasure={
        ScoringRuleCreated: WRITTEN_BY_THE_TEAM,
        ScoringRulePaused: ONLY_IDS,
        ScoringRuleDeleted: ONLY_IDS,
    },
)
