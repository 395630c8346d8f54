import contextlib
import json
import random
import re
from pathlib import Path

import msgspec
import pytest

from evalog import formats
from evalog.formats.redaction.redactor import Redactor
from evalog.formats.traces.summary import messages_of
from evalog.formats.traces.to_records.mapping import UnmappableTrace, map_trace
from evalog.schemas.prices import Price
from evalog.schemas.traces import RUN_ID_ATTRIBUTE, RecordMapping, ToolCall, Trace
from evalog.schemas.values import check_value
from tests.formats.traces.span_builders import chat, event, log, model_of, span, span_id, trace_of

CHAT = {"gen_ai.operation.name": "chat"}


def test_no_spans():
    assert trace_of() == Trace(trace_id="ab" * 16, unpriced_calls=0)


def test_a_root_that_repeats_its_childrens_tokens_is_not_counted():
    root = span(1, 0, {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 30})
    children = span(3, 2, chat(tokens=(10, 1))), span(4, 2, chat(tokens=(20, 1)))
    assert trace_of(root).input_tokens == 30
    assert trace_of(root, span(2, 1), *children).input_tokens == 30


def test_reasoning_tokens_are_part_of_the_output():
    trace = trace_of(span(1, 0, chat(tokens=(1, 50)) | {"llm.token_count.completion_details.reasoning": 20}))
    assert trace.output_tokens == 50


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"input": 6, "input_cache_read": 4, "output": 30, "output_reasoning": 20, "total": 60}, (10, 50)),
        ({"input": 10, "input_cache_read": 4, "output": 50, "output_reasoning": 20, "total": 60}, (10, 50)),
        ({"input_tokens": 10, "output_tokens": None}, (10, None)),
    ],
)
def test_langfuse_usage_buckets(details, expected):
    attributes = {
        "langfuse.observation.type": "generation",
        "langfuse.observation.usage_details": json.dumps(details),
    }
    trace = trace_of(span(1, 0, attributes))
    assert (trace.input_tokens, trace.output_tokens) == expected


@pytest.mark.parametrize(
    ("sent", "read"), [(-1, None), (2**32, None), (True, None), ("12", 12), (12.0, 12), (1.5, None), (0, 0)]
)
def test_token_counts_that_cannot_be_are_unknown(sent, read):
    assert trace_of(span(1, 0, chat(tokens=(sent, 1)))).input_tokens == read


def test_a_sum_of_tokens_fits_32_bits():
    assert trace_of(*(span(n, 9, chat(tokens=(2**32 - 1, 1))) for n in (1, 2))).input_tokens == 2**32 - 1


def test_cost_prefers_what_the_span_reports():
    prices = {"m": Price(2.0, 10.0)}
    priced = span(2, 1, chat(tokens=(1000, 100)))
    assert trace_of(priced, prices=prices).cost == pytest.approx(0.003)
    reported = span(3, 1, chat(tokens=(1000, 100)) | {"llm.cost.total": 0.5})
    without_tokens = span(4, 1, chat() | {"llm.cost.total": 0.25})
    assert trace_of(priced, reported, without_tokens, prices=prices).cost == pytest.approx(0.753)
    assert trace_of(priced).cost is None
    assert trace_of(span(1, 0, chat()), prices=prices).cost is None


def test_only_a_child_has_the_prompt_and_the_reply():
    trace = trace_of(span(1), span(2, 1, chat("Q", "A")))
    assert (trace.question, trace.answer) == ("Q", "A")
    assert trace.inputs == [{"role": "user", "content": "Q"}]
    assert trace.outputs == [{"role": "assistant", "content": "A"}]


def test_the_app_speaks_before_the_filled_in_prompt():
    app = {"input.value": '{"query": "Q", "k": 3}', "output.value": '{"answer": "A."}'}
    trace = trace_of(span(1), span(2, 1, app), span(3, 2, chat("Given the context, Q", "A")))
    assert (trace.question, trace.answer) == ("Q", "A.")


def test_an_earlier_reply_is_not_the_answer_of_a_failed_call():
    failed = span(3, 1, chat("rewritten"), status_code=2, status_message="overloaded")
    trace = trace_of(span(1), span(2, 1, chat("Q", "rewritten")), failed)
    assert (trace.question, trace.answer, trace.error, trace.error_message) == ("Q", None, True, "overloaded")


@pytest.mark.parametrize(
    ("text", "mime_type", "inputs"),
    [
        (r'{"a": "{\"b\": 1}"}', "application/json", {"a": '{"b": 1}'}),
        ('{"a": 1}', "text/plain", '{"a": 1}'),
        ("42", None, "42"),
        ('{"a": NaN, "b": 1e999, "c": "\\ud83d"}', None, {"a": "NaN", "b": "1e999", "c": "\ufffd"}),
        ('{"a": 9007199254740993123456}', None, {"a": 9007199254740993123456}),
        ('{"cut": "sh', "application/json", '{"cut": "sh'),
        ("[" * 101 + "]" * 101, None, "[" * 101 + "]" * 101),
        pytest.param("[" * 9999 + "]" * 9999, None, "[" * 9999 + "]" * 9999, id="very deep"),
    ],
)
def test_json_text_is_decoded_once(text, mime_type, inputs):
    assert trace_of(span(1, 0, {"input.value": text, "input.mime_type": mime_type})).inputs == inputs


