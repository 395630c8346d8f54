"""Adding chosen traces to a dataset, and what happens when two of them redact to one question."""

import json

import pytest

import evalog
from tests.support.processes import eventually
from tests.support.spans import chat_trace, id_of, send

ANN, BOB = "Is ann@a.com a member?", "Is bob@b.com a member?"
TYPED = "Write to help@shop.example"


def without_inputs():
    [root, _] = chat_trace("")
    del root.attributes[:]
    return [root]


def members(server, name):
    """Ann's trace, Bob's, and another of Ann's. Each has an answer and an expectation of its own."""
    traces = [chat_trace(ANN, "Yes."), chat_trace(BOB, "No."), chat_trace(ANN, "Indeed.")]
    for trace, expected in zip(traces, ({"member": True}, {"member": False}, {"again": True}), strict=True):
        evalog.log_expectation(id_of(trace), *expected.popitem())
    return send(server, name, *traces)


def assert_only_anns(ds):
    [record] = ds.records()
    assert (record.outputs, record.expectations) == ("Yes.", {"member": True, "again": True})
    assert ds.verify().records == 1


def test_a_preview_says_what_adding_does_and_a_bad_trace_stops_no_other(server, ds, name):
    ann, bob, again = members(server, name)
    empty, plain = send(server, name, without_inputs(), chat_trace("plain"))
    chosen = [ann, empty, bob, "0" * 32, again, plain, f"tr-{plain}"]
    results = ["added", "unmappable", "clashed", "missing", "updated", "added", "duplicate"]
    preview = ds.preview_traces(chosen)
    assert ([each.result for each in preview], ds.version) == (results, 0)
    assert (preview[0].record.inputs, preview[2].other_trace_id) == (
        {"question": "Is [EMAIL] a member?"},
        ann,
    )
    assert "no inputs" in preview[1].reason

    for _ in ("first", "retry"):
        version = ds.add_traces(chosen, commit_id="once")
        assert [each.result for each in version.traces] == results
        assert (version.number, version.added, version.clashed, len(version.left_out)) == (1, 2, 1, 3)
        assert version.traces[2].dataset_record_id == version.traces[0].dataset_record_id
    ds.delete_records(version.traces[5].dataset_record_id)
    assert_only_anns(ds)
    with pytest.raises(evalog.InvalidInputError, match="no inputs"):
        ds.add_traces([empty])


@pytest.mark.parametrize("way", ["one by one", "merge", "merge one by one"])
@pytest.mark.slow
def test_traces_that_redact_to_one_question_are_not_mixed_by_hand(server, ds, name, way):
    traces = list(map(evalog.get_trace, members(server, name)))
    write = ds.add_traces if way == "one by one" else ds.merge_records
    versions = [write(traces)] if way == "merge" else [write([trace]) for trace in traces]
    assert sum(version.clashed for version in versions) == 1
    assert_only_anns(ds)


def test_a_backfill_counts_a_clash_and_mixes_nothing(server, ds, name, rule_for):
    members(server, name)
    rule = rule_for(paused=True)
    assert [item.result for item in rule.preview()] == ["duplicate", "clashed", "captured"]
    for added in (1, 0):
        counts = rule.backfill()
        assert (counts.added, counts.captured, counts.clashed, counts.duplicate) == (added, 1, 1, 1)
    assert rule.counts().clashed == 1
    assert_only_anns(ds)


@pytest.mark.slow
def test_an_expectation_of_a_trace_that_no_rule_took_reaches_only_its_own_question(
    server, ds, name, rule_for
):
    rule = rule_for("answer = 'Yes.'")
    [ann] = send(server, name, chat_trace(ANN, "Yes."))
    evalog.log_expectation(ann, "member", True)
    eventually(lambda: len(ds) == 1)
    others = send(server, name, chat_trace(BOB), chat_trace("Is [EMAIL] a member?"), chat_trace(ANN))
    for trace_id, expectation in zip(others, ("member", "member", "again"), strict=True):
        evalog.log_expectation(trace_id, expectation, expectation == "again")
    eventually(lambda: rule.counts().clashed == 2 and "again" in ds.records()[0].expectations)
    assert_only_anns(ds)


