"""The comparison of runs that the SDK, the command and the web app show."""

import json
import pickle

import click
import pytest
from opentelemetry import trace

import evalog
from evalog.cli.runs.changed_records import marked_answers
from tests.runs.stored_runs import line, stored_run

HIGHER = {"ok": "higher"}


@pytest.fixture
def store(server, name):
    return lambda label, lines, **setup: stored_run(
        label, lines, **{"experiment": name, "directions": HIGHER} | setup
    )


@pytest.mark.slow
def test_records_that_lost_a_score_come_first_and_every_kind_is_counted(server, store):
    cases = [
        ("answer", line(0, "a", ok=1), line(0, "b", ok=1)),
        ("gained", line(1, error="crashed"), line(1, "a", ok=1)),
        ("better", line(2, "a", ok=0), line(2, "b", ok=1)),
        ("moved", line(3, "a", tokens=106), line(3, "a", tokens=913)),
        ("worse", line(4, "a", ok=1), line(4, "b", ok=0.5)),
        ("worse", line(5, "a", ok=1), line(5, "b", ok=0, rationale="Not the capital.")),
        ("failed", line(6, "a"), line(6, error="crashed")),
        ("lost", line(7, "a", ok=1), line(7, error="KeyError: 'x'")),
        (None, line(8, "a", ok=1), line(8, "a", ok=1)),
    ]
    before, after = (
        store(label, [case[at] for case in cases]) for at, label in ((1, "before"), (2, "after"))
    )
    found = evalog.compare(before, after)
    records = found.changed_records()
    assert [each.candidate.number for each in records] == [7, 6, 5, 4, 3, 2, 1, 0]
    assert all(each.kind == cases[each.candidate.number][0] for each in records)
    assert sum(found.changed_records().counts.values()) == 8
    assert found.changed_records("ok").counts == {"lost": 1, "worse": 2, "better": 1, "gained": 1}
    assert (found.scores["ok"].lost, found.scores["ok"].worse, found.scores["tokens"].verdict) == (1, 2, None)
    lost, _, worst, *_ = records
    assert (lost.inputs, lost.baseline.outputs, lost.candidate.error) == (
        {"question": "Question 7?"},
        "a",
        "KeyError: 'x'",
    )
    assert worst.candidate.rationales == {"ok": "Not the capital."}
    assert worst.candidate.line_url == f"{found.candidate.url}?line=5"
    assert found.url.startswith(server.url)
    assert evalog.compare(before, after, lower="tokens").changed_records("tokens").counts == {"worse": 1}
    with pytest.raises(
        evalog.InvalidInputError, match="neither run has the score 'okay'; they have ok, tokens"
    ):
        found.changed_records("okay")

    printed = server.cli("run", "compare", before, after, "-n", "3").stdout
    assert printed.startswith("Warning: lines of after that lost the score ok: 1, of which 1 failed")
    assert "1 lost a score, 1 newly failed, 2 got worse" in printed and "the first 3 are listed" in printed
    assert "baseline   [-a-]" in printed and "candidate  {+b+}" in printed
    assert "none, as it states no direction" in printed and printed.endswith(f"{found.url}\n")


@pytest.mark.slow
def test_several_candidates_are_sliced_by_a_tag(server, store):
    def lines(wrong):
        topics = [{"topic": "cards"}] * 10 + [{"topic": 7}] * 10 + [{}]
        return [line(n, tags=tags, ok=int(n not in wrong)) for n, tags in enumerate(topics)]

    runs = [store("app", lines(wrong)) for wrong in ((), range(10), (10, 20))]
    first, second = evalog.compare(*runs, by="tags.topic")
    assert first.baseline == second.baseline and second.candidate.label == f"app ({runs[2][:8]})"
    assert {value: each["ok"].worse for value, each in first.slices.items()} == {"": 0, "7": 0, "cards": 10}
    for value, numbers in {"": [20], "7": [10], "cards": [], None: [10, 20]}.items():
        assert [each.candidate.number for each in second.changed_records(slice=value)] == numbers
    assert server.request("GET", f"/api/v1/runs/{runs[0]}/tag-keys").json() == ["topic"]
    printed = json.loads(
        server.cli("run", "compare", *runs, "--by", "tags.topic", "--slice", "7", "--json").stdout
    )
    assert [each["change_counts"] for each in printed] == [{}, {"worse": 1}]
    with pytest.raises(evalog.InvalidInputError, match="from 1 to 10 runs"):
        evalog.compare(*runs * 4)
    with pytest.raises(evalog.InvalidInputError, match="a slice needs"):
        evalog.compare(*runs[:2]).changed_records(slice="7")


