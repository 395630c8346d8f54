"""Filters, assessments, paging and deletion."""

import json
import random
import time

import pytest

import evalog
from tests.support.spans import attributes_of, chat_trace, id_of, send


@pytest.mark.slow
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


def numbers_found(filters, ids, experiment):
    return {
        text: sorted(ids.index(each.trace_id) for each in evalog.list_traces(text, experiment))
        for text in filters
    }


@pytest.mark.slow
def test_filters_reach_into_json_text_and_through_its_escapes(server, name):
    metadata = {"release": "1.4", "limits": {"tries": [3]}, "a.b": True, "city": "Zürich 東京 🙂"}
    nested = json.dumps({"arguments": json.dumps({"say": 'the "Größe"\nhere'})})
    ids = send(
        server,
        name,
        chat_trace("q", root={"metadata": json.dumps(metadata), "app.kind": json.dumps("Zürich")}),
        chat_trace(nested, root={"metadata": "plain", "metadata.release": "2.0", "app.call": nested}),
    )
    expected = {
        "attributes.metadata.release = '1.4'": [0],
        "attributes.metadata.release IN ('1.4', '2.0')": [0, 1],
        "attributes.metadata.release != '1.4'": [1],
        "attributes.metadata.limits.tries.0 > 2 AND attributes.metadata.a.b = true": [0],
        "attributes.metadata.limits IS NULL": [1],
        "attributes.metadata.city LIKE 'Zü%'": [0],
        "attributes.app.kind = 'Zürich'": [0],
        "attributes.metadata CONTAINS 'ZÜRICH 東京 🙂'": [0],
        "attributes.metadata CONTAINS '京東'": [],
        "attributes.metadata LIKE '%Zürich _京%'": [0],
        "attributes.metadata LIKE '%ZÜrich%'": [],
        "attributes.metadata ILIKE '%ZÜrich%'": [0],
        "attributes.app.call CONTAINS '\"größe\"\nhere'": [1],
        "text CONTAINS 'größe' AND inputs CONTAINS 'größe'": [1],
        f"trace_id = 'tr-{ids[0].upper()}'": [0],
        f"trace_id IN ('tr-{ids[0]}', '{ids[1]}')": [0, 1],
        f"trace_id != 'tr-{ids[0]}' AND trace_id LIKE 'tr-{ids[1][:8]}%'": [1],
    }
    assert numbers_found(expected, ids, name) == expected
    points = evalog.query_metrics("traces", experiment=name, group_by="attributes.metadata.release")
    assert {point.group for point in points} == {"1.4", "2.0"}


def test_any_text_is_found_however_its_json_was_escaped(server, name):
    chance = random.Random(3)
    texts = [f"{n}:" + "".join(chance.choices('aZ "\\/\n\t<&%_.*(éÜß東🙂', k=6)) + ";" for n in range(10, 30)]
    written = [json.dumps([json.dumps(text) if n % 2 else text]) for n, text in enumerate(texts)]
    ids = send(server, name, *(chat_trace("q", root={"said": each}) for each in written))
    expected = {f"attributes.said CONTAINS '{text}'": [n] for n, text in enumerate(texts)}
    assert numbers_found(expected, ids, name) == expected


def test_filters_on_tool_calls_and_on_the_status_of_spans(server, name):
    def with_tools(*calls):
        root, _ = chat_trace("q")
        spans = [root]
        for number, (tool, amount, problem) in enumerate(calls, 1):
            said = {"openinference.span.kind": "TOOL", "input.value": json.dumps({"amount": amount})}
            spans.append(
                type(root)(
                    trace_id=root.trace_id,
                    span_id=bytes([number] * 8),
                    parent_span_id=root.span_id,
                    name=tool,
                    start_time_unix_nano=root.start_time_unix_nano + number,
                    attributes=attributes_of(said | {"output.value": f"{tool} done"}),
                    status={"code": 2, "message": problem} if problem else {},
                )
            )
        return spans

    ids = send(
        server,
        name,
        with_tools(("refund", 500, "Timeout"), ("find", 1, "")),
        with_tools(("refund", 5, ""), ("find", 900, "Timeout")),
        with_tools(("refund", 5, "GraphInterrupt: approve?")),
        with_tools(),
    )
    expected = {
        "tool.name = 'refund'": [0, 1, 2],
        "tool.name = 'refund' AND tool.name = 'find'": [0, 1],
        "tool.name = 'refund' AND tool.arguments.amount > 100": [0],
        "tool.arguments.amount > 100": [0, 1],
        "tool.result CONTAINS 'find done' AND tool_count = 2": [0, 1],
        "tool.name IS NULL": [3],
        "NOT tool.name = 'find'": [2, 3],
        "span.status = 'error'": [0, 1],
        "span.name = 'find' AND status = 'error' AND span.status = 'ERROR'": [1],
        "span.status = 'paused' AND status = 'ok' AND attributes.input.value.amount = 5": [2],
    }
    assert numbers_found(expected, ids, name) == expected
    for field, groups in {"tool.name": {"refund", None}, "span.name": {"answer"}}.items():
        assert {
            each.group for each in evalog.query_metrics("traces", experiment=name, group_by=field)
        } == groups
