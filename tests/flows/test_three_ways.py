"""A batch run, `evaluate` and a scoring rule give one flow the same inputs, and read the same scores from it."""

import json

import pytest
import yaml

from evalog.evaluation.batch.flow_run import try_flow
from evalog.evaluation.batch.sources import FileRows
from evalog.evaluation.scorers.base import Row
from evalog.evaluation.scorers.flows import FlowScorer
from evalog.evaluation.scorers.functions import scorer
from evalog.evaluation.scorers.scorer_run import ScorerRun
from evalog.flows.loading.flow import load_flow
from evalog.schemas.api.scoring import ScoringSettings
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.traces import Trace
from evalog.server.scoring.rule_scorer import RuleRun, RuleScorer
from tests.flows.flow_kit import dataset, node, run_flow, write_flow

INPUTS = {
    "case": "string",
    "size": "int",
    "hint": {"type": "string", "optional": True},
    "context": {"type": "string", "optional": True, "default": "PLACEHOLDER"},
    "scale": {"type": "double", "default": "2"},
}
TOOL = """
    import json
    from evalog import SkipRow

    @tool
    def grade(case, size, hint, context, scale):
        inputs = {"size": size, "hint": hint, "context": context, "scale": scale}
        pathlib.Path(os.environ["RECEIVED"], case).write_text(json.dumps(inputs))
        if case == "skips":
            raise SkipRow("nothing to say")
        nan, inf = float("nan"), float("inf")
        first, second = {
            "nan": (nan, nan), "infinite": (inf, -inf), "one nan": (nan, 1), "none": (None, None),
            "grades": (" Yes", False), "object": ({"recall": 0.5, "note": "text"}, 1),
        }.get(case) or (size * scale, 1 / size)
        return {"first": first, "second": second}
"""
USUAL = {"size": 2, "hint": None, "context": None, "scale": 2.0}
# For each case: its values, the inputs that the flow receives or None if it is not called, its scores, and
# its status in a batch run, in `evaluate` and in a rule. The manual gives each way its own statuses.
SCORED = ("completed", "completed", "scored")
SKIPPED, FAILED = ("skipped",) * 3, ("failed",) * 3
CASES = {
    "converted": ({"size": "2"}, USUAL, {"first": 4, "second": 0.5}, SCORED),
    "optional given": (
        {"size": 2, "hint": 7, "context": "c"},
        USUAL | {"hint": "7", "context": "c"},
        {"first": 4, "second": 0.5},
        SCORED,
    ),
    "optional null": ({"size": 2, "hint": None}, USUAL, {"first": 4, "second": 0.5}, SCORED),
    "missing": ({}, None, {}, ("skipped", "skipped", "unmappable")),
    "null": ({"size": None}, None, {}, ("skipped", "skipped", "unmappable")),
    "wrong type": ({"size": "many"}, None, {}, FAILED),
    "raises": ({"size": 0}, USUAL | {"size": 0}, {}, FAILED),
    "skips": ({"size": 2}, USUAL, {}, SKIPPED),
    "nan": ({"size": 2}, USUAL, {}, ("completed", "failed", "failed")),
    "infinite": ({"size": 2}, USUAL, {}, ("completed", "failed", "failed")),
    "one nan": ({"size": 2}, USUAL, {"second": 1}, ("completed", "failed", "failed")),
    "none": ({"size": 2}, USUAL, {}, ("completed", "skipped", "skipped")),
    "grades": ({"size": 2}, USUAL, {"first": 1, "second": 0}, SCORED),
    "object": ({"size": 2}, USUAL, {"first.recall": 0.5, "second": 1}, SCORED),
}
VALUES = [{"case": case} | values for case, (values, *_) in CASES.items()]
MAPPED = ("case", "size", "hint", "context")


def state_directions(flow, **directions):
    definition = yaml.safe_load(flow.path.read_text())
    for output, direction in directions.items():
        definition["outputs"][output]["direction"] = direction
    flow.path.write_text(yaml.safe_dump(definition))
    return load_flow(flow.folder)


def in_a_batch(flow):
    records = dataset(*((str(n), {"n": n}, values) for n, values in enumerate(VALUES)))
    run, lines = run_flow(flow, records, mapping={name: f"${{data.{name}}}" for name in MAPPED})
    # Such a line completes, so the run has to say what it lost.
    assert run.nan_counts == {"first": 3, "second": 2}
    return [(line, line.status) for line in lines]


def in_evaluate(flow):
    run = ScorerRun([Row({}, values) for values in VALUES], [FlowScorer(flow.folder)], concurrency=1)
    return [(line, line.status) for line in run]


def in_a_rule(flow):
    traces = [Trace(trace_id=f"{n:032x}", inputs=values) for n, values in enumerate(VALUES)]
    mapping = {name: f"${{trace.inputs.{name}}}" for name in MAPPED}
    settings = ScoringSettings(flow="f", column_mapping=mapping, concurrency=1)
    with RuleScorer(settings, flow.snapshot(), {}.__getitem__) as rule:
        run = RuleRun(rule, traces)
        return [(line, run.result_of(line)) for line in run]