def test_of_several_trials_the_one_that_shows_the_change_is_given(store):
    def trials(*records):
        return [
            line(record, **made) | {"number": 3 * record + trial}
            for record, each in enumerate(records)
            for trial, made in enumerate(each)
        ]

    right, wrong, crash = {"outputs": "yes", "ok": 1}, {"outputs": "no", "ok": 0}, {"error": "crashed"}
    before = store("before", trials([wrong, right, right], [right] * 3, [right, wrong, right], [right]))
    after = store(
        "after", trials([right, wrong, wrong], [right, right, crash], [wrong, right, right], [right] * 3)
    )
    assert [
        (each.kind, each.baseline.number, each.candidate.number, each.candidate.trials)
        for each in evalog.compare(before, after).changed_records()
    ] == [("lost", 3, 5, 3), ("worse", 1, 1, 3)]


@pytest.mark.slow
def test_pages_are_bounded_in_records_and_in_bytes(server, store):
    def lines(letter):
        return [line(n, letter * (900_000 if n < 3 else 1)) for n in range(130)]

    before, after = store("before", lines("a")), store("after", lines("b"))
    query = {"baseline": before, "candidate": after, "limit": 100}
    assert len(server.request("GET", "/api/v1/runs/changes", fields=query).json()["records"]) == 2
    assert server.request("GET", "/api/v1/runs/changes", fields=query | {"limit": 101}).status == 400
    records = evalog.compare(before, after).changed_records(limit=None)
    assert [each.candidate.number for each in records] == list(range(130))


@pytest.mark.slow
def test_evaluations_are_paired_by_version_and_completed_ones_are_preferred(store):
    def evaluate(run, version, grade, status="completed", judge="judge"):
        lines = [line(n, ok=grade) for n in range(12)]
        flow = {"name": judge, "digest": version * 64}
        return store("grading", lines, status=status, base_run_id=run, flow=flow)

    before, after = (
        store(label, [line(n, f"Answer {n}") for n in range(12)]) for label in ("before", "after")
    )
    lenient, strict = evaluate(before, "1", 1), evaluate(after, "2", 0)
    evaluate(before, "3", 1, judge="other")
    judge, other = evalog.compare(before, after).evaluators
    assert "no one version of judge" in judge.problem and other.problem == "other has not evaluated after"
    with pytest.raises(evalog.InvalidInputError, match="differs from the baseline's in its files"):
        evalog.compare(before, after, evaluator="judge")
    with pytest.raises(evalog.InvalidInputError, match="their evaluators are: judge, other"):
        evalog.compare(before, after, evaluator="jugde")

    mixed = evalog.compare(lenient, strict)
    assert (
        mixed.scores["ok"].verdict == "scorer changed" and "differs from the baseline's" in mixed.warnings[0]
    )
    assert mixed.changed_records().counts == {"moved": 12}
    assert mixed.changed_records(limit=1)[0].candidate.outputs == "Answer 0"

    completed = evaluate(after, "1", 1)
    evaluate(after, "1", 0, status="cancelled")
    evaluate(before, "2", 0, status="cancelled")
    found = evalog.compare(before, after, evaluator="judge")
    assert (found.baseline_id, found.candidate_id, found.scores["ok"].difference) == (lenient, completed, 0)
    assert (found.candidate.label, found.candidate.evaluation, found.warnings) == ("after", "grading", [])


