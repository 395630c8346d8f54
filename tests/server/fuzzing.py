"""A server with one of everything, and generated requests made to reach the code behind its checks."""

import base64
import json

import evalog
from evalog.sdk.client import current_client
from tests.authoring.flow_api import FlowApi, add_questions, answering
from tests.support.spans import chat_trace, send

# Edges that a generator seldom hits.
AWKWARD = [
    *(-1, 1 << 16, 1 << 31, 1 << 32, (1 << 63) - 1, 1 << 63, 1 << 64, 10**400, 1e308, 5e-324),
    *(
        "",
        "\0",
        "'\\",
        "{a:b}",
        "%",
        "²",
        "x" * 5000,
        "9" * 5000,
        "nan",
        "inf",
        "1e999",
        "99999999999999d",
        "0s",
    ),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "1969-12-31", "null", "[1]", '{"a":[]}'),
    *(None, True, [], {}, [[]], {"": None}, {"a": 1 << 70}),
]


def populate(server):
    """Returns values that work for each field, by its name or by "OPERATION.FIELD"."""
    traces = send(server, "real", chat_trace("a", root={"user.id": "u"}), chat_trace("b", error=True))
    feedback = evalog.log_feedback(traces[0], name="good", value=True)
    dataset = add_questions(evalog.create_dataset("main.real.real", experiment="real"))
    dataset.merge_records([{"inputs": {"question": "d"}, "tags": {"k": "v"}}])
    dataset.set_label("prod", 1)
    spare = evalog.create_dataset("real")

    @evalog.scorer
    def length(outputs):
        return len(outputs)

    runs = [evalog.evaluate(data=dataset, predict_fn=lambda question: "A", scorers=[length]) for _ in "ab"]
    api = FlowApi(server)
    run_ids = [api.post("/runs", name="real", experiment="real")["run_id"], *(run.id for run in runs)]
    evalog.create_capture_rule("real", dataset="real", filter="status = 'error'")
    # This flow calls no model, so the connections that get generated are never used.
    mapping = {"answer": "${trace.answer}", "ground_truth": "${trace.question}"}
    evalog.create_scoring_rule("real", flow="gallery/f1_score", column_mapping=mapping)
    evalog.create_connection("real", api_key="unused", base_url=server.url)
    evalog.create_alert("real", "error_rate", ">", 0.9)
    panel = evalog.add_panel("real", "real", "latency_ms")
    server.wait_for_processors()

    def ids(path, field):
        return [each[field] for each in current_client().get(path, list)]

    experiment_ids = ids("/experiments", "experiment_id")
    scoring = ("pause_scoring_rule", "delete_scoring_rule", "count_scoring_outcomes")
    return {
        "dataset_id": [dataset.dataset_id, spare.dataset_id],
        "dataset": ["main.real.real", "real"],
        **{key: ["real"] for key in ("name", "experiment", "experiment_name")},
        "experiment_id": experiment_ids,
        "experiment_ids": [experiment_ids],
        "record_id": [record.dataset_record_id for record in dataset.records()],
        "trace_id": traces,
        "trace_ids": [traces[1:]],
        "assessment_id": [feedback.assessment_id],
        "rule_id": ids("/rules", "rule_id"),
        **{f"{operation}.rule_id": ids("/scoring-rules", "rule_id") for operation in scoring},
        "alert_id": ids("/alerts", "alert_id"),
        "token_id": [api.post("/access/tokens", principal="real")["info"]["token_id"]],
        "panel_id": [panel.panel_id],
        "flow_id": [api.create("real", content=answering())],
        "digest": ids("/scoring-rules", "flow_digest"),
        **dict.fromkeys(("run_id", "run", "base", "baseline", "candidate", "base_run_id"), run_ids),
        **{key: [0, 1, 2] for key in ("version", "old", "new", "base_version")},
        **{key: [None] for key in ("page", "expected_version", "as_of", "until", "sort")},
        **{key: [""] for key in ("page_token", "filter_string")},
        "since": ["1h", "30d"],
        "every": ["1m", "1h"],
        "metric": ["latency_ms", "feedback.good", "users"],
        "aggregate": [None, "p95", "count"],
        "group_by": [None, "model", "attributes.tier"],
        "filter": [None, "status = 'error'", "tags.k = 'v'"],
        "preview_file.name": ["a.csv", "a.jsonl", "a.xlsx", "a.parquet"],
        "import_file.name": ["a.json"],
    }


