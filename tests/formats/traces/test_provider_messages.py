"""The requests and responses of each provider, as instrumentation passes them on untouched."""

import json
import random

import pytest

from evalog.formats.traces.to_records.mapping import map_trace
from evalog.schemas.traces import RecordMapping, ToolCall
from tests.formats.traces.span_builders import chat, log, span, trace_of

DATA = "iVBO+w/K"
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}}
LINK = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
SOUND = {"type": "input_audio", "input_audio": {"data": DATA, "format": "mp3"}}
PDF = {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{DATA}", "filename": "file"}}
VIDEO = {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://bucket/a.mp4"}}


def call(request, response=None):
    return trace_of(
        span(1, 0, {"mlflow.spanType": "LLM", "mlflow.spanInputs": request, "mlflow.spanOutputs": response})
    )


def inputs_of(trace):
    return map_trace(trace, RecordMapping()).inputs


def said(role, content):
    return {"role": role, "content": content}


def text(words):
    return {"type": "text", "text": words}


def asks(*calls):
    listed = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": '{"x":1}'}}
        for call_id, name in calls
    ]
    return said("assistant", "") | {"tool_calls": listed}


def result(call_id, content):
    return said("tool", content) | {"tool_call_id": call_id}


@pytest.mark.parametrize(
    "request_",
    [
        {"messages": [said("developer", "S"), said("user", [text("Q")])]},
        {"messages": [{"content": "Q"}]},
        {"instructions": "S", "input": [said("user", [{"type": "input_text", "text": "Q"}])]},
        {"input": [{"type": "message", "content": [{"type": "input_text", "text": "Q"}]}]},
        {"input": [{"type": "item_reference", "id": "m"}, said("user", "Q")]},
        {"system": [text("S")], "messages": [said("user", [text("Q") | {"cache_control": {}}])]},
        {"contents": "Q", "config": {"system_instruction": "S"}},
        {"contents": ["Q"]},
        {"contents": {"parts": [{"text": "Q"}]}},
        {"contents": [{"role": None, "parts": [{"text": "Q", "inline_data": None, "thought": None}]}]},
        {
            "contents": [{"parts": [{"text": "Q"}]}],
            "systemInstruction": {"role": "user", "parts": [{"text": "S"}]},
        },
        {
            "system": [{"text": "S"}],
            "messages": [said("user", [{"text": "Q"}, {"cachePoint": {"type": "default"}}])],
        },
        {"messages": [said("user", [{"guardContent": {"text": {"text": "Q"}}}])]},
        {"modelId": "m", "body": json.dumps({"messages": [said("user", "Q")]})},
        {"inputText": "Q"},
    ],
)
def test_a_question(request_):
    assert (call(request_).question, inputs_of(call(request_))) == ("Q", {"question": "Q"})


@pytest.mark.parametrize(
    "response",
    [
        {"choices": [{"message": said("assistant", None) | {"refusal": "A b."}}]},
        {"choices": [{"message": said("assistant", None) | {"audio": {"data": DATA, "transcript": "A b."}}}]},
        {"output": [{"type": "reasoning"}, said("assistant", [{"type": "refusal", "refusal": "A b."}])]},
        said("assistant", [{"type": "thinking", "thinking": "T"}, text("A b.")]) | {"type": "message"},
        said("assistant", [text("A "), text("b") | {"citations": [{"cited_text": "c"}]}, text(".")]),
        {"candidates": [{"content": {"parts": [{"text": "A b.", "thoughtSignature": "s"}]}}]},
        {
            "output": {
                "message": said(
                    "assistant", [{"text": "A "}, {"citationsContent": {"content": [{"text": "b."}]}}]
                )
            }
        },
        {"body": json.dumps({"generation": "A b."})},
        {"results": [{"outputText": "A b."}]},
        {"outputs": [{"text": "A b.", "stop_reason": "stop"}]},
    ],
)
def test_an_answer(response):
    assert call("Q", response).answer == "A b."


@pytest.mark.parametrize(
    ("part", "written"),
    [
        *((part, part) for part in (IMAGE, LINK, SOUND, PDF, VIDEO)),
        ({"type": "input_image", "image_url": IMAGE["image_url"]["url"], "detail": "auto"}, IMAGE),
        ({"type": "input_file", "file_data": PDF["file"]["file_data"]}, PDF),
        ({"type": "input_file", "file_id": "f"}, {"type": "file", "file": {"file_id": "f"}}),
        ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}}, IMAGE),
        ({"type": "image", "source": {"type": "url", "url": LINK["image_url"]["url"]}}, LINK),
        (
            {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": DATA}},
            PDF,
        ),
        (
            {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "D"}},
            text("D"),
        ),
        ({"inlineData": {"mimeType": "image/png", "data": DATA}}, IMAGE),
        (
            {"text": None, "file_data": None, "inline_data": {"mime_type": "audio/mpeg", "data": "iVBO-w_K"}},
            SOUND,
        ),
        ({"fileData": {"mimeType": "image/png", "fileUri": LINK["image_url"]["url"]}}, LINK),
        ({"image": {"format": "png", "source": {"bytes": DATA}}}, IMAGE),
        ({"audio": {"format": "mp3", "source": {"bytes": DATA}}}, SOUND),
        ({"document": {"format": "pdf", "name": "file", "source": {"bytes": DATA}}}, PDF),
        ({"type": "blob", "modality": "image", "mime_type": "image/png", "content": DATA}, IMAGE),
        ({"type": "image", "base64": DATA, "mime_type": "image/png"}, IMAGE),
        ({"type": "image", "image": LINK["image_url"]["url"]}, LINK),
    ],
)
def test_an_attachment_gets_openais_shape_if_there_is_one(part, written):
    trace = call({"messages": [said("user", [text("Q"), part])]})
    assert (trace.question, inputs_of(trace)) == ("Q", {"messages": [said("user", [text("Q"), written])]})


