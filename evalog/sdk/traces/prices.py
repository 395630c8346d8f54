"""The prices of models, from which the server works out what each span cost."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalog.schemas.prices import Price
from evalog.sdk.client import current_client


def get_prices() -> dict[str, Price]:
    """Returns what a million tokens cost now, by model: your own prices first, and then the list prices."""
    return current_client().get("/prices", dict[str, Price])


def get_price(model: str, provider: str | None = None) -> Price | None:
    """Returns the price that a call would get now, under any name that the model has, or None if it has none."""
    return current_client().get("/prices", dict[str, Price], model=model, provider=provider).get(model)


def set_price(
    model: str,
    input: float,
    output: float,
    *,
    cache_read: float | None = None,
    cache_write: float | None = None,
    cache_write_1h: float | None = None,
    reasoning: float | None = None,
    audio_input: float | None = None,
    audio_output: float | None = None,
    per_call: float | None = None,
    tiers: Sequence[Mapping[str, float]] = (),
) -> None:
    """Sets what a million tokens cost, in place of the whole list price, for spans that arrive from now on.

    A kind of token with no rate costs what other input or output does. Each of the `tiers` has
    `above_input_tokens`, and the rates for a call with a longer input than that.
    """
    price = {
        "input": input,
        "output": output,
        "cache_read": cache_read,
        "cache_write": cache_write,
        "cache_write_1h": cache_write_1h,
        "reasoning": reasoning,
        "audio_input": audio_input,
        "audio_output": audio_output,
        "per_call": per_call,
        "tiers": list(tiers),
    }
    _change(model=model, price=price)


def delete_price(model: str) -> None:
    """Leaves a model with no price, not even its list price. Its calls then count as unpriced."""
    _change(model=model, price=None)


def reset_price(model: str) -> None:
    """Undoes `set_price` and `delete_price`, so that the model has its list price again, if there is one."""
    _change(model=model, price=None, use_list_price=True)


def _change(**request: Any) -> None:
    current_client().post("/prices", dict[str, Price], request)
