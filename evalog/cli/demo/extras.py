"""Gives the web app's other pages something to show: a scoring rule, alerts, a saved panel and a flow's run."""

from contextlib import suppress
from pathlib import Path

import evalog

SCORING_RULE = "overlap-with-question"
ALERT = "Unhappy customers"
FLOW = "support-answers"

_FLOW_FOLDER = Path(__file__).with_name("answer_flow")


def monitor(experiment: str) -> None:
    with suppress(evalog.AlreadyExistsError):
        mapping = {"answer": "${trace.answer}", "ground_truth": "${trace.question}"}
        settings = {"experiment": experiment, "sample_rate": 1, "concurrency": 1, "column_mapping": mapping}
        evalog.create_scoring_rule(SCORING_RULE, "gallery/f1_score", "error = false", **settings)
    with suppress(evalog.AlreadyExistsError):
        evalog.create_alert(ALERT, "feedback.thumbs_up", "<", 0.8, aggregate="mean", experiment=experiment)
    with suppress(evalog.AlreadyExistsError):
        evalog.create_alert("Slow answers", "latency_ms", ">", 500, aggregate="p95", experiment=experiment)
    with suppress(evalog.AlreadyExistsError):
        evalog.add_panel(experiment, "Customers", "users")


def run_flow(experiment: str, dataset: str) -> None:
    """Saves the flow on the server and starts it there, as the Flows page does."""
    scored = {"answer": "${run.outputs.answer}", "ground_truth": "${data.expected_response}"}
    try:
        flow = evalog.get_saved_flow(FLOW)
    except evalog.NotFoundError:
        flow = evalog.save_flow(_FLOW_FOLDER, FLOW)
    flow.start(
        dataset, experiment=experiment, evaluations=[{"flow": "gallery/f1_score", "column_mapping": scored}]
    )
