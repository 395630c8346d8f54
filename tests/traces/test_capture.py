"""Capture rules and their promises."""

import pytest
from msgspec.structs import asdict

import evalog
from evalog.schemas.names import now_ms
from tests.support.processes import eventually
from tests.support.spans import chat_trace, id_of, send


def looked_at(rule, matched):
    eventually(lambda: rule.counts().matched == matched)
    return rule.counts()


def wait_for_the_next_millisecond():
    """A rule takes the traces that arrived while it was active, and both times are kept in whole milliseconds."""
    last = now_ms()
    eventually(lambda: now_ms() > last)


def questions(ds):
    return [record.inputs["question"] for record in ds]


@pytest.mark.slow
def test_feedback_makes_a_bad_answer_a_record_whose_source_is_the_trace(server, ds, name, rule_for):
    send(server, name, chat_trace("before the rule", latency_ms=900, error=True))
    wait_for_the_next_millisecond()
    rule = rule_for("(feedback.thumbs_up = false OR error = true) AND latency_ms > 500")
    slow, quick, _ = send(
        server,
        name,
        chat_trace("slow", "Wrong.", latency_ms=900),
        chat_trace("quick"),
        chat_trace("fine", latency_ms=900),
    )
    for trace_id in (quick, slow):
        evalog.log_feedback(trace_id, name="thumbs_up", value=False)
    assert looked_at(rule, 1).captured == 1
    [record], [version] = ds.records(), ds.versions()
    assert (record.inputs, record.outputs, record.expectations) == ({"question": "slow"}, "Wrong.", {})
    assert record.source == {"trace": {"trace_id": slow}}
    assert (version.origin, version.rule, version.actor) == ("rule", rule.name, f"rule:{rule.name}")
    counts = rule.backfill(since="7d")
    assert (counts.matched, counts.captured, questions(ds)) == (2, 2, ["slow", "before the rule"])
    again = rule.backfill()
    assert [(each.added, each.already_captured) for each in (counts, again)] == [(1, 1), (0, 2)]
    assert (again.captured, ds.version) == (2, 2)


@pytest.mark.slow
def test_a_trace_waits_for_its_root_and_is_captured_once(server, ds, name, rule_for):
    rule = rule_for(mapping={"inputs": {"question": "${trace.question}", "tokens": "${trace.input_tokens}"}})
    root, call = chat_trace("in parts")
    send(server, name, [call], chat_trace("whole"))
    looked_at(rule, 1)
    assert questions(ds) == ["whole"]
    send(server, name, [root])
    looked_at(rule, 2)
    late = chat_trace("in parts")[1]
    late.trace_id, late.parent_span_id = root.trace_id, root.span_id
    send(server, name, [late], chat_trace("last"))
    assert (looked_at(rule, 3).captured, questions(ds)) == (3, ["whole", "in parts", "last"])


@pytest.mark.slow
def test_the_same_inputs_make_one_record_and_any_of_their_expectations_reach_it(server, ds, name, rule_for):
    rule = rule_for()
    # Traces of one request may settle in any order, so the one that makes the record goes alone.
    [first] = send(server, name, chat_trace("same", "one"))
    looked_at(rule, 1)
    _, third = send(server, name, chat_trace("same", "two"), chat_trace("same", "three"))
    counts = looked_at(rule, 3)
    assert (counts.captured, counts.duplicate, ds.version, ds.records()[0].outputs) == (1, 2, 1, "one")
    evalog.log_expectation(first, "count", 3)
    eventually(lambda: ds.records()[0].expectations == {"count": 3})
    evalog.log_expectation(third, "count", 4)
    eventually(lambda: repr(ds.records()[0].expectations) == "{'count': 4}")
    rule.backfill()
    assert (ds.version, ds.blame(ds.records()[0].dataset_record_id)["expectations.count"].source) == (
        3,
        {"trace": {"trace_id": third}},
    )


@pytest.mark.slow
def test_what_a_person_did_stands(server, ds, name, rule_for):
    rule = rule_for()
    traces = [chat_trace(question) for question in ("deleted", "reworded", "corrected")]
    for key in ("kept", "removed"):
        evalog.log_expectation(id_of(traces[2]), key, "from the trace")
    send(server, name, *traces)
    looked_at(rule, 3)
    ids = {record.inputs["question"]: record.dataset_record_id for record in ds}
    ds.delete_records(ids["deleted"])
    ds.update_record(ids["reworded"], inputs={"question": "better words"})
    ds.update_record(ids["corrected"], expectations={"kept": "by a person"})
    for key in ("kept", "removed", "new"):
        evalog.log_expectation(id_of(traces[2]), key, "later")
    evalog.log_expectation(id_of(traces[0]), "new", "later")
    send(server, name, *(chat_trace(question) for question in ("deleted", "reworded")))
    looked_at(rule, 5)
    rule.backfill()
    assert {record.inputs["question"]: record.expectations for record in ds} == {
        "better words": {},
        "corrected": {"kept": "by a person", "new": "later"},
    }


