"""Categories on stored lines, and all of a line as a row of a table."""

import pytest

import evalog
from tests.runs.stored_runs import line, stored_run

ROWS = [
    {"inputs": {"n": n}, "expectations": {"expected_response": "a"}, "tags": {"topic": "x"}} for n in range(2)
]


def tone(inputs):
    return ["warm", "cold"][inputs["n"]], "It reads so."


def test_categories_are_stored_counted_and_filtered(server):
    run = evalog.evaluate(ROWS, [tone], lambda n: "a")
    assert run.metrics == {"tone/cold/count": 1, "tone/warm/count": 1}
    assert [each.categories for each in run.lines("categories.tone = 'cold'")] == [{"tone": "cold"}]
    evalog.evaluate(run, [evalog.scorer(name="size")(lambda inputs: ["small", "large"][inputs["n"]])])
    both = "categories.size = 'small' AND categories.tone = 'warm'"
    assert [each.number for each in run.lines(both, evaluations=True)] == [0]
    assert [each.number for each in run.lines(sort="categories.size", evaluations=True)] == [1, 0]


@pytest.mark.slow
def test_text_among_scores_is_stored_as_a_failure(server):
    run = evalog.evaluate(ROWS, [evalog.scorer(name="ok")(lambda inputs: ["maybe", "yes"][inputs["n"]])])
    assert (run.metrics, run.coverage) == ({"ok/mean": 1}, "1 of 2 scored, 1 failed, 0 skipped")
    assert [each.status for each in run.lines()] == ["failed", "completed"]
    assert not run.gate(min={"ok": 1}).passed
    run.verify()


@pytest.mark.slow
def test_a_data_frame_has_all_of_each_line(server, name):
    def share(inputs):
        return {"score": 1 / inputs["n"], "reason": "Divided."}

    run = evalog.evaluate(ROWS, [tone, share], lambda n: "a", trials=2)
    judge = stored_run(name, [line(2, error="no grade"), line(3, share=5)], base_run_id=run.id)
    frame, last = run.to_df(), run.lines()[3]
    assert frame.iloc[3].dropna().to_dict() == {
        "number": 3,
        "trial": 1,
        "status": "completed",
        "inputs.n": 1,
        "expectations.expected_response": "a",
        "tags.topic": "x",
        "outputs": "a",
        "scores.share": 1,
        f"scores.share@{judge[:8]}": 5,
        "categories.tone": "cold",
        "rationales.tone": "It reads so.",
        "rationales.share": "Divided.",
        "trace_id": last.trace_id,
        "duration_ms": last.duration_ms,
    }
    assert frame["errors.share"][0] == "ZeroDivisionError: division by zero"
    assert frame[f"errors.@{judge[:8]}"][2] == frame["error"][2] == "no grade"
    assert frame.columns[-1] == "error"
    assert run.to_df("number > 9").empty
