"""Runs in every state, from the SDK, from MLflow's routes and over HTTP."""

import base64
import json
from pathlib import Path

from tests.released.client import id_for
from tests.released.making.datasets import GOLDEN
from tests.released.making.settings import ANSWER_FLOW
from tests.released.making.workshop import LARGE_TEXT


def _start(client, name, **setup):
    """Returns the path to which the run's updates go."""
    client.post("runs", name=name, run_id=id_for(name), **setup)
    return f"runs/{id_for(name)}/updates"


def evaluate(shop):
    shop.script(Path(__file__).with_name("evaluate_with_sdk.py"))
    _report_flow_runs(shop)
    _evaluate_with_mlflow(shop)


def _report_flow_runs(shop):
    """These are posted as the SDK would post them, because the SDK stores the flow folder's absolute path."""
    ci = shop.client("ci")
    files = {name: base64.b64encode(text.encode()).decode() for name, text in ANSWER_FLOW.items()}
    flow = {
        "name": "answer",
        "path": "flows/answer",
        "variant": "${reply.loud}",
        "column_mapping": {"question": "${data.question}"},
        "join_on": ["question"],
        "connection": "judge",
        "model": "large-judge",
        "overrides": {"reply": {"temperature": 0.5}},
        "environment_variables": ["REGION"],
    }
    setup = {
        "experiment": "support-bot",
        "dataset": {"dataset_id": shop.dataset_id(GOLDEN), "version": 2, "filter": "inputs IS NOT NULL"},
        "data": "dataset",
        "flow": flow,
        "flow_files": {"files": files, "omitted": {"model.bin": id_for("model", 64)}},
        "planned_lines": 3,
        "warnings": ["The column outputs is not used."],
        "tags": {"nightly": "yes", "draft": "yes"},
        "directions": {"cost": "lower"},
        "lease_seconds": 90.5,
    }
    completed = {
        "number": 0,
        "status": "completed",
        "record_id": "shipping",
        "inputs": {"question": "Do you ship abroad?"},
        "outputs": {"answer": "DO YOU SHIP ABROAD?"},
        "scores": {"cost": 0.25},
        "notes": {"cost": {"rationale": "One call"}, "tone": {"status": "failed", "error": "No reply"}},
        "duration_ms": 12.5,
        "data": {"question": "Do you ship abroad?", "expected_response": "Yes."},
        "trace_id": id_for("rich"),
        "bypassed": ["translate"],
        "carried": {"reply": "DO YOU SHIP ABROAD?"},
    }
    failed = {"number": 1, "status": "failed", "record_id": "awkward", "error": "ValueError: no such size"}
    skipped = {"number": 2, "status": "skipped", "record_id": "refund", "error": "It has no ground truth."}

    ci.post(_start(ci, "cancelled", **setup), lines=[completed])
    ci.post(f"runs/{id_for('cancelled')}/cancel")
    updates = _start(ci, "resumed", **setup, resumed_from=id_for("cancelled"))
    ci.post(updates, lines=[completed | {"outputs": {"answer": "To be replaced"}}, failed])
    ci.post(updates)
    report = {
        "tags": {"draft": None, "reviewed": "no"},
        "metrics": {"cost": 0.25, "calls": 3, "undefined": None},
        "variant_metrics": {"loud": {"cost": 0.25}},
        "directions": {"calls": "lower"},
        "scorer_counts": {"tone": {"completed": 1, "failed": 1, "skipped": 1}},
        "nan_counts": {"undefined": 1},
        "warnings": ["One output was NaN."],
    }
    ci.post(updates, lines=[completed, skipped], report=report, end={"status": "completed"})
    grade = {"number": 0, "status": "completed", "record_id": "shipping", "scores": {"grade": 4}}
    updates = _start(ci, "grading", base_run_id=id_for("resumed"), scorers=["grade"])
    ci.post(updates, lines=[grade | {"base_case": id_for("case")}], end={"status": "completed"})

    large = {"number": 0, "status": "completed", "outputs": LARGE_TEXT}
    updates = _start(shop.editor, "failed", experiment="bulk", data="file:cases.jsonl")
    shop.editor.post(updates, lines=[large], end={"status": "failed", "error": "Aggregation raised."})


def _evaluate_with_mlflow(shop):
    editor, runs = shop.editor, "/api/2.0/mlflow/runs"
    experiment = editor.post("experiments", name="billing-bot")["experiment_id"]
    created = editor.post(f"{runs}/create", experiment_id=experiment, user_id="notebook", run_name="mlflow")
    run_id = created["run"]["info"]["run_id"]
    dataset = editor.get("datasets/find?name=from_mlflow")
    source = json.dumps({"dataset_id": dataset["dataset_id"]})
    used = {"digest": dataset["digest"], "source_type": "mlflow_evaluation_dataset", "source": source}
    editor.post(f"{runs}/log-inputs", run_id=run_id, datasets=[{"dataset": used}])
    editor.post("/api/2.0/mlflow/traces/link-to-run", run_id=run_id, trace_ids=[f"tr-{id_for('annotated')}"])
    metrics, parameters = [{"key": "first/mean", "value": 2}], [{"key": "temperature", "value": "0"}]
    editor.post(f"{runs}/log-batch", run_id=run_id, metrics=metrics, params=parameters)
    editor.post(f"{runs}/update", run_id=run_id, status="FINISHED")


def leave_unfinished(shop):
    """One run has no lease and so runs for ever. The other's lease has passed before anything is recorded."""
    line = {"number": 0, "status": "completed", "inputs": {"question": "hours"}, "scores": {"exact": 1}}
    for name, lease in {"running": None, "abandoned": 0.5}.items():
        updates = _start(shop.editor, name, experiment="billing-bot", data="memory", lease_seconds=lease)
        shop.editor.post(updates, lines=[line])
