"""The prices that users have set or removed. They win over list prices."""

import re
from datetime import datetime

from evalog.schemas.events.catalog import PriceSet
from evalog.schemas.prices import Price
from evalog.server.prices.list_prices import find_listed
from evalog.streams.catalog.state import Effect, Section

_RELEASE_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d\Z")


class PriceCatalog(Section):
    events = (PriceSet,)

    # None is a price that was removed, which keeps the model's list price from being used.
    by_model: dict[str, Price | None] = {}

    def decide(self, event: PriceSet) -> Effect:
        prices = self.by_model | {event.model: event.price}
        if event.use_list_price:
            del prices[event.model]
        return lambda: setattr(self, "by_model", prices)

    def price_of_alias(self, name: str | None, provider: str) -> Price | None:
        """The user's price for a name of their own, such as a deployment's, whichever model answers under it."""
        price = self.by_model.get(name or "")
        return price if name and price and find_listed(name, provider) is None else None

    def price_of(self, model: str, provider: str, time: datetime) -> Price | None:
        """What a call cost at that time.

        A user's price is looked for under the exact name, then without a provider before it, then also without a
        date after it, and last under the name that the list has for the model.
        """
        own, bare = self.by_model, model.rpartition("/")[2]
        names = [name for name in (model, bare, _RELEASE_DATE.sub("", bare)) if name in own] if own else []
        if names:
            return next(filter(None, map(own.get, names)), None)
        if (listed := find_listed(model, provider)) is None:
            return None
        return own[listed.name] if listed.name in own else listed.price_at(time)
