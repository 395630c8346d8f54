"""One call, as each provider and library reports it, has the same tokens and the same cost."""

import json
import random

import pytest

from evalog.formats.traces.conventions import read_step
from evalog.formats.traces.costs.tokens import Tokens, tokens_of
from evalog.formats.traces.summary import summarize
from evalog.schemas.prices import Price, PriceTier
from tests.formats.traces.span_builders import TRACE_ID, chat, span, trace_of

PRICE = Price(2, 10, cache_read=0.2, cache_write=2.5, cache_write_1h=4, reasoning=7)


def gen_ai(model="m", **usage):
    counts = {f"gen_ai.usage.{name.replace('__', '.')}": count for name, count in usage.items()}
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": model} | counts


def open_inference(model="m", **counts):
    return chat(model=model) | {f"llm.token_count.{name.replace('__', '.')}": n for name, n in counts.items()}


def vercel(provider, metadata=None, **usage):
    counts = {f"ai.usage.{name.replace('__', '.')}": count for name, count in usage.items()}
    call = {"ai.operationId": "ai.streamText.doStream", "ai.model.id": "m", "ai.model.provider": provider}
    return call | counts | {"ai.response.providerMetadata": json.dumps(metadata)}


def langfuse(**usage):
    return {
        "langfuse.observation.type": "generation",
        "langfuse.observation.usage_details": json.dumps(usage),
    }


def mlflow(model="m", reply=None, **usage):
    call = {"mlflow.spanType": "CHAT_MODEL", "mlflow.llm.model": model, "mlflow.spanOutputs": reply}
    return call | ({"mlflow.chat.tokenUsage": usage} if usage else {})


def anthropic_usage(fresh, read, written, out):
    return {
        "input_tokens": fresh,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": out,
    }


def cached_calls(fresh, read, written, out):
    """By sender, a call with `fresh` input tokens that did not go through the cache."""
    whole, raw = fresh + read + written, anthropic_usage(fresh, read, written, out)
    converse = {"inputTokens": fresh, "cacheReadInputTokens": read, "cacheWriteInputTokens": written}
    return {
        "GenAI": gen_ai(
            input_tokens=whole,
            cache_read__input_tokens=read,
            cache_creation__input_tokens=written,
            output_tokens=out,
        ),
        "OpenLLMetry": gen_ai("claude", **raw | {"input_tokens": whole, "total_tokens": whole + out}),
        "pydantic-ai": gen_ai(
            input_tokens=whole,
            details__cache_read_tokens=read,
            details__cache_write_tokens=written,
            output_tokens=out,
        ),
        "Bedrock's counts passed on": gen_ai(
            input_tokens=fresh,
            cache_read_input_tokens=read,
            cache_write_input_tokens=written,
            output_tokens=out,
            total_tokens=whole + out,
        ),
        "OpenInference": open_inference(
            "claude",
            prompt=whole,
            prompt_details__cache_read=read,
            prompt_details__cache_write=written,
            completion=out,
        ),
        "Vercel 5, Anthropic": vercel(
            "anthropic.messages",
            {"anthropic": {"cacheCreationInputTokens": written}},
            inputTokens=fresh,
            cachedInputTokens=read,
            outputTokens=out,
            totalTokens=fresh + out,
        ),
        "Vercel 5, Bedrock": vercel(
            "amazon-bedrock",
            {"bedrock": {"usage": {"cacheWriteInputTokens": written}}},
            inputTokens=fresh,
            cachedInputTokens=read,
            outputTokens=out,
        ),
        "Vercel 6": vercel(
            "anthropic.messages",
            inputTokens=whole,
            inputTokenDetails__noCacheTokens=fresh,
            inputTokenDetails__cacheReadTokens=read,
            inputTokenDetails__cacheWriteTokens=written,
            outputTokens=out,
        ),
        "Langfuse's buckets": langfuse(
            input=fresh, input_cache_read=read, input_cache_creation=written, output=out
        ),
        "Langfuse, Anthropic's names": langfuse(
            input=fresh, cache_read_input_tokens=read, cache_creation_input_tokens=written, output=out
        ),
        "Langfuse, Anthropic's object": langfuse(**raw),
        "MLflow": mlflow(**raw | {"input_tokens": whole, "total_tokens": whole + out}),
        "MLflow, before it added the cache": mlflow(
            "claude", {"usage": raw}, **raw, total_tokens=fresh + out
        ),
        "MLflow, before it named the cache": mlflow(
            "claude", {"usage": raw}, input_tokens=fresh, output_tokens=out, total_tokens=fresh + out
        ),
        "Anthropic's reply": mlflow(reply={"usage": raw}),
        "Bedrock's reply": mlflow(
            reply={"usage": converse | {"outputTokens": out, "totalTokens": whole + out}}
        ),
        "LangChain's reply": mlflow(
            reply={
                "usage_metadata": {
                    "input_tokens": whole,
                    "output_tokens": out,
                    "input_token_details": {"cache_read": read, "cache_creation": written},
                }
            }
        ),
    }


