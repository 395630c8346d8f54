"""What this feature declares to the server."""

from evalog.schemas.events.base import Assembly, Fragment, GenerationStarted
from evalog.schemas.events.erasure import ErasureCompleted, ErasureRequested
from evalog.server.erasure.catalog import ErasureCatalog
from evalog.server.erasure.eraser import Eraser, blank_user_id
from evalog.server.erasure.policy import ONLY_IDS, Keep
from evalog.server.erasure.routes import routes
from evalog.server.feature import Feature

FEATURE = Feature(
    routes=[routes],
    catalog=[ErasureCatalog],
    reactors=[Eraser],
    erasure={
        ErasureRequested: blank_user_id,
        ErasureCompleted: ONLY_IDS,
        GenerationStarted: ONLY_IDS,
        Assembly: ONLY_IDS,
        Fragment: Keep(
            because="the copy leaves fragments out, and applies a policy to the event they add up to"
        ),
    },
)