def test_a_spoken_turn_is_not_given_an_earlier_question_or_the_models_name():
    messages = [said("user", "Q"), said("assistant", "A"), said("user", [SOUND])]
    trace = call({"model": "gpt-audio", "messages": messages})
    assert (trace.question, inputs_of(trace)) == (None, {"messages": messages})


X, X_TEXT = {"x": 1}, '{"x":1}'
TWO_CALLS = {
    "chat": [asks(("call_1", "f"), ("call_2", "g")), result("call_2", "G"), result("call_1", X_TEXT)],
    "responses": [
        {"type": "reasoning", "summary": []},
        {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}},
        {"type": "function_call", "id": "fc", "call_id": "call_1", "name": "f", "arguments": X_TEXT},
        {"type": "custom_tool_call", "call_id": "call_2", "name": "g", "input": X_TEXT},
        {"type": "custom_tool_call_output", "call_id": "call_2", "output": "G"},
        {"type": "function_call_output", "call_id": "call_1", "output": X_TEXT},
    ],
    "anthropic": [
        said(
            "assistant",
            [
                {"type": "server_tool_use", "id": "w", "name": "web_search", "input": {}},
                {"type": "web_search_tool_result", "tool_use_id": "w", "content": []},
                {"type": "tool_use", "id": "call_1", "name": "f", "input": X},
                {"type": "tool_use", "id": "call_2", "name": "g", "input": X},
            ],
        ),
        said(
            "user",
            [
                {"type": "tool_result", "tool_use_id": "call_2", "content": [text("G")]},
                {"type": "tool_result", "tool_use_id": "call_1", "content": X_TEXT},
            ],
        ),
    ],
    "gemini": [
        {"parts": [{"functionCall": {"name": name, "args": X}} for name in "fg"]},
        {
            "parts": [
                {"functionResponse": {"name": n, "response": value}} for n, value in (("g", "G"), ("f", X))
            ]
        },
    ],
    "bedrock": [
        said(
            "assistant",
            [{"toolUse": {"toolUseId": f"call_{n}", "name": "fg"[n - 1], "input": X}} for n in (1, 2)],
        ),
        said(
            "user",
            [
                {"toolResult": {"toolUseId": "call_2", "content": [{"text": "G"}]}},
                {"toolResult": {"toolUseId": "call_1", "content": [{"json": X}]}},
            ],
        ),
    ],
}


@pytest.mark.parametrize("provider", TWO_CALLS)
def test_a_history_with_tools_gets_openais_shape(provider):
    trace = call({"messages": [said("user", "Q"), *TWO_CALLS[provider]]})
    assert (trace.question, inputs_of(trace)) == ("Q", {"messages": [said("user", "Q"), *TWO_CALLS["chat"]]})


def test_tools_that_the_provider_ran_are_tool_calls():
    item = {"type": "mcp_call", "id": "m", "name": "f", "arguments": X_TEXT, "output": "R"}
    trace = call("Q", {"output": [item, said("assistant", "A")]})
    assert (trace.answer, trace.tool_calls) == ("A", [ToolCall("f", X, "R", "m")])


def test_the_whole_conversation_is_read_whichever_attributes_a_limit_dropped():
    chance = random.Random(5)
    turns = [said(("user", "assistant")[n % 2], f"turn {n}") for n in range(21)]
    flattened = [
        (f"llm.input_messages.{n}.message.{key}", value)
        for n, turn in enumerate(turns)
        for key, value in turn.items()
    ]
    for _ in range(50):
        start, end = sorted(chance.sample(range(len(flattened) + 1), 2))
        attributes = chat() | {"input.value": json.dumps({"messages": turns})} | dict(flattened[start:end])
        trace = trace_of(span(1, 0, attributes))
        assert (trace.question, inputs_of(trace)) == ("turn 20", {"messages": turns})


