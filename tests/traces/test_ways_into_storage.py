"""Whichever way a trace's text takes into a dataset or a run, its personal data is not in the log that stays."""

import json

import msgspec
import pandas as pd
import pytest

import evalog
from evalog.schemas.errors import InvalidInputError
from tests.flows.flow_kit import one_node_flow
from tests.support.kept_for_good import Planted
from tests.support.processes import eventually
from tests.support.spans import chat_trace, send

pytestmark = pytest.mark.parametrize("server", ["embedded"], indirect=True)


@pytest.fixture
def planted(name):
    return Planted(name)


def sent(server, name, planted):
    """A trace with the text in every place that can hold any."""
    text = planted.text
    root = {"user.full_name": planted.name, "user.id": planted.private[0], "session.id": text, text: text}
    spans = chat_trace(text, text, error=True, root=root | {"metadata": json.dumps({"note": text})})
    spans[0].status.message = spans[1].name = text
    spans[0].events.add(name=text)
    [trace_id] = send(server, name, spans)
    evalog.log_feedback(trace_id, "comment", text, rationale=text)
    evalog.log_expectation(trace_id, "expected_response", text, rationale=text)
    return evalog.get_trace(trace_id)


@pytest.fixture
def trace(server, name, planted):
    return sent(server, name, planted)


def quotes(inputs, outputs, expectations):
    return evalog.Feedback(True, rationale=f"{inputs} {outputs} {expectations}")


def quotes_the_trace(trace):
    return evalog.Feedback(True, rationale=trace.question)


def echo(question):
    return question


def fails(question):
    raise ValueError(question)


def row_of(trace):
    source = {"trace": {"trace_id": trace.trace_id}}
    return {"inputs": {"question": trace.question}, "outputs": trace.answer, "source": source}


def flow_row_of(trace):
    return {"answer": trace.answer, "ground_truth": trace.question, "source": row_of(trace)["source"]}


def frame_of(trace):
    return pd.DataFrame([msgspec.to_builtins(trace)])


MAPPING = {"inputs": {"q": "${trace.question}"}, "tags": {"who": "${trace.user_id}"}}
WAYS = {
    "backfill": lambda trace, ds: evalog.create_capture_rule(
        ds.name, ds, experiment=trace.experiment
    ).backfill(),
    "add": lambda trace, ds: ds.add_traces([trace]),
    "add with a mapping": lambda trace, ds: ds.add_traces([trace.trace_id], mapping=MAPPING),
    "merge": lambda trace, ds: ds.merge_records([trace]),
    "evaluate": lambda trace, ds: evalog.evaluate([trace], [quotes, quotes_the_trace]),
    "evaluate an app": lambda trace, ds: evalog.evaluate(iter([trace]), [quotes], echo),
    "evaluate a failing app": lambda trace, ds: evalog.evaluate([trace], [quotes], fails),
    "evaluate rows": lambda trace, ds: evalog.evaluate([row_of(trace)], [quotes]),
    "evaluate an app on a frame": lambda trace, ds: evalog.evaluate(
        pd.DataFrame([row_of(trace)]), [quotes], echo
    ),
    "evaluate records": lambda trace, ds: (ds.add_traces([trace]), evalog.evaluate(ds, [quotes_the_trace])),
    "run a flow": lambda trace, ds: evalog.run("gallery/f1_score", data=[flow_row_of(trace)]),
    "run a flow on a frame of traces": lambda trace, ds: evalog.run(
        "gallery/f1_score", data=frame_of(trace), column_mapping={"ground_truth": "${data.question}"}
    ),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.slow
def test_a_way_in(server, ds, trace, planted, way):
    WAYS[way](trace, ds)
    planted.assert_not_kept(server)


@pytest.mark.slow
def test_a_rule_and_what_comes_later(server, ds, name, planted):
    rule = evalog.create_capture_rule(name, ds, experiment=name)
    trace = sent(server, name, planted)
    eventually(lambda: rule.counts().captured)
    evalog.log_expectation(trace.trace_id, "late", planted.text, rationale=planted.text)
    eventually(lambda: "late" in ds.records()[0].expectations)
    rule.delete()
    planted.assert_not_kept(server)


@pytest.mark.slow
def test_a_scoring_rules_reasons(server, name, planted, tmp_path):
    one_node_flow(tmp_path / "flow", "raise ValueError(x)", kind="string")
    rule = evalog.create_scoring_rule(
        name, tmp_path / "flow", experiment=name, sample_rate=1, column_mapping={"x": "${trace.answer}"}
    )
    sent(server, name, planted)
    reasons = str(eventually(lambda: rule.counts().reasons))
    rule.delete()
    assert [each for each in (planted.harmless, *planted.private) if each in reasons] == [planted.harmless]


def test_a_table_of_traces_is_no_table_of_records(ds, trace):
    for use in (ds.merge_records, lambda frame: evalog.evaluate(frame, [quotes])):
        with pytest.raises(InvalidInputError, match="unknown field"):
            use(frame_of(trace))
