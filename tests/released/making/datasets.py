"""Datasets with every kind of commit, and erasures."""

import json

from tests.released.answers import ERASED
from tests.released.client import id_for
from tests.released.making.workshop import LARGE_TEXT
from tests.support.processes import eventually

GOLDEN = "main.support.golden"
FIRST_RECORDS = [
    {
        "dataset_record_id": "shipping",
        "inputs": {"question": "Do you ship abroad?"},
        "expectations": {"expected_response": "Yes.", "expected_facts": ["ships abroad"]},
        "outputs": {"answer": "We do."},
        "tags": {"team": "cx", "priority": 1},
        "source": {"human": {"user_name": "analyst"}},
    },
    {
        "dataset_record_id": "awkward",
        "inputs": {"question": 'Größe 日本語 🙂 "quoted"\n\ttabbed'},
        "expectations": {"expected_response": "no", "numbers": [1, 1.0, 2**63 - 1, 1e-7, None, True]},
        "source": {"document": {"doc_uri": "handbook/sizes", "content": "Sizes run small."}},
    },
    {"dataset_record_id": "refund", "inputs": {"question": "refund"}, "outputs": "Within 30 days."},
    {"dataset_record_id": "personal", "inputs": {"question": f"A {ERASED} address"}, "outputs": ERASED},
    {"inputs": {"question": "hours"}, "expectations": {"expected_response": "HOURS"}},
]


def _commit(client, dataset_id, *edits, status=200, **options):
    return client.send("POST", f"datasets/{dataset_id}/commits", {"edits": edits, **options}, status)


def edit_golden(shop):
    analyst, editor = shop.client("analyst"), shop.editor
    about = {"description": "Cases", "source": "handbook", "tags": {"stage": "draft", "old": "yes"}}
    golden = analyst.post("datasets", name=GOLDEN, experiments=["support-bot"], **about)["dataset_id"]
    path = f"datasets/{golden}"
    _commit(analyst, golden, *FIRST_RECORDS, message="Add the first cases")
    patch = {"op": "patch", "dataset_record_id": "shipping", "expectations": {"guidelines": "Be brief."}}
    _commit(editor, golden, patch | {"remove": ["tags.priority"]}, expected_version=1, message="Tidy")
    _commit(editor, golden, {"op": "delete", "dataset_record_id": "refund"}, base_version=2)
    # The first of these is rejected and the second changes nothing, but both stay in the log.
    _commit(
        editor, golden, {"inputs": {"question": "late"}}, expected_version=1, commit_id="late", status=409
    )
    _commit(editor, golden, {"op": "discard", "dataset_record_id": "unknown"}, commit_id="nothing")
    analyst.post(f"{path}/labels", label="prod", version=2, message="Release")
    analyst.post(f"{path}/labels", label="trial", version=3)
    analyst.post(f"{path}/labels", label="trial", version=None)
    analyst.post(f"{path}/restore", version="prod", message="Bring the refund back")
    schemas = {"inputs": {"type": "object", "required": ["question"]}, "expectations": {"type": "object"}}
    analyst.send("PUT", f"{path}/json-schemas", {"json_schemas": schemas})
    lineage = {"create_time": "2024-01-02T03:04:05Z", "created_by": "importer"}
    lineage |= {"last_update_time": "2024-02-03T04:05:06Z", "last_updated_by": "reviewer"}
    copied = {"op": "copy", "dataset_record_id": "copied", "inputs": {"question": "warranty"}, **lineage}
    replaced = {
        "op": "put",
        "inputs": {"question": "refund"},
        "expectations": {"expected_response": "REFUND"},
    }
    _commit(analyst, golden, copied, replaced)
    change = {"description": "Reviewed cases", "tags": {"stage": "live", "old": None}}
    editor.send("PATCH", path, change | {"link_experiments": ["billing-bot"]})
    editor.send("PATCH", path, {"unlink_experiments": ["billing-bot"]})


def edit_others(shop):
    editor = shop.editor
    for name in ("deleted", "revived", "erased"):
        text = f"The {ERASED} customer" if name == "erased" else name
        new = {"name": f"main.archive.{name}", "dataset_id": f"d-{id_for(name)}", "description": text}
        dataset_id = editor.post("datasets", **new)["dataset_id"]
        _commit(editor, dataset_id, {"dataset_record_id": "only", "inputs": {"question": text}}, message=text)
        editor.delete(f"datasets/{dataset_id}")
    editor.post(f"datasets/d-{id_for('revived')}/undelete", name="main.archive.renamed")

    mlflow = "/api/3.0/mlflow/datasets"
    tags = json.dumps({"mlflow.user": "notebook", "origin": "mlflow"})
    dataset_id = editor.post(f"{mlflow}/create", name="from_mlflow", tags=tags)["dataset"]["dataset_id"]
    source = {"source_type": "CODE", "source_data": {"file": "cases.py"}}
    records = [{"inputs": {"question": "invoice"}, "expectations": {"total": 12.5}, "source": source}]
    editor.post(f"{mlflow}/{dataset_id}/records", records=json.dumps(records))


def commit_large(shop):
    """Makes a record that needs fragments, a commit in parts, a rejected one, and parts that nothing names."""
    editor = shop.editor
    large = editor.post("datasets", name="main.bulk.large")["dataset_id"]

    def records(name, text=LARGE_TEXT[:400_000]):
        return [{"dataset_record_id": f"{name}-{n}", "inputs": {name: n, "text": text}} for n in range(3)]

    _commit(editor, large, {"dataset_record_id": "whole", "inputs": {"text": LARGE_TEXT}})
    _commit(editor, large, *records("rejected"), expected_version=0, status=409)
    editor.post(f"datasets/{large}/parts", edits=records("unused", "short"))
    # Erasing this record changes the part that holds it, and so the hash by which its commit names the part.
    personal = {"dataset_record_id": "personal", "inputs": {"text": ERASED}}
    parts = editor.post(f"datasets/{large}/parts", edits=[personal, *records("part")])
    _commit(editor, large, {"dataset_record_id": "last", "inputs": {"text": "short"}}, parts=parts)


def erase(shop, **request):
    erasure_id = shop.owner.post("erasures", **request)["erasure_id"]

    def is_complete():
        # The server reopens on the new log, and is unavailable for a moment.
        response = shop.request(
            "GET",
            f"/api/v1/erasures/{erasure_id}",
            headers={"Authorization": f"Bearer {shop.tokens['owner']}"},
        )
        return response.status == 200 and response.json()["completion_time"]

    eventually(is_complete, 120)
    eventually(shop.is_healthy)


def erase_each_kind(shop):
    shop.command("erase", "--dataset", GOLDEN, "--record", "personal", "--reason", "Request 1", "--yes")
    erase(shop, dataset="main.bulk.large", record_id="personal")
    erase(shop, dataset=f"d-{id_for('erased')}", reason="Request 2")
    erase(shop, trace_id=id_for("erased by id"), reason="Request 3")
    erase(shop, user_id=f"{ERASED}-customer", reason="Request 4")
    shop.editor.post(f"datasets/{shop.dataset_id(GOLDEN)}/restore", version=4, message="After the erasure")
