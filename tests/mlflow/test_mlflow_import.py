"""`evalog import-mlflow`, from a real `mlflow server`."""

import subprocess

import evalog
from evalog.schemas.names import to_ms
from tests.support.processes import EVALOG, eventually


def fill(datasets, name):
    ds = datasets.create_dataset(name, tags={"team": "cx"})
    traced = {"source_type": "TRACE", "source_data": {"trace_id": "tr-" + "ab" * 16}}
    ds.merge_records(
        [
            {
                "inputs": {"q": "first"},
                "source": {"source_type": "DOCUMENT", "source_data": {"doc_uri": "a.md"}},
            },
            {"inputs": {"q": "pat@example.com"}, "source": traced},
            {"inputs": {"q": float("nan")}},
        ]
    )
    ds.merge_records([{"inputs": {"q": "first"}, "outputs": "yes", "tags": {"mlflow.user": "reviewer"}}])
    twin = datasets.create_dataset(name)
    twin.merge_records([{"inputs": {"n": n}} for n in range(1100)])
    [first] = [each for each in ds.to_dict()["records"] if each["inputs"] == {"q": "first"}]
    return twin.dataset_id, first


def test_an_interrupted_import_can_be_run_again(embedded, mlflow_url, mlflow_clients, name):
    twin_id, theirs = mlflow_clients("mlflow").call(mlflow_url, name, fill)
    with subprocess.Popen([EVALOG, "import-mlflow", mlflow_url], stdout=subprocess.DEVNULL) as interrupted:
        eventually(lambda: len(evalog.search_datasets(name)) == 2)
        interrupted.kill()
    assert "inputs.q is NaN" in embedded.cli("import-mlflow", mlflow_url, status=1).stdout

    ds, twin = evalog.get_dataset(name), evalog.get_dataset(twin_id)
    assert (twin.name, len(twin), twin.version) == (f"{name}-{twin_id[2:10]}", 1100, 2)
    assert (ds.tags["team"], ds.experiments) == ("cx", [name])
    records = {record.inputs["q"]: record for record in ds.records()}
    assert records.keys() == {"first", "[EMAIL]"}
    first = records["first"]
    assert (first.dataset_record_id, first.source) == (
        theirs["dataset_record_id"],
        {"document": {"doc_uri": "a.md"}},
    )
    assert (first.created_by, first.last_updated_by, first.outputs) == ("tester", "reviewer", "yes")
    assert to_ms(first.create_time) == theirs["created_time"]
    assert to_ms(first.last_update_time) == theirs["last_update_time"]

    ds.update_record(first.dataset_record_id, outputs="edited here")
    embedded.cli("import-mlflow", mlflow_url, status=1)
    assert (ds.version, twin.version) == (2, 2)
    ds.verify()


def test_only_a_running_server_can_be_imported(embedded):
    assert "running `mlflow server`" in embedded.cli("import-mlflow", "sqlite:///mlflow.db", status=1).stderr