def thinking_calls(sent, read, said, thought):
    """By sender, a call with `sent` input tokens, of which `read` came from the cache."""
    out, total = said + thought, sent + said + thought
    openai = {
        "prompt_tokens": sent,
        "completion_tokens": out,
        "total_tokens": total,
        "prompt_tokens_details": {"cached_tokens": read, "audio_tokens": None},
        "completion_tokens_details": {"reasoning_tokens": thought},
    }
    responses = {
        "input_tokens": sent,
        "output_tokens": out,
        "input_tokens_details": {"cached_tokens": read},
        "output_tokens_details": {"reasoning_tokens": thought},
    }
    gemini = {
        "promptTokenCount": sent,
        "cachedContentTokenCount": read,
        "candidatesTokenCount": said,
        "thoughtsTokenCount": thought,
    }
    prompt = {"prompt": sent, "prompt_details__cache_read": read, "total": total}
    return {
        "GenAI": gen_ai(
            input_tokens=sent,
            cache_read__input_tokens=read,
            output_tokens=out,
            reasoning__output_tokens=thought,
        ),
        "OpenInference": open_inference(**prompt, completion=out, completion_details__reasoning=thought),
        "beside the output": open_inference(**prompt, completion=said, completion_details__reasoning=thought),
        "only in the total": open_inference(**prompt, completion=said),
        "Vercel 5, OpenAI": vercel(
            "openai.responses",
            inputTokens=sent,
            cachedInputTokens=read,
            outputTokens=out,
            reasoningTokens=thought,
        ),
        "Vercel 5, Google": vercel(
            "google.generative-ai",
            inputTokens=sent,
            cachedInputTokens=read,
            outputTokens=said,
            reasoningTokens=thought,
            totalTokens=total,
        ),
        "Langfuse's buckets": langfuse(
            input=sent - read,
            input_cached_tokens=read,
            output=said,
            output_reasoning_tokens=thought,
            total=total,
        ),
        "Langfuse, OpenAI's object": langfuse(**openai),
        "OpenAI's reply": mlflow(reply={"usage": openai}),
        "a reply of the Responses API": mlflow(reply={"usage": responses}),
        "Gemini's reply": mlflow("gemini", {"usageMetadata": gemini}, input_tokens=sent, output_tokens=said),
    }


def tokens_in(attributes):
    return tokens_of(read_step(span(1, 0, attributes)))


def some_counts(seed):
    chance = random.Random(seed)
    return chance.sample(range(1, chance.choice([300, 200_000])), 4)


@pytest.mark.parametrize("sender", cached_calls(1, 1, 1, 1))
def test_the_cache_is_part_of_the_input_whoever_reports_it(sender):
    for seed in range(50):
        fresh, read, written, out = some_counts(seed)
        expected = Tokens(input=fresh + read + written, output=out, cache_read=read, cache_write=written)
        assert tokens_in(cached_calls(fresh, read, written, out)[sender]) == expected


