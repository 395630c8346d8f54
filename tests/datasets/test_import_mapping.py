"""Placing a file's columns through the SDK, the command and the API."""

import gzip
import json

import pytest

import evalog

SHEET = "Question,Answer,Said,Plan\nOpen?,Until six,No,gold\n"
PLACED = [({"question": "Open?", "tier": "gold"}, {"expected_response": "Until six"}, "No", {})]


def content(dataset):
    return [(each.inputs, each.expectations, each.outputs, each.tags) for each in dataset]


@pytest.fixture
def sheet(tmp_path):
    (path := tmp_path / "hours.csv.gz").write_bytes(gzip.compress(SHEET.encode()))
    return path


def test_in_python(ds, sheet, caplog):
    ds.preview_import(sheet)
    assert (
        "hours.csv.gz: Kept in the tags, since it is not clear that the app may see them: 'Said', 'Plan'"
        in caplog.text
    )
    ds.import_file(sheet, outputs=["Said"], mapping={"Answer": "expected_response", "Plan": "inputs.tier"})
    assert content(ds) == PLACED
    with pytest.raises(evalog.InvalidInputError, match="mapping is a dict"):
        ds.import_file(sheet, mapping=["Answer=outputs"])


def test_in_the_command(server, name, sheet):
    flags = ["--outputs", "Said", "--map", "Answer=expected_response"]
    assert "may see them: 'Plan'" in server.cli("dataset", "import", name, sheet, *flags, "--dry-run").stdout
    server.cli("dataset", "import", name, sheet, *flags, "--map", "Plan=inputs.tier")
    assert content(evalog.get_dataset(name)) == PLACED


def test_in_the_api(server, ds, sheet):
    query = "name=hours.csv.gz&outputs=Said&map=Answer%3Dexpected_response&map=Plan%3Dinputs.tier"
    server.request("POST", f"/api/v1/datasets/{ds.dataset_id}/import?{query}", body=sheet.read_bytes())
    assert content(ds) == PLACED
    refused = server.request("POST", "/api/v1/files/preview?name=a.csv&map=Answer", body=SHEET.encode())
    assert refused.status == 400


def test_a_recorded_answer_is_scored_against_its_reference(ds, tmp_path):
    rows = [
        {"user_input": question, "response": said, "retrieved_contexts": ["9-18"], "reference": "Until six"}
        for question, said in (("Open?", "Until six"), ("Shut?", "Never"))
    ]
    (path := tmp_path / "ragas.json").write_text(json.dumps({"samples": rows}))
    ds.import_file(path)
    assert ds.import_file(path).number == 1
    assert list(evalog.evaluate(ds, ["gallery/f1_score"]).metrics.values()) == [0.5]
