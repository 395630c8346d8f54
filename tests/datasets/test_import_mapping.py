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


def preview_of(server, ds, content, query=""):
    target = f"/api/v1/files/preview?name=a.csv&dataset_id={ds.dataset_id}{query}"
    return server.request("POST", target, body=content.encode()).json()


def exported(ds, path):
    ds.merge_records([{"inputs": {"question": "Open?"}, "expectations": {"expected_response": "Until six"}}])
    ds.export(path)
    return path.read_text("utf-8")


def test_a_row_that_is_left_out_is_named_everywhere(server, ds, name, tmp_path, caplog):
    (path := tmp_path / "a.csv").write_text("question,answer,score\nOpen?,Six,1\nTotal,,1\n")
    remark = "Left out line 3, 'Total', as a row of totals."
    assert preview_of(server, ds, path.read_text())["remarks"] == [remark]
    assert remark in server.cli("dataset", "import", name, path, "--dry-run").stdout
    assert ds.import_file(path).added == 1
    assert remark in caplog.text


def test_a_sheet_that_cannot_be_merged_says_so(server, ds, tmp_path, caplog):
    sheet = exported(ds, path := tmp_path / "a.csv").replace("six", "ten")
    assert preview_of(server, ds, sheet)["remarks"] == []
    path.write_text(sheet := sheet.replace(ds.dataset_id, "d-other"), "utf-8")
    [remark] = preview_of(server, ds, sheet)["remarks"]
    assert "not compared with what others have changed" in remark
    ds.import_file(path)
    assert remark in caplog.text


def test_a_column_without_a_place_leaves_the_others_theirs(server, ds, tmp_path):
    header, row = exported(ds, tmp_path / "a.csv").splitlines()
    sheet = f"{header},Notes,More\n{row},a,b\n"
    places = preview_of(server, ds, sheet, "&map=More%3Dtags")["mapping"]
    assert (places["inputs.question"], places["Notes"], places["More"]) == (
        "inputs.question",
        "",
        "tags.more",
    )