def test_sampling_caps_and_mapping_failures_are_counted(server, ds, name, rule_for):
    send(server, name, *(chat_trace(f"q{n}", root={"tier": "gold"} if n % 10 else {}) for n in range(200)))
    mapping = {
        "inputs": {"question": "${trace.question}", "tier": "${trace.attributes.tier}"},
        "tags": {"model": "${trace.model}"},
    }
    rule = rule_for(sample_rate=0.5, max_total=40, max_per_day=25, mapping=mapping, paused=True)
    preview = [item.result for item in rule.preview(limit=200)]
    assert ds.version == 0
    counts = rule.backfill()
    assert (counts.matched, counts.captured, len(ds)) == (200, 25, 25)
    assert 60 < counts.sampled_out < 140
    assert [preview.count(result) for result in ("sampled_out", "capped", "unmappable")] == [
        counts.sampled_out,
        counts.capped,
        counts.unmappable,
    ]
    assert [("attributes.tier" in reason, number) for reason, number in counts.reasons.items()] == [
        (True, counts.unmappable)
    ]
    assert asdict(rule.counts()).items() <= asdict(counts).items()
    assert ds.records()[0].tags == {"model": "gpt-4o-mini"}
    rule.update(max_per_day=None)
    assert (rule.backfill().sampled_out, len(ds)) == (counts.sampled_out, 40)


@pytest.mark.slow
def test_a_paused_rule_takes_nothing_and_run_traces_are_left_out(server, ds, name, rule_for):
    rule = rule_for()
    send(server, name, chat_trace("before"))
    wait_for_the_next_millisecond()
    rule.pause()
    send(server, name, chat_trace("while paused"))
    wait_for_the_next_millisecond()
    rule.resume()
    send(server, name, chat_trace("of a run", root={"evalog.run_id": "run-1"}), chat_trace("after"))
    looked_at(rule, 2)
    assert questions(ds) == ["before", "after"]
    assert (rule.backfill().matched, evalog.count_traces(experiment=name, include_runs=True)) == (3, 4)


PERSONAL = (
    "I am jo@example.org, card 4111 1111 1111 1111, member M-778899; order 100234 of 2024-01-02 cost $19.99"
)
REDACTED = "I am [EMAIL], card [CARD], member [REDACTED]; order 100234 of 2024-01-02 cost $19.99"


@pytest.mark.slow
def test_every_way_from_a_trace_to_a_record_is_redacted(server, ds, name, rule_for):
    rule = rule_for("answer = 'by rule'", redact_patterns=[r"M-\d{6}"])
    ids = send(
        server, name, *(chat_trace(f"{way} {PERSONAL}", way) for way in ("by rule", "by hand", "by merge"))
    )
    assert rule.preview()[0].record.inputs == {"question": f"by rule {REDACTED}"}
    looked_at(rule, 1)
    ds.add_traces([ids[1]])
    ds.merge_records(evalog.search_traces("answer = 'by merge'", name))
    for trace_id in ids:
        evalog.log_expectation(trace_id, "expected_response", PERSONAL)
    eventually(lambda: [record.expectations for record in ds] == [{"expected_response": REDACTED}] * 3)
    assert questions(ds) == [f"{way} {REDACTED}" for way in ("by rule", "by hand", "by merge")]
    evalog.delete_traces(ids)
    for trace_id in ids:
        copy = evalog.get_trace(trace_id)
        assert (copy.redacted, len(copy.spans), "jo@example.org" in repr(copy)) == (True, 2, False)


@pytest.mark.slow
def test_a_rule_obeys_the_datasets_json_schema(server, ds, name, rule_for):
    ds.set_json_schemas(inputs={"properties": {"question": {"maxLength": 5}}})
    rule = rule_for()
    _, too_long = send(server, name, chat_trace("short"), chat_trace("much too long"))
    assert looked_at(rule, 2).reasons == {
        "inputs breaks the dataset's JSON Schema at properties/question/maxLength": 1
    }
    with pytest.raises(evalog.InvalidInputError, match="JSON Schema"):
        ds.add_traces(too_long)
    assert questions(ds) == ["short"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"filter": "feedbak.x = 1"}, "position 1: .* the nearest is 'feedback'"),
        ({"sample_rate": 2}, "sample_rate"),
        ({"mapping": {"inputs": {"q": "${trace.qestion}"}}}, "question"),
        ({"redact_patterns": ["("]}, "pattern"),
        ({"sampel_rate": 1}, "unknown field `sampel_rate`"),
    ],
)
def test_a_bad_rule_is_refused(ds, name, options, cause):
    with pytest.raises(evalog.InvalidInputError, match=cause):
        evalog.create_capture_rule(name, dataset=name, **options)
    with pytest.raises(evalog.NotFoundError):
        evalog.get_capture_rule(name)


