"""What this feature declares to the server."""

from evalog.schemas.events.catalog import PriceSet
from evalog.server.erasure.policy import ONLY_IDS
from evalog.server.feature import Feature
from evalog.server.prices.catalog import PriceCatalog
from evalog.server.prices.routes import routes

FEATURE = Feature(routes=[routes], catalog=[PriceCatalog], erasure={PriceSet: ONLY_IDS})
