"""Intervals and verdicts are sound. Most of these tests run the server's own functions on arrays, with no server."""

import json
import sys

import numpy as np
import pytest
from scipy import stats

import evalog
from benchmarks.gates import KINDS, Case, compared, coverage, failure_rate, lines_of, mixed
from evalog.projections.runs.statistics import score_statistics


def run(trials=1, turns=1, **scores):
    """Each score lists its values by line. A record's trials are next to each other."""
    record = np.arange(len(next(iter(scores.values())))) // trials
    return lines_of({name: np.array(each, float) for name, each in scores.items()}, record, record // turns)


def interval(lines):
    found = score_statistics(lines, {})["s"]
    return found.low, found.high


@pytest.mark.parametrize(("right", "count"), [(0, 1), (1, 1), (0, 10), (3, 10), (30, 30), (497, 500)])
def test_scores_of_0_and_1_get_the_exact_interval(right, count):
    exact = stats.binomtest(right, count).proportion_ci()
    assert interval(run(s=[1] * right + [0] * (count - right))) == pytest.approx(tuple(exact))


def test_repeats_and_turns_of_one_conversation_are_not_more_evidence():
    values = [1, 1, 0, 1, 0, 1, 1, 1]
    repeated = np.repeat(values, 3)
    assert interval(run(trials=3, s=repeated)) == pytest.approx(interval(run(s=values)))
    assert interval(run(turns=3, s=repeated)) == pytest.approx(interval(run(s=values)))


@pytest.mark.parametrize("value", [0, 1, 0.1, 0.7, 3, 5, 250, -2, 1e-300, sys.float_info.max])
def test_equal_scores_still_leave_doubt(value):
    low, high = interval(run(s=[value] * 30))
    change = compared(run(s=[value] * 30), run(trials=3, s=[value] * 90))["s"]
    assert low < high and low <= value <= high
    assert change.low < 0 < change.high and (change.worse, change.better) == (0, 0)


@pytest.mark.parametrize("count", [8, 14, 16])
def test_the_p_value_is_that_of_a_permutation_test(count):
    differences = np.random.default_rng(count).normal(-0.6, 1, count)
    exact = stats.permutation_test(
        [differences], np.sum, permutation_type="samples", alternative="less", n_resamples=np.inf
    )
    found = compared(run(s=[0] * count), run(s=differences))["s"].p_value
    assert found == pytest.approx(exact.pvalue, rel=1e-9 if count <= 14 else 0.25)


def test_plain_regressions_are_found():
    right, six_wrong = [1] * 10, [0] * 6 + [1] * 4
    random, names = np.random.default_rng(0), "abcdefghi"
    for before, after in [
        ({}, {}),
        (dict.fromkeys(names, right), dict.fromkeys(names, right)),
        (dict.fromkeys(names, right), dict.fromkeys(names, six_wrong)),
        [{name: random.random(10) for name in names} for _ in range(2)],
    ]:
        assert compared(run(s=right, **before), run(s=six_wrong, **after))["s"].regressed
    for count in range(2, 10):
        noise = [{name: random.random(count) for name in names} for _ in range(2)]
        assert compared(run(s=[1] * count, **noise[0]), run(s=[0] * count, **noise[1]))["s"].regressed
    assert compared(run(s=[1, 1, 0, 0] * 2), run(s=[0] * 8))["s"].regressed
    assert compared(run(turns=50, s=[0, 1, 1, 1] * 25), run(turns=50, s=[0] * 100))["s"].regressed
    slightly = compared(run(s=np.linspace(0.5, 0.9, 30)), run(s=np.linspace(0.45, 0.85, 30)))["s"]
    assert slightly.regressed and slightly.high < 0


@pytest.mark.parametrize(
    "case",
    [
        Case(["skewed"], 10),
        Case(["1 to 5"], 500),
        Case(["rare failures"], 30, "1 trial, then 5"),
        Case(["right or wrong"] * 10, 100),
        Case(mixed(10), 10, "conversations"),
    ],
    ids=lambda case: f"{len(case.kinds)} scores, {case.records} records, {case.design}",
)
@pytest.mark.slow
def test_an_unchanged_app_seldom_fails(case):
    assert failure_rate(case, 1500 if len(case.kinds) == 1 else 300) <= 0.05


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_intervals_cover_the_truth(kind):
    for case in (Case([kind], 10, drop=0.5), Case([kind], 100, "conversations")):
        assert min(coverage(case, 250)) >= 0.93


def test_a_real_drop_is_usually_found():
    assert failure_rate(Case(["right or wrong"], 100, drop=0.5), 200) >= 0.85


def test_trials_conversations_and_slices_of_a_stored_run(server):
    def stored(values):
        run_id = server.request("POST", "/api/v1/runs", json={"name": "app"}).json()["run_id"]
        lines = []
        for number, value in enumerate(values):
            record = number // 2
            tags = {"topic.it's": "tax", "session_id": "one"} if record < 2 else {}
            data = {"inputs": {"n": record}, "tags": tags}
            lines.append({"number": number, "status": "completed", "data": data, "scores": {"s": value}})
            lines[-1]["record_id"] = "r1" if record == 1 else None
        update = {"lines": lines, "report": {"directions": {"s": "higher"}}, "end": {"status": "completed"}}
        assert server.request("POST", f"/api/v1/runs/{run_id}/updates", json=update).status < 300
        return evalog.get_run(run_id)

    candidate, by = stored([1, 1, 1, 0, 0]), "tags.topic.it's"
    found = candidate.statistics()["s"]
    assert (found.count, found.records, found.clusters, found.mean, found.flipped) == (5, 3, 2, 0.5, 1)
    assert [(it.record_id, it.numbers, it.values) for it in found.flipped_records] == [("r1", [2, 3], [1, 0])]
    assert {key: each["s"].mean for key, each in candidate.statistics(by=by).items()} == {"": 0, "tax": 0.75}
    assert "flip between trials in s: 1 of 3" in server.cli("run", "metrics", candidate.id).stdout
    assert "(none)" in server.cli("run", "metrics", candidate.id, "--by", by).stdout
    as_json = json.loads(server.cli("run", "metrics", candidate.id, "--by", by, "--json").stdout)
    assert as_json["slices"]["tax"]["s"]["records"] == 2
    with pytest.raises(evalog.InvalidInputError, match="sliced by a tag"):
        candidate.statistics(by="topic")

    comparison = evalog.compare(stored([1] * 6), candidate, by=by)
    assert (comparison.pairs, comparison.only_baseline, comparison.scores["s"].difference) == (3, 0, -0.5)
    worse = [(it.candidate_number, it.candidate) for it in comparison.scores["s"].worse_lines]
    assert worse == [(4, 0), (3, 0.5)]
    assert {key: each["s"].difference for key, each in comparison.slices.items()} == {"": -1, "tax": -0.25}
    empty = stored([])
    assert (
        empty.statistics() == empty.statistics(by=by) == evalog.compare(candidate, empty, by=by).scores == {}
    )
