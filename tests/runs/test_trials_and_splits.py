import pytest

import evalog

ANSWER = {"prediction": "${data.expected_response}", "groundtruth": "${data.expected_response}"}


def records(*splits):
    return [
        {"inputs": {"n": n}, "expectations": {"expected_response": str(n)}, "tags": {"split": split}}
        for n, split in enumerate(splits)
    ]


def exact(outputs, expectations):
    return outputs == expectations["expected_response"]


def test_lines_and_scorers_have_the_records_tags(ds):
    ds.merge_records([*records("train", "test"), {"inputs": {"n": 2}}])
    run = evalog.evaluate(ds, [evalog.scorer(name="held_out")(lambda tags: tags.get("split") == "test")])
    assert [line.scores["held_out"] for line in run.lines()] == [0, 1, 0]
    assert [line.number for line in run.lines("data.tags.split = 'test'")] == [1]


@pytest.mark.slow
def test_trials_keep_their_record_and_are_averaged_first(ds):
    ds.merge_records(records("a", "a"))
    answers = {0: ["0", "0", "0"], 1: ["wrong"]}
    run = evalog.evaluate(ds, [exact], lambda n: answers[n].pop(), trials=3, concurrency=1)
    ids = [record.dataset_record_id for record in ds]
    assert [(line.record_id, line.trial) for line in run.lines()] == [(i, t) for i in ids for t in range(3)]
    assert (run.metrics, run.coverage) == ({"exact/mean": 0.5}, "4 of 6 scored, 2 failed, 0 skipped")
    assert (run.dataset_version, run.info.trials) == (1, 3)
    assert [line.number for line in run.lines("trial = 0")] == [0, 3]
    run.verify()

    mapping = {"prediction": "${run.outputs}", "groundtruth": "${data.truth}"}
    truths = [{"truth": "0"}, {"truth": "wrong"}]
    judged = evalog.run("gallery/classification_accuracy", truths, run=run, column_mapping=mapping)
    assert (judged.info.trials, judged.metrics) == (3, {"accuracy": 1})
    assert [line.trial for line in judged.lines()] == [0, 1, 2, 0, 1, 2]


@pytest.mark.parametrize("trials", [0, 1.5, "3", None])
def test_trials_must_be_a_whole_number(trials):
    with pytest.raises(evalog.InvalidInputError, match="trials must be more than 0"):
        evalog.evaluate(records("a"), [exact], trials=trials)


@pytest.mark.slow
def test_a_split_selects_records_and_is_recorded(ds):
    data = records("train", "o'clock", "test", "test")
    ds.merge_records(data)

    def chosen(data, **options):
        run = evalog.evaluate(data, [exact], lambda n: str(n), **options)
        assert run.info.split == options["split"]
        return [line.inputs["n"] for line in run.lines()]

    assert chosen(ds, split="test") == chosen(data, split="test") == [2, 3]
    assert chosen(ds, split="o'clock") == [1]
    assert chosen(ds, split="test", filter="inputs.n = 0 OR inputs.n = 3") == [3]
    for source in (ds, data):
        with pytest.raises(
            evalog.InvalidInputError, match=r"'dev'; its splits are .*clock., 'test', 'train'"
        ):
            chosen(source, split="dev")
    with pytest.raises(evalog.InvalidInputError, match="no record of the split 'test' matches the filter"):
        chosen(ds, split="test", filter="inputs.n = 0")
    with pytest.raises(evalog.InvalidInputError, match="it has no splits"):
        chosen([{"inputs": {"n": 1}}], split="test")


def test_a_flow_runs_and_resumes_on_a_split(ds):
    ds.merge_records(records("train", "test"))
    run = evalog.run("gallery/classification_accuracy", ds, split="test", column_mapping=ANSWER)
    for each in (run, evalog.resume_run(run)):
        assert (each.info.split, [line.data["inputs"] for line in each.lines()]) == ("test", [{"n": 1}])
