"""Choosing each span's price as it arrives. The price goes into the event, so no later change alters a cost."""

from collections.abc import Iterable

from evalog.formats.traces.costs.provider import provider_of
from evalog.formats.traces.summary import model_of
from evalog.schemas.names import to_datetime
from evalog.schemas.prices import Price
from evalog.schemas.traces import Span
from evalog.server.prices.catalog import PriceCatalog


def stamp_prices(spans: Iterable[Span], catalog: PriceCatalog, now: int) -> tuple[list[Price], list[int]]:
    """Returns the different prices, and each span's position among them: from 1, or 0 if it has no price."""
    prices: dict[Price, int] = {}
    # List prices change on the minute at most, so the calls of one minute share a look-up.
    known: dict[tuple[str, str, int], int] = {}
    positions = []
    for span in spans:
        if not (model := model_of(span)):
            positions.append(0)
            continue
        minute = (span.start_ns // 1_000_000 if span.start_ns > 0 else now) // 60_000
        provider = provider_of(span)
        if (position := known.get((model, provider, minute))) is None:
            price = catalog.price_of(model, provider, to_datetime(minute * 60_000))
            position = prices.setdefault(price, len(prices) + 1) if price else 0
            known[model, provider, minute] = position
        positions.append(position)
    return list(prices), positions
