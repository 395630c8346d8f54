"""A run must not pass by leaving lines unpaired or unscored."""

import evalog
from tests.flows.flow_kit import one_node_flow


def scored(values, start=0):
    """A run over rows without ids. A value of None is skipped."""
    rows = [{"inputs": {"n": n}, "outputs": value} for n, value in enumerate(values, start)]
    return evalog.evaluate(rows, [evalog.scorer(name="s")(lambda outputs: outputs)])


def test_rows_without_ids_pair_wherever_they_stand(server):
    baseline = scored([1] * 6)
    verdict = scored([0] * 7, start=-1).gate(baseline)
    assert verdict.reasons == ["s regressed by -1 over 6 pairs (95% interval -1 to -1)"]
    assert verdict.notes == ["s: 6 of the baseline's 6 scored lines are paired"]
    assert "too few pairs to compare: 2 of the baseline's 6" in scored([1] * 6, 4).gate(baseline).reasons[0]
    assert scored([1] * 5 + [None]).gate(baseline).reasons == [
        "lines that have s in the baseline and were not scored now: 1"
    ]
    single = scored([1])
    assert "too few pairs" in single.gate(single).reasons[0]


def test_directions_nan_and_chosen_scores(server, tmp_path):
    flow = one_node_flow(
        tmp_path, 'n = int(os.environ["N"]); return {"errors": n, "q": 1 if x or n < 9 else float("nan")}'
    )
    few, many = (
        evalog.run(flow, [{"x": x} for x in range(3)], environment_variables={"N": n}) for n in (0, 9)
    )
    assert many.gate().reasons == ["lines in which y.q is NaN: 1; at most 0 may fail"]
    shown = server.cli("run", "gate", many.id, "--baseline", few.id, "--score", "y.errors").stdout
    assert "Score y.q: 2 of 3 scored" in shown and "y.errors states no direction" in shown
    assert many.gate(few, scores="y.errors", lower="y.errors").reasons == [
        "y.errors regressed by +9 over 3 pairs (95% interval +9 to +9)"
    ]
    assert evalog.compare(few, many, lower="y.errors").scores["y.errors"].worse == 3
    assert few.gate(few, scores="typo").reasons == ["the baseline has no score 'typo'; it has y.errors, y.q"]


def test_a_scorer_that_scored_nothing(server):
    def misspelt(expectations):
        return expectations["expceted"]

    run = evalog.evaluate([{"inputs": {}, "expectations": {"expected": 1}}], [lambda inputs: 1, misspelt])
    assert run.warnings == run.gate().reasons == ["the scorer 'misspelt' scored no line"]
