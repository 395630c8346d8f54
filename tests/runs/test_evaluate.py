import statistics
import subprocess
import sys
import textwrap

import pandas as pd
import pytest
from opentelemetry import trace as otel

import evalog
from tests.support.spans import chat_trace, send

tracer = otel.get_tracer("app")


@evalog.scorer
def exact(outputs, expectations):
    return outputs == expectations["expected_response"]


def sums(count):
    return [{"inputs": {"n": n}, "expectations": {"expected_response": str(2 * n)}} for n in range(count)]


def double(n):
    return str(2 * n)


def test_scores_a_pinned_version_and_shows_in_the_rollups(ds, name):
    ds.merge_records(sums(4))

    def app(n):
        ds.merge_records([{"inputs": {"n": 99}}])
        return "0" if n == 3 else double(n)

    run = evalog.evaluate(data=ds, predict_fn=app, scorers=[exact], experiment=name, tags={"commit": name})
    assert (run.status, run.metrics) == ("completed", {"exact/mean": 0.75})
    assert (run.dataset_id, run.dataset_version, run.dataset_digest) == (ds.dataset_id, 1, ds.at(1).digest)
    assert [(line.number, line.record_id, line.inputs, line.outputs) for line in run.lines()] == [
        (n, record.dataset_record_id, {"n": n}, "0240"[n]) for n, record in enumerate(ds.at(1))
    ]
    points = evalog.query_metrics("runs.exact", "sum", experiment=name)
    assert sum(point.value for point in points) == 3
    assert evalog.query_metrics("traces", experiment=name) == []
    assert evalog.get_run(run.id).info == run.info
    assert evalog.search_runs(dataset=ds) == evalog.search_runs(name, 1) == [run]
    assert evalog.search_runs(tags={"commit": name}, filter="status = 'completed'") == [run]
    assert evalog.search_runs(dataset=ds, version=2) == evalog.search_runs(ds, tags={"commit": "x"}) == []


