"""The providers' list prices, from the data that the genai-prices package ships with. Nothing is fetched.

The package is imported on first use, so that it adds nothing to the server's start.
"""

import re
from datetime import datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.prices import Price, PriceTier

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

# Our name for each rate, and the package's.
_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "reasoning": "output_reasoning_mtok",
    "audio_input": "input_audio_mtok",
    "audio_output": "output_audio_mtok",
}
# A model that runs on the user's own machines does not cost what its maker charges for it.
_SELF_HOSTED = ("ollama", "vllm", "lmstudio", "lm_studio", "llamacpp", "llama_cpp", "llama.cpp", "sglang")
_OLLAMA_TAG = re.compile(r":(latest\Z|[0-9.x]+b\b)")
# Their names for models tell whose they are, whatever a gateway puts before them.
_SOLE_SELLERS = ("openai", "aws", "anthropic", "google", "x-ai")


class ListedModel:
    """A model of one provider. Its price may change on a date, or with the time of day."""

    def __init__(self, model: "ModelInfo") -> None:
        self.name = model.id
        self._model = model
        self._converted: dict[int, Price | None] = {}

    def price_at(self, time: datetime) -> Price | None:
        listed = self._model.get_prices(time)
        if id(listed) not in self._converted:
            self._converted[id(listed)] = _converted(listed)
        return self._converted[id(listed)]


@cache
def providers() -> list["Provider"]:
    from genai_prices.data import providers

    return providers


def find_listed(model: str, provider: str = "") -> ListedModel | None:
    if max(len(model), len(provider)) > MAX_NAME_LENGTH:
        return None
    return _find(model.lower(), provider.lower())


@lru_cache(maxsize=4096)
def _find(model: str, provider: str) -> ListedModel | None:
    """Looks at the provider that the span names, then at one before a slash in the name, then at the model's maker.

    The first is only a hint, since a library names the client that it traced, and many providers take OpenAI's.
    """
    from genai_prices.data_snapshot import find_provider_by_id

    prefix, _, rest = model.partition("/")
    if any(name in f"{provider} {prefix}" for name in _SELF_HOSTED) or _OLLAMA_TAG.search(model):
        return None
    makers = [each.id for each in providers() if each.model_match and each.model_match.is_match(model)]
    bare = model.rpartition("/")[2]
    candidates = [
        (provider, model),
        (prefix if rest else "", rest),
        (provider, bare),
        *((each, model) for each in makers),
        *((each, bare) for each in _SOLE_SELLERS),
    ]
    for seller_id, name in dict.fromkeys(candidates):
        seller = find_provider_by_id(providers(), seller_id) if seller_id else None
        if seller and (found := seller.find_model(name, all_providers=providers())):
            return ListedModel(found)
    return None


@cache
def listed_names() -> list[str]:
    """The models that have a list price under their name alone."""
    ids = {model.id for each in providers() for model in each.models if "/" not in model.id}
    names = {name for name in ids if (found := find_listed(name)) and found.name == name}
    # Anthropic's "claude-sonnet-4-0" is also "claude-sonnet-4".
    return sorted(names | {name.removesuffix("-0") for name in names})


def _converted(listed: "ModelPrice") -> Price | None:
    """Returns None for a model that is not sold by the token."""
    rates = {
        ours: rate for ours, theirs in _RATES.items() if (rate := getattr(listed, theirs, None)) is not None
    }
    if "input" not in rates:
        return None

    def above(tokens: int) -> dict[str, Any]:
        return {"output": 0.0} | {name: _rate_above(rate, tokens) for name, rate in rates.items()}

    starts = sorted({tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())})
    return Price(
        **above(-1),
        per_call=float(getattr(listed, "requests_kcount", None) or 0) / 1000 or None,
        tiers=tuple(PriceTier(**above(start), above_input_tokens=start) for start in starts),
    )


def _rate_above(rate: Any, tokens: int) -> float:
    """`rate` is a number, or has a base and tiers."""
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= tokens]
    return float(reached[-1] if reached else getattr(rate, "base", rate))
