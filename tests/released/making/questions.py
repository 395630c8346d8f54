"""The questions whose answers are recorded. None depends on the clock."""

from datetime import timedelta

from tests.released.client import id_for
from tests.released.making.datasets import GOLDEN
from tests.released.making.traces import BAD_ANSWERS, FAILURES, SHOWN
from tests.released.making.workshop import FIRST_DAY

MLFLOW_2, MLFLOW_3 = "/api/2.0/mlflow", "/api/3.0/mlflow"


def _range(first_hour, last_hour):
    """The hours count from noon of the first day."""
    since, until = (FIRST_DAY + timedelta(hours=each) for each in (first_hour, last_hour))
    return {"since": since.isoformat(), "until": until.isoformat()}


ALL_DAYS, BUSY_HOUR = _range(-12, 84), _range(47.5, 48.5)


def get(path, /, **query):
    question = {"path": path if path.startswith("/") else f"/api/v1/{path}"}
    return question | {"query": query} if query else question


def paged(path, /, **query):
    return get(path, **query) | {"paged": True}


def post(path, /, **body):
    return get(path) | {"method": "POST", "body": body}


def refused(question):
    """Any other question must succeed, so that a mistyped one is not recorded as a refusal."""
    return question | {"refused": True}


def by(caller, question):
    return question | {"caller": caller}


def about_datasets(shop):
    yield from (get("datasets"), get("datasets", deleted="true"), get("datasets", tag="stage=live"))
    yield from (get("datasets", experiment="support-bot"), get("namespaces"))
    for dataset in shop.owner.get("datasets") + shop.owner.get("datasets?deleted=true"):
        path = f"datasets/{dataset['dataset_id']}"
        yield from (paged(f"{path}/records"), paged(f"{path}/log"), post(f"{path}/verify"))
    path = f"datasets/{shop.dataset_id(GOLDEN)}"
    versions = shop.owner.get(f"{path}/versions")
    yield from (
        get(f"{path}/versions"),
        get(f"{path}/schema"),
        post(f"{path}/verify", expect=versions[1]["chain"]),
    )
    yield from (paged(f"{path}/records", version=each["number"]) for each in versions[:-1])
    yield get("datasets/find", name=f"{GOLDEN}@prod")
    yield get("datasets/find", name=GOLDEN, as_of=versions[2]["time"])
    yield refused(get("datasets/find", name=f"{GOLDEN}@trial"))
    yield paged(f"{path}/records", sort="inputs.question", limit=2)
    yield paged(f"{path}/records", filter="tags.team = 'cx'")
    yield get(f"{path}/records/count", search="größe")
    yield from (paged(f"{path}/diff", old=old, new=new) for old, new in [(1, 3), (5, 2), (4, len(versions))])
    for record_id in ("shipping", "refund", "personal"):
        yield get(f"{path}/record-history", record_id=record_id)
        yield get(f"{path}/blame", record_id=record_id, version=5)
    yield from (
        get(f"{path}/commits", commit_id="nothing"),
        refused(get(f"{path}/commits", commit_id="late")),
    )
    yield from (get(f"{path}/export", format=each, version=5) for each in ("jsonl", "json", "csv"))
    path = f"datasets/{shop.dataset_id(FAILURES)}"
    yield paged(f"{path}/diff", old=0)
    for record in shop.owner.get(f"{path}/records")["records"]:
        yield get(f"{path}/blame", record_id=record["dataset_record_id"])
    yield paged(f"datasets/{shop.dataset_id('main.bulk.large')}/records", version=2, limit=4)
    yield paged(f"datasets/d-{id_for('erased')}/records", version=1)


def about_traces(shop):
    yield from (paged("traces", limit=10), paged("traces", experiment="support-bot", **BUSY_HOUR))
    gone = ("expired", "straddling", "deleted", "erased by id", "erased by user")
    for name in SHOWN:
        question = get(f"traces/{id_for(name)}")
        yield refused(question) if name in gone else question
    yield get(f"traces/{id_for('rich')}/view")
    yield paged("traces", filter="run_id IS NOT NULL")
    for test in (
        "feedback.thumbs_up = false AND latency_ms > 500",
        "tone >= 4",
        "attributes.app.tier = 'free' AND span.name = 'search'",
        "text CONTAINS 'order 3'",
        "expectations.expected_response IS NOT NULL",
    ):
        yield get("traces/count", filter=test)
    yield get("metrics/names")
    for metric in ("traces", "error_rate", "cost", "feedback.stars", "scores.tone", "runs.exact", "users"):
        yield get("metrics", metric=metric, every="1d", **ALL_DAYS)
    yield get("metrics", metric="latency_ms", aggregate="p95", every="1h", group_by="model", **ALL_DAYS)
    yield get("metrics", metric="tokens", aggregate="sum", group_by="experiment", **ALL_DAYS)
    yield get("metrics", metric="latency_ms", every="5m", filter="user_id = 'customer-1'", **BUSY_HOUR)
    yield get("dashboard", experiment="support-bot", **ALL_DAYS)
    yield get("dashboard", experiment="support-bot", filter="latency_ms > 900", group_by="model", **BUSY_HOUR)
    yield get("dashboard/panels", experiment="support-bot")


