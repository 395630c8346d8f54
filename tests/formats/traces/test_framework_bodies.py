"""Agents, chains and other APIs, as real libraries reported them.

Each body in bodies/ holds one trace for each small app, run against a mock provider that charges 10 and 5
tokens a call. Versions: openinference-instrumentation 0.1.86, OpenLLMetry 0.62.4, langfuse 5.4.0,
mlflow-tracing 3.19.0, pydantic-ai 2.85.0, and the Vercel AI SDK 5 and 7.
"""

import gzip
from pathlib import Path

import pytest

from evalog.formats.traces.otlp.requests import decode_spans
from evalog.formats.traces.summary import summarize
from evalog.formats.traces.to_records.mapping import map_trace
from evalog.schemas.traces import RecordMapping

QUESTION, ANSWER = "Weather in Bern?", "It is sunny."
PYTHON_LIBRARIES = ["openinference.pb", "openllmetry.pb", "langfuse.pb", "mlflow.pb"]


def load(body, root_name):
    """The earliest trace whose root has that in its name."""
    data = gzip.decompress((Path(__file__).parent / "bodies" / f"{body}.gz").read_bytes())
    spans = decode_spans(data, json=body.endswith("json")).items
    roots = [span for span in spans if not span.parent_span_id and root_name in span.name]
    trace_id = min(roots, key=lambda span: span.start_ns).trace_id
    return summarize(trace_id, [span for span in spans if span.trace_id == trace_id], [], {})


@pytest.mark.parametrize(
    ("body", "root_name"),
    [
        *((body, name) for body in PYTHON_LIBRARIES for name in ("responses", "LangGraph")),
        # Anthropic's SDK adds a span of its own: below OpenInference's, and beside OpenLLMetry's.
        *((body, "claude") for body in ("openinference.pb", "openllmetry.pb", "mlflow.pb")),
        ("pydantic_ai.pb", "invoke_agent"),
        ("vercel5.json", "ai.generateText"),
        ("vercel7.json", "invoke_agent"),
    ],
)
def test_agent_with_a_tool(body, root_name):
    trace = load(body, root_name)
    assert (trace.question, trace.answer) == (QUESTION, ANSWER)
    assert (trace.llm_calls, trace.input_tokens, trace.output_tokens) == (2, 20, 10)
    assert [(call.name, call.arguments, call.result) for call in trace.tool_calls] == [
        ("weather", {"city": "Bern"}, "sunny")
    ]
    graph_inputs = {"messages": [{"role": "user", "content": QUESTION}]}
    expected = graph_inputs if root_name == "LangGraph" else {"question": QUESTION}
    assert map_trace(trace, RecordMapping()).inputs == expected


@pytest.mark.parametrize(
    ("body", "root_name"),
    [
        *((body, "RunnableSequence") for body in PYTHON_LIBRARIES),
        ("openinference.pb", "RetrieverQueryEngine"),
    ],
)
def test_retrieval_chain(body, root_name):
    trace = load(body, root_name)
    assert (trace.question, trace.answer, trace.context) == (QUESTION, ANSWER, "Bern is warm.")
    assert (trace.llm_calls, trace.input_tokens, trace.model) == (1, 10, "gpt-4o-2024")
    assert map_trace(trace, RecordMapping()).inputs == {"question": QUESTION}


@pytest.mark.parametrize("body", PYTHON_LIBRARIES)
def test_embedding_then_a_question_with_an_image(body):
    trace = load(body, "parts")
    assert (trace.question, trace.model, trace.llm_calls, trace.input_tokens) == (
        QUESTION,
        "gpt-4o-2024",
        1,
        13,
    )
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    assert map_trace(trace, RecordMapping()).inputs == {
        "messages": [{"role": "user", "content": [{"type": "text", "text": QUESTION}, image]}]
    }


def test_vercel_metadata_names_the_session_and_the_user():
    trace = load("vercel5.json", "ai.generateText")
    assert (trace.session_id, trace.user_id) == ("s1", "u1")
