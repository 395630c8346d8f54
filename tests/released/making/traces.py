"""Traces with everything that can be added to one, and the rules that act on them."""

import base64

from tests.released.answers import ERASED
from tests.released.client import attributes, chat, id_for, span
from tests.released.installation import stored_events
from tests.released.making.workshop import LARGE_TEXT
from tests.support.processes import eventually

FAILURES = "main.support.failures"
BAD_ANSWERS = {
    "filter": "feedback.thumbs_up = false",
    "experiment": "support-bot",
    "sample_rate": 0.75,
    "mapping": {
        "inputs": {"question": "${trace.question}"},
        "expectations": {"guidelines": "Be polite."},
        "tags": {"model": "${span.model}"},
        "span": "generate",
    },
    "max_per_day": 500,
    "max_total": 5,
    "redact": False,
    "redact_patterns": [r"MEMBER-\d{6}"],
}
JUDGE_FLOW = {
    "flow.dag.yaml": """\
inputs:
  reply: {type: string}
  audience: {type: string, default: customers}
outputs:
  tone: {type: double, reference: "${verdict.output}", direction: higher}
nodes:
- name: judge
  use_variants: true
- name: verdict
  type: python
  source: {type: code, path: verdict.py}
  inputs: {text: "${judge.output}"}
node_variants:
  judge:
    default_variant_id: mild
    variants:
      mild:
        node: &judge
          type: llm
          source: {type: code, path: judge.jinja2}
          inputs: {reply: "${inputs.reply}", manner: mildly}
          connection: openai
          api: chat
      strict:
        node:
          <<: *judge
          inputs: {reply: "${inputs.reply}", manner: strictly}
""",
    "judge.jinja2": "user:\nRate the tone {{manner}}: {{reply}}\n",
    "verdict.py": "from evalog import tool\n\n\n@tool\ndef verdict(text: str):\n    return float(text[-1])\n",
}
# The traces whose whole content is recorded.
SHOWN = ("expired", "expired and captured", "straddling", "rich", "annotated", "large", "failed", "deleted")
SHOWN += ("erased by id", "erased by user", "question 0", "newest")


def _assess(client, trace, kind, name, value, **more):
    client.post(f"traces/{id_for(trace)}/assessments", kind=kind, name=name, value=value, **more)


def _await_count(shop, rules, name, count, number):
    path = f"{rules}/{shop.owner.get(f'{rules}/find?name={name}')['rule_id']}/counts"
    eventually(lambda: shop.owner.get(path)[count] >= number, 60)


def send_expiring(shop):
    """These expire later, and leave only their sealed rollups and one captured record."""
    app, now = shop.client("app"), shop.now()
    shop.client("analyst").post("datasets", name=FAILURES, experiments=["support-bot"])
    shop.owner.post("rules", name="errors", dataset=FAILURES, settings={"filter": "status = 'error'"})
    failed = {"status": {"code": 2, "message": "The model timed out."}}
    app.export(
        "support-bot",
        *chat("expired", "Where is my order?", "On its way.", now - 4000, milliseconds=250),
        *chat("expired and captured", "Write to support@example.com", "Sorry.", now - 60, **failed),
        *chat("straddling", "Are you there?", "Yes.", now - 30),
    )
    _assess(app, "expired", "feedback", "thumbs_up", True)
    # Each cell of a rollup names its model, so this one makes the sealed day too large for one message.
    shop.editor.export("bulk", *chat("long model", "Hello", "Hello", now - 10, model=LARGE_TEXT[:250_000]))
    _await_count(shop, "rules", "errors", "captured", 1)


