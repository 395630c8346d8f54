import asyncio
import json
import threading

import msgspec
import numpy as np
import pytest

from evalog.evaluation.scorers.base import Feedback, Row
from evalog.evaluation.scorers.functions import scorer
from evalog.evaluation.scorers.scorer_run import ScorerRun
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineCounts, ScorerNote
from evalog.schemas.traces import Document, Trace


def finish(scoring):
    return sorted(scoring, key=lambda line: line.number)


@scorer
def exact(outputs, expectations):
    return outputs == expectations["expected_response"]


def test_rows_without_the_expectation_are_skipped_and_the_rest_scored():
    rows = [
        Row({"q": 1}, {"expected_response": "a"}, "a", record_id="r1"),
        Row({"q": 2}, {}, "a"),
        Row({"q": 3}, {"other": 1}, "a"),
        Row({"q": 4}, {"expected_response": None}, "a"),
        Row({"q": 5}, {"expected_response": "b"}, "a"),
    ]
    scoring = ScorerRun(rows, [exact])
    lines = finish(scoring)
    assert [line.scores for line in lines] == [{"exact": 1}, {}, {}, {}, {"exact": 0}]
    assert lines[0].record_id == "r1"
    assert lines[2].error == "exact: the record has no expectation 'expected_response'"
    assert scoring.metrics == {"exact/mean": 0.5}
    assert scoring.counts == scoring.scorer_counts["exact"] == LineCounts(completed=2, skipped=3)


@pytest.mark.parametrize(
    ("returned", "scores", "rationale"),
    [
        (True, {"s": 1}, None),
        (np.float32(0.5), {"s": 0.5}, None),
        (np.bool_(False), {"s": 0}, None),
        (" Yes", {"s": 1}, None),
        ({"a": 2, "b": "no", "c": None}, {"a": 2, "b": 0}, None),
        (Feedback(3, "why"), {"s": 3}, "why"),
        ((3, "why"), {"s": 3}, "why"),
        ({"score": 3, "rationale": "why"}, {"s": 3}, "why"),
        ([Feedback(1, name="a"), Feedback(2, "why")], {"a": 1, "s": 2}, "why"),
    ],
)
def test_return_values(returned, scores, rationale):
    [line] = ScorerRun([Row({})], [scorer(name="s")(lambda: returned)])
    assert (line.status, line.scores) == ("completed", scores)
    assert line.notes == ({"s": ScorerNote(rationale=rationale)} if rationale else {})


@pytest.mark.parametrize(
    "broken", [lambda: {}["key"], lambda: "I think so.\nOr not.", lambda: "0.8", lambda: float("nan")]
)
def test_a_failing_scorer_gives_no_score_and_spares_the_others(broken):
    scoring = ScorerRun(
        [Row({}, outputs="abc")],
        [scorer(name="bad")(broken), scorer(name="size", direction="lower")(lambda outputs: len(outputs))],
    )
    [line] = scoring
    assert (line.status, line.scores, line.notes["bad"].status) == ("failed", {"size": 3}, "failed")
    assert scoring.metrics == {"size/mean": 3}
    assert scoring.directions == {"size": "lower"}


def test_async_app_and_scorer_with_a_trace_inside_a_running_loop():
    async def predict(inputs):
        await asyncio.sleep(0)
        return 6 // inputs["n"], Trace(trace_id="ab" * 16, documents=[Document("six")])

    async def retrieved(trace, outputs):
        return len(trace.context) + outputs

    async def notebook_cell():
        return finish(ScorerRun([Row({"n": 2}), Row({"n": 0})], [retrieved], predict))

    good, bad = asyncio.run(notebook_cell())
    assert (good.outputs, good.scores, good.trace_id) == (3, {"retrieved": 6}, "ab" * 16)
    assert bad.status == "failed"
    assert bad.error.startswith("ZeroDivisionError")


def test_slow_calls_overlap():
    together = threading.Barrier(8, timeout=20)
    scoring = ScorerRun([Row({})] * 16, [scorer(name="met")(lambda: together.wait() >= 0)], concurrency=8)
    assert [line.scores for line in scoring] == [{"met": 1}] * 16


def test_a_hung_row_fails_alone():
    release = threading.Event()

    def waits(inputs):
        return inputs["n"] or release.wait()

    lines = finish(ScorerRun([Row({"n": 0}), Row({"n": 2})], [waits], concurrency=1, timeout=0.5))
    release.set()
    assert [(line.error, line.scores) for line in lines] == [
        ("the line took more than 0.5 s", {}),
        (None, {"waits": 2}),
    ]


def test_rows_are_read_lazily_and_cancel_stops_them():
    scoring = ScorerRun((Row({"n": n}) for n in range(10**9)), [scorer(name="one")(lambda: 1)])
    for _ in scoring:
        scoring.cancel()
    assert 1 <= scoring.counts.completed < 1000


def test_odd_outputs_stay_valid_json():
    [line] = ScorerRun([Row({})], [], lambda _: ({"x": float("nan"), "y": "\ud83d", "z": {1}}, None))
    assert json.loads(msgspec.json.encode(line))["outputs"] == {"x": None, "y": "\ufffd", "z": "{1}"}


def test_mistakes_are_refused_before_any_row():
    with pytest.raises(InvalidInputError, match="asks for 'output'"):
        scorer(lambda output: 1)
    with pytest.raises(InvalidInputError, match="two scorers are named 'exact'"):
        ScorerRun([], [exact, exact])


def test_a_bad_score_name_or_a_cancellation_fails_its_line_alone():
    async def predict(inputs):
        if inputs["key"] == "cancel":
            raise asyncio.CancelledError
        return inputs["key"], None

    rows = [Row({"key": key}) for key in ("", "k" * 300, "cancel", "fine")]
    lines = finish(ScorerRun(rows, [lambda outputs: {outputs: 1}], predict))
    assert [line.status for line in lines] == ["failed", "failed", "failed", "completed"]
    assert [line.scores for line in lines] == [{}, {}, {}, {"fine": 1}]


def test_scorers_see_the_inputs_as_they_were_before_the_app_ran():
    def predict(inputs):
        inputs["messages"].append("hidden prompt")
        return "answer", None

    [line] = ScorerRun([Row({"messages": ["q"]})], [lambda inputs: len(inputs["messages"])], predict)
    assert line.scores == {"<lambda>": 1}