@pytest.mark.parametrize("sender", thinking_calls(1, 1, 1, 1))
def test_reasoning_is_part_of_the_output_whoever_reports_it(sender):
    for seed in range(50):
        fresh, read, said, thought = some_counts(seed)
        expected = Tokens(input=fresh + read, output=said + thought, cache_read=read, reasoning=thought)
        assert tokens_in(thinking_calls(fresh + read, read, said, thought)[sender]) == expected


def test_a_cache_larger_than_the_input_is_not_part_of_it():
    call = gen_ai(input_tokens=12, cache_read__input_tokens=1000, output_tokens=40, total_tokens=52)
    assert tokens_in(call) == Tokens(input=1012, output=40, cache_read=1000)


def test_thinking_as_long_as_the_cache_is_still_thinking():
    call = open_inference(
        "gemini-2.5-pro", prompt=500, prompt_details__cache_read=100, completion=5, total=605
    )
    assert tokens_in(call) == Tokens(input=500, output=105, cache_read=100, reasoning=100)


def priced(*spans, price=PRICE):
    trace = trace_of(*spans, prices={"m": price, "claude": price})
    return trace.cost and round(trace.cost * 1e6, 6), trace.unpriced_calls


def test_each_kind_of_token_has_its_own_rate():
    cached = span(1, 0, cached_calls(100, 1000, 200, 10)["GenAI"])
    assert priced(cached) == (200 + 200 + 500 + 100, 0)
    assert trace_of(cached).cached_input_tokens == 1000
    assert priced(span(1, 0, thinking_calls(100, 0, 10, 30)["GenAI"])) == (200 + 100 + 210, 0)
    for_an_hour = anthropic_usage(100, 0, 200, 0) | {"cache_creation": {"ephemeral_1h_input_tokens": 50}}
    assert priced(span(1, 0, mlflow(reply={"usage": for_an_hour}))) == (200 + 375 + 200, 0)
    spoken = open_inference(prompt=100, prompt_details__audio=60, completion=10, completion_details__audio=4)
    audio = Price(2, 10, audio_input=40, audio_output=80, per_call=0.005)
    assert priced(span(1, 0, spoken), price=audio) == (80 + 2400 + 60 + 320 + 5000, 0)


def test_a_kind_with_no_rate_costs_what_other_tokens_do():
    assert priced(span(1, 0, cached_calls(100, 1000, 200, 10)["GenAI"]), price=Price(2, 10)) == (2700, 0)


def test_a_tier_is_chosen_by_the_whole_input_of_each_call():
    price = Price(1, 10, cache_read=0.1, tiers=(PriceTier(2, 20, cache_read=0.2, above_input_tokens=1000),))
    assert priced(span(1, 0, cached_calls(100, 900, 0, 1)["Vercel 5, Anthropic"]), price=price) == (200, 0)
    assert priced(span(1, 0, cached_calls(101, 900, 0, 1)["Vercel 5, Anthropic"]), price=price) == (402, 0)
    agent = span(1, 0, gen_ai(input_tokens=1500, output_tokens=0) | {"gen_ai.operation.name": "invoke_agent"})
    assert priced(agent, span(2, 1, chat()), span(3, 1, chat()), price=price) == (1500, 0)


@pytest.mark.parametrize(
    "call",
    [
        chat(tokens=(10, 1), model="unknown"),
        chat(tokens=(10, 1), model=None),
        chat(),
        chat(tokens=(0, 0)),
        chat(tokens=(10, None)),
        open_inference("claude", prompt=10, completion=1, total=5000),
        {"openinference.span.kind": "EMBEDDING", "embedding.model_name": "m"},
    ],
    ids=["no price", "no model", "no counts", "zeros", "no output", "cache of no kind", "embedding"],
)
def test_a_call_that_cannot_be_priced_is_counted_and_never_free(call):
    assert priced(span(1, 0, call)) == (None, 1)
    assert priced(span(1), span(2, 1, call), span(3, 1, chat(tokens=(10, 1)))) == (30, 1)


