from collections import Counter

import pytest

import evalog

calls = Counter()
outages = set()


@pytest.fixture(autouse=True)
def fresh_calls():
    calls.clear()
    outages.clear()


def called(who, n):
    """Notes a call. Only this changes `calls` and `outages`, which keeps them out of the scorers' fingerprints."""
    calls.update([(who, n)])
    if (who, n) in outages:
        outages.remove((who, n))
        raise KeyboardInterrupt if who == "Ctrl-C" else OSError("the service is down")


def calls_of(who):
    return sorted(n for caller, n in calls.elements() if caller == who)


def app(n):
    called("Ctrl-C", n)
    called("app", n)
    return str(n)


@evalog.scorer(direction="lower")
def sizes(inputs, outputs):
    called("sizes", inputs["n"])
    return {"length": len(outputs), "kind": "digits"}


def judge(inputs, outputs, trace):
    called("judge", inputs["n"])
    return outputs == trace.outputs == str(inputs["n"]), "It is the number."


def exact(outputs, expectations, tags):
    return outputs == expectations["expected_response"] and tags == {"split": "test"}


def records(count):
    return [
        {"inputs": {"n": n}, "expectations": {"expected_response": str(n)}, "tags": {"split": "test"}}
        for n in range(count)
    ]


def interrupted(data, scorers, name, at, **options):
    outages.add(("Ctrl-C", at))
    with pytest.raises(KeyboardInterrupt):
        evalog.evaluate(data, scorers, app, name=name, concurrency=1, **options)
    calls.clear()
    return evalog.get_run(name)


@pytest.mark.slow
def test_a_resume_repeats_only_the_calls_that_did_not_finish(ds, name):
    ds.merge_records(records(5))
    outages.update({("app", 1), ("judge", 2)})
    first = interrupted(ds, [sizes, judge], name, at=4, split="test", tags={"a": "b"})
    assert (first.status, first.coverage) == ("cancelled", "2 of 5 scored, 2 failed, 0 skipped")
    ds.merge_records([{"inputs": {"n": 9}, "tags": {"split": "test"}}])

    run = evalog.resume_run(first, scorers=[sizes, judge], predict_fn=app)
    assert (calls_of("app"), calls_of("sizes"), calls_of("judge")) == ([1, 4], [1, 4], [1, 2, 4])
    assert (run.coverage, run.warnings) == ("5 of 5 scored, 0 failed, 0 skipped", [])
    assert run.metrics == {"length/mean": 1, "judge/mean": 1, "kind/digits/count": 5}
    assert (run.name, run.tags, run.dataset_version, run.info.resumed_from) == (name, {"a": "b"}, 1, first.id)
    assert run.lines()[0] == first.lines()[0]
    assert run.lines()[2].notes["judge"].rationale == "It is the number."
    first.verify(first.seal)

    calls.clear()
    again = evalog.resume_run(run, scorers=[sizes, judge], predict_fn=app)
    assert not calls
    assert (again.metrics, again.info.directions) == (run.metrics, {"length": "lower", "judge": "higher"})


@pytest.mark.slow
def test_a_resume_on_a_later_version_keeps_the_trials_of_unchanged_records(ds, name):
    ds.merge_records(records(4))
    first = interrupted(ds, [exact], name, at=3, trials=2)
    ds.delete_records([ds.records()[0].dataset_record_id])
    ds.merge_records([{"inputs": {"n": 1}, "expectations": {"expected_response": "one"}}])
    run = evalog.evaluate(ds, [exact], app, trials=2, resume_from=first)
    assert calls_of("app") == [1, 1, 3, 3]
    assert [(line.inputs["n"], line.trial) for line in run.lines()] == [
        (n, t) for n in (1, 2, 3) for t in (0, 1)
    ]
    assert run.metrics == {"exact/mean": 2 / 3}


