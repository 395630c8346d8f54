"""Things that only the owner may see, and for each route a request that names them."""

import json
from types import SimpleNamespace
from urllib.parse import urlencode

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

import evalog
from tests.authoring.flow_api import answering
from tests.support.processes import unique
from tests.support.spans import PROTOBUF, body_of, chat_trace, send

# In the name or the content of each of them.
MARK = "hush"


def make_secrets(owner, insider):
    name = unique(MARK)
    it = SimpleNamespace(
        name=name, insider=insider, experiment_id=evalog.create_experiment(name).experiment_id
    )
    it.dataset = evalog.create_dataset(f"{name}.x.golden", experiment=name)
    it.dataset.merge_records([{"inputs": {"q": MARK}}], message=MARK)
    it.record_id = next(iter(it.dataset)).dataset_record_id
    owner.api("POST", f"/datasets/{it.dataset.dataset_id}/commits", {"commit_id": "c"})
    [it.trace_id] = send(owner, name, chat_trace(MARK, model=MARK, root={MARK: MARK}))
    feedback = {"kind": "feedback", "name": MARK, "value": 1, "assessment_id": "a"}
    owner.api("POST", f"/traces/{it.trace_id}/assessments", feedback)
    it.flow_id = owner.api("POST", "/flows", {"name": name, "content": answering(f"return {MARK!r}")})[
        "flow_id"
    ]
    it.digest = owner.api("GET", f"/flows/{it.flow_id}")["versions"][0]["digest"]
    use = {"dataset_id": it.dataset.dataset_id, "version": 1}
    it.run_id = owner.api("POST", "/runs", {"name": name, "dataset": use})["run_id"]
    line = {"number": 0, "status": "completed", "inputs": {"q": MARK}, "scores": {MARK: 1}}
    owner.api("POST", f"/runs/{it.run_id}/updates", {"lines": [line]})
    it.rule_id = evalog.create_capture_rule(name, it.dataset, experiment=name, paused=True).rule_id
    scoring = {"experiment": name, "sample_rate": 0, "column_mapping": {"ground_truth": MARK}}
    it.scoring_id = evalog.create_scoring_rule(name, "gallery/f1_score", **scoring).rule_id
    it.alert_id = evalog.create_alert(name, "traces", ">", 99, experiment=name).alert_id
    it.panel_id = evalog.add_panel(name, MARK, "errors").panel_id
    evalog.create_connection(name, api_key=MARK)
    owner.api("POST", "/dropped-spans", {"report_id": name, "experiment": name, "count": 1})
    insider.grant(f"read experiment {name}")
    return it


def state_of(owner, it):
    """All that a request could have changed."""
    paths = [
        f"/datasets/{it.dataset.dataset_id}/log",
        f"/runs/{it.run_id}",
        f"/dashboard/panels?experiment={it.name}",
    ]
    paths += ["/datasets", "/experiments", "/runs", "/rules", "/scoring-rules", "/flows", "/connections"]
    paths += [
        "/dropped-spans",
        "/prices",
        "/retention",
        "/access/audit",
        f"/traces/count?experiment={it.name}",
    ]
    owner.wait_for_processors()
    state = {path: owner.api("GET", path) for path in paths}
    state["alerts"] = [(each["name"], each["revision"]) for each in owner.api("GET", "/alerts")]
    trace = owner.request("GET", f"/api/3.0/mlflow/traces/get?trace_id={it.trace_id}").json()
    return state | {"trace": trace}


def _log_body(trace_id):
    request = ExportLogsServiceRequest()
    record = request.resource_logs.add().scope_logs.add().log_records.add()
    record.trace_id, record.event_name = bytes.fromhex(trace_id), "gen_ai.user.message"
    return request.SerializeToString()


