import json
from datetime import UTC, datetime

import pytest
from msgspec import UNSET

from evalog.formats.traces.to_records.mapping import UnmappableTrace, check_mapping, map_trace, resolve
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.traces import Assessment, RecordMapping
from tests.formats.traces.span_builders import TRACE_ID, chat, span, trace_of

HI = {"role": "user", "content": "Hi"}


def app_trace(inputs):
    root = {"input.value": json.dumps(inputs), "output.value": "A", "session.id": "s-1", "user.id": "u-1"}
    search = {
        "openinference.span.kind": "RETRIEVER",
        "input.value": "search words",
        "retrieval.documents.0.document.content": "doc",
        "metadata": '{"index": "faq"}',
    }
    return trace_of(
        span(1, 0, root), span(2, 1, search, name="search"), span(3, 1, chat("Q", "A", model="gpt-4o-1"))
    )


@pytest.fixture
def trace():
    trace = app_trace({"question": "Q", "filters": {"tags": ["a", "b"], "a.b": 0}})
    now = datetime.now(UTC)
    trace.assessments = [
        Assessment("1", TRACE_ID, "feedback", "thumbs.up", False, now),
        Assessment("2", TRACE_ID, "expectation", "count", 3, now),
        Assessment("3", TRACE_ID, "expectation", "count", 4, now),
    ]
    return trace


@pytest.mark.parametrize(
    ("reference", "value"),
    [
        ("${trace.question}", "Q"),
        ("trace.context", "doc"),
        ("${trace.model}", "gpt-4o-1"),
        ("${trace.error}", False),
        ("${trace.inputs.filters.tags.1}", "b"),
        ("${trace.inputs.filters.tags[-1]}", "b"),
        ("${trace.inputs.filters.a.b}", 0),
        ("${trace.documents.0.content}", "doc"),
        ("${trace.feedback.thumbs.up}", False),
        ("${trace.expectations.count}", 4),
        ("${trace.attributes.output.value}", "A"),
        ("${trace.attributes.metadata.index}", "faq"),
        ("${span.inputs.question}", "Q"),
    ],
)
def test_references(trace, reference, value):
    assert repr(resolve(reference, trace)) == repr(value)


def test_a_record_from_a_mapping(trace):
    mapping = RecordMapping(
        inputs={
            "q": "${span.inputs}",
            "nested": ["${trace.inputs.filters.tags}", 5],
            "text": "${trace.error}: $x",
        },
        expectations={"expected_facts": ["${trace.context}"], "absent": "${trace.expectations.none}"},
        tags={"index": "${span.attributes.metadata.index}", "absent": "by ${trace.run_id}"},
        span="search",
    )
    check_mapping(mapping)
    record = map_trace(trace, mapping)
    assert record.inputs == {"q": "search words", "nested": [["a", "b"], 5], "text": "false: $x"}
    assert record.expectations == {"expected_facts": ["doc"]}
    assert record.tags == {"session_id": "s-1", "index": "faq"}
    assert (record.outputs, record.source) == (UNSET, {"trace": {"trace_id": TRACE_ID}})


def test_the_answer_is_an_output_and_never_an_expectation(trace):
    record = map_trace(trace, RecordMapping())
    assert (record.outputs, record.expectations) == ("A", {})


def test_references_in_a_trace_are_not_filled_in():
    record = map_trace(
        app_trace({"question": "${trace.model}"}), RecordMapping({"q": "Say ${trace.question}"})
    )
    assert record.inputs == {"q": "Say ${trace.model}"}


@pytest.mark.parametrize(
    ("mapping", "reason"),
    [
        (RecordMapping({"a": "${trace.inputs.nothing}"}), "the trace has no ${trace.inputs.nothing}"),
        (RecordMapping(span="rerank"), "no span is named 'rerank'"),
        (
            RecordMapping(expectations={"expected_facts": "${trace.answer}"}),
            "expectations.expected_facts must be a list of strings",
        ),
    ],
)
def test_an_unmappable_trace_says_why(trace, mapping, reason):
    with pytest.raises(UnmappableTrace) as caught:
        map_trace(trace, mapping)
    assert str(caught.value) == reason


def test_a_trace_without_text_is_unmappable():
    with pytest.raises(UnmappableTrace, match="no inputs"):
        map_trace(trace_of(span(1)), RecordMapping())


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (RecordMapping({"a": ["${trace.qestion}"]}), "the nearest is ${trace.question}"),
        (RecordMapping(tags={"a": "by ${model}"}), "the nearest is ${trace.model}"),
        (RecordMapping(tags={"a": "${span.input.x}"}), "the nearest is ${span.inputs}"),
        (RecordMapping(tags={"a": "${trace.answer.text}"}), "has no parts"),
        (RecordMapping({}), "at least one"),
        (RecordMapping(expectations={"expected_facts": "one"}), "list of strings"),
    ],
)
def test_a_bad_mapping_is_refused(mapping, message):
    with pytest.raises(InvalidInputError) as caught:
        check_mapping(mapping)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (
            {"query": "Q", "k": 3, "session_id": "x", "requestId": "y", "user_id": "u-1"},
            {"query": "Q", "k": 3},
        ),
        ({"query": "Q", "model": "gpt-4o", "temperature": 0.2, "max_tokens": 5}, {"query": "Q"}),
        (
            {"model": "Corolla", "temperature": 21, "order_id": 7},
            {"model": "Corolla", "temperature": 21, "order_id": 7},
        ),
        ({"args": [], "kwargs": {"query": "Q"}}, {"query": "Q"}),
        ({"args": ["Q", "s-1"], "kwargs": {"lang": "de"}}, {"question": "Q", "lang": "de"}),
        ({"args": ["Q", 3], "kwargs": {}}, {"question": "Q", "args": [3]}),
        ({"args": [{"topic": "cats"}], "kwargs": {}}, {"topic": "cats"}),
        ({"args": [[HI]], "kwargs": {}}, {"messages": [HI]}),
        ({"messages": [{"type": "human", "content": "Hi", "id": "fresh"}]}, {"messages": [HI]}),
        ({"messages": [HI | {"id": "fresh"}]}, {"messages": [HI]}),
        ({"session_id": "x"}, {"question": "Q"}),
    ],
)
def test_default_inputs(inputs, expected):
    assert map_trace(app_trace(inputs), RecordMapping()).inputs == expected


def test_a_system_prompt_is_an_input_only_of_a_bare_call():
    turns = [HI, {"role": "assistant", "content": "Yes?"}, HI]
    system = {"role": "system", "content": "Today is Monday."}
    call = {
        "openinference.span.kind": "LLM",
        "input.value": json.dumps({"model": "m", "messages": [system, *turns]}),
    }
    assert map_trace(trace_of(span(1, 0, call)), RecordMapping()).inputs == {"messages": [system, *turns]}
    assert map_trace(trace_of(span(1), span(2, 1, call)), RecordMapping()).inputs == {"messages": turns}
