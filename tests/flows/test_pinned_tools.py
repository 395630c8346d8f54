"""Stored runs and scoring rules have pinned YAML that names these tools. Never change the names in this file."""

from evalog.evaluation.batch.flow_run import try_flow
from tests.flows.flow_kit import write_flow


def package_node(name, inputs, **more):
    source = {"type": "package", "tool": f"evalog.flows.judging.{name}"}
    return {"name": name, "type": "python", "source": source, "inputs": inputs, **more}


def test_the_tools_that_released_flows_name_keep_their_names_parameters_and_results(tmp_path):
    mean = {"name": "rated", "scores": "${read_rating.output.score}", "pass_above": 3}
    nodes = [
        package_node("read_rating", {"reply": "Fine.\nScore: 7", "lowest": 0, "highest": 10}),
        package_node("read_yes_no", {"reply": "Rude.\nVerdict: no"}),
        package_node("log_mean", mean, aggregation=True),
    ]
    outputs = {"rating": "${read_rating.output}", "verdict": "${read_yes_no.output}"}
    line, run = try_flow(write_flow(tmp_path, {}, outputs, nodes, {}), {})
    assert line.outputs == {
        "rating": {"score": 7, "reasoning": "Fine."},
        "verdict": {"score": 0, "reasoning": "Rude."},
    }
    assert run.metrics == {"rated": 7, "rated_pass_rate(%)": 100}
