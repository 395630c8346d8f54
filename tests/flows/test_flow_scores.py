"""What becomes a score, and what must not."""

import pytest

from evalog.evaluation.batch.sources import FileRows
from evalog.evaluation.scorers.base import Row
from evalog.evaluation.scorers.flows import FlowScorer
from evalog.evaluation.scorers.scorer_run import ScorerRun
from evalog.schemas.api.scoring import ScoringSettings
from evalog.schemas.errors import InvalidInputError
from evalog.server.scoring.rule_scorer import RuleScorer
from tests.flows.flow_kit import one_node_flow, run_flow, write_flow, xs


def with_placeholders(folder, answer):
    inputs = {name: {"type": "string", "default": "APP"} for name in (answer, "groundtruth", "style")}
    return write_flow(folder, inputs, {"score": 1}, [], {})


def test_grades_are_scores_and_answers_are_not(tmp_path):
    flow = write_flow(tmp_path, {"x": "string"}, {"grade": "${inputs.x}", "answer": "${inputs.x}"}, [], {})
    _, lines = run_flow(flow, FileRows([{"x": x} for x in ("Correct", "Incorrect", "no", "PASS", "maybe")]))
    assert [line.scores for line in lines] == [{"grade": 1}, {"grade": 0}, {"grade": 0}, {"grade": 1}, {}]


def test_nan_is_counted_and_a_key_too_long_is_no_score(tmp_path):
    flow = one_node_flow(tmp_path, 'return {"k" * 300: 1, "s": x or float("nan"), "none": None}')
    run, lines = run_flow(flow, xs(0, 2, 0))
    assert [line.scores for line in lines] == [{}, {"y.s": 2}, {}]
    assert run.nan_counts == {"y.s": 2}


def test_a_scorer_never_grades_a_placeholder(tmp_path):
    scorer = FlowScorer(with_placeholders(tmp_path, "prediction").folder, name="acc")
    truth = {"expected_response": "x"}
    scoring = ScorerRun([Row({}, truth, "x"), Row({}, {}, "x"), Row({}, truth)], [scorer], concurrency=1)
    assert [line.status for line in scoring] == ["completed", "skipped", "skipped"]
    assert scoring.warnings == ["the scorer 'acc' used the default of its input 'style', which rows lack"]


def test_a_rule_never_grades_a_placeholder(tmp_path):
    snapshot = with_placeholders(tmp_path, "answer").snapshot()
    with pytest.raises(InvalidInputError, match="'groundtruth' is not mapped"):
        RuleScorer(ScoringSettings(flow="f"), snapshot, {}.__getitem__)
    mapping = {"groundtruth": "${trace.question}"}
    with RuleScorer(ScoringSettings(flow="f", column_mapping=mapping), snapshot, {}.__getitem__) as judge:
        assert judge.column_mapping == mapping | {"answer": "${trace.answer}", "style": "APP"}


def test_metrics_logged_from_threads_are_kept(tmp_path):
    aggregate = """
        import threading
        from promptflow.contracts.tool import ValueType
        from promptflow.exceptions import UserErrorException
        from promptflow.tracing import ThreadPoolExecutorWithContext
        thread = threading.Thread(target=log_metric, args=(ValueType.INT.value, 1))
        thread.start()
        thread.join()
        with ThreadPoolExecutorWithContext() as pool:
            pool.submit(log_metric, "pooled", 2)
        raise UserErrorException(message_format="no {what}", what="luck")
    """
    run, _ = run_flow(one_node_flow(tmp_path, "return x", aggregate), xs(1))
    assert run.metrics == {"int": 1, "pooled": 2}
    assert "UserErrorException: no luck" in run.error
