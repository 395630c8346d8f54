"""`evalog trace`, `rule`, `metric`, `price` and `status`."""

import json
import sys

import pytest

from evalog.cli.common.output import print_table
from tests.support.spans import chat_trace, send


@pytest.mark.slow
def test_from_a_trace_to_a_record(server, ds, name):
    def as_json(*arguments):
        return json.loads(server.cli(*arguments, "--json").stdout)

    bad, good = send(server, name, chat_trace("bad", latency_ms=900), chat_trace("good"))
    server.cli("trace", "feedback", bad, "thumbs_up", "false", "--rationale", "wrong")
    server.cli("trace", "expect", bad, "expected_response", "The right answer")
    where = ("--experiment", name, "--filter", "feedback.thumbs_up = false")
    assert [trace["trace_id"] for trace in as_json("trace", "list", *where)] == [bad]
    server.cli("trace", "review", bad, "thumbs_up", "true")
    shown = server.cli("trace", "show", bad).stdout
    [review_id] = [word for word in shown.split() if word.startswith("evalog-review-")]
    server.cli("trace", "remove-assessment", bad, review_id)
    assert [each["kind"] for each in as_json("trace", "show", bad)["assessments"]] == [
        "feedback",
        "expectation",
    ]
    assert ("  ChatCompletion" in shown, "wrong" in shown) == (True, True)
    assert [item["record"]["inputs"] for item in as_json("rule", "preview", *where)] == [{"question": "bad"}]
    server.cli("rule", "create", name, "--dataset", name, *where, "--max-total", 5)
    server.cli("rule", "pause", name)
    server.cli("rule", "edit", name, "--clear", "max-total", "--sample-rate", 1)
    assert as_json("rule", "backfill", name, "--since", "1h")["captured"] == 1
    assert as_json("rule", "backfill", name, "--last-pause")["matched"] == 0
    rule = as_json("rule", "show", name)
    assert (rule["paused"], rule["max_total"], rule["redact"], rule["captured"]) == (True, None, True, 1)
    assert name in server.cli("rule", "list").stdout
    assert rule in as_json("rule", "list")
    server.cli("rule", "delete", name)
    server.cli("trace", "add", name, good, "--mapping", '{"inputs": {"q": "${trace.question}"}}')
    assert [(record.inputs, record.expectations) for record in ds] == [
        ({"question": "bad"}, {"expected_response": "The right answer"}),
        ({"q": "good"}, {}),
    ]
    server.cli("trace", "delete", good)
    assert server.cli("trace", "count", "--experiment", name).stdout == "1\n"
    assert [
        point["value"]
        for point in as_json("metric", "latency_ms", "--aggregate", "max", "--experiment", name)
    ] == [900]


@pytest.mark.slow
def test_settings_and_status(server, name):
    server.cli("price", "set", name, 1.5, 3)
    assert {"model": name, "input": 1.5, "output": 3} in json.loads(
        server.cli("price", "list", "--json").stdout
    )
    assert server.cli("trace", "retention", 45).stdout == "Traces are kept for 45 days\n"
    assert server.cli("trace", "retention", 0, status=1).stderr.startswith("Error: bad request")
    assert "dataset-edits" in server.cli("status").stdout


@pytest.mark.parametrize("width", ["60", "100"])
def test_a_narrow_terminal_keeps_ids_and_words_whole(monkeypatch, capsys, width):
    monkeypatch.setenv("COLUMNS", width)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(("trace_id", "question", "answer"), [("ab" * 16, "Why? " * 10, "Because. " * 10)])
    printed = capsys.readouterr().out
    assert "ab" * 16 in printed and printed.count("Because.") == 10
