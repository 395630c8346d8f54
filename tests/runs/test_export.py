"""Reading and exporting a run's lines together with those of its evaluations."""

import csv

import evalog
from tests.runs.stored_runs import line, stored_run


def exported(server, run_id, **query):
    reply = server.request("GET", f"/api/v1/runs/{run_id}/export", fields={"format": "csv", **query})
    return list(csv.DictReader(reply.data.decode("utf-8-sig").splitlines()))


def test_a_line_that_a_judge_failed_on_counts_as_failed(server, name):
    run = evalog.get_run(stored_run(name, [line(0, "a"), line(1, "b"), line(2, error="crashed")]))
    skipped = line(2) | {"status": "skipped", "error": "it failed in the base run"}
    judged = [line(0, grade=5, rationale="Clear."), line(1, error="no grade in the reply"), skipped]
    stored_run("judge", judged, base_run_id=run.id)

    def numbers(filter, **options):
        return [each.number for each in run.lines(filter, **options)]

    assert numbers("status = 'failed'") == [2]
    assert numbers("status = 'failed'", evaluations=True) == [1, 2]
    assert numbers("status = 'completed'", evaluations=True) == [0]
    assert numbers("error CONTAINS 'no grade' AND text CONTAINS 'reply'", evaluations=True) == [1]
    assert [
        (row["status"], row["rationales.grade"], row["error"])
        for row in exported(server, run.id, evaluation="all")
    ] == [("completed", "Clear.", ""), ("failed", "", "no grade in the reply"), ("failed", "", "crashed")]


def test_only_text_that_a_spreadsheet_would_change_is_marked(server, name):
    cells = {"8": "8", "-3": "-3", "0.5": "0.5", "007": "'007", "=1+1": "'=1+1", "-3+4": "'-3+4"}
    run_id = stored_run(name, [line(number, answer) for number, answer in enumerate(cells)])
    assert [row["outputs"] for row in exported(server, run_id)] == list(cells.values())
