"""A run must not pass by leaving lines unpaired or unscored."""

import re
from html import escape

import pytest
from markdown_it import MarkdownIt

import evalog
from tests.flows.flow_kit import one_node_flow


def scored(values, start=0, score="s", **options):
    """A run over rows without ids. A value of None is skipped."""
    rows = [{"inputs": {"n": n}, "outputs": value} for n, value in enumerate(values, start)]
    return evalog.evaluate(rows, [evalog.scorer(name=score)(lambda outputs: outputs)], **options)


@pytest.mark.slow
def test_rows_without_ids_pair_wherever_they_stand(server):
    baseline = scored([1] * 6)
    verdict = scored([0] * 7, start=-1).gate(baseline)
    assert verdict.reasons == ["s regressed by -1 over 6 pairs (95% interval -1 to -0.08148)"]
    assert verdict.notes == ["s: 6 of the baseline's 6 scored records are paired"]
    assert "too few pairs to compare: 2 of the baseline's 6" in scored([1] * 6, 4).gate(baseline).reasons[0]
    assert scored([1] * 5 + [None]).gate(baseline).reasons == [
        "lines that have s in the baseline and were not scored now: 1"
    ]
    assert "too few pairs" in scored([1]).gate(scored([1])).reasons[0]


@pytest.mark.slow
def test_directions_nan_and_chosen_scores(server, tmp_path):
    flow = one_node_flow(
        tmp_path, 'n = int(os.environ["N"]); return {"errors": n, "q": 1 if x or n < 9 else float("nan")}'
    )
    few, many = (
        evalog.run(flow, [{"x": x} for x in range(3)], environment_variables={"N": n}) for n in (0, 9)
    )
    assert many.gate().reasons == ["lines in which y.q is NaN: 1; at most 0 may fail"]
    shown = server.cli("run", "gate", many.id, "--baseline", few.id, "--score", "y.errors", status=1).stdout
    assert "Score y.q: 2 of 3 scored" in shown and "use --higher y.errors or --lower y.errors" in shown
    assert many.gate(few, scores="y.errors", lower="y.errors").reasons == [
        "y.errors regressed by +9 over 3 pairs (too little for a test, but 3 moved that way and none the other)"
    ]
    change = evalog.compare(few, many).scores["y.errors"]
    assert (change.verdict, change.regressed, change.changed) == (None, False, True)
    assert not evalog.compare(many, few).scores["y.errors"].regressed
    assert many.gate(few, scores="y.errors", higher="y.errors")
    assert evalog.compare(many, few, higher="y.errors").scores["y.errors"].verdict == "regressed"
    assert evalog.compare(few, many, lower="y.errors").scores["y.errors"].worse == 3
    assert many.gate(few, scores="typo").reasons == ["the baseline has no score 'typo'; it has y.errors, y.q"]


def test_a_scorer_that_scored_nothing(server):
    def misspelt(expectations):
        return expectations["expceted"]

    run = evalog.evaluate([{"inputs": {}, "expectations": {"expected": 1}}], [lambda inputs: 1, misspelt])
    assert run.warnings == run.gate().reasons == ["the scorer 'misspelt' scored no line"]


@pytest.mark.slow
def test_a_baseline_is_found_in_the_runs_own_experiment(server, name):
    good = scored([1] * 10, name="main", experiment=name)
    elsewhere = scored([0] * 10, name="main", experiment=f"{name}-other")
    with pytest.raises(evalog.NotFoundError, match="no other run 'main' in the experiment"):
        good.gate("main")
    bad = scored([0] * 10, name="main", experiment=name)
    verdict = bad.gate("main")
    assert not verdict and evalog.compare("main", bad).baseline_id == good.id
    assert (verdict.run.run_id, verdict.run.seal) == (bad.id, bad.seal)
    assert (verdict.baseline.run_id, verdict.baseline.seal) == (good.id, good.seal)
    shown = server.cli("run", "gate", "main", "--baseline", "main", status=1).stdout
    assert f"Baseline: main ({good.id}), seal {good.seal}" in shown and "Failed: s regressed" in shown
    assert bad.gate(bad).reasons == ["the baseline is the run itself, so nothing could have regressed"]
    assert bad.gate(elsewhere)


