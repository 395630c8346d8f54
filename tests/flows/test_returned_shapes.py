"""What scorers may return. The results of LangSmith and autoevals here have the fields of those libraries' own."""

import enum
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

import pytest

from evalog import Category, Feedback, scorer
from evalog.evaluation.scorers.base import Row
from evalog.evaluation.scorers.scorer_run import ScorerRun
from evalog.schemas.lines import LineCounts


@dataclass
class EvaluationResult:
    key: str
    score: object = None
    value: object = None
    comment: str | None = None


@dataclass
class Score:
    name: str
    score: float | None = None
    metadata: dict = field(default_factory=dict)
    error: Exception | None = None


class Tone(enum.Enum):
    WARM = "warm"


def scored(*returned):
    rows = [Row({"n": n}) for n in range(len(returned))]
    run = ScorerRun(rows, [scorer(name="s")(lambda inputs: returned[inputs["n"]])])
    lines = {line.number: line for line in run}
    return run, [lines[n] for n in range(len(returned))]


@pytest.mark.parametrize(
    ("returned", "scores", "categories", "rationale"),
    [
        (Decimal("0.25"), {"s": 0.25}, {}, None),
        ({"a": Fraction(1, 2)}, {"a": 0.5}, {}, None),
        ({"score": 3, "reason": "why"}, {"s": 3}, {}, "why"),
        ({"score": 3, "reason": None}, {"s": 3}, {}, None),
        ({"a": 3, "b": 1, "reasoning": "why"}, {"a": 3, "b": 1}, {}, "why"),
        (
            {"key": "correct", "score": True, "comment": "why", "metadata": {"n": 1}},
            {"correct": 1},
            {},
            "why",
        ),
        ({"key": "k", "value": "warm"}, {}, {"k": "warm"}, None),
        ({"key": "k", "score": 1, "value": "warm"}, {"k": 1}, {"k": "warm"}, None),
        ([{"key": "a", "score": 1}, {"key": "b", "score": 0}], {"a": 1, "b": 0}, {}, None),
        ({"results": [EvaluationResult("a", 1), {"key": "b", "value": "x"}]}, {"a": 1}, {"b": "x"}, None),
        (EvaluationResult("k", 0.5, comment="why"), {"k": 0.5}, {}, "why"),
        (Score("Factuality", 0.6, {"rationale": "why", "choice": "B"}), {"Factuality": 0.6}, {}, "why"),
        (" warm", {}, {"s": "warm"}, None),
        (Tone.WARM, {}, {"s": "warm"}, None),
        (Feedback(Category("yes"), "why"), {}, {"s": "yes"}, "why"),
        (Category("4"), {}, {"s": "4"}, None),
        # Numbers are scores, whatever they are named.
        ({"key": 1, "score": 2}, {"key": 1, "score": 2}, {}, None),
        ({"score": 1, "value": 2}, {"score": 1, "value": 2}, {}, None),
        ({"score": 1, "reasoning": 4, "error": 0}, {"score": 1, "reasoning": 4, "error": 0}, {}, None),
    ],
)
def test_shapes(returned, scores, categories, rationale):
    _, [line] = scored(returned)
    assert (line.status, line.scores, line.categories) == ("completed", scores, categories)
    assert {note.rationale for note in line.notes.values()} == ({rationale} if rationale else set())


@pytest.mark.parametrize(
    ("returned", "status", "error"),
    [
        (Score("a"), "skipped", "gave no score"),
        (Score("a", 0, error=OSError("no reply")), "failed", "no reply"),
        (Decimal("NaN"), "failed", "NaN or infinite"),
        ("x" * 65, "failed", "1 to 64 characters"),
        ("", "failed", "1 to 64 characters"),
        ("4", "failed", "return a number"),
        ([{"score": 1}, {"score": 0}], "failed", "two scores are named 's'"),
        (["warm"], "failed", "a score is a bool"),
    ],
)
def test_what_is_no_score(returned, status, error):
    _, [line] = scored(returned)
    assert (line.status, line.scores, line.categories) == (status, {}, {})
    assert error in line.error


def test_categories_are_counted_unless_they_are_free_text():
    run, _ = scored("warm", "cold", "warm", None)
    assert (run.status, run.metrics) == ("completed", {"s/cold/count": 1, "s/warm/count": 2})
    run, _ = scored(*(f"answer {n}" for n in range(51)))
    assert run.metrics == {}
    assert "s has 51 categories" in run.warnings[0]


def test_text_among_scores_fails_its_line():
    run, [unsure, *_] = scored("maybe", "yes", "no")
    assert (unsure.status, unsure.categories) == ("failed", {})
    assert "s is 'maybe', but a score on other lines" in unsure.error
    assert run.metrics == {"s/mean": 0.5}
    assert run.counts == run.scorer_counts["s"] == LineCounts(completed=2, failed=1)


def test_the_arguments_of_autoevals_and_langsmith():
    class Match:
        def __call__(self, output, expected=None, **others):
            return Score("Match", float(output == expected and others == {"input": "Peru"}))

    def same(outputs, reference_outputs):
        return outputs["answer"] == reference_outputs["expected_response"]

    def own_setting(outputs, tags=("b",)):
        return tags == ("b",)

    rows = [
        Row({"question": "Peru"}, expected, {"answer": "Lima"})
        for expected in ({"expected_response": "Lima"}, {})
    ]
    assert [line.scores for line in ScorerRun(rows, [Match(), same, own_setting], concurrency=1)] == [
        {"Match": 1, "same": 1, "own_setting": 1},
        {"own_setting": 1},
    ]
