"""Finds the token counts of a model call, under the names that each library and provider gives them.

The counts are returned as they were sent. tokens.py works out which of them include which.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from evalog.formats.traces.content.json_text import decode, decode_structure
from evalog.formats.traces.conventions.step import Step, field_of, token_count
from evalog.schemas.values import JsonObject


class Counts(msgspec.Struct, gc=False):
    """None is a count that was not sent."""

    input: int | None = None
    output: int | None = None
    total: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    # The part of `cache_write` that is kept for an hour.
    cache_write_1h: int | None = None
    reasoning: int | None = None
    audio_input: int | None = None
    audio_output: int | None = None
    # Whether the sender is known to leave the cache out of `input`, and reasoning out of `output`.
    input_lacks_cache: bool = False
    output_lacks_reasoning: bool = False


def _by_name(**names: Iterable[str]) -> dict[str, str]:
    return {name: field for field, some in names.items() for name in some}


def _gen_ai(*endings: str) -> list[str]:
    return [f"gen_ai.usage.{ending}" for ending in endings]


# Libraries mix conventions on one span, and no two use a name differently, so one table serves them all.
_ATTRIBUTES = _by_name(
    total=[
        *_gen_ai("total_tokens"),
        "llm.usage.total_tokens",
        "llm.token_count.total",
        "ai.usage.totalTokens",
    ],
    cache_read=[
        *_gen_ai(
            "cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached", "cached_tokens"
        ),
        *_gen_ai("cached_input_tokens", "details.cache_read_tokens", "details.cache_read_input_tokens"),
        "llm.token_count.prompt_details.cache_read",
        *("ai.usage.cachedInputTokens", "ai.usage.inputTokenDetails.cacheReadTokens"),
    ],
    cache_write=[
        *_gen_ai("cache_creation.input_tokens", "cache_creation_input_tokens", "input_tokens.cache_write"),
        *_gen_ai("cache_write.input_tokens", "cache_write_input_tokens"),
        *_gen_ai("details.cache_write_tokens", "details.cache_creation_input_tokens"),
        "llm.token_count.prompt_details.cache_write",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ],
    reasoning=[
        *_gen_ai("reasoning.output_tokens", "reasoning_tokens", "output_tokens.reasoning"),
        *_gen_ai("reasoning_output_tokens", "thinking_tokens"),
        *_gen_ai("details.reasoning_tokens", "details.thoughts_tokens"),
        *("llm.usage.reasoning_tokens", "llm.token_count.completion_details.reasoning"),
        *("ai.usage.reasoningTokens", "ai.usage.outputTokenDetails.reasoningTokens"),
    ],
    audio_input=[*_gen_ai("details.input_audio_tokens"), "llm.token_count.prompt_details.audio"],
    audio_output=[*_gen_ai("details.output_audio_tokens"), "llm.token_count.completion_details.audio"],
)
_VERCEL_6 = "ai.usage.inputTokenDetails.noCacheTokens"

# The keys of a usage object: those of OpenAI, Anthropic, Gemini, Bedrock, LangChain, MLflow and Langfuse.
_KEYS = _by_name(
    input=[
        *("input_tokens", "prompt_tokens", "promptTokens", "inputTokens"),
        *("prompt_token_count", "promptTokenCount"),
    ],
    output=[
        *("output_tokens", "completion_tokens", "completionTokens", "outputTokens"),
        *("candidates_token_count", "candidatesTokenCount"),
    ],
    total=["total", "total_tokens", "totalTokens", "total_token_count", "totalTokenCount"],
    cache_read=[
        *(
            "cache_read_input_tokens",
            "cacheReadInputTokens",
            "cached_input_tokens",
            "prompt_cache_hit_tokens",
        ),
        *("cached_content_token_count", "cachedContentTokenCount", "cached_tokens"),
        *("input_cached_tokens", "input_cache_read", "input_cached"),
    ],
    cache_write=[
        *("cache_creation_input_tokens", "cacheCreationInputTokens", "cacheWriteInputTokens"),
        *("input_cache_creation", "input_cache_write", "input_cache_write_tokens"),
    ],
    cache_write_1h=["ephemeral_1h_input_tokens", "cache_creation_input_tokens_above_1hr"],
    reasoning=[
        *("reasoning_tokens", "thoughts_token_count", "thoughtsTokenCount"),
        *("output_reasoning", "output_reasoning_tokens"),
    ],
    audio_input=["input_audio", "input_audio_tokens"],
    audio_output=["output_audio", "output_audio_tokens"],
)
# The objects inside a usage object, and what goes before their keys to make one of those above.
_DETAILS = {
    **dict.fromkeys(("prompt_tokens_details", "input_tokens_details", "input_token_details"), "input_"),
    **dict.fromkeys(
        ("completion_tokens_details", "output_tokens_details", "output_token_details"), "output_"
    ),
    "cache_creation": "",
}
# Gemini and Bedrock list parts of a count. For each such list, the count that it gives and the label of its entry.
_BREAKDOWNS = {
    **dict.fromkeys(("promptTokensDetails", "prompt_tokens_details"), ("audio_input", "AUDIO")),
    **dict.fromkeys(("candidatesTokensDetails", "candidates_tokens_details"), ("audio_output", "AUDIO")),
    "cacheDetails": ("cache_write_1h", "1h"),
}
_BESIDE_THE_INPUT = frozenset(
    (
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "cacheReadInputTokens",
        "cacheWriteInputTokens",
    )
)
_BESIDE_THE_OUTPUT = frozenset(("thoughts_token_count", "thoughtsTokenCount"))


def counts_on(step: Step) -> Counts:
    """The counts in the span's attributes."""
    attributes = step.attributes
    if type(usage := decode(attributes.get("langfuse.observation.usage_details"))) is dict:
        counts = _read_usage(usage)
        if "input" in usage:
            # Langfuse's buckets do not overlap, unless the total shows that this sender's do.
            counts.input_lacks_cache &= counts.total != sum(count or 0 for count in step.usage())
    elif type(usage := decode(attributes.get("mlflow.chat.tokenUsage"))) is dict:
        # MLflow has Anthropic's names, but adds the cache to the input.
        counts = _read_usage(usage)
        counts.input_lacks_cache = False
    else:
        counts = Counts()
        # Sorted, so that of two names for one count, the same always wins.
        for name in sorted(attributes.keys() & _ATTRIBUTES.keys()):
            _note(counts, _ATTRIBUTES[name], attributes[name])
        if "ai.model.provider" in attributes and _VERCEL_6 not in attributes:
            _add_vercel_5(counts, attributes)
    stated_input, stated_output = step.usage()
    if stated_input is not None or stated_output is not None:
        counts.input, counts.output = stated_input, stated_output
    return counts


