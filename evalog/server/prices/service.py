"""Reading and changing what models cost."""

from dataclasses import dataclass

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.catalog import PriceSet
from evalog.schemas.names import check_name, now_ms
from evalog.schemas.traces import Price
from evalog.server.access.caller import Caller
from evalog.server.prices.catalog import PriceCatalog
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog

_MAX_PRICE = 10**9


@dataclass
class Prices(Service):
    _catalog: Catalog

    def all(self) -> dict[str, Price]:
        return self._catalog.current()[PriceCatalog].by_model

    def set(self, caller: Caller, model: str, price: Price | None) -> dict[str, Price]:
        if price and not (0 <= price.input <= _MAX_PRICE and 0 <= price.output <= _MAX_PRICE):
            raise InvalidInputError(f"a price must be between 0 and {_MAX_PRICE}")
        event = PriceSet(check_name(model, "the model"), price, time=now_ms(), actor=caller.actor)
        return self._catalog.submit(event)[PriceCatalog].by_model
