"""The real OpenInference and OpenLLMetry instrumentation of the openai client and of LangGraph, end to end."""

import json
import subprocess
from pathlib import Path

import pytest

import evalog
from benchmarks import peers
from tests.flows.model_server import ModelServer
from tests.integration.shop_model import ANSWER, INPUT_TOKENS, MODEL, OUTPUT_TOKENS, ShopModel
from tests.support.processes import unique

pytestmark = pytest.mark.slow

ORDER_TURN = [
    {"role": "user", "content": "Where is order 7?"},
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [
            {
                "id": "call_a",
                "type": "function",
                "function": {"name": "find_order", "arguments": '{"number":7}'},
            }
        ],
    },
    {"role": "tool", "content": "shipped", "tool_call_id": "call_a"},
    {"role": "assistant", "content": ANSWER},
]


class Traffic:
    """The traces that the apps sent under one instrumentation."""

    def __init__(self, library, experiment, trace_ids):
        self.library, self.experiment, self.trace_ids = library, experiment, trace_ids

    def of(self, app):
        return [evalog.get_trace(trace_id) for trace_id in self.trace_ids[app]]

    def apps_matching(self, text):
        found = {each.trace_id for each in evalog.list_traces(text, self.experiment)}
        return {app for app, ids in self.trace_ids.items() if found.intersection(ids)}


@pytest.fixture(scope="module", params=["openinference", "openllmetry"])
def sent(request, shared_servers, tmp_path_factory):
    server, experiment, scratch = shared_servers("embedded"), unique("shop"), tmp_path_factory.mktemp("apps")
    variables = peers.environment(
        scratch, OTEL_EXPORTER_OTLP_ENDPOINT=server.url, OTEL_SERVICE_NAME=experiment
    )
    with ModelServer(ShopModel()) as model:
        command = [peers.program("instrumented", "python"), "-P", Path(__file__).with_name("apps.py")]
        result = subprocess.run(
            [*command, request.param, model.url], env=variables, cwd=scratch, capture_output=True, text=True
        )
    assert result.returncode == 0, result.stderr[-3000:]
    server.wait_for_processors()
    return Traffic(request.param, experiment, json.loads(result.stdout.splitlines()[-1]))


@pytest.fixture
def traffic(sent, shared_servers, monkeypatch):
    monkeypatch.setenv("EVALOG_URL", shared_servers("embedded").url)
    return sent


def inputs_of(trace):
    dataset = evalog.create_dataset(unique("captured"))
    dataset.add_traces([trace.trace_id])
    [record] = dataset.records()
    return record.inputs


def assert_usage(trace, calls):
    assert (trace.input_tokens, trace.output_tokens) == (calls * INPUT_TOKENS, calls * OUTPUT_TOKENS)


@pytest.mark.parametrize("app", ["chat", "stream", "responses"])
def test_one_call(traffic, app):
    [trace] = traffic.of(app)
    assert (trace.question, trace.answer, trace.model, trace.error) == (
        "Open in Zürich?",
        ANSWER,
        MODEL,
        False,
    )
    assert inputs_of(trace) == {"question": "Open in Zürich?"}
    assert_usage(trace, calls=1)


def test_an_image_is_kept(traffic):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    assert inputs_of(*traffic.of("image")) == {
        "messages": [{"role": "user", "content": [{"type": "text", "text": "What is this?"}, picture]}]
    }


@pytest.mark.parametrize("app", ["tools", "two_turns"])
def test_a_tool_call_is_joined_with_its_result(traffic, app):
    trace = traffic.of(app)[0]
    assert (trace.question, trace.answer, trace.llm_calls) == ("Where is order 7?", ANSWER, 2)
    assert [(call.name, call.arguments, call.result) for call in trace.tool_calls] == [
        ("find_order", {"number": 7}, "shipped")
    ]
    assert_usage(trace, calls=2)


def test_a_conversation_past_the_limit_on_attributes_is_whole(traffic):
    [trace] = traffic.of("long_conversation")
    assert (trace.question, trace.answer) == ("turn 150", ANSWER)
    assert [each["content"] for each in inputs_of(trace)["messages"]] == [f"turn {n}" for n in range(151)]
    assert_usage(trace, calls=1)


def test_a_turn_of_a_graph_with_a_checkpointer_has_its_history(traffic):
    first, second = traffic.of("two_turns")
    assert (second.question, second.answer, second.session_id) == (
        "And can I return it?",
        ANSWER,
        "two-turns",
    )
    assert inputs_of(first) == {"messages": ORDER_TURN[:1]}
    assert inputs_of(second) == {"messages": [*ORDER_TURN, {"role": "user", "content": second.question}]}


def test_a_pause_for_approval_is_no_error(traffic):
    paused, resumed = traffic.of("approval")
    assert (paused.question, paused.answer, paused.error) == ("Refund order 7.", None, False)
    assert (resumed.question, resumed.answer, resumed.error) == ("Refund order 7.", ANSWER, False)
    assert (
        inputs_of(resumed)
        == inputs_of(paused)
        == {"messages": [{"role": "user", "content": paused.question}]}
    )


def test_only_failures_that_no_retry_made_good_are_errors(traffic):
    assert traffic.apps_matching("status = 'error'") == {"failed_call", "failed_node"}
    assert traffic.apps_matching("status = 'ok' AND span.status = 'error'") == {
        "retried_call",
        "retried_node",
    }
    assert "Too many requests." in traffic.of("failed_node")[0].error_message


def test_filters(traffic):
    assert traffic.apps_matching("tool.name = 'find_order' AND tool.arguments.number = 7") == {
        "tools",
        "two_turns",
    }
    release, prompt = {
        "openinference": ("metadata.release", "input.value"),
        "openllmetry": ("traceloop.association.properties.release", "gen_ai.input.messages"),
    }[traffic.library]
    on_langgraph = {"two_turns", "approval", "retried_node", "failed_node"}
    assert traffic.apps_matching(f"attributes.{release} = '1.4'") == on_langgraph
    assert traffic.apps_matching(f"attributes.{prompt} CONTAINS 'ZÜRICH'") == {"chat", "stream", "responses"}