@pytest.mark.slow
def test_runs_that_were_scored_again_are_compared_by_one_version_of_the_scorer(server, name):
    def short(limit):
        return evalog.scorer(name="short")(lambda outputs: len(outputs) <= limit)

    rows = [{"inputs": {"n": n}} for n in range(3)]
    before, after = (
        evalog.evaluate(rows, [short(limit)], lambda n, word=word: word * n, experiment=name)
        for word, limit in (("a", 1), ("bb", 9))
    )
    assert evalog.compare(before, after).scores["short"].verdict == "scorer changed"
    for run, limit in ((before, 2), (after, 2), (after, 9)):
        evalog.evaluate(run, [short(limit)])
    found = pickle.loads(pickle.dumps(evalog.compare(before, after, evaluator="short")))
    [record] = found.changed_records("short")
    assert (record.kind, record.baseline.outputs, record.candidate.outputs) == ("worse", "aa", "bbbb")
    assert (record.candidate.run_id, record.candidate.trace_id) == (after.id, after.lines()[2].trace_id)
    assert (found.warnings, found.candidate.latency.lines) == ([], 3)
    assert "add --evaluator short" in server.cli("run", "compare", before.id, after.id).stdout


@pytest.mark.slow
def test_cost_tokens_and_latency_are_the_apps_and_unpriced_calls_are_counted(server, name):
    def app_calling(*models):
        def app(n):
            for model in models:
                usage = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 500}
                call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}
                trace.get_tracer("app").start_span("chat", attributes=call | usage).end()
            return len(models)

        return app

    def calls(outputs):
        return outputs

    evalog.set_price(name, 2, 4)
    rows = [{"inputs": {"n": n}} for n in range(4)]
    cheap, dear = (
        evalog.evaluate(rows, [calls], app_calling(*models), experiment=name)
        for models in ([name], [name, name, "a-model-with-no-price"])
    )
    found = evalog.compare(cheap, dear)
    assert [(each.usage.cost, each.usage.unpriced_calls) for each in (found.baseline, found.candidate)] == [
        (pytest.approx(0.016), 0),
        (pytest.approx(0.032), 4),
    ]
    assert found.candidate.usage.input_tokens == 12_000
    times = sorted(evalog.get_trace(each.trace_id).latency_ms for each in dear.lines())
    assert (found.candidate.latency.lines, found.candidate.latency.median_ms) == (
        4,
        pytest.approx((times[1] + times[2]) / 2),
    )
    answer = found.changed_records(limit=1)[0].candidate
    assert answer.trace_url == f"{found.candidate.url}?trace={dear.lines()[0].trace_id}"
    resumed = stored_run("resumed", [], report={"usage": {"flow": {"cost": 1}}}, resumed_from=dear.id)
    assert "leaves out the lines that it kept" in evalog.compare(cheap, resumed).warnings[0]
    assert "$0.032; calls with no price: 4" in server.cli("run", "compare", cheap.id, dear.id).stdout


def test_the_terminal_marks_words_and_shows_conversations_and_no_control_codes():
    def marked(before, after):
        return tuple(map(click.unstyle, marked_answers(before, after)))

    def chat(answer):
        return {
            "messages": [{"role": "user", "content": "Capital?"}, {"role": "assistant", "content": answer}]
        }

    assert marked(chat("It is Lima."), chat("It is Quito.")) == (
        "messages:\n  user: Capital?\n  assistant: It is [-Lima-].",
        "messages:\n  user: Capital?\n  assistant: It is {+Quito+}.",
    )
    assert marked(8, "8") == ("8", '{+"+}8{+"+}')
    assert marked("", "\x1b[2J")[1] == "{+\\x1b[2J+}"
    _, long = marked("word " * 9000 + "yes", "word " * 9000 + "no")
    assert long.startswith("…") and long.endswith("word {+no+}") and len(long) < 300