def create_rules(shop):
    owner, analyst = shop.owner, shop.client("analyst")
    analyst.post("datasets", name="main.support.disliked", experiments=["support-bot"])
    analyst.post("rules", name="bad-answers", dataset="main.support.disliked", settings=BAD_ANSWERS)
    unmappable = {"filter": "latency_ms > 1900", "mapping": {"inputs": {"q": "${trace.attributes.absent}"}}}
    shop.editor.post("rules", name="unmappable", dataset=FAILURES, settings=unmappable)
    retired = owner.post("rules", name="retired", dataset=FAILURES, settings={"paused": True})
    owner.delete(f"rules/{retired['rule_id']}")

    tone = {
        "flow": "tone",
        "variant": "${judge.strict}",
        "filter": "status = 'ok'",
        "experiment": "support-bot",
        "sample_rate": 0.9,
        "connection": "judge",
        "model": "large-judge",
        "column_mapping": {"reply": "${trace.answer}", "audience": "members"},
        "redact_patterns": [r"MEMBER-\d{6}"],
        "concurrency": 2,
        "timeout": 45.5,
    }
    files = {name: base64.b64encode(text.encode()).decode() for name, text in JUDGE_FLOW.items()}
    owner.post("scoring-rules", name="tone", settings=tone, flow_files={"files": files})
    gallery = {"flow": "gallery/groundedness", "experiment": "support-bot", "connection": "judge"}
    owner.post("scoring-rules", name="grounded", settings=gallery | {"sample_rate": 1})
    retired = owner.post("scoring-rules", name="retired", settings=gallery | {"sample_rate": 0})
    owner.delete(f"scoring-rules/{retired['rule_id']}")


def send_traffic(shop):
    app, now = shop.client("app"), shop.now()
    for number in range(12):
        name, model = f"question {number}", ("house-model", "gpt-4o-mini")[number % 2]
        about = {"milliseconds": 200 + 180 * number, "model": model, "user": f"customer-{number % 4}"}
        question = f"Is order {number % 10} late, MEMBER-123456?"
        app.export("support-bot", *chat(name, question, "It ships today.", now - 600 + 50 * number, **about))
        _assess(app, name, "feedback", "thumbs_up", number % 5 == 4)
        _assess(app, name, "feedback", "stars", number % 5 + 1)
    failed = {"status": {"code": 2, "message": "The search failed."}}
    app.export(
        "support-bot",
        *chat("failed", "Can I pay later?", "", now - 40, **failed),
        *chat("deleted", "Hello?", "Hello.", now - 35),
        *chat("erased by id", f"My {ERASED} card", "Sorry.", now - 30, **failed),
        *chat("erased by user", f"My {ERASED} name", "Sorry.", now - 25, user=f"{ERASED}-customer", **failed),
        span("straddling", "follow-up", now - 20, 10, {}),
    )
    _assess(app, "erased by id", "feedback", "comment", ERASED)
    shop.editor.export("bulk", span("large", "answer", now - 15, 90, {"document": LARGE_TEXT}))
    _send_rich(shop, now - 10)
    _annotate_with_mlflow(shop, now - 5)
    _await_count(shop, "rules", "errors", "captured", 4)
    _await_count(shop, "rules", "bad-answers", "capped", 1)
    _assess(shop.client("analyst"), "failed", "expectation", "expected_response", "Yes.", rationale="Policy")
    shop.owner.post("traces/delete", trace_ids=[id_for("deleted")])


def _send_rich(shop, start):
    app, trace_id, span_id = shop.client("app"), id_for("rich"), id_for("rich/answer", 16)
    time_ns = str(int(start) * 10**9)
    rare = {
        "kind": 2,
        "flags": 1,
        "traceState": "vendor=1",
        "events": [{"name": "cache miss", "timeUnixNano": time_ns, "attributes": attributes({"tries": 2})}],
        "links": [{"traceId": id_for("failed"), "spanId": id_for("failed/answer", 16)}],
    }
    app.export("support-bot", *chat("rich", "Größe? 🙂", "Medium.", start, milliseconds=1800, **rare))
    record = {"traceId": trace_id, "spanId": span_id, "timeUnixNano": time_ns, "eventName": "gen_ai.choice"}
    record |= {"body": {"stringValue": "Medium."}, "attributes": attributes({"index": 0})}
    app.post("/v1/logs", resourceLogs=[{"scopeLogs": [{"logRecords": [record]}]}])
    app.post("/api/public/scores", id="helpful", traceId=trace_id, name="helpful", value=0.5, comment="Terse")
    _assess(app, "rich", "feedback", "detail", {"words": ["short"]}, rationale="Why", span_id=span_id)
    # This sender may not add to the trace's experiment, so its feedback is stored and then left out.
    outsider = shop.client("outsider")
    outsider.post("/api/public/scores", id="refused", traceId=trace_id, name="refused", value=1)


