"""Choosing each span's price as it arrives. The price goes into the event, so no later change alters a cost."""

from collections.abc import Iterable

from evalog.formats.traces.conventions import read_step
from evalog.formats.traces.costs.provider import provider_of
from evalog.schemas.names import to_datetime
from evalog.schemas.prices import Price
from evalog.schemas.traces import Span
from evalog.server.prices.catalog import PriceCatalog


def stamp_prices(spans: Iterable[Span], catalog: PriceCatalog, now: int) -> tuple[list[Price], list[int]]:
    """Returns the different prices, and each span's position among them: from 1, or 0 if it has no price."""
    prices: dict[Price, int] = {}
    # List prices change on the minute at most, so the calls of one minute share a look-up.
    known: dict[tuple[str, str | None, str, int], int] = {}
    positions = []
    for span in spans:
        if not (model := (step := read_step(span)).model()):
            positions.append(0)
            continue
        minute = (span.start_ns // 1_000_000 if span.start_ns > 0 else now) // 60_000
        provider = provider_of(span)
        # Reading the requested name may mean decoding the request, so it is read only if it can matter.
        alias = step.request_model() if catalog.by_model and model not in catalog.by_model else None
        if (position := known.get((model, alias, provider, minute))) is None:
            time = to_datetime(minute * 60_000)
            price = catalog.price_of_alias(alias, provider) or catalog.price_of(model, provider, time)
            position = prices.setdefault(price, len(prices) + 1) if price else 0
            known[model, alias, provider, minute] = position
        positions.append(position)
    return list(prices), positions
