"""The whole path: a production trace becomes a versioned record, is evaluated, and shows in a metric."""

import json
from pathlib import Path

import evalog
from tests.support.processes import eventually
from tests.support.spans import post_body

BODIES = Path(__file__).parent / "data" / "otlp"
CASES = json.loads((BODIES / "expected.json").read_bytes())["files"]


@evalog.scorer
def exact(outputs, expectations):
    return outputs == expectations["expected_response"] if expectations else None


def test_from_production_traces_to_a_metric(own_server):
    ds = evalog.create_dataset("main.support.golden", experiment="support-bot")
    rule = evalog.create_capture_rule(
        "answered", dataset=ds.name, filter="error = false AND model LIKE 'gpt-4o%'"
    )
    files = sorted(BODIES.glob("openinference_*.pb"))
    sent = {trace["trace_id"]: trace for file in files for trace in CASES[file.name]["traces"]}
    for file in files:
        post_body(own_server, file.read_bytes())

    eventually(lambda: rule.counts().matched == len(sent) - 1 == 5)
    captured = ds.at()
    for record in captured:
        trace = evalog.get_trace(record.source["trace"]["trace_id"])
        facts = sent[trace.trace_id]
        assert (record.outputs, record.expectations) == (facts["answer"], {})
        assert facts["question"] in json.dumps(record.inputs, ensure_ascii=False)
    # The two chats ask the same question, so they make one record.
    assert (len(captured), rule.counts().duplicate) == (4, 1)

    [refunds], [weather] = ds.records(search="refunds"), ds.records(search="weather")
    ds.update_record(refunds.dataset_record_id, expectations={"expected_response": "Five days."})
    edit = ds.update_record(weather.dataset_record_id, expectations={"expected_response": weather.outputs})
    assert (captured.count("expectations IS NULL"), ds.count("expectations IS NULL")) == (4, 2)

    pinned = evalog.get_dataset(ds.name, version=edit.number)
    ds.delete_records([refunds.dataset_record_id])
    run = evalog.evaluate(data=pinned, scorers=[exact])
    assert (run.metrics["exact/mean"], run.dataset_version, run.dataset_digest) == (
        0.5,
        edit.number,
        edit.digest,
    )

    def answers():
        def total(metric, aggregate):
            return sum(point.value for point in evalog.query_metrics(metric, aggregate, since=None))

        return (
            total("runs.exact", "sum"),
            total("exact", "count"),
            total("traces", "count"),
            ds.versions(),
            rule.counts(),
        )

    before = answers()
    assert before[:3] == (1, 2, 6)
    own_server.rebuild()
    assert (answers(), evalog.get_run(run.id).metrics) == (before, run.metrics)
