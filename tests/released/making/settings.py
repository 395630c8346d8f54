"""Tokens, grants, prices, connections, saved flows, panels and alerts."""

from tests.released.client import id_for
from tests.released.making.workshop import LARGE_TEXT
from tests.support.processes import eventually

ANSWER_FLOW = {
    "flow.dag.yaml": """\
description: Answers a question loudly.
inputs:
  question: {type: string, description: What the customer asked.}
outputs:
  answer: {type: string, reference: "${reply.output}"}
nodes:
- name: reply
  type: python
  source: {type: code, path: reply.py}
  inputs: {question: "${inputs.question}"}
""",
    "reply.py": "from evalog import tool\n\n\n@tool\ndef reply(question: str):\n    return question.upper()\n",
}
SLOW_ANSWERS = {
    "metric": "latency_ms",
    "aggregate": "p95",
    "operator": ">=",
    "threshold": 1500.5,
    "window": "15m",
    "filter": "model = 'house-model'",
    "experiment": "support-bot",
    "recover_after": "1s",
}


def give_access(shop):
    owner = shop.owner
    for caller, request in {
        "analyst": {"description": "Reads and edits the support data", "expires_in": "36500d"},
        "ci": {"kind": "service"},
        "app": {"kind": "ingest", "experiments": ["support-bot", "billing-bot"]},
        "outsider": {"kind": "ingest", "experiments": ["billing-bot"]},
        "expired": {"expires_in": "1h"},
        "revoked": {},
    }.items():
        issued = owner.post("access/tokens", principal=caller, **request)
        shop.tokens[caller] = issued["token"]
        if caller == "revoked":
            owner.delete(f"access/tokens/{issued['info']['token_id']}")
    owner.post("access/grants", principal="analyst", right="create", namespace="main.support")
    owner.post("access/grants", principal="analyst", right="write", experiment="support-bot")
    owner.post("access/grants", principal="analyst", right="configure")
    owner.post("access/grants/remove", principal="analyst", right="configure")
    owner.post("access/grants", principal="ci", right="manage", namespace="main.*")
    owner.post("access/grants", principal="ci", right="write", experiment="*")
    shop.command("grant", "add", "ci", "run_code")
    owner.post("experiments", name="support-bot")
    shop.editor.post("/api/2.0/mlflow/experiments/create", name="billing-bot")


def set_prices(shop):
    shop.command("price", "set", "house-model", "1.25", "5.5")
    shop.owner.post("prices", model="retired-model", price={"input": 3, "output": 4})
    shop.owner.post("prices", model="retired-model", price=None)


def save_connections(shop, service):
    owner = shop.owner
    configs = {"base_url": f"{service.url}/v1", "organization": "support", "model": "small-judge"}
    owner.post("connections", name="judge", type="open_ai", configs=configs, secrets={"api_key": "first-key"})
    update = {"configs": {"embedding_model": "small-embedder"}, "secrets": {"api_key": "judge-key"}}
    owner.send("PATCH", "connections", {"name": "judge", **update})
    configs = {"région": "nord", "limits": {"retries": 3, "share": 0.5}, "notes": LARGE_TEXT}
    owner.post("connections", name="search", type="custom", configs=configs, secrets={"phrase": "sesame"})
    owner.post("connections", name="retired", type="open_ai", secrets={"api_key": "old-key"})
    owner.delete("connections?name=retired")


def save_flows(shop):
    """Returns the ids of the flows, since a deleted one is in no list."""
    owner, ci = shop.owner, shop.client("ci")
    shared = owner.post("flows", name="answer", content={"text": ANSWER_FLOW})["flow_id"]
    content = {"text": ANSWER_FLOW | {"notes.txt": "Café ☕\n"}, "binary": {"weights.bin": "/wD+AQ=="}}
    owner.post(f"flows/{shared}/versions", base_version=1, content=content, message="Add notes")
    owner.send("PATCH", f"flows/{shared}", {"shared": True})
    private = ci.post("flows", name="overlap", source="gallery-f1_score")["flow_id"]
    deleted = owner.post("flows", name="draft")["flow_id"]
    owner.delete(f"flows/{deleted}")
    return [shared, private, deleted]


def save_panels(shop):
    def save(name, **settings):
        panel = {"experiment": "support-bot", "panel_id": f"p-{id_for(name)}", "settings": settings}
        shop.client("analyst").post("dashboard/panels", **panel)

    save("slow", title="Slow", metric="latency_ms")
    narrowed = {"aggregate": "p99", "filter": "status = 'ok'", "group_by": "model", "chart": "bar"}
    save("slow", title="Slowest answers", metric="latency_ms", **narrowed)
    save("plain", title="Failures", metric="errors")
    save("deleted", title="Spending", metric="cost")
    shop.owner.delete(f"dashboard/panels/p-{id_for('deleted')}")


def raise_alerts(shop, service):
    """Leaves alerts that no later day can change: with no traces, a latency has no value to judge.

    Returns the last request that saved the alert with a webhook.
    """

    def save(name, revision, settings, **more):
        request = {"name": name, "alert_id": f"al-{id_for(name)}", "revision": revision, **more}
        shop.owner.post("alerts", **request, settings=settings)
        return request | {"settings": settings}

    def await_history(name, *expected):
        def history():
            changes = shop.owner.get(f"alerts/al-{id_for(name)}/history")
            return tuple((each["state"], each["delivery"]) for each in changes)

        eventually(lambda: history() == expected)

    webhook = f"{service.url}/alerts"
    service.statuses.append(500)
    save("slow answers", 0, SLOW_ANSWERS, webhook=webhook)
    await_history("slow answers", ("firing", "delivered"))
    relaxed = SLOW_ANSWERS | {"threshold": 9000.5}
    save("slow answers", 1, relaxed)
    await_history("slow answers", ("recovered", "delivered"), ("firing", "delivered"))
    save("any latency", 0, {"metric": "latency_ms", "threshold": 1})
    await_history("any latency", ("firing", "none"))
    save("retired", 0, {"metric": "errors", "threshold": 1000})
    shop.owner.delete(f"alerts/al-{id_for('retired')}")
    return save("slow answers", 2, relaxed | {"paused": True}, webhook=webhook)
