"""Reading and changing what models cost."""

from dataclasses import dataclass

import msgspec

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.catalog import PriceSet
from evalog.schemas.names import check_name, now_ms, to_datetime
from evalog.schemas.prices import Price, Rates
from evalog.server.access.caller import Caller
from evalog.server.prices.catalog import PriceCatalog
from evalog.server.prices.list_prices import listed_names
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog

_MAX_PRICE = 10**9
_MAX_TIER_START = 2**32


@dataclass
class Prices(Service):
    _catalog: Catalog

    def current(self, model: str | None = None, provider: str = "") -> dict[str, Price]:
        """What a call would cost now, for one model or for all. A model with no price is left out."""
        catalog, now = self._catalog.current()[PriceCatalog], to_datetime(now_ms())
        if model is None:
            names = [*(name for name, price in catalog.by_model.items() if price), *listed_names()]
        else:
            names = [check_name(model, "the model")]
        return {name: price for name in names if (price := catalog.price_of(name, provider, now))}

    def set(self, caller: Caller, model: str, price: Price | None, use_list_price: bool) -> dict[str, Price]:
        if price and use_list_price:
            raise InvalidInputError("give either a price or use_list_price, not both")
        event = PriceSet(
            model=check_name(model, "the model"),
            price=price and _checked(price),
            use_list_price=use_list_price,
            time=now_ms(),
            actor=caller.actor,
        )
        self._catalog.submit(event)
        return self.current()


def _checked(price: Price) -> Price:
    rates = [getattr(each, name) for each in (price, *price.tiers) for name in Rates.__struct_fields__]
    if not all(rate is None or 0 <= rate <= _MAX_PRICE for rate in (*rates, price.per_call)):
        raise InvalidInputError(f"a price must be between 0 and {_MAX_PRICE}")
    starts = {tier.above_input_tokens for tier in price.tiers}
    if len(starts) < len(price.tiers):
        raise InvalidInputError("two tiers have the same above_input_tokens")
    if not all(0 < start < _MAX_TIER_START for start in starts):
        raise InvalidInputError(f"above_input_tokens must be between 1 and {_MAX_TIER_START - 1}")
    tiers = sorted(price.tiers, key=lambda tier: tier.above_input_tokens)
    return msgspec.convert(msgspec.to_builtins(msgspec.structs.replace(price, tiers=tuple(tiers))), Price)