@pytest.mark.slow
def test_a_resume_refuses_lines_that_were_made_in_another_way(server, name):
    first = interrupted(records(2), [exact], name, at=1)
    lenient = evalog.scorer(name="exact")(lambda: True)
    for options, error in [
        ({"scorers": [lenient]}, "other code or settings in the scorer 'exact'"),
        ({"scorers": [exact, judge]}, "had the scorers exact"),
        ({"predict_fn": None}, "called app, so pass it"),
        ({"trials": 2}, "had trials=1"),
    ]:
        with pytest.raises(evalog.ConflictError, match=error):
            evalog.resume_run(first, **{"data": records(2), "scorers": [exact], "predict_fn": app} | options)
    with pytest.raises(evalog.InvalidInputError, match="came from memory"):
        evalog.resume_run(first, scorers=[exact], predict_fn=app)
    other = evalog.evaluate(records(2), [exact], lambda n: "?", resume_from=first)
    assert "were answered by app" in other.warnings[0]


@pytest.mark.slow
def test_outputs_that_json_changes_are_asked_for_again_or_warned_of(server):
    def pair(n):
        called("app", n)
        return (n, n)

    def is_pair(inputs, outputs):
        called("judge", inputs["n"])
        return isinstance(outputs, tuple)

    outages.add(("judge", 1))
    first = evalog.evaluate(records(2), [is_pair], pair)
    run = evalog.evaluate(records(2), [is_pair], pair, resume_from=first)
    assert (run.metrics, calls_of("app")) == ({"is_pair/mean": 1}, [0, 1, 1])
    assert "now get as JSON values: 2" in evalog.evaluate(run, [is_pair]).warnings[0]


@pytest.mark.slow
def test_scoring_a_run_again_calls_no_app_and_pairs_with_other_runs(ds):
    ds.merge_records(records(3))
    first = evalog.evaluate(ds, [evalog.scorer(name="broken")(lambda: 1 / 0)], app, trials=2, split="test")
    direct = evalog.evaluate(ds, [exact, judge], app, trials=2)
    ds.merge_records([{"inputs": {"n": 9}}])
    calls.clear()

    run = evalog.evaluate(data=first, scorers=[exact, judge])
    assert (first.status, run.status, calls_of("app")) == ("failed", "completed", [])
    assert run.metrics == direct.metrics == {"exact/mean": 1, "judge/mean": 1}
    assert (run.dataset_version, run.info.split, run.info.trials) == (1, "test", 2)
    assert run.info.base_run_seal == first.refresh().seal
    assert [(line.record_id, line.trial, line.trace_id) for line in run.lines()] == [
        (line.record_id, line.trial, line.trace_id) for line in first.lines()
    ]
    assert evalog.compare(direct, run).scores["exact"].difference == 0
    assert run.gate(direct).reasons == []
    with pytest.raises(evalog.InvalidInputError, match="takes no predict_fn"):
        evalog.evaluate(first, [exact], app)


@pytest.mark.slow
def test_scoring_a_partial_run_again_is_partial_and_keeps_the_apps_failures(server, name):
    outages.add(("app", 0))
    first = interrupted(records(4), [sizes], name, at=3)
    outages.add(("judge", 1))
    run = evalog.evaluate(first, [judge])
    assert run.coverage == "1 of 4 scored, 2 failed, 0 skipped"
    assert "the base run is cancelled, not completed" in run.gate(max_failed=9).reasons

    calls.clear()
    run = evalog.resume_run(run, scorers=[judge])
    assert (run.coverage, calls_of("judge")) == ("2 of 4 scored, 1 failed, 0 skipped", [1])
    assert run.lines()[0].error == "OSError: the service is down"


@pytest.mark.slow
def test_the_run_of_a_flow_is_scored_with_the_other_columns_as_expectations(server):
    rows = [{"prediction": "a", "groundtruth": "a", "wanted": "Correct"}]
    first = evalog.run(
        "gallery/classification_accuracy", rows, column_mapping={"prediction": "${data.prediction}"}
    )
    run = evalog.evaluate(
        first,
        [evalog.scorer(name="s")(lambda outputs, expectations: expectations["wanted"] in outputs.values())],
    )
    assert run.metrics == {"s/mean": 1}