@pytest.mark.parametrize("encode", [json.dumps, lambda value: value], ids=["json", "native"])
def test_mlflow_in_both_encodings(encode):
    attributes = {
        "mlflow.spanType": "LLM",
        "mlflow.spanInputs": {"prompt": "Q", "model": "m"},
        "mlflow.spanOutputs": '{"a": 1}',
        "mlflow.chat.tokenUsage": {"input_tokens": 3, "output_tokens": 4},
        "mlflow.llm.cost": {"total_cost": 0.5},
        "mlflow.sourceRun": "run-1",
        "session.id": "s",
    }
    trace = trace_of(span(1, 0, {key: encode(value) for key, value in attributes.items()}))
    assert (trace.question, trace.outputs, trace.model, trace.session_id) == ("Q", '{"a": 1}', "m", "s")
    assert (trace.input_tokens, trace.output_tokens, trace.cost, trace.run_id) == (3, 4, 0.5, "run-1")


def test_message_indices_sort_as_numbers():
    attributes = {"llm.request.type": "chat"}
    for index in sorted(range(12), key=str):
        attributes |= {
            f"gen_ai.prompt.{index}.role": "user",
            f"gen_ai.prompt.{index}.content": f"turn {index}",
        }
    assert trace_of(span(1, 0, attributes)).question == "turn 11"


def test_the_oldest_genai_form():
    texts = {"gen_ai.prompt": '[{"role": "user", "content": "Q"}]', "gen_ai.completion": "A"}
    events = [event(f"gen_ai.content.{key[7:]}", {key: value}) for key, value in texts.items()]
    for call in (span(1, 0, texts), span(1, 0, CHAT, events=events)):
        trace = trace_of(call)
        assert (trace.question, trace.answer, trace.llm_calls) == ("Q", "A", 1)