def valid_body(operation, name, trace_id):
    """For the operations whose generated bodies are hardly ever accepted."""
    record = {"inputs": {"q": name}, "expectations": {"a": 1}}
    line = {"number": 0, "status": "completed", "scores": {"s": 1}}
    assessment = {"assessment_name": name, "feedback": {"value": 1}, "metadata": {"k": "v"}, "span_id": None}
    trace_info = {"trace_id": trace_id, "tags": {"k": "v"}, "assessments": [assessment]}
    return {
        "create_token": {"principal": name, "expires_in": "1d"},
        **{
            f"{verb}_grant": {"principal": "real", "right": "read", "namespace": "*"}
            for verb in ("add", "remove")
        },
        "set_price": {"model": name, "price": {"input": 1, "output": 2}},
        "mlflow_traces_start_trace": {"trace": {"trace_info": trace_info}},
        "mlflow_traces_log_assessment": {"assessment": assessment},
        "mlflow_experiments_create_experiment": {"name": name},
        "mlflow_datasets_create_dataset": {"name": name},
        "mlflow_datasets_set_tags": {"tags": json.dumps({"k": "v"})},
        "create_dataset": {"name": name},
        "commit_edits": {"edits": [record]},
        "upload_parts": {"edits": [record]},
        "restore_version": {"version": 0},
        "move_label": {"label": name, "version": 0},
        "import_file": [record],
        "assess_trace": {"kind": "feedback", "name": name, "value": 1},
        "save_rule": {"name": name, "dataset": "real", "settings": {}},
        "preview_rule": {"settings": {}},
        "start_run": {"name": name},
        "update_run": {"lines": [line], "report": {}},
        "create_connection": {"name": name, "type": "custom"},
        "seal_connection": {"name": "real", "public_key": base64.b64encode(b"k" * 32).decode()},
        "save_panel": {"experiment": "real", "settings": {"title": name, "metric": "latency_ms"}},
        "save_alert": {"name": name, "settings": {"metric": "traces", "threshold": 0}},
        "create_flow": {"name": name, "content": answering()},
        "save_flow": {"base_version": 1, "content": answering()},
        "outline_flow": answering(),
        "preview_erasure": {"user_id": "u"},
        "mlflow_datasets_merge_records": {"records": json.dumps([record])},
    }.get(operation)


def blended(valid, generated, random):
    """The valid value with a few parts of the generated one."""
    if isinstance(valid, dict) and isinstance(generated, dict):
        return valid | {
            key: blended(valid[key], each, random) if key in valid else each
            for key, each in generated.items()
            if key in valid or random.random() < 0.3
        }
    if isinstance(valid, list) and isinstance(generated, list) and generated:
        return [blended(valid[0], each, random) for each in generated]
    return generated if random.random() < 0.2 else valid


def made_real(value, operation, real, random):
    """With most known fields replaced, so that the request gets past the look-ups."""
    if isinstance(value, list):
        return [made_real(each, operation, real, random) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: random.choice(known)
        if (known := real.get(f"{operation}.{key}") or real.get(key)) and random.random() < 0.8
        else made_real(each, operation, real, random)
        for key, each in value.items()
    }


def spoiled(value, random):
    """With one of its leaves made awkward."""
    if isinstance(value, dict) and value:
        key = random.choice(list(value))
        return value | {key: spoiled(value[key], random)}
    if isinstance(value, list) and value:
        return [spoiled(value[0], random), *value[1:]]
    return random.choice(AWKWARD)
