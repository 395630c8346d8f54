"""What models cost, in US dollars."""

import msgspec


class Rates(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a million tokens of each kind cost. A kind with no rate costs what other input or output does."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    # For input that is cached for an hour. Without it, that costs `cache_write`.
    cache_write_1h: float | None = None
    reasoning: float | None = None
    audio_input: float | None = None
    audio_output: float | None = None


class PriceTier(Rates, frozen=True, kw_only=True):
    """The rates for all the tokens of a call whose input is longer than `above_input_tokens`."""

    above_input_tokens: int


class Price(Rates, frozen=True):
    """What a model costs for a million tokens. `tiers` go from the shortest input to the longest."""

    # A fee for each call, on top of its tokens.
    per_call: float | None = None
    tiers: tuple[PriceTier, ...] = ()