@pytest.mark.slow
def test_an_evaluation_of_a_partial_run_is_partial(server, tmp_path):
    base = server.request("POST", "/api/v1/runs", json={"name": "app", "planned_lines": 12}).json()["run_id"]

    def report(numbers, **rest):
        lines = [
            {"number": n, "status": "completed", "inputs": {"x": n}, "outputs": {"x": n}} for n in numbers
        ]
        assert (
            server.request("POST", f"/api/v1/runs/{base}/updates", json={"lines": lines, **rest}).status < 300
        )

    report(range(8), end={"status": "completed"})
    assert evalog.get_run(base).gate().reasons == ["the run is partial: it has 8 of 12 lines"]
    flow = one_node_flow(tmp_path, "return 1")
    evaluation = evalog.run(flow, run=base, column_mapping={"x": "${run.outputs.x}"})
    assert evaluation.coverage == "8 of 12 scored, 0 failed, 0 skipped"
    assert evaluation.gate().reasons == ["the run is partial: it has 8 of 12 lines"]
    assert evalog.evaluate(evalog.get_run(base), [lambda outputs: 1]).coverage == evaluation.coverage
    assert "the baseline is partial: it has 8 of 12 lines" in scored([1]).gate(evaluation).reasons


def test_lines_that_lost_their_score(server):
    def fragile(outputs):
        return {"right": 1, "wrong": 0, "skip": None}[outputs]

    def run(answers):
        return evalog.evaluate(
            [{"inputs": {"n": n}, "outputs": it} for n, it in enumerate(answers)], [fragile]
        )

    baseline = run(["right"] * 10 + ["wrong", "skip"])
    candidate = run(["crash"] * 5 + ["skip"] + ["right"] * 4 + ["wrong", "skip"])
    change = evalog.compare(baseline, candidate).scores["fragile"]
    assert (change.lost, change.lost_by_failing, change.pairs, change.verdict) == (6, 5, 5, "lost scores")
    assert (change.baseline_mean, change.candidate_mean, change.paired_baseline_mean) == (10 / 11, 0.8, 0.8)
    assert [line.candidate_number for line in change.lost_lines] == list(range(6))
    assert evalog.compare(baseline, run(["crash"] * 12)).scores["fragile"].lost == 11


@pytest.mark.slow
def test_max_drop_fails_a_run_that_cannot_rule_it_out(server):
    baseline, same = scored([1] * 30), scored([1] * 30)
    verdict = same.gate(baseline)
    assert verdict and verdict.notes[1] == "s: no clear change; a drop of up to 0.116 could have been missed"
    assert same.gate(baseline, max_drop=0.12)
    reason = "s may be worse by more than 0.05: 30 pairs rule out only what is beyond 0.1157"
    assert same.gate(baseline, max_drop=0.05).reasons == [reason]
    assert (
        reason
        in server.cli(
            "run", "gate", same.id, "--baseline", baseline.id, "--max-drop", "s=0.05", status=1
        ).stdout
    )
    assert same.gate(baseline, max_drop={"typo": 1}).reasons == ["the baseline has no score 'typo'; it has s"]
    for arguments in ((None, 0.1), (baseline, -1), (baseline, float("nan"))):
        with pytest.raises(evalog.InvalidInputError, match="max_drop"):
            same.gate(arguments[0], max_drop=arguments[1])


@pytest.mark.slow
def test_markdown_keeps_users_text_as_text(server):
    score = r"a\|b `x` <img src=x> @all"
    baseline, candidate = (scored([value] * 10, score=score, name="[x](y)") for value in (1, 0))
    text = server.cli("run", "gate", candidate.id, "--baseline", baseline.id, "--markdown", status=1).stdout
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert "<h3>Gate failed: <code>[x](y)</code></h3>" in html and baseline.seal in html
    assert f"<code>{escape(score)} regressed by -1 over 10 pairs" in html
    assert html.count("<td>") == 8 + 2 and "<td>regressed</td>" in html
    outside_code = re.sub("<code>.*?</code>", "", html)
    assert "img" not in outside_code and "@all" not in outside_code and "<a " not in html