def _annotate_with_mlflow(shop, start):
    editor, trace_id = shop.editor, f"tr-{id_for('annotated')}"
    editor.export("billing-bot", *chat("annotated", "Why this charge?", "It is the tax.", start))
    info = {"trace_id": trace_id, "client_request_id": "request-7", "trace_metadata": {"release": "2.1"}}
    info["tags"] = {"topic": "tax", "draft": "yes"}
    editor.post("/api/3.0/mlflow/traces", trace={"trace_info": info})
    editor.send("DELETE", f"/api/2.0/mlflow/traces/{trace_id}/tags", {"key": "draft"})
    path, judge = f"/api/3.0/mlflow/traces/{trace_id}/assessments", {"source_type": "LLM_JUDGE"}
    for name, details in {
        "first": {"feedback": {"value": 2}, "source": judge | {"source_id": "judge"}, "metadata": {"a": "b"}},
        "second": {"feedback": {"value": 3}, "overrides": "first", "rationale": "Too harsh"},
        "broken": {"feedback": {"error": {"error_code": "TIMEOUT", "error_message": "No reply"}}},
        "withdrawn": {"expectation": {"value": "It is the fee."}},
    }.items():
        editor.post(path, assessment={"assessment_id": name, "assessment_name": name, **details})
    editor.delete(f"{path}/withdrawn")


def settle_rules(shop):
    """Waits until both reactors have stored a cursor, and then pauses the rules that call a model."""

    def reactors_with_cursors():
        progress = [each.fields for each in stored_events(shop.data_dir) if each.type == "ReactorProgressed"]
        return {each["reactor"] for each in progress if each["cursor"]}

    eventually(lambda: reactors_with_cursors() >= {"capture", "scoring"}, 120)
    for rule in shop.owner.get("scoring-rules"):
        for paused in (True, False, True):
            shop.owner.send("PATCH", f"scoring-rules/{rule['rule_id']}", {"paused": paused})
    rule = shop.owner.get("rules/find?name=bad-answers")
    same = {key: rule[key] for key in ("name", "dataset", "rule_id", "revision")}
    shop.client("analyst").post("rules", **same, settings=BAD_ANSWERS | {"paused": True})


def expire_first_day(shop):
    """Lets the first day expire, and then keeps the other days for 49 years."""
    shop.client("app").export("support-bot", *chat("newest", "Is it raining?", "No.", shop.now() - 5))
    _assess(shop.client("analyst"), "question 0", "feedback", "stars", 5)
    by_hand = {
        "op": "trace",
        "source": {"trace": {"trace_id": id_for("rich")}},
        "redact_patterns": ["Medium"],
    }
    shop.client("analyst").post(f"datasets/{shop.dataset_id(FAILURES)}/commits", edits=[by_hand])
    shop.owner.send("PUT", "retention", {"days": 2})
    eventually(lambda: any(_is_deleted_by_retention(each) for each in stored_events(shop.data_dir)))
    # On Kafka, the first release cannot apply a retention that reaches back before 1970.
    shop.command("trace", "retention", "18000")


def _is_deleted_by_retention(event):
    return event.type == "TracesDeleted" and event.fields["actor"]["name"] == "retention"
