"""A generator that passes on a provider's chunks has the answer, tool calls and tokens of the whole reply."""

import json
import random

import pytest

from tests.formats.traces.span_builders import span, trace_of

TEXT, ARGUMENTS = ("Hel", "lo"), ('{"x"', ":1}")
USAGE = {"input_tokens": 10, "output_tokens": 4}


def openai_chat():
    deltas = [
        *({"content": piece, "tool_calls": None} for piece in TEXT),
        {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "f", "arguments": ""}}]},
        *({"tool_calls": [{"index": 0, "id": None, "function": {"arguments": each}}]} for each in ARGUMENTS),
    ]
    other = {"index": 1, "delta": {"content": "another choice"}}
    return [
        {"choices": [], "model": ""},
        *(
            {"choices": [{"index": 0, "delta": delta}, other], "model": "m", "usage": None}
            for delta in deltas
        ),
        {"choices": [], "model": "m", "usage": {"prompt_tokens": 10, "completion_tokens": 4}},
    ]


def openai_responses():
    output = [
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "".join(ARGUMENTS)},
    ]
    return [
        {"type": "response.created", "response": {"model": "m", "output": []}},
        *({"type": "response.output_text.delta", "delta": piece} for piece in TEXT),
        {"type": "response.completed", "response": {"model": "m", "output": output, "usage": USAGE}},
    ]


def anthropic():
    more = {"type": "content_block_delta"}
    return [
        {"type": "message_start", "message": {"model": "m", "usage": USAGE | {"output_tokens": 1}}},
        *(more | {"index": 0, "delta": {"type": "text_delta", "text": piece}} for piece in TEXT),
        {
            "type": "content_block_start",
            "index": 1,
            "content_block": {"type": "tool_use", "id": "c", "name": "f"},
        },
        *(more | {"index": 1, "delta": {"partial_json": piece}} for piece in ARGUMENTS),
        {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 4}},
    ]


def bedrock():
    tool = {"contentBlockIndex": 1}
    return [
        {"messageStart": {"role": "assistant"}},
        *({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": piece}}} for piece in TEXT),
        {"contentBlockStart": tool | {"start": {"toolUse": {"toolUseId": "c", "name": "f"}}}},
        *({"contentBlockDelta": tool | {"delta": {"toolUse": {"input": piece}}}} for piece in ARGUMENTS),
        {"metadata": {"usage": {"inputTokens": 10, "outputTokens": 4}}},
    ]


def gemini():
    parts = [{"text": "Hm", "thought": True}, *({"text": piece} for piece in TEXT)]
    parts.append({"functionCall": {"name": "f", "args": {"x": 1}}})
    return [
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}}],
            "modelVersion": "m",
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": so_far},
        }
        for so_far, part in enumerate(parts, 1)
    ]


def langchain():
    chunk = {"type": "AIMessageChunk", "content": ""}
    return [
        chunk | {"content": TEXT[0], "response_metadata": {"model_name": "m"}},
        chunk | {"content": [{"type": "text", "text": TEXT[1]}]},
        *(chunk | {"tool_call_chunks": [{"index": 0, "name": "f", "args": piece}]} for piece in ARGUMENTS),
        chunk | {"usage_metadata": USAGE},
    ]


STREAMS = [openai_chat, openai_responses, anthropic, bedrock, gemini, langchain]


def traced(chunks, kind="LLM"):
    values = {"input.value": json.dumps({"modelId": "asked"}), "output.value": json.dumps(chunks)}
    return trace_of(span(1, 0, values | {"openinference.span.kind": kind}))


@pytest.mark.parametrize("stream", STREAMS)
def test_the_chunks_are_read_as_one_reply(stream):
    trace = traced(stream())
    assert (trace.answer, trace.input_tokens, trace.output_tokens) == ("Hello", 10, 4)
    assert [(call.name, call.arguments) for call in trace.tool_calls] == [("f", {"x": 1})]
    assert trace.model == ("asked" if stream is bedrock else "m")
    assert traced(stream(), "CHAIN").answer == "Hello"


@pytest.mark.parametrize("stream", [each for each in STREAMS if each is not gemini])
def test_a_stream_that_was_broken_off_has_its_text_and_no_count_of_output(stream):
    trace = traced(stream()[:-1])
    assert (trace.answer, trace.output_tokens, trace.unpriced_calls) == ("Hello", None, 1)


def test_no_chunk_makes_reading_fail():
    chance = random.Random(15)

    def spoiled(value):
        if chance.random() < 0.08:
            return chance.choice([None, 1, "x", [], [1], {}, {"type": []}, [{}], True])
        if type(value) is dict:
            return {key: spoiled(item) for key, item in value.items()}
        return list(map(spoiled, value)) if type(value) is list else value

    for _ in range(3000):
        trace = traced(spoiled(chance.choice(STREAMS)()), chance.choice(["LLM", "CHAIN"]))
        assert isinstance(trace.answer, str | None) and isinstance(trace.model, str | None)