@pytest.mark.slow
def test_what_follows_a_capture_is_redacted_as_the_capture_was(server, ds, name, rule_for):
    rule = rule_for("answer = 'by rule'", redact_patterns=[r"RULE-\d+"])
    by_rule, by_hand = send(server, name, chat_trace("RULE-1", "by rule"), chat_trace("a HAND-1", "by hand"))
    looked_at(rule, 1)
    rule.update(dataset=evalog.create_dataset(f"{name}-next"), redact=False, redact_patterns=[])
    ds.add_traces(by_hand, redact_patterns=[r"HAND-\d+"])
    evalog.log_expectation(by_rule, "note", "RULE-2 jo@example.org")
    evalog.log_expectation(by_hand, "note", "HAND-2 jo@example.org")
    eventually(lambda: [record.expectations for record in ds] == [{"note": "[REDACTED] [EMAIL]"}] * 2)


@pytest.mark.slow
def test_later_feedback_reaches_mapped_expectations_and_the_kept_copy(server, ds, name, rule_for):
    rule_for(
        "feedback.thumbs_up = false",
        mapping={"expectations": {"expected_response": "${trace.feedback.correction}"}},
    )
    [trace_id] = send(server, name, chat_trace("q"))
    evalog.log_feedback(trace_id, "thumbs_up", False)
    eventually(lambda: len(ds) == 1)
    for correction in ("first", "second"):
        evalog.log_feedback(trace_id, "correction", correction)
        eventually(
            lambda correction=correction: ds.records()[0].expectations == {"expected_response": correction}
        )
    evalog.log_feedback(trace_id, "thumbs_up", True)
    # Once a later trace that does not match has given the record its expectation, the feedback has been seen too.
    [other] = send(server, name, chat_trace("q"))
    evalog.log_expectation(other, "from_a_duplicate", 1)
    eventually(lambda: "from_a_duplicate" in ds.records()[0].expectations)
    evalog.delete_traces(trace_id)
    assert evalog.get_trace(trace_id).values("feedback") == {"thumbs_up": True, "correction": "second"}
    assert (ds.version, ds.verify().records) == (4, 1)
    with pytest.raises(evalog.NotFoundError, match="has been deleted"):
        evalog.log_expectation(trace_id, "too", "late")


def test_a_trace_in_a_rejected_commit_is_still_captured(server, ds, name, rule_for):
    [trace_id] = send(server, name, chat_trace("q"))
    twins = [{"inputs": {}, "dataset_record_id": each} for each in "ab"]
    with pytest.raises(evalog.ConflictError):
        ds.merge_records([evalog.get_trace(trace_id), *({"inputs": {"n": n}} for n in range(2100)), *twins])
    assert (rule_for(paused=True).backfill().captured, questions(ds)) == (1, ["q"])


@pytest.mark.slow
def test_a_span_with_a_remote_parent_waits_for_the_calling_service(server, ds, name, rule_for):
    rule = rule_for()
    upstream, downstream, alone = (
        chat_trace("the user's words"),
        chat_trace("internal"),
        chat_trace("only we report"),
    )
    for spans, parent in ((downstream, upstream[0]), (alone, chat_trace("")[0])):
        spans[0].parent_span_id, spans[0].flags = parent.span_id, 0x300
        spans[0].trace_id = spans[1].trace_id = parent.trace_id
    send(server, name, downstream, alone, chat_trace("whole"))
    looked_at(rule, 1)
    send(server, name, upstream)
    eventually(lambda: len(ds) == 3, 60)
    assert questions(ds) == ["whole", "the user's words", "only we report"]


@pytest.mark.slow
def test_rules_on_spans_are_judged_apart_and_see_spans_that_came_earlier(server, name, rule_for):
    expected = {
        "attributes.tier = 'gold'": 2,
        "attributes.tier = 'gold' AND attributes.llm.model_name = 'large'": 1,
        "NOT attributes.tier = 'gold'": 3,
        "span.name = 'ChatCompletion' OR question = 'bare'": 5,
        "resource.service.name = 'elsewhere'": 0,
    }
    rules = [rule_for(filter) for filter in expected]
    root, early_child = chat_trace("split", model="large", root={"tier": "gold"})
    send(server, name, [early_child])
    others = [
        chat_trace("gold", root={"tier": "gold"}),
        chat_trace("plain"),
        chat_trace("large", model="large"),
    ]
    send(server, name, [root], *others, chat_trace("bare")[:1])
    eventually(lambda: [rule.counts().matched for rule in rules] == list(expected.values()))
    assert [evalog.count_traces(filter, name) for filter in expected] == list(expected.values())