def test_a_question_that_can_no_longer_be_compared_clashes(server, ds, name):
    ann, _, again = members(server, name)
    ds.add_traces(ann)
    evalog.delete_traces(ann)
    assert [each.result for each in ds.preview_traces([again, ann])] == ["clashed", "duplicate"]


@pytest.mark.slow
def test_what_a_person_typed_is_kept_unless_they_ask_for_redaction(server, ds, name):
    typed, redacted, logged = send(server, name, *map(chat_trace, "abc"))
    expected = {"expected_response": TYPED}
    evalog.log_expectation(logged, "expected_response", TYPED)
    [shown] = ds.preview_traces(logged)
    assert (shown.record.expectations, shown.redacted_expectations) == (
        {"expected_response": "Write to [EMAIL]"},
        expected,
    )
    ds.add_traces(typed, expectations={typed: expected})
    ds.add_traces(redacted, expectations={redacted: expected}, redact_typed=True)
    ds.add_traces(logged, redact_logged=False)
    evalog.log_expectation(typed, "expected_response", "logged later")
    for trace_id in (typed, logged):
        evalog.log_expectation(trace_id, "seen", True)
    eventually(lambda: sum("seen" in record.expectations for record in ds) == 2)
    assert [record.expectations["expected_response"] for record in ds] == [TYPED, "Write to [EMAIL]", TYPED]
    ds.add_traces(typed, expectations={typed: {"expected_response": "typed again"}})
    assert ds.records()[0].expectations["expected_response"] == "typed again"


@pytest.mark.parametrize("blank", ["", " \t\n", "\u00a0", "\u200b"])
def test_a_blank_expected_answer_is_refused(server, ds, name, blank):
    [trace_id] = send(server, name, chat_trace("q"))
    with pytest.raises(evalog.InvalidInputError, match="blank"):
        ds.add_traces(trace_id, expectations={trace_id: {"expected_response": blank}})
    with pytest.raises(evalog.InvalidInputError, match="blank"):
        evalog.log_expectation(trace_id, "expected_response", blank)
    with pytest.raises(evalog.InvalidInputError, match="blank"):
        evalog.log_expectation(trace_id, "expected_facts", [blank])


@pytest.mark.slow
def test_the_command_previews_and_reports_what_it_left_out(server, ds, name):
    ann, bob, _ = members(server, name)
    preview = json.loads(server.cli("trace", "add", name, ann, bob, "--preview", "--json").stdout)
    assert ([each["result"] for each in preview], ds.version) == (["added", "clashed"], 0)
    said = server.cli("trace", "add", name, ann, bob, "--expected", TYPED).stdout
    assert "1 added" in said and f"{bob}  clashed" in said
    assert ds.records()[0].expectations["expected_response"] == TYPED


@pytest.mark.parametrize("earlier", [0, 1])
@pytest.mark.slow
def test_a_merge_from_mlflows_client_is_refused_if_a_trace_clashes(server, ds, name, earlier):
    def merge(*rows):
        path = f"/api/3.0/mlflow/datasets/{ds.dataset_id}/records"
        return server.request("POST", path, json={"records": json.dumps(rows)})

    ann, bob, again = (
        {
            "inputs": {"question": trace.question},
            "outputs": "Yes.",
            "expectations": trace.values("expectation"),
            "source": {"source_type": "TRACE", "source_data": {"trace_id": f"tr-{trace.trace_id}"}},
        }
        for trace in map(evalog.get_trace, members(server, name))
    )
    assert merge(*[ann][:earlier]).status == 200
    refusal = merge(*[ann, bob, again][earlier:])
    assert (refusal.status, ds.version) == (400, earlier)
    assert refusal.json()["message"].endswith(f"leave out {bob['source']['source_data']['trace_id']}")
    assert merge(*[ann, again][earlier:]).status == 200
    assert_only_anns(ds)