def counts_in_reply(step: Step) -> Counts | None:
    """The provider's own counts, if the span holds its whole reply."""
    usage = step.reply_field("usage", "usage_metadata", "usageMetadata")
    if type(usage) is dict and (counts := _read_usage(usage)).input is not None:
        return counts
    return None


def _note(counts: Counts, field: str, value: Any) -> None:
    if not getattr(counts, field) and (count := token_count(value)) is not None:
        setattr(counts, field, count)


def _part_of(breakdown: Any, label: str) -> int | None:
    for entry in breakdown if type(breakdown) is list else ():
        if field_of(entry, "modality", "ttl") == label:
            return token_count(field_of(entry, "tokenCount", "token_count", "inputTokens"))
    return None


def _read_usage(usage: JsonObject) -> Counts:
    counts = Counts()
    for key, value in usage.items():
        if key in _KEYS:
            _note(counts, _KEYS[key], value)
        elif key in _DETAILS and type(value) is dict:
            for detail, count in value.items():
                if field := _KEYS.get(_DETAILS[key] + detail):
                    _note(counts, field, count)
        elif key in _BREAKDOWNS:
            field, label = _BREAKDOWNS[key]
            _note(counts, field, _part_of(value, label))
    if counts.audio_input:
        # Audio from the cache is charged as a read of the cache.
        cached = _part_of(field_of(usage, "cacheTokensDetails", "cache_tokens_details"), "AUDIO")
        counts.audio_input = max(counts.audio_input - (cached or 0), 0)
    # Gateways that answer in OpenAI's shape add Anthropic's names to it, and count as OpenAI does.
    counts.input_lacks_cache = "prompt_tokens" not in usage and not _BESIDE_THE_INPUT.isdisjoint(usage)
    counts.output_lacks_reasoning = not _BESIDE_THE_OUTPUT.isdisjoint(usage)
    return counts


def _add_vercel_5(counts: Counts, attributes: JsonObject) -> None:
    """Before version 6, the AI SDK passes on each provider's way of counting, and some counts only as metadata."""
    if any(name.startswith("ai.usage.inputTokenDetails.") for name in attributes):
        return
    metadata = decode_structure(attributes.get("ai.response.providerMetadata"))
    for provider in ("anthropic", "bedrock", "openai"):
        if type(own := field_of(metadata, provider)) is dict:
            usage = own.get("usage")
            found = _read_usage(own | usage if type(usage) is dict else own)
            _note(counts, "cache_read", found.cache_read or own.get("cachedPromptTokens"))
            _note(counts, "cache_write", found.cache_write)
            _note(counts, "cache_write_1h", found.cache_write_1h)
    provider = str(attributes["ai.model.provider"])
    counts.input_lacks_cache = "anthropic" in provider or "bedrock" in provider