def about_rules_and_alerts(shop):
    yield from (get("rules"), get("rules/counts"), get("scoring-rules"), get("alerts"))
    yield post("rules/preview", settings=BAD_ANSWERS, since=ALL_DAYS["since"])
    for rule in shop.owner.get("scoring-rules"):
        yield from (
            get(f"scoring-rules/{rule['rule_id']}/counts"),
            get(f"flow-snapshots/{rule['flow_digest']}"),
        )
    yield from (get(f"alerts/{alert['alert_id']}/history") for alert in shop.owner.get("alerts"))


def about_runs(shop):
    # The error of a run whose lease has passed is not stored, and may be reworded. MLflow shows only its status.
    others = "name != 'abandoned'"
    yield from (
        paged("runs", filter=others, limit=5),
        paged("runs", dataset=GOLDEN, version=2),
        paged("runs", tag="commit=main"),
    )
    yield paged("runs", filter=f"status = 'failed' AND {others}")
    runs = {run["name"]: run for run in shop.owner.get("runs")["runs"]}
    for run in runs.values():
        path = f"runs/{run['run_id']}"
        yield from (paged(f"{path}/lines", evaluation="all"), get(f"{path}/statistics"))
    main, branch = runs["main"]["run_id"], runs["branch"]["run_id"]
    yield paged(f"runs/{main}/lines", filter="length > 5", sort="length", limit=2)
    yield get(f"runs/{main}/lines/count", filter="exact = 1")
    yield get("runs/compare", baseline=main, candidate=branch)
    yield post(f"runs/{main}/gate", min={"length": 1}, max_failed=9, scores=["length"])
    yield get(f"runs/{id_for('resumed')}/export", format="csv", evaluation="all")
    yield get(f"flow-snapshots/{runs['resumed']['flow']['digest']}")
    yield get(f"traces/{shop.owner.get(f'runs/{main}/lines')['lines'][0]['trace_id']}")
    yield from (
        get(f"{MLFLOW_2}/runs/get", run_id=runs[name]["run_id"])
        for name in ("mlflow", "resumed", "abandoned")
    )


def about_flows(shared, private, deleted):
    yield from (by("analyst", get(f"flows/{shared}")), get(f"flows/{shared}", version=1))
    yield from (by("ci", get(f"flows/{private}")), refused(get(f"flows/{private}")))
    yield refused(get(f"flows/{deleted}"))


def about_settings_and_access():
    yield from map(get, ("experiments", "retention", "connections", "erasures"))
    # The other prices are those that the release ships with.
    yield get("prices") | {"kept_keys": ["house-model"]}
    yield from map(get, ("access/tokens", "access/grants", "access/audit"))
    yield from (by(caller, get("access/identity")) for caller in ("analyst", "ci", "app"))
    yield from (refused(by(caller, get("access/identity"))) for caller in ("expired", "revoked"))
    yield from (by("analyst", get(path)) for path in ("datasets", "traces/count", "rules"))
    yield refused(by("analyst", get(f"traces/{id_for('annotated')}")))
    yield refused(by("app", get("datasets")))


def through_mlflow(shop):
    yield from (post(f"{MLFLOW_2}/experiments/search"), post(f"{MLFLOW_3}/datasets/search"))
    for dataset in (shop.dataset_id("from_mlflow"), f"{shop.dataset_id(GOLDEN)}@2"):
        yield from (get(f"{MLFLOW_3}/datasets/{dataset}"), get(f"{MLFLOW_3}/datasets/{dataset}/records"))
    yield from (
        get(f"{MLFLOW_3}/traces/get", trace_id=f"tr-{id_for(each)}") for each in ("annotated", "rich")
    )
    locations = [
        {"mlflow_experiment": {"experiment_id": each["experiment_id"]}}
        for each in shop.owner.get("experiments")
    ]
    run_id = shop.owner.get("runs/find?name=mlflow")["run_id"]
    for test in ("tags.topic = 'tax'", f"run_id = '{run_id}'"):
        yield post(f"{MLFLOW_3}/traces/search", locations=locations, filter=test)


def repeated_writes(shop, saved_alert):
    """A client may repeat a write across an upgrade. It then gets the first outcome, and changes nothing."""
    path = f"datasets/{shop.dataset_id(GOLDEN)}/commits"
    repeat = {"commit_id": "nothing", "edits": [{"op": "discard", "dataset_record_id": "unknown"}]}
    yield from (post(path, **repeat), refused(post(path, **repeat, message="Another request")))
    # The server knows this for a repeat only if it can still decrypt the alert's webhook.
    yield post("alerts", **saved_alert)
