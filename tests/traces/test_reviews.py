"""Reviews, and removing assessments."""

import random

import pytest

import evalog
from evalog.schemas.reviews import consensus
from tests.support.processes import eventually
from tests.support.spans import chat_trace, send


@pytest.fixture
def review(monkeypatch):
    def review_as(reviewer, trace_id, name, value):
        with monkeypatch.context() as patch:
            patch.setenv("EVALOG_USER", reviewer)
            return evalog.log_review(trace_id, name, value)

    return review_as


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([False], False),
        ([True, False], None),
        ([True, False, True], True),
        ([1, 2, 5], 2),
        ([4, 5], 4.5),
        (["warm", "cold", "rude"], None),
        ([True, 1], None),
        ([{"a": 1, "b": 2}, {"b": 2, "a": 1}, []], {"a": 1, "b": 2}),
    ],
)
def test_the_consensus_is_the_median_or_the_majority(values, expected):
    assert (consensus(values), type(consensus(values))) == (expected, type(expected))


def test_the_consensus_does_not_depend_on_who_reviewed_last():
    dice = random.Random(0)
    for _ in range(500):
        values = dice.choices([True, False, 0, 1, 2.5, "1", ["a"]], k=dice.randint(1, 6))
        assert consensus(values) == consensus(dice.sample(values, len(values)))


def test_reviews_replace_neither_feedback_nor_each_other(server, name, review):
    [trace_id] = send(server, name, chat_trace("q"))

    def finds(filter):
        return evalog.count_traces(filter, name) == 1

    evalog.log_feedback(trace_id, name, False)
    review("first", trace_id, name, True)
    assert finds(f"feedback.{name} = false AND reviews.{name} = true AND reviews_disputed = false")
    # A bare name goes on meaning the feedback.
    means = [evalog.query_metrics(metric, experiment=name)[0].value for metric in (name, f"reviews.{name}")]
    assert means == [0, 1]
    assert f"reviews.{name}" in [panel.panel_id for panel in evalog.get_dashboard(name).panels]
    review("second", trace_id, name, False)
    assert finds(f"reviews.{name} IS NULL AND reviews_disputed = true")
    assert evalog.query_metrics(f"reviews.{name}", experiment=name) == []
    review("first", trace_id, name, False)
    [summary] = evalog.list_traces(experiment=name)
    assert (summary.feedback, summary.reviews) == ({name: False}, {name: False})
    kept = [(each.kind, each.author) for each in evalog.get_trace(trace_id).assessments]
    assert kept == [("feedback", "tester"), ("review", "first"), ("review", "second")]
    with pytest.raises(evalog.InvalidInputError, match="needs a value"):
        evalog.log_review(trace_id, name, None)


def test_an_id_chosen_by_the_client_cannot_cross_between_reviews_and_feedback(server, name):
    [trace_id] = send(server, name, chat_trace("q"))
    feedback, review = evalog.log_feedback(trace_id, "good", False), evalog.log_review(trace_id, "good", True)

    def post(kind, assessment_id):
        body = {"kind": kind, "name": "good", "value": "new", "assessment_id": assessment_id}
        return server.request("POST", f"/api/v1/traces/{trace_id}/assessments", json=body).status

    assert (post("feedback", review.assessment_id), post("review", feedback.assessment_id)) == (400, 200)
    assert evalog.get_trace(trace_id).values("feedback") == {"good": False}


@pytest.mark.slow
def test_a_rule_captures_by_consensus_though_the_reviewers_names_are_redacted(server, ds, name, review):
    [trace_id] = send(server, name, chat_trace("q"))
    for reviewer, stars in (("a@example.com", 1), ("b@example.com", 2), ("c@example.com", 5)):
        review(reviewer, trace_id, "stars", stars)
    mapping = {"tags": {"stars": "${trace.reviews.stars}"}}
    evalog.create_capture_rule(name, ds, "reviews.keep = true", experiment=name, mapping=mapping)
    evalog.log_review(trace_id, "keep", True)
    [record] = eventually(lambda: list(ds))
    assert str(record.tags["stars"]) == "2"


@pytest.mark.slow
def test_a_removed_assessment_stops_counting_and_a_review_can_be_given_again(server, name):
    [trace_id] = send(server, name, chat_trace("q"))
    evalog.log_feedback(trace_id, "stars", 1)
    wrong = [
        evalog.log_feedback(trace_id, "stars", 5),
        evalog.log_review(trace_id, "stars", 5),
        evalog.log_expectation(trace_id, "expected_response", "Wrong"),
    ]
    for each in wrong:
        evalog.remove_assessment(trace_id, each.assessment_id)
    assert evalog.count_traces("feedback.stars = 1 AND reviews IS NULL AND expectations IS NULL", name) == 1
    assert [point.value for point in evalog.query_metrics("feedback.stars", experiment=name)] == [1]
    with pytest.raises(evalog.NotFoundError, match="has no assessment"):
        evalog.remove_assessment(trace_id, wrong[0].assessment_id)
    evalog.log_review(trace_id, "stars", 3)
    assert evalog.get_trace(trace_id).values("review") == {"stars": 3}


def test_an_assessment_is_removed_from_a_trace_that_only_a_record_keeps(server, ds, name):
    [trace_id] = send(server, name, chat_trace("q"))
    wrong = evalog.log_feedback(trace_id, "stars", 5)
    ds.add_traces([trace_id])
    evalog.delete_traces([trace_id])
    evalog.remove_assessment(trace_id, wrong.assessment_id)
    copy = evalog.get_trace(trace_id)
    assert (copy.redacted, copy.assessments) == (True, [])
