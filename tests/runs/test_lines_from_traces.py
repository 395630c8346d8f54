"""A run keeps its lines for ever, so those made from traces are redacted. Its scorers see the traces as they are."""

import pytest

import evalog
from evalog.schemas.errors import InvalidInputError
from tests.support.spans import chat_trace, send

QUESTION = "Zorbu here, member M-123456. Write to zq@example.com"
STORED = "[NAME] here, member [REDACTED]. Write to [EMAIL]"


@pytest.fixture
def traces(server, ds, name):
    rule = evalog.create_capture_rule(
        name, dataset=ds, experiment=name, filter="feedback.never = true", redact_patterns=[r"M-\d{6}"]
    )
    send(server, name, chat_trace(QUESTION, "Sent, Zorbu.", root={"user.full_name": "Zorbu Quillfeather"}))
    yield evalog.search_traces(experiment=name)
    rule.delete()


def quotes(trace):
    return evalog.Feedback("zq@example.com" in trace.question, rationale=trace.question)


def fails(trace):
    raise ValueError(trace.question)


def test_a_line_is_stored_as_its_record_is(traces, ds):
    run = evalog.evaluate(traces, [quotes, fails])
    ds.add_traces(traces)
    [line], [record] = run.lines(), ds.records()
    assert run.metrics == {"quotes/mean": 1}
    assert line.inputs == record.inputs == {"question": STORED}
    assert line.outputs == record.outputs == "Sent, [NAME]."
    assert line.notes["quotes"].rationale == STORED and STORED in line.error
    assert line.data["source"] == {"trace": {"trace_id": traces[0].trace_id}}
    assert not any(text in repr(line) for text in ("Zorbu", "example.com", "M-123456"))


def test_an_app_gets_the_real_inputs_and_its_outputs_are_redacted(traces):
    run = evalog.evaluate(
        traces, [evalog.scorer(name="same")(lambda outputs: outputs == QUESTION)], lambda question: question
    )
    assert (run.metrics, run.lines()[0].outputs) == ({"same/mean": 1}, STORED)


def test_what_a_scorer_quotes_from_a_records_trace_is_redacted(traces, ds):
    ds.add_traces(traces)
    [line] = evalog.evaluate(ds, [quotes]).lines()
    assert (line.scores, line.notes["quotes"].rationale) == ({"quotes": 1}, STORED)


def test_a_trace_that_is_gone_is_redacted_too(traces):
    evalog.delete_traces([traces[0].trace_id])
    assert "example.com" not in repr(evalog.evaluate(traces, [quotes]).lines())


def test_a_flow_takes_no_traces_and_rows_that_name_one_are_redacted(traces):
    with pytest.raises(InvalidInputError, match="is a Trace"):
        evalog.run("gallery/f1_score", data=traces)
    source = {"trace": {"trace_id": traces[0].trace_id}}
    run = evalog.run(
        "gallery/f1_score", data=[{"answer": QUESTION, "ground_truth": QUESTION, "source": source}]
    )
    assert run.lines()[0].inputs == {"answer": STORED, "ground_truth": STORED}


def test_rows_that_come_from_no_trace_are_kept_as_they_are(server):
    run = evalog.evaluate(
        [{"inputs": {"question": QUESTION}, "outputs": "x"}], [evalog.scorer(name="one")(lambda: 1)]
    )
    assert run.lines()[0].inputs == {"question": QUESTION}