def _bodies(it):
    """By the end of the route's path. A route that is not here gets an empty object."""
    name, new = it.name, f"{it.name}.x.{unique('new')}"
    grant = {"principal": it.insider.name, "right": "read", "experiment": name}
    assessment = {"assessment": {"assessment_name": "x", "feedback": {"value": 2}}}
    score = {"id": "s", "traceId": it.trace_id, "name": "x", "value": 1}
    in_run, metric = {"run_id": it.run_id}, {"key": "k", "value": 1}
    return {
        "/access/grants": grant | {"right": "write"},
        "/access/grants/remove": grant,
        "/v1/datasets": {"name": new},
        "/v1/datasets/{dataset_id}": {"description": "x"},
        "/parts": {"edits": [{"inputs": {"q": "x"}}]},
        "/commits": {"edits": [{"inputs": {"q": "x"}}]},
        "/{dataset_id}/traces": {"traces": [{"trace_id": it.trace_id}]},
        "/traces/preview": {"traces": [{"trace_id": it.trace_id}]},
        "/restore": {"version": 1},
        "/splits": {"shares": {"test": 1}},
        "/labels": {"label": "x", "version": 1},
        "/json-schemas": {"json_schemas": {"inputs": {"type": "object"}}},
        "/import": b'{"inputs": {"q": "y"}}',
        **dict.fromkeys(("/import/edits", "/import/edits/preview"), b'{}\n{"inputs": {"q": "w"}}'),
        "/import/cancel": {"commit_id": new},
        "/files/preview": b'{"inputs": {"q": "y"}}',
        "/v1/traces/get": {"trace_ids": [it.trace_id]},
        "/v1/traces/delete": {"trace_ids": [it.trace_id]},
        "/v1/traces/{trace_id}/assessments": {"kind": "feedback", "name": "x", "value": 1},
        "/assessments/remove": {"assessment_id": "a"},
        "/v1/rules": {"name": new, "dataset": it.dataset.name, "settings": {"paused": True}},
        "/rules/preview": {"settings": {"experiment": name}},
        "/v1/runs": {"name": "x", "experiment": name},
        "/updates": {"report": {"tags": {"k": "v"}}},
        "/v1/experiments": {"name": new},
        "/dropped-spans": {"report_id": "r", "experiment": name, "count": 1},
        "/panels": {"experiment": name, "settings": {"title": "x", "metric": "errors"}},
        "/alerts": {"name": new, "settings": {"metric": "errors", "threshold": 9, "experiment": name}},
        "/scoring-rules": {"name": new, "settings": {"flow": "gallery/f1_score", "experiment": name}},
        "/scoring-rules/{rule_id}": {"paused": True},
        "/flows": {"name": new, "source": it.flow_id},
        "/flows/{flow_id}": {"shared": True},
        "/flows/{flow_id}/versions": {"base_version": 1, "content": answering()},
        "/batches": {"flow": {"flow_id": it.flow_id, "dataset": it.dataset.name}},
        "/v1/traces": body_of(chat_trace("x")),
        "/v1/logs": _log_body(it.trace_id),
        "/v1/metrics": b"",
        "/public/scores": score,
        "/public/ingestion": {"batch": [{"id": "e", "type": "score-create", "body": score}]},
        "/experiments/create": {"name": unique(name)},
        "/datasets/create": {"name": unique(new)},
        "/datasets/{dataset_id}/tags": {"tags": '{"k": "v"}', "key": "k"},
        "-experiments": {"experiment_ids": [it.experiment_id]},
        "/records": {"records": '[{"inputs": {"q": "z"}}]', "dataset_record_ids": [it.record_id]},
        "/mlflow/traces": {"trace": {"trace_info": {"trace_id": it.trace_id, "tags": {"k": "v"}}}},
        "/traces/search": {"locations": [{"mlflow_experiment": {"experiment_id": it.experiment_id}}]},
        "/traces/{trace_id}/tags": {"key": "k", "value": "v"},
        "/link-to-run": in_run | {"trace_ids": [it.trace_id]},
        "/delete-traces": {"experiment_id": it.experiment_id, "request_ids": [it.trace_id]},
        "/mlflow/traces/{trace_id}/assessments": assessment,
        "/assessments/{assessment_id}": {"assessment": {"rationale": "x"}},
        "/runs/create": {"experiment_id": it.experiment_id},
        **dict.fromkeys(("/set-tag", "/delete-tag", "/log-parameter"), in_run | {"key": "k"}),
        **dict.fromkeys(("/log-inputs", "/runs/update"), in_run),
        "/log-metric": in_run | metric,
        "/log-batch": in_run | {"metrics": [metric]},
    }


def request_for(method, route, it):
    """The path, and the other arguments of the request."""
    values = {
        **{
            key: getattr(it, key)
            for key in ("trace_id", "run_id", "flow_id", "alert_id", "panel_id", "digest")
        },
        **{key: getattr(it, key) for key in ("record_id", "experiment_id")},
        **dict.fromkeys(("baseline", "candidate"), it.run_id),
        **dict.fromkeys(("key", "path", "rest", "erasure_id"), "x"),
        "dataset_id": it.dataset.dataset_id,
        "rule_id": it.scoring_id if "scoring" in route else it.rule_id,
        "token_id": it.insider.token_id,
        "assessment_id": "a",
        "name": it.name,
        "experiment_name": it.name,
        "trace_ids": it.trace_id,
        "commit_id": "c",
        "metric": "traces",
        "old": "0",
        "number": "1",
    }
    # A listing is asked for everything, so that it has to leave the secrets out by itself.
    if "/dashboard" in route or route.endswith("/trace-fields"):
        values["experiment"] = it.name
    if route.endswith("/slices"):
        values["by"] = "tags.topic"
    if route.endswith("/references"):
        values |= {"dataset": it.dataset.name, "run": it.run_id}
    if route.endswith(("/import", "/files/preview")):
        values |= {"name": "rows.jsonl", "commit_id": unique("import")}
    if route.endswith(("/datasets/find", "/v1/datasets")):
        values["name"] = it.dataset.name
    target = f"{route.format(**values)}?{urlencode(values)}"
    if method in ("GET", "HEAD"):
        return target, {}
    body = next((body for end, body in _bodies(it).items() if route.endswith(end)), {})
    if not isinstance(body, bytes):
        return target, {"body": json.dumps(body), "headers": {"Content-Type": "application/json"}}
    return target, {"body": body, "headers": PROTOBUF | {"x-evalog-experiment": it.name}}