def test_tool_calls_that_a_limit_dropped_are_read_from_the_response():
    first = {"id": "a", "function.name": "f", "function.arguments": X_TEXT}
    attributes = {f"llm.output_messages.0.message.tool_calls.0.tool_call.{key}": first[key] for key in first}
    attributes["output.value"] = json.dumps({"choices": [{"message": asks(("a", "f"), ("b", "g"))}]})
    assert [each.name for each in trace_of(span(1, 0, chat("Q") | attributes)).tool_calls] == ["f", "g"]


def adk(**values):
    recorded = {"llm_request": {}, "llm_response": {}} | values
    return {
        f"gcp.vertex.agent.{key}": each if type(each) is str else json.dumps(each)
        for key, each in recorded.items()
    }


def test_google_adk_hands_over_to_another_agent_inside_a_model_call():
    def model_call(*parts):
        request = {"model": "gemini", "contents": [{"role": "user", "parts": [{"text": "Q"}]}]}
        response = {"content": {"role": "model", "parts": list(parts)}}
        return adk(llm_request=request, llm_response=response, session_id="s") | tokens

    tokens, agent = {"gen_ai.usage.input_tokens": 10}, {"gen_ai.operation.name": "invoke_agent"}
    inner = {"gen_ai.operation.name": "generate_content"} | tokens
    trace = trace_of(
        span(1, 0, agent, end_ns=10**8),
        span(2, 1, model_call({"text": "Wait."}, {"function_call": {"name": "f", "args": X}}), end_ns=10**8),
        span(3, 2, inner, end_ns=10**8),
        span(4, 3, adk(tool_call_args=X, tool_response={"result": "R"}), name="execute_tool f"),
        span(5, 3, adk(tool_call_args="N/A"), name="execute_tool (merged)"),
        span(6, 3, agent),
        span(7, 6, model_call({"text": "A"})),
        span(8, 7, inner),
        logs=[
            log(n, name, {"content": "<elided>"})
            for n in (3, 8)
            for name in ("gen_ai.user.message", "gen_ai.choice")
        ],
    )
    assert (trace.question, trace.answer, trace.session_id, trace.model) == ("Q", "A", "s", "gemini")
    assert (trace.llm_calls, trace.input_tokens) == (2, 20)
    assert trace.tool_calls == [ToolCall("f", X, {"result": "R"})]


def test_google_logs_every_turn_as_the_users():
    turns = [("user", "Q1"), ("model", "A1"), ("user", "Q2")]
    logs = [
        log(1, "gen_ai.user.message", {"content": {"role": role, "parts": [{"text": t}]}})
        for role, t in turns
    ]
    trace = trace_of(span(1, 0, {"gen_ai.operation.name": "generate_content"}), logs=logs)
    assert inputs_of(trace) == {"messages": [said("user", "Q1"), said("assistant", "A1"), said("user", "Q2")]}


EARLIER, NOW = [said("user", "Q1"), said("assistant", "A1")], said("user", "Q2")


@pytest.mark.parametrize(
    ("inputs", "more", "expected"),
    [
        ({"messages": [NOW], "tier": 1}, {}, {"messages": [*EARLIER, NOW], "tier": 1}),
        ({"messages": [["user", "Q2"]]}, {}, {"messages": [*EARLIER, NOW]}),
        ({"messages": "Q2"}, {}, {"messages": [*EARLIER, NOW]}),
        ({"query": "Q2", "thread_id": "t"}, {}, {"query": "Q2", "messages": [*EARLIER, NOW]}),
        ("Q2", {"session.id": "s"}, {"question": "Q2", "messages": [*EARLIER, NOW]}),
        # The app was given its history.
        ({"messages": [*EARLIER, NOW]}, {}, {"messages": [*EARLIER, NOW]}),
        ({"query": "Q2", "history": EARLIER}, {"session.id": "s"}, {"query": "Q2", "history": EARLIER}),
        (
            {"query": "Q2", "past": [["Q1", "A1"]]},
            {"session.id": "s"},
            {"query": "Q2", "past": [["Q1", "A1"]]},
        ),
        # The earlier turns are examples: there is no session, or the graph's state lacks them.
        ({"query": "Q2"}, {}, {"query": "Q2"}),
        ({"messages": [NOW]}, {"output.value": json.dumps({"messages": [NOW]})}, {"messages": [NOW]}),
    ],
)
def test_a_turn_gets_the_history_that_the_app_remembered(inputs, more, expected):
    root = {"input.value": inputs if type(inputs) is str else json.dumps(inputs)} | more
    prompt = chat() | {"input.value": json.dumps([said("system", "S"), *EARLIER, NOW])}
    assert (
        inputs_of(trace_of(span(1, 0, root), span(2, 1, chat("Route: Q2")), span(3, 1, prompt))) == expected
    )


def test_geminis_parts_may_be_one_object_and_may_cut_a_word():
    reply = {"role": "model", "parts": [{"text": "Hel"}, {"text": "lo", "thoughtSignature": "x"}]}
    trace = call({"contents": {"parts": {"text": "Hi"}}}, {"candidates": [{"content": reply}]})
    assert (trace.question, trace.answer) == ("Hi", "Hello")
