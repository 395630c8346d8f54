"""The price table: what a model's tokens cost."""

import re

from evalog.schemas.events.catalog import PriceSet
from evalog.schemas.traces import Price
from evalog.streams.catalog.state import Effect, Section

# List prices of 2025 in US dollars for a million tokens. Users change them with `evalog price set`.
_DEFAULT_PRICES = {
    "gpt-4o": Price(2.5, 10),
    "gpt-4o-mini": Price(0.15, 0.6),
    "gpt-4.1": Price(2, 8),
    "gpt-4.1-mini": Price(0.4, 1.6),
    "gpt-4.1-nano": Price(0.1, 0.4),
    "gpt-5": Price(1.25, 10),
    "gpt-5-mini": Price(0.25, 2),
    "gpt-5-nano": Price(0.05, 0.4),
    "claude-haiku-4-5": Price(1, 5),
    "claude-sonnet-4": Price(3, 15),
    "claude-sonnet-4-5": Price(3, 15),
    "gemini-2.5-flash": Price(0.3, 2.5),
    "text-embedding-3-small": Price(0.02, 0),
    "text-embedding-3-large": Price(0.13, 0),
}

_RELEASE_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d\Z")


class PriceCatalog(Section):
    events = (PriceSet,)

    by_model = _DEFAULT_PRICES

    def decide(self, event: PriceSet) -> Effect:
        prices = {
            model: price for model, price in {**self.by_model, event.model: event.price}.items() if price
        }
        return lambda: setattr(self, "by_model", prices)

    def price_of(self, model: str) -> Price | None:
        """Looks for the exact name, then for it without a provider before it, then also without a date after it."""
        prices, bare = self.by_model, model.rpartition("/")[2]
        return prices.get(model) or prices.get(bare) or prices.get(_RELEASE_DATE.sub("", bare))
