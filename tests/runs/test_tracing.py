"""`@trace` in an app, under `evaluate` and in a flow; and the secrets that must stay out of what is stored."""

import asyncio
import dataclasses
import subprocess
import sys
import textwrap

import pytest

import evalog
from evalog.schemas.values import dumps
from evalog.user_code.plain import to_plain
from tests.flows.flow_kit import node, one_node_flow, write_flow
from tests.support.processes import eventually

APP = """
    import sys
    import evalog

    evalog.start_tracing(sys.argv[1])

    @evalog.trace(kind="retriever")
    def retrieve(query):
        return ["We ship to Peru."]

    class Bot:
        @evalog.trace
        def answer(self, question, **options):
            print(evalog.current_trace_id())
            yield from retrieve(question)[0].partition(" ")

    assert "".join(Bot().answer("Peru?", tone="kind")) == "We ship to Peru."
    assert evalog.current_trace_id() is None
"""


def test_a_decorated_app_sends_traces_that_can_be_fed_back(server, ds, name):
    experiment = f"{name} 100% é"
    command = [sys.executable, "-c", textwrap.dedent(APP), experiment]
    trace_id = subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
    [trace] = eventually(lambda: evalog.search_traces("span_count = 2", experiment))
    assert (trace.trace_id, trace.question, trace.answer) == (trace_id, "Peru?", "We ship to Peru.")
    assert trace.context == "We ship to Peru."
    ds.add_traces(trace_id)
    assert ds.records()[0].inputs == {"question": "Peru?", "tone": "kind"}


def test_async_functions_and_streams_nest(server):
    @evalog.trace
    async def think(word):
        await asyncio.sleep(0)
        return word.upper()

    @evalog.trace(name="talk")
    async def app(text):
        for word in text.split():
            yield await think(word)

    [line] = evalog.evaluate([{"inputs": {"text": "a b"}}], [lambda outputs: 1], app).lines()
    spans = evalog.get_trace(line.trace_id).spans
    names = {span.span_id: span.name for span in spans}
    assert [(names.get(s.parent_span_id), s.name, s.attributes["output.value"]) for s in spans] == [
        (None, "app", "AB"),
        ("app", "talk", "AB"),
        ("talk", "think", "A"),
        ("talk", "think", "B"),
    ]


def test_a_value_that_holds_itself_is_cut_short():
    @dataclasses.dataclass
    class Tree:
        children: list

    tree = Tree([])
    tree.children += [tree, tree]
    assert to_plain(tree) == {"children": ["…", "…"]}


def test_lines_of_a_flow_that_uses_trace_have_traces_without_secrets(server, tmp_path, name):
    code = """
        from promptflow.connections import CustomConnection
        from promptflow.tracing import trace

        @trace
        def call(x, key):
            return 10 // x

        @tool
        @trace
        def line(x, service: CustomConnection):
            return call(x, service.key)
    """
    nodes = [node("line", {"x": "${inputs.x}", "service": "mine"})]
    flow = write_flow(tmp_path, {"x": "int"}, {"y": "${line.output}"}, nodes, {"line.py": code})
    connections = {"mine": evalog.CustomConnection({"key": "a-long-secret", "pin": "9z9z"})}
    run = evalog.run(flow, [{"x": 2}, {"x": 0}], connections=connections, experiment=name)
    good, bad = (evalog.get_trace(line.trace_id) for line in run.lines())
    assert [span.name for span in good.spans] == ["flow", "line", "call"]
    assert (good.inputs, good.outputs, good.run_id, good.error) == ({"x": 2}, {"y": 5}, run.id, False)
    assert "ZeroDivisionError" in bad.error_message
    assert "a-long-secret" not in dumps([good, bad]) and "9z9z" not in dumps([good, bad])
    assert evalog.query_metrics("traces", experiment=name) == []


def test_evaluate_keeps_the_environments_secrets_out_of_errors(server, monkeypatch):
    secret = "sk-loaded-late-123"

    def app(n):
        monkeypatch.setenv("MODEL_API_KEY", secret)
        if n == 0:
            raise PermissionError(f"bad key {secret}")

    def judge(outputs):
        raise PermissionError(f"bad key {secret}")

    run = evalog.evaluate([{"inputs": {"n": n}} for n in (0, 1)], [judge], app, concurrency=1)
    lines = run.lines()
    assert [line.error for line in lines] == [
        "PermissionError: bad key ***",
        "judge: PermissionError: bad key ***",
    ]
    trace = evalog.get_trace(lines[0].trace_id)
    assert "bad key ***" in run.error and "bad key ***" in trace.error_message
    assert secret not in dumps([run.info, lines, trace])


@pytest.mark.slow
def test_a_judge_that_hangs_does_not_hold_up_later_rows(server, tmp_path):
    judge = one_node_flow(tmp_path, "time.sleep(600 * x); return 1")
    rows = [{"inputs": {"x": x}} for x in (1, 0)]
    run = evalog.evaluate(rows, [str(judge.folder)], lambda x: x, concurrency=1, timeout=3)
    assert [line.status for line in run.lines()] == ["failed", "completed"]
    assert run.name == "evaluation"