def test_scorers_get_the_apps_own_spans_and_the_traces_are_stored(server):
    async def app(n):
        found = {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": f"doc {n}"}
        with tracer.start_as_current_span("search", attributes=found):
            return str(1 // n)

    run = evalog.evaluate(sums(3), [evalog.scorer(name="found")(lambda trace: trace.context == "doc 1")], app)
    failed, first, _ = run.lines()
    assert (run.metrics, run.coverage) == ({"found/mean": 0.5}, "2 of 3 scored, 1 failed, 0 skipped")
    assert "ZeroDivisionError" in failed.error and evalog.get_trace(failed.trace_id).error
    stored = evalog.get_trace(first.trace_id)
    assert (stored.inputs, stored.outputs, stored.run_id) == ({"n": 1}, "1", run.id)
    assert {span.name: span.attributes["evalog.run_id"] for span in stored.spans} == {
        "app": run.id,
        "search": run.id,
    }


def test_an_app_can_set_its_provider_before_or_after_evaluating(server):
    script = """
        import evalog
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        tracer = trace.get_tracer("app")
        def app():
            with tracer.start_as_current_span("step"):
                return "ok"
        def spans(trace):
            return len(trace.spans)
        assert evalog.evaluate([{"inputs": {}}], [spans], app).metrics == {"spans/mean": 2}
        provider, exporter = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        trace.set_tracer_provider(provider)
        run = evalog.evaluate([{"inputs": {}}], [spans], app)
        assert run.metrics == {"spans/mean": 2}
        app()
        assert [span.attributes.get("evalog.run_id") for span in exporter.get_finished_spans()] == [run.id, None]
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


def test_rows_without_expectations_are_skipped(server):
    rows = [sums(1)[0] | {"outputs": "0"}, {"inputs": {"n": 9007199254740993}, "outputs": "x"}]
    run = evalog.evaluate(pd.DataFrame(rows), [exact])
    assert (run.metrics, run.coverage) == ({"exact/mean": 1.0}, "1 of 2 scored, 0 failed, 1 skipped")
    assert run.lines("status = 'skipped'")[0].inputs == {"n": 9007199254740993}
    assert evalog.evaluate(rows).metrics == {"f1_score/mean": 1.0}


def test_traces_and_records_made_from_them_are_scored_with_their_trace(server, ds, name):
    send(server, name, chat_trace("Why?", "Because."))
    traces = evalog.search_traces(experiment=name)
    ds.merge_records(traces)

    def tokens(trace, outputs):
        return trace.input_tokens if outputs == "Because." else 0

    assert (
        evalog.evaluate(traces, [tokens]).metrics
        == evalog.evaluate(ds, [tokens]).metrics
        == {"tokens/mean": 10}
    )


def test_faults_are_refused_before_a_run_starts(ds, name):
    ds.merge_records(sums(2))
    for arguments, cause in [
        ({"data": ds, "predict_fn": lambda question: 1}, "which are: n"),
        ({"data": ds, "filter": "inputs.n > 5"}, "no record matches"),
        ({"data": [*sums(1), {"n": 1}]}, "record 2"),
        ({"data": 3}, "not a int"),
    ]:
        with pytest.raises(evalog.InvalidInputError, match=cause):
            evalog.evaluate(**arguments, scorers=[exact], tags={name: ""})
    assert evalog.search_runs(tags={name: None}) == []
    run = evalog.evaluate(ds, [exact], lambda n: 1 / 0)
    assert run.status == "failed" and "ZeroDivisionError" in run.error


def test_statistics_filters_and_sorting(server):
    values = [3, 1, 4, 1, 5, 9, 2, 6]
    run = evalog.evaluate(
        [{"inputs": {"n": n}, "outputs": value} for n, value in enumerate(values)],
        [lambda outputs: {"it's": outputs, "odd": outputs % 2, "size": outputs}],
    )
    size, odd = run.statistics()["it's"], run.statistics()["odd"]
    assert (size.count, size.mean, size.median, size.min, size.max) == (8, 3.875, 3.5, 1, 9)
    assert size.stddev == pytest.approx(statistics.stdev(values))
    assert size.low < size.mean < size.mean + 2.364624 * size.stddev / 8**0.5 < size.high
    assert (odd.low, odd.high) == pytest.approx((0.2449, 0.9148), abs=1e-4)
    assert [(bucket.low, bucket.count) for bucket in odd.distribution] == [(0, 3), (1, 5)]
    assert [line.outputs for line in run.lines("size > 2 AND odd = 1", sort="-size")] == [9, 5, 3]
    with pytest.raises(evalog.InvalidInputError, match="nearest is 'size'"):
        run.lines("siez > 2")


@pytest.mark.slow
def test_compare_and_gate_across_versions(server, ds):
    ds.merge_records(sums(12))
    before = evalog.evaluate(ds, [exact], double)
    ids = [record.dataset_record_id for record in ds]
    ds.update_record(ids[0], expectations={"expected_response": "zero"})
    ds.delete_records([ids[1]])
    ds.merge_records([{"inputs": {"n": 50}, "expectations": {"expected_response": "100"}}])
    after = evalog.evaluate(ds, [exact], lambda n: "no" if 2 <= n < 8 else double(n))
    comparison = evalog.compare(before, after)
    assert (comparison.pairs, comparison.changed, comparison.only_baseline, comparison.only_candidate) == (
        10,
        1,
        1,
        1,
    )
    score = comparison.scores["exact"]
    assert (score.difference, score.low, score.high) == pytest.approx((-0.6, -0.8784, -0.0486), abs=1e-4)
    assert score.regressed and [line.record_id for line in score.worse_lines] == ids[2:8]
    assert before.gate(after, min={"exact/mean": 1}, max={"exact": 1})
    assert after.gate(before, min={"exact": 0.5, "tone": 1}).reasons == [
        "exact is 0.4166666667, below the minimum of 0.5",
        "the run has no metric 'tone'; it has exact, exact/mean",
        "exact regressed by -0.6 over 10 pairs (95% interval -0.8784 to -0.04856)",
    ]
    assert "no scored line pairs" in evalog.evaluate(sums(2), [exact], double).gate(before).reasons[0]


def test_a_rise_is_a_regression_where_lower_is_better(server):
    cost = evalog.scorer(name="cost", direction="lower")(lambda outputs: outputs)
    cheap, dear = (evalog.evaluate(sums(5), [cost], app) for app in (lambda n: n, lambda n: 2 * n + 10))
    assert evalog.compare(cheap, dear).scores["cost"].worse == 5
    assert not dear.gate(cheap) and cheap.gate(dear)


def test_an_async_generator_is_read_to_its_end(server):
    async def app(n):
        for digit in double(n):
            yield digit

    assert evalog.evaluate(sums(7), [exact], app).metrics == {"exact/mean": 1}


def test_plain_scorers_need_no_table_or_server_library(ds):
    ds.merge_records([{"inputs": {"q": "a"}, "expectations": {"truth": "A"}}])
    script = f"""if True:
        import sys
        for name in "pandas pyarrow numpy chdb kafka aiokafka faust fastapi starlette uvicorn grpc".split():
            sys.modules[name] = None  # Importing it now fails.
        import evalog
        def exact(outputs, expectations):
            return outputs == expectations["truth"]
        for data in {ds.name!r}, [{{"inputs": {{"q": "b"}}, "expectations": {{"truth": "B"}}}}]:
            print(evalog.evaluate(data, [exact], lambda q: q.upper()).metrics)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == ["{'exact/mean': 1.0}"] * 2
