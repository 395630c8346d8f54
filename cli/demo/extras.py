"""What fills the other pages: an online score, an alert, a saved panel, and a flow's run with its evaluation."""

from contextlib import suppress
from pathlib import Path

import evalog
from evalog.owner import owner_client
from evalog.schemas.api.flows import FlowInfo
from evalog.schemas.api.runs import RunInfo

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
    client = owner_client()
    flow = next((each for each in client.get("/flows", list[FlowInfo]) if each.name == FLOW), None)
    if flow is None:
        files = {path.name: path.read_text("utf-8") for path in _FLOW_FOLDER.iterdir() if path.is_file()}
        flow = client.post("/flows", FlowInfo, {"name": FLOW, "content": {"text": files}})
    scored = {"answer": "${run.outputs.answer}", "ground_truth": "${data.expected_response}"}
    batch = {
        "experiment": experiment,
        "flow": {
            "flow_id": flow.flow_id,
            "dataset": dataset,
            "column_mapping": {"question": "${data.question}"},
        },
        "evaluations": [{"flow_id": "gallery-f1_score", "column_mapping": scored}],
    }
    client.post("/batches", RunInfo, batch)