def test_an_unpriced_call_counts_once_however_many_spans_record_it():
    assert priced(span(1, 0, chat()), span(2, 1, chat())) == (None, 1)
    assert priced(span(1, 0, chat(tokens=(10, 1))), span(2, 1, chat())) == (30, 0)
    assert priced(span(1, 0, chat()), span(2, 1, chat(tokens=(10, 1), model=None))) == (30, 0)
    agent = gen_ai("unknown", input_tokens=10, output_tokens=1) | {"gen_ai.operation.name": "invoke_agent"}
    trace = trace_of(span(1, 0, agent), span(2, 1), span(3, 2, chat()), span(4, 2, chat()))
    assert (trace.unpriced_calls, trace.unpriced_models) == (2, ["unknown"])


def test_an_embedding_needs_no_count_of_output():
    call = {"openinference.span.kind": "EMBEDDING", "embedding.model_name": "m", "llm.token_count.total": 10}
    assert priced(span(1, 0, call), price=Price(2, 0)) == (20, 0)
    assert priced(span(1, 0, call)) == (20, 0)


def test_a_span_from_the_first_version_of_the_event_costs_what_it_did():
    old = span(1, 0, cached_calls(100, 1000, 200, 10)["Bedrock's counts passed on"])
    trace = summarize(TRACE_ID, [old], [], {old.span_id: {"m": Price(2, 10)}})
    assert (trace.input_tokens, trace.cost, trace.unpriced_calls) == (100, 300 / 1e6, 0)
    assert summarize(TRACE_ID, [old], [], {old.span_id: {}}).unpriced_calls == 1


def test_no_counts_make_a_cost_negative_or_an_error():
    chance = random.Random(15)
    calls = [*cached_calls(5, 6, 7, 8).values(), *thinking_calls(9, 3, 4, 5).values()]
    odd = [None, 0, 1, 7, 2**32 - 1, -1, 1.5, "7", "x", [], {}, {"usage": {"input_tokens": []}}, True]
    for _ in range(2000):
        spans = []
        for number in range(1, 4):
            call = chance.choice(calls) | chance.choice([{}, chance.choice(calls)])
            call |= {key: chance.choice(odd) for key in chance.sample(sorted(call), 2)}
            spans.append(span(number, chance.randrange(4), call))
        trace = trace_of(*spans, prices={"m": PRICE})
        assert trace.cost is None or trace.cost > 0
        assert 0 <= trace.unpriced_calls <= 3


def test_the_parts_that_gemini_and_bedrock_list():
    def parts(audio):
        return [{"modality": "TEXT", "tokenCount": 5}, {"modality": "AUDIO", "tokenCount": audio}]

    gemini = {"promptTokenCount": 95, "promptTokensDetails": parts(90), "candidatesTokenCount": 25}
    gemini |= {"cachedContentTokenCount": 35, "cacheTokensDetails": parts(30)}
    gemini |= {"candidatesTokensDetails": parts(20)}
    assert tokens_in(mlflow("gemini", {"usageMetadata": gemini})) == Tokens(
        input=95, output=25, cache_read=35, audio_input=60, audio_output=20
    )
    written = [{"ttl": "1h", "inputTokens": 150}, {"ttl": "5m", "inputTokens": 50}]
    bedrock = {"inputTokens": 10, "outputTokens": 1, "cacheWriteInputTokens": 200, "cacheDetails": written}
    assert tokens_in(mlflow("claude", {"usage": bedrock})) == Tokens(
        input=210, output=1, cache_write=200, cache_write_1h=150
    )


@pytest.mark.parametrize(
    ("taken", "returned"), [({}, {"model": "m"}), ({}, {"modelVersion": "m"}), ({"modelId": "m"}, {})]
)
def test_a_traced_function_names_its_model_in_what_it_takes_or_returns(taken, returned):
    reply = returned | {"usage": {"input_tokens": 10, "output_tokens": 1}}
    call = {
        "openinference.span.kind": "LLM",
        "input.value": json.dumps(taken),
        "output.value": json.dumps(reply),
    }
    assert priced(span(1, 0, call)) == (30, 0)
