"""Bodies that real libraries sent give the values recorded beside them."""

import json
import random
from pathlib import Path

import msgspec
import pytest

from evalog.formats.redaction.redactor import Redactor
from evalog.formats.traces.otlp.requests import decode_logs, decode_spans
from evalog.formats.traces.summary import summarize
from evalog.formats.traces.to_records.mapping import map_trace
from evalog.schemas.traces import RecordMapping, Trace
from tests.formats.traces.span_builders import model_of

BODIES = Path(__file__).parents[2] / "data" / "otlp"
FILES = json.loads((BODIES / "expected.json").read_text(encoding="utf-8"))["files"]
SCALARS = (
    *("root_span_id", "question", "answer", "model", "request_model", "input_tokens", "output_tokens"),
    *("llm_calls", "error", "session_id", "user_id"),
)


def load(name):
    [expected] = FILES[name]["traces"]
    spans = decode_spans((BODIES / name).read_bytes(), json=False)
    assert spans.rejected == 0
    logs_file = FILES[name]["logs_file"]
    logs = decode_logs((BODIES / logs_file).read_bytes(), json=False).items if logs_file else []
    return expected, spans.items, logs


@pytest.mark.parametrize("name", FILES)
def test_summary_has_the_expected_values(name):
    expected, spans, logs = load(name)
    trace = summarize(expected["trace_id"], spans, logs, {})

    assert {field: getattr(trace, field) for field in SCALARS} == {
        field: expected[field] for field in SCALARS
    }
    assert len(trace.spans) == expected["span_count"]
    assert [document.content for document in trace.documents] == (expected.get("retrieved_documents") or [])
    calls = [
        {"name": call.name, "arguments": call.arguments, "result": call.result} for call in trace.tool_calls
    ]
    assert calls == expected.get("tool_calls", [])
    assert ("Rate limit reached" in (trace.error_message or "")) == expected["error"]
    assert expected["model"] in map(model_of, spans)
    assert msgspec.json.decode(msgspec.json.encode(trace), type=Trace) == trace


@pytest.mark.parametrize("name", FILES)
def test_order_and_repetition_change_nothing(name):
    expected, spans, logs = load(name)
    whole = summarize(expected["trace_id"], spans, logs, {})
    shuffle = random.Random(name)
    for _ in range(5):
        reordered = shuffle.sample(spans, len(spans)), shuffle.sample(logs * 2, 2 * len(logs))
        assert summarize(expected["trace_id"], *reordered, {}) == whole


@pytest.mark.parametrize("name", FILES)
def test_default_record_can_be_fed_back(name):
    expected, spans, logs = load(name)
    trace = Redactor().trace(summarize(expected["trace_id"], spans, logs, {}))
    record = map_trace(trace, RecordMapping())

    if name == "openinference_stream.pb":
        assert [message["content"] for message in record.inputs["messages"]] == [
            "Say thanks in German.",
            "Danke schön",
            "And in Greek?",
        ]
    else:
        assert record.inputs == {"question": expected["question"]}
    assert record.outputs == (expected["answer"] or msgspec.UNSET)
    assert record.expectations == {}
    assert b"stacktrace" not in msgspec.json.encode(trace)


@pytest.mark.parametrize("name", [name for name in FILES if not FILES[name]["traces"][0]["error"]])
def test_redaction_leaves_a_trace_without_personal_data_alone(name):
    expected, spans, logs = load(name)
    trace = summarize(expected["trace_id"], spans, logs, {})
    assert Redactor().trace(trace) == msgspec.structs.replace(trace, redacted=True)
