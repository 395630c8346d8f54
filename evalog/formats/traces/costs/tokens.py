"""Makes the counts of every provider and library mean the same.

OpenAI's input includes the cache and its output includes reasoning. Anthropic and Bedrock count the cache beside
the input, and Gemini counts thinking beside the output. Some libraries add these up and some pass them on, often
changing from one release to the next, so the numbers themselves decide wherever they can.
"""

import re

import msgspec

from evalog.formats.traces.conventions.mlflow import MlflowStep
from evalog.formats.traces.conventions.step import MAX_TOKENS, NO_USAGE, Step
from evalog.formats.traces.costs.counts import Counts, counts_in_reply, counts_on

# These models count the cache beside the input, and always count thinking in the output.
_CACHE_BESIDE_INPUT = re.compile(r"claude|anthropic|amazon\.|nova-", re.I)


class Tokens(msgspec.Struct, gc=False):
    """What a call used. `input` and `output` are whole, and the other counts are parts of them."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int = 0
    cache_write_1h: int = 0
    reasoning: int = 0
    audio_input: int = 0
    audio_output: int = 0
    # Input that went through the cache, with no word on whether it was read or written.
    unexplained: int = 0


def tokens_of(step: Step) -> Tokens | None:
    """Returns None for a span that has no counts."""
    is_call = step.kind == "model" or step.kind == "embedding"
    if not is_call and step.usage() == NO_USAGE:
        return None
    counts = counts_on(step)
    if step.kind == "embedding" and counts.input is None:
        counts.input = counts.total
    if is_call and _is_in_doubt(step, counts) and (replied := counts_in_reply(step)):
        tokens = _reconciled(step, replied)
        # The reply to a stream may be only its first chunk, with the counts so far.
        if (tokens.input or 0) >= (counts.input or 0) and (tokens.output or 0) >= (counts.output or 0):
            return tokens
    return None if counts.input is None and counts.output is None else _reconciled(step, counts)


def _is_in_doubt(step: Step, counts: Counts) -> bool:
    """Whether the provider's reply may say more than the attributes, and so is worth decoding."""
    if counts.input is None:
        return counts.output is None
    # Older releases of MLflow keep only the input and the output.
    if _has_cache_beside_input(step) or (isinstance(step, MlflowStep) and counts.cache_read is None):
        return True
    if counts.total is None:
        # Without a total, nothing would show that Gemini's thinking was left out.
        return _is_gemini(step)
    return counts.total > counts.input + (counts.output or 0)


def _has_cache_beside_input(step: Step) -> bool:
    return bool(_CACHE_BESIDE_INPUT.search(step.model() or ""))


def _is_cache(step: Step, rest: int, counts: Counts) -> bool:
    """Whether it is the cache that makes the total more than the input and the output. For Gemini it never is."""
    cached = (counts.cache_read or 0) + (counts.cache_write or 0)
    return rest in (cached, cached + (counts.reasoning or 0)) and not _is_gemini(step)


def _is_gemini(step: Step) -> bool:
    return "gemini" in (step.model() or "").lower()


def _reconciled(step: Step, counts: Counts) -> Tokens:
    sent, received = counts.input, counts.output
    written, reasoning = counts.cache_write or 0, counts.reasoning or 0
    cached = (counts.cache_read or 0) + written
    # What the total has beyond the input and the output.
    rest = max((counts.total or 0) - (sent or 0) - (received or 0), 0)
    unexplained = 0
    if sent is None:
        sent, rest = rest or None, 0
    elif cached and (counts.input_lacks_cache or cached > sent or _is_cache(step, rest, counts)):
        sent, rest = sent + cached, max(rest - cached, 0)
    if received is None:
        # A total that equals the input says that there was no output.
        is_known = counts.total is not None or reasoning
        received = max(rest, reasoning) if is_known else None
    elif reasoning:
        if counts.output_lacks_reasoning or reasoning > received or rest >= reasoning:
            received, rest = received + reasoning, max(rest - reasoning, 0)
        # What still remains is the results of Gemini's own tools, which it reads as input.
        sent = sent and sent + rest
    elif rest and sent is not None and _has_cache_beside_input(step):
        sent, unexplained = sent + rest, rest
    else:
        received, reasoning = received + rest, rest
    return Tokens(
        input=sent and min(sent, MAX_TOKENS),
        output=counts.output if step.kind == "embedding" else received and min(received, MAX_TOKENS),
        cache_read=counts.cache_read,
        cache_write=written,
        cache_write_1h=min(counts.cache_write_1h or 0, written),
        reasoning=reasoning,
        audio_input=counts.audio_input or 0,
        audio_output=counts.audio_output or 0,
        unexplained=unexplained,
    )
