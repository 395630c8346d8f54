"""What a run records about its code, its data and its models, without being asked."""

import shlex
import subprocess
import sys

import pytest
from opentelemetry import trace

import evalog
from tests.flows.model_server import ModelServer

APP = """
import evalog, sys
def app(q):
    return q
evalog.evaluate(data=[{"inputs": {"q": 1}}], predict_fn=app, scorers=[lambda outputs: 1], name=sys.argv[1])
"""


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
@pytest.mark.slow
def test_the_commit_is_that_of_the_apps_repository(server, name, tmp_path):
    def git(*arguments):
        settings = ("-c", "user.name=tester", "-c", "user.email=tester@example.com")
        return subprocess.check_output(["git", *settings, *arguments], cwd=tmp_path, text=True).strip()

    def evaluated():
        subprocess.run([sys.executable, tmp_path / "app.py", name], cwd="/", check=True)
        return evalog.get_run(name).info.provenance

    (tmp_path / "app.py").write_text(APP)
    git("init", "--initial-branch=trunk")
    git("add", ".")
    git("commit", "-m", "First")
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__" / "app.pyc").touch()
    clean = evaluated()
    assert (clean.git_commit, clean.git_branch, clean.git_dirty) == (git("rev-parse", "HEAD"), "trunk", False)
    (tmp_path / "app.py").write_text(APP + "# Edited.")
    dirty = evaluated()
    assert (dirty.git_dirty, dirty.scorers) == (True, clean.scorers)
    assert f"{clean.git_commit} on trunk, with uncommitted changes" in server.cli("run", "show", name).stdout


def call(model):
    counts = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model, **counts}
    trace.get_tracer("app").start_span("chat", attributes=attributes).end()


@pytest.mark.slow
def test_the_selection_and_the_models_are_recorded(server, ds, name):
    ds.merge_records([{"inputs": {"q": at}, "tags": {"hard": at < 2}} for at in range(5)])

    def app(q):
        call(f"{name}-priced")
        call(f"{name}-unpriced")
        return "An answer."

    evalog.set_price(f"{name}-priced", input=1, output=10)
    with ModelServer(lambda request: "Score: 4") as models:
        judge = evalog.FlowScorer("gallery/relevance", connection="judge", model="judge-1")
        connections = {"judge": evalog.OpenAIConnection(api_key="sk-test", base_url=models.url)}
        run = evalog.evaluate(ds, [judge], app, "tags.hard = true", connections=connections)
    used, judged = run.info.usage["app"], run.info.usage["flow_scorers"]
    assert used.models == [f"{name}-priced", f"{name}-unpriced"]
    assert (used.input_tokens, used.cost, used.unpriced_calls) == (4000, pytest.approx(0.004), 2)
    assert (judged.models, judged.unpriced_calls) == (["judge-1"], 2)
    shown = " ".join(server.cli("run", "show", run.id).stdout.split())
    assert "@1, 2 of its 5 records, where tags.hard = true" in shown and "calls with no price: 2" in shown
    run.verify(expect=run.seal)


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
@pytest.mark.slow
def test_the_gate_fails_when_a_scorer_is_not_the_baselines(ds):
    ds.merge_records([{"inputs": {"q": at}} for at in range(4)])

    def scored(app, right):
        return evalog.evaluate(ds, [evalog.scorer(name="right")(right), lambda outputs: 1], app)

    baseline = scored(lambda q: "yes", lambda outputs: outputs == "yes")
    assert scored(lambda q: "YES".lower(), lambda outputs: outputs == "yes").gate(baseline)
    rigged = scored(lambda q: "no", lambda outputs: True)
    [reason] = rigged.gate(baseline).reasons
    assert "the scorer 'right' has other code" in reason and f"data=evalog.get_run({baseline.id!r})" in reason
    allowed = rigged.gate(baseline, allow_changed_scorers=True)
    assert allowed and "which was allowed" in allowed.notes[0]
    assert rigged.gate(baseline, scores="<lambda>")
    again = evalog.evaluate(baseline, [evalog.scorer(name="right")(lambda outputs: True), lambda outputs: 1])
    assert rigged.gate(again)


FLOW = """
inputs:
  text: {type: string}
outputs:
  right: {type: bool, reference: "${check.output}", direction: higher}
nodes:
- {name: check, type: python, source: {type: code, path: check.py}, inputs: {text: "${inputs.text}"}}
"""


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
@pytest.mark.slow
def test_the_command_that_the_gate_gives_for_a_changed_flow_works(server, ds, name, tmp_path):
    def scored(rule, **options):
        (folder / "check.py").write_text(f"import evalog\n@evalog.tool\ndef check(text: str): return {rule}")
        return evalog.run(folder, workers=1, **options)

    (folder := tmp_path / "my judge").mkdir()
    (folder / "flow.dag.yaml").write_text(FLOW)
    ds.merge_records([{"inputs": {"text": str(at)}} for at in range(3)])
    old, new = (evalog.evaluate(ds, [lambda outputs: 1], lambda text: "yes", trials=2) for _ in range(2))
    mapping = {"text": "${run.outputs}"}
    baseline = scored("text == 'yes'", run=old, column_mapping=mapping)
    on_data = scored("text == '1'", data=ds)
    run = scored("True", run=new, column_mapping=mapping)
    assert (run.counts.total, run.info.provenance.records) == (6, 3)
    [reason] = run.gate(baseline).reasons
    assert server.cli(*shlex.split(reason.split("`")[1])[1:], "--name", name).returncode == 0
    assert run.gate(evalog.get_run(name))
    assert "a change in how it scores would go unseen" in scored("True", data=ds).gate(on_data).notes[0]


@pytest.mark.slow
def test_a_resume_counts_the_cost_and_latency_of_the_lines_that_it_kept(server, name):
    evalog.set_price(name, input=1, output=10)
    rows, failing = [{"inputs": {"q": at}} for at in range(3)], [2]

    def app(q):
        call(name)
        if q in failing:
            raise OSError(failing.pop())
        return 1

    first = evalog.evaluate(rows, [evalog.scorer(name="one")(lambda outputs: outputs)], app)
    run = evalog.evaluate(rows, [evalog.scorer(name="one")(lambda outputs: outputs)], app, resume_from=first)
    assert run.info.usage == first.info.usage and run.info.usage["app"].input_tokens == 3000
    assert evalog.compare(first, run).candidate.latency.lines == 3
