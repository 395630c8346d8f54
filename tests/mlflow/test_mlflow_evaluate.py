"""`mlflow.genai.evaluate` against evalog."""

import pytest

import evalog


def evaluate(mlflow, datasets, reference):
    from mlflow.entities import Feedback
    from mlflow.genai.scorers import scorer

    @mlflow.trace
    def double(n, factor=2):
        return n * factor

    @scorer
    def exact(outputs, expectations):
        return Feedback(value=outputs == expectations["answer"], rationale=f"Got {outputs}")

    @scorer
    def fragile(inputs):
        return 6 / (inputs["n"] - 1)

    result = mlflow.genai.evaluate(datasets.get_dataset(name=reference), [exact, fragile], double)
    columns = ["request", "response", "exact/value", "exact/rationale"]
    return result.run_id, result.metrics, result.result_df[columns].values.tolist()


@pytest.fixture
def golden(client, name):
    ds = evalog.create_dataset(name)
    ds.merge_records(
        {"inputs": {"n": n}, "expectations": {"answer": a}} for n, a in [(1, 2), (2, 4), (3, 7), (4, 8)]
    )
    return ds


def test_the_run_is_ours_and_outlives_its_traces(client, golden, name):
    run_id, metrics, rows = client(evaluate, reference=name)
    assert (metrics["exact/mean"], metrics["fragile/mean"]) == (0.75, pytest.approx(11 / 3))
    assert [(request["n"], *rest) for request, *rest in rows] == [
        (n, 2 * n, n != 3, f"Got {2 * n}") for n in (1, 2, 3, 4)
    ]
    run = evalog.get_run(run_id)
    assert (run.status, run.metrics, run.info.origin) == ("completed", metrics, "mlflow")
    assert (run.dataset_version, run.info.dataset.verified) == (1, False)
    assert (run.info.scorer_counts["fragile"].completed, run.info.scorer_counts["fragile"].failed) == (3, 1)

    trace_ids = [line.trace_id for line in run.lines()]
    assert {evalog.get_trace(each).run_id for each in trace_ids} == {run_id}
    assert not any(
        point.value for point in evalog.query_metrics("traces", aggregate="count", experiment=name)
    )
    evalog.delete_traces(trace_ids)
    lines = sorted(run.lines(), key=lambda line: line.inputs["n"])
    assert [(line.record_id, line.inputs) for line in lines] == [
        (record.dataset_record_id, record.inputs) for record in golden.records()
    ]
    assert [line.scores["exact"] for line in lines] == [1, 1, 0, 1]
    assert (lines[2].outputs, lines[2].notes["exact"].rationale) == (6, "Got 6")
    assert "division by zero" in lines[0].notes["fragile"].error


def test_a_named_version_is_verified(client, golden, name):
    golden.merge_records([{"inputs": {"n": 5}, "expectations": {"answer": 0}}])
    run_id, metrics, _ = client(evaluate, reference=f"{name}@1")
    run = evalog.get_run(run_id)
    assert (metrics["exact/mean"], run.dataset_version, run.info.dataset.verified) == (0.75, 1, True)
    assert evalog.search_runs(dataset=name, version=1) == [run]


def test_an_old_handle_is_known_by_its_digest(client, golden, name):
    def stale(mlflow, datasets, name):
        old = datasets.get_dataset(name=name)
        old.to_df()
        datasets.get_dataset(name=name).merge_records([{"inputs": {"n": 5}}])
        with mlflow.start_run(run_name="by hand") as run:
            mlflow.log_input(old)
            mlflow.log_param("temperature", 0.5)
        return run.info.run_id, mlflow.get_run(run.info.run_id).data.params

    run_id, params = client(stale)
    run = evalog.get_run(run_id)
    assert (run.name, run.dataset_version, golden.version, params) == (
        "by hand",
        1,
        2,
        {"temperature": "0.5"},
    )


def test_lines_and_records_made_from_production_traces_are_redacted(client):
    def score(mlflow):
        from mlflow.genai.datasets import create_dataset
        from mlflow.genai.scorers import scorer

        @mlflow.trace
        def reply(text):
            mlflow.get_current_active_span().set_attribute("user.full_name", "Zorbu Quillfeather")
            return f"Done, Zorbu: {text}"

        @scorer
        def has_address(outputs):
            return "@" in outputs

        reply("write to zq@example.com")
        mlflow.flush_trace_async_logging()
        dataset = create_dataset(f"from-{mlflow.get_last_active_trace_id()}")
        dataset.merge_records(mlflow.search_traces(return_type="list"))
        return mlflow.genai.evaluate(mlflow.search_traces(), [has_address]).run_id, dataset.name

    run_id, dataset_name = client(score)
    [line], [record] = evalog.get_run(run_id).lines(), evalog.get_dataset(dataset_name).records()
    assert line.scores == {"has_address": 1}
    assert line.inputs == line.data["inputs"] == record.inputs == {"text": "write to [EMAIL]"}
    assert line.outputs == record.outputs == "Done, [NAME]: write to [EMAIL]"


def test_scoring_production_traces_leaves_them_in_production(client, name):
    def score(mlflow):
        from mlflow.genai.scorers import scorer

        @mlflow.trace
        def shout(text):
            return text.upper()

        @scorer
        def short(outputs):
            return "yes" if len(outputs) < 3 else "no"

        shout("hi"), shout("hello")
        mlflow.flush_trace_async_logging()
        result = mlflow.genai.evaluate(mlflow.search_traces(), [short])
        return result.run_id, sorted(result.result_df["short/value"])

    run_id, values = client(score)
    assert values == ["no", "yes"]
    lines = evalog.get_run(run_id).lines()
    assert [(line.outputs, line.scores) for line in lines] == [("HI", {"short": 1}), ("HELLO", {"short": 0})]
    assert [trace.run_id for trace in evalog.search_traces(experiment=name)] == [None, None]