WAYS = [in_a_batch, in_evaluate, in_a_rule]


@pytest.mark.parametrize("directed", [False, True], ids=["no directions", "directions"])
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.slow
def test_the_same_values_give_the_same_inputs_and_scores(tmp_path, monkeypatch, way, directed):
    monkeypatch.setenv("RECEIVED", str(tmp_path))
    outputs = {name: f"${{grade.output.{name}}}" for name in ("first", "second")}
    nodes = [node("grade", {name: f"${{inputs.{name}}}" for name in INPUTS})]
    flow = write_flow(tmp_path / "flow", INPUTS, outputs, nodes, {"grade.py": TOOL})
    if directed:
        flow = state_directions(flow, first="higher", second="lower")
    results = dict(zip(CASES, way(flow), strict=True))
    for case, (_, inputs, scores, statuses) in CASES.items():
        line, status = results[case]
        received = json.loads((tmp_path / case).read_text()) if (tmp_path / case).exists() else None
        assert repr(received) == repr(inputs), case
        assert (line.scores, status) == (scores, statuses[WAYS.index(way)]), case
    assert "input 'size' has type int, which 'many' is not" in results["wrong type"][0].error
    assert "nothing to say" in results["skips"][0].error


def test_a_gallery_flow_never_grades_null_as_the_text_none():
    flow = load_flow("gallery/classification_accuracy")
    for nulled, expected in [("groundtruth", ("skipped", [])), ("prediction", ("completed", [0]))]:
        values = {"groundtruth": "none", "prediction": "none", nulled: None}
        mapping = dict.fromkeys(values, "${trace.answer}") | {nulled: None}
        settings = ScoringSettings(flow=flow.name, column_mapping=mapping)
        with RuleScorer(settings, flow.snapshot(), {}.__getitem__) as rule:
            lines = [
                *run_flow(flow, FileRows([values]))[1],
                *ScorerRun([Row({})], [FlowScorer(flow.name, inputs=lambda row, values=values: values)]),
                *RuleRun(rule, [Trace(trace_id="ab" * 16, answer="none")]),
                try_flow(flow, values)[0],
            ]
        assert [(line.status, list(line.scores.values())) for line in lines] == [expected] * 4


def test_literals_and_defaults_are_checked_alike_before_any_line(tmp_path):
    inputs = {
        "answer": "string",
        "limit": {"type": "int", "optional": True},
        "k": {"type": "int", "default": "many"},
    }
    flow = write_flow(tmp_path, inputs, {"y": 1}, [], {})

    def batch(literals):
        return run_flow(flow, FileRows([{"a": "A"}]), mapping={"answer": "${data.a}"} | literals)[1]

    def rule(literals):
        with RuleScorer(ScoringSettings(flow="f", column_mapping=literals), flow.snapshot(), {}.get) as made:
            return list(RuleRun(made, [Trace(trace_id="ab" * 16, answer="A")]))

    for way in (batch, rule):
        assert way({"limit": None, "k": "3"})[0].inputs == {"answer": "A", "limit": None, "k": 3}
        with pytest.raises(InvalidInputError, match="input 'k' has type int"):
            way({})


def test_a_scorer_names_the_members_of_its_one_score_and_warns_of_unknown_inputs(tmp_path):
    flow = write_flow(tmp_path, {"x": "object"}, {"loss": "${inputs.x}", "tokens": 9}, [], {})
    state_directions(flow, loss="lower")
    named = FlowScorer(tmp_path, name="mine", inputs=lambda row: {"x": {"mean": 2}, "typo": 1})
    run = ScorerRun([Row({})], [named])
    assert [line.scores for line in run] == [{"mine.mean": 2}]
    assert run.directions == {"mine.mean": "lower"}
    assert run.warnings == ["the scorer 'mine' was given 'typo', which is not an input of its flow"]


def test_a_function_keeps_its_finite_scores_beside_a_nan():
    run = ScorerRun([Row({})], [scorer(name="both")(lambda: {"lost": float("nan"), "kept": 1})])
    [line] = run
    assert (line.status, line.scores, run.directions) == ("failed", {"kept": 1}, {"kept": "higher"})
    assert line.error.startswith("both: lost is NaN or infinite")
    assert (run.status, run.metrics) == ("completed", {"kept/mean": 1})


def test_a_run_with_no_completed_line_names_a_failure_before_a_skip():
    def error_of(*values):
        rows = [Row({"x": value}) for value in values]
        run = ScorerRun(rows, [scorer(name="s")(lambda inputs: inputs["x"])], concurrency=1)
        assert (len(list(run)), run.status) == (len(values), "failed")
        return run.error

    assert error_of(None, ["maybe"]).startswith("no line completed; line 1: s: TypeError")
    assert error_of(None) == (
        "no line completed; every line was skipped, such as line 0: s: the scorer gave no score"
    )
