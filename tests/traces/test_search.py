"""Filters, assessments, paging and deletion."""

import time

import pytest

import evalog
from tests.support.spans import chat_trace, id_of, send


def test_filters(server, name):
    now = time.time()
    ids = send(
        server,
        name,
        chat_trace(
            "Où est ma commande?",
            latency_ms=900,
            start=now - 1,
            root={"user.id": "u1", "app.tier": "gold", "retries": 2},
        ),
        chat_trace("refund", "Sorry.", model="other", error=True, start=now - 2, root={"session.id": "s1"}),
        chat_trace("old", start=now - 86_400 * 400),
    )
    evalog.log_feedback(ids[0], "thumbs_up", False)
    evalog.log_feedback(ids[1], "thumbs_up", True)
    evalog.log_expectation(ids[1], "expected_response", "Yes.")
    expected = {
        "feedback.thumbs_up = false AND latency_ms > 500": [0],
        "feedback.thumbs_up != false": [1],
        "feedback.thumbs_up IS NULL": [2],
        "expectations.expected_response = 'Yes.'": [1],
        "status = 'ERROR'": [1],
        "error = false": [0, 2],
        "model LIKE 'gpt-%' AND tokens = 15 AND cost > 0": [0, 2],
        "question CONTAINS 'OÙ' OR answer = 'Sorry.'": [0, 1],
        "text CONTAINS 'sorry'": [1],
        "attributes.app.tier = 'gold' AND attributes.retries >= 2": [0],
        "attributes.app.tier IS NULL": [1, 2],
        f"resource.service.name = '{name}' AND span.name = 'ChatCompletion'": [0, 1, 2],
        "user_id = 'u1' OR session_id IS NOT NULL": [0, 1],
        "start_time < '30d'": [2],
    }
    assert {
        text: [ids.index(each.trace_id) for each in evalog.search_traces(text, name)] for text in expected
    } == expected
    assert (evalog.count_traces(experiment=name, since="1h"), evalog.count_traces("error = true", name)) == (
        2,
        1,
    )
    with pytest.raises(
        evalog.InvalidInputError, match="position 19: unknown field 'latency'; the nearest is 'latency_ms'"
    ):
        evalog.count_traces("error = false AND latency > 5")


def test_paging_gives_each_trace_once_newest_first(server, name):
    now = time.time()
    send(server, name, *(chat_trace(str(number), start=now - number // 2) for number in range(1100)))
    listed = list(evalog.list_traces(experiment=name))
    assert len({summary.trace_id for summary in listed}) == 1100
    assert [int(summary.question) // 2 for summary in listed] == [number // 2 for number in range(1100)]


def test_assessments_may_come_before_the_trace_and_the_newest_counts(server, name):
    trace = chat_trace("q")
    evalog.log_feedback(id_of(trace), "stars", 1, rationale="too slow")
    with pytest.raises(evalog.NotFoundError):
        evalog.get_trace(id_of(trace))
    send(server, name, trace)
    evalog.log_feedback(id_of(trace), "stars", 4)
    found = evalog.get_trace(id_of(trace))
    assert [(each.value, each.author, each.rationale) for each in found.assessments] == [
        (1, "tester", "too slow"),
        (4, "tester", None),
    ]
    assert [evalog.count_traces(f"feedback.stars = {stars}", name) for stars in (1, 4)] == [0, 1]
    with pytest.raises(evalog.InvalidInputError, match="expected_facts must be a list"):
        evalog.log_expectation(id_of(trace), "expected_facts", "one")
    with pytest.raises(evalog.InvalidInputError, match="not a trace id"):
        evalog.log_feedback("nonsense", "stars", 1)


def test_a_deleted_trace_stays_deleted_when_it_is_sent_again(server, name):
    gone, kept = chat_trace("gone"), chat_trace("kept")
    send(server, name, gone, kept)
    evalog.delete_traces(id_of(gone))
    send(server, name, gone)
    assert [trace.question for trace in evalog.search_traces(experiment=name)] == ["kept"]
    assert sum(point.value for point in evalog.query_metrics("traces", experiment=name)) == 1
    with pytest.raises(evalog.NotFoundError):
        evalog.get_trace(id_of(gone))


def test_a_filter_on_spans_finds_traces_among_the_newest_and_far_behind_them(server, name):
    def tier(number):
        return "rare" if number in (3, 295) else "common" if number % 4 == 0 else "none"

    now = time.time()
    send(
        server,
        name,
        *(chat_trace(str(n), start=now - 1 - n / 100, root={"tier": tier(n)})[:1] for n in range(300)),
    )
    for wanted, limit in (("common", 10), ("common", None), ("rare", 2), ("absent", 2)):
        found = evalog.list_traces(f"attributes.tier = '{wanted}'", name, limit=limit)
        assert [int(each.question) for each in found] == [n for n in range(300) if tier(n) == wanted][:limit]