def test_tool_calls_in_log_records():
    calls = [{"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"x": 1}'}}]
    logs = [
        log(2, "gen_ai.user.message", {"content": '{"typed": "json"}'}),
        log(2, "gen_ai.choice", {"index": 0, "message": {"tool_calls": calls}}),
        log(3, "gen_ai.assistant.message", {"tool_calls": calls}),
        log(3, "gen_ai.tool.message", {"id": "c", "content": "done"}),
        log(3, "gen_ai.choice", {"index": 1, "message": {"content": "B"}}),
        log(3, "gen_ai.choice", {"index": 0, "message": {"content": "A"}}),
    ]
    calls = span(2, 1, CHAT), span(3, 1, CHAT)
    trace = trace_of(span(1), *calls, logs=logs + logs)
    assert (trace.question, trace.answer, trace.logs) == ('{"typed": "json"}', "A", logs)
    assert trace.tool_calls == [ToolCall("f", {"x": 1}, "done", "c")]
    prompt, reply = messages_of(calls[1], logs)
    assert [message.role for message in prompt + reply] == ["assistant", "tool", "assistant"]


def test_logs_may_come_before_their_span():
    trace = trace_of(logs=[log(2, "gen_ai.user.message", {"content": "Q"})])
    assert (trace.question, trace.root_span_id, trace.spans, trace.start_ns) == ("Q", None, [], 0)


def test_gemini_request_and_response():
    request = {"model": "g", "contents": [{"role": "user", "parts": [{"text": "Q"}]}]}
    parts = [{"text": "hmm", "thought": True}, {"text": "A"}, {"function_call": {"name": "f", "args": {}}}]
    response = {"candidates": [{"content": {"role": "model", "parts": parts}}]}
    trace = trace_of(
        span(1, 0, {"mlflow.spanType": "LLM", "mlflow.spanInputs": request, "mlflow.spanOutputs": response})
    )
    assert (trace.question, trace.answer, trace.tool_calls) == ("Q", "A", [ToolCall("f", {})])


def test_genai_documents():
    documents = '[{"id": 7, "content": "text", "score": 0.5}]'
    [document] = trace_of(span(1, 0, {"gen_ai.retrieval.documents": documents})).documents
    assert (document.id, document.content, document.score) == ("7", "text", 0.5)


def test_root_and_latency():
    orphans = span(2, 1), span(4, 1)
    waiting = trace_of(*orphans)
    assert (waiting.root_span_id, waiting.start_ns, waiting.latency_ms) == (None, 2_000_000, 7.0)
    whole = trace_of(*orphans, span(1, end_ns=3_500_000))
    assert (whole.root_span_id, whole.name, whole.latency_ms) == (span_id(1), "span-1", 2.5)
    assert trace_of(span(2, 1, flags=0x301), span(3, 2, flags=0x301)).root_span_id == span_id(2)
    assert trace_of(span(2, 1, flags=0x101)).root_span_id is None
    assert trace_of(span(1, end_ns=0)).latency_ms == 0


def test_any_span_can_name_the_run():
    assert trace_of(span(1), span(2, 1, {RUN_ID_ATTRIBUTE: "r"})).run_id == "r"


def test_scores_in_attributes_events_and_logs():
    flattened = {
        "evaluations.0.evaluation.name": "grounded",
        "evaluations.0.evaluation.score": 0,
        "evaluations.0.evaluation.explanation": "made up",
        "trace.annotations.0.annotation.name": "tone",
        "trace.annotations.0.annotation.label": "kind",
    }
    result = "gen_ai.evaluation.result"
    in_event = event(result, {"gen_ai.evaluation.name": "safe", "gen_ai.evaluation.score.label": "pass"})
    in_log = log(
        1, result, attributes={"gen_ai.evaluation.name": "fit", "gen_ai.evaluation.score.value": 0.5}
    )
    root = span(1, 0, flattened, events=[in_event])
    trace = trace_of(root, logs=[in_log, in_log])
    assert trace.values("score") == {"grounded": 0, "tone": "kind", "safe": "pass", "fit": 0.5}
    assert len({score.assessment_id for score in trace.assessments}) == len(trace.assessments) == 4
    assert trace.assessments[1].rationale == "made up"
    assert trace_of(root, span(2, 1), logs=[in_log]).assessments == trace.assessments


def test_cycles_and_long_chains():
    assert trace_of(span(1, 1, chat("Q", tokens=(5, 1)))).input_tokens == 5
    assert trace_of(span(1, 2, chat(tokens=(5, 1))), span(2, 1, chat(tokens=(5, 1)))).input_tokens == 5
    chain = trace_of(*(span(n, n - 1, chat(tokens=(n, 1))) for n in range(1, 5001)))
    assert (chain.llm_calls, chain.input_tokens) == (1, 5000)
    found = {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": "d"}
    assert trace_of(*(span(n, n - 1, found) for n in range(1, 5001))).context == "d"


@pytest.mark.slow
def test_any_shape_gives_a_storable_trace_in_any_order():
    # Every word that a reader looks for is both a key and a value here.
    source = "".join(
        path.read_text("utf-8")
        for folder in ("traces", "redaction")
        for path in (Path(formats.__file__).parent / folder).rglob("*.py")
    )
    words = sorted(set(re.findall(r'"([A-Za-z_][\w.-]*)"', source)))
    keys = [word for word in words if "." in word]
    flattened = [
        prefix + "0." + rest for prefix in keys if prefix.endswith(".") for rest in (*keys, "role", "content")
    ]
    plain = [word for word in words if "." not in word]
    common = [
        "role",
        "content",
        "type",
        "parts",
        "messages",
        "text",
        "kwargs",
        "args",
        "tool_calls",
        "user",
        "tool",
    ]
    kinds = [chat(), CHAT, {"mlflow.spanType": "LLM"}, {"langfuse.observation.type": "generation"}, {}]
    kinds += [
        {"ai.operationId": "ai.doStream"},
        {"llm.request.type": "chat"},
        {"mlflow.spanType": "RETRIEVER"},
    ]
    chance = random.Random(7)

    def word():
        return chance.choice(chance.choice([plain, common]))

    def value(depth=3):
        match chance.randrange(7 if depth else 3):
            case 0:
                return chance.choice(
                    [None, True, -1, 0, 7, 2**63, 1e308, "", "[NaN]", '["\\ud83d"]', "²", [], {}]
                )
            case 1 | 2:
                return word()
            case 3:
                return [value(depth - 1) for _ in range(chance.randrange(3))]
            case 4:
                return json.dumps(value(depth))
        return {word(): value(depth - 1) for _ in range(chance.randrange(5))}

    def attributes(*pools):
        return {key: value() for pool in pools for key in chance.sample(pool, min(len(pool), 12))}

    names = [key for key in keys if key.startswith("gen_ai.")] + [
        "gen_ai.user.message",
        "gen_ai.tool.message",
    ]
    for _ in range(300):
        spans = [
            span(
                number,
                chance.randrange(4),
                attributes(keys, flattened) | chance.choice(kinds),
                start_ns=chance.randrange(2),
                events=[event(chance.choice(names), attributes(common))],
            )
            for number in (1, 2, 3)
        ]
        logs = [log(chance.randrange(5), chance.choice(names), value(), attributes(keys))]
        trace = trace_of(*spans, logs=logs)
        assert trace_of(*reversed(spans), logs=logs) == trace
        assert msgspec.json.decode(msgspec.json.encode(trace), type=Trace) == trace
        assert all(isinstance(model_of(each), str | None) for each in spans)
        with contextlib.suppress(UnmappableTrace):
            check_value(map_trace(Redactor().trace(trace), RecordMapping()).inputs, "inputs")
