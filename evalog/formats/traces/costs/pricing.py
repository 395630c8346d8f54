"""What one call's tokens cost at a price."""

from evalog.formats.traces.costs.tokens import Tokens
from evalog.schemas.prices import Price, Rates


def cost_of(tokens: Tokens, price: Price, calls: int = 1) -> float | None:
    """Returns None if a count that the price needs is missing. `calls` is how many calls the tokens add up."""
    # No call has an empty prompt: libraries send zeros when a stream gave them no counts.
    if not tokens.input or tokens.unexplained or (tokens.output is None and price.output):
        return None
    rates: Rates = price
    for tier in price.tiers:
        if tokens.input / calls > tier.above_input_tokens:
            rates = tier
    written_1h = 0 if rates.cache_write_1h is None else tokens.cache_write_1h
    sent = _charge(
        tokens.input,
        rates.input,
        (tokens.cache_read, rates.cache_read),
        (tokens.cache_write - written_1h, rates.cache_write),
        (written_1h, rates.cache_write_1h),
        (tokens.audio_input, rates.audio_input),
    )
    received = _charge(
        tokens.output or 0,
        rates.output,
        (tokens.reasoning, rates.reasoning),
        (tokens.audio_output, rates.audio_output),
    )
    return (sent + received) / 1e6 + calls * (price.per_call or 0)


def _charge(whole: int, rate: float, *parts: tuple[int | None, float | None]) -> float:
    """Charges each part that has a rate of its own at that rate, and what is left of the whole at `rate`."""
    charge = 0.0
    for count, own_rate in parts:
        if count and own_rate is not None:
            count = min(count, whole)
            charge, whole = charge + count * own_rate, whole - count
    return charge + whole * rate
