"""Files, through the SDK and the server."""

import csv

import pytest

import evalog

ROWS = [
    {"inputs": {"order": 9007199254740993, "f": 0.3, "day": "2024-01-02", "id": "007"}, "tags": {"t": ["x"]}},
    {
        "inputs": {"id": 7},
        "expectations": {"expected_facts": ["=1+1"]},
        "source": {"document": {"doc_uri": "kb://1"}},
    },
    {"inputs": {}, "outputs": "x" * 200_000},
]


def content(dataset):
    return [
        (each.dataset_record_id, each.inputs, each.expectations, each.outputs, each.tags, each.source)
        for each in dataset
    ]


@pytest.mark.parametrize("extension", ["jsonl", "json", "csv", "tsv", "parquet", "xlsx"])
@pytest.mark.slow
def test_export_then_import_gives_the_same_digest(ds, name, tmp_path, extension):
    ds.merge_records(ROWS)
    ds.export(path := tmp_path / f"data.{extension}")
    copy = evalog.create_dataset(f"{name}-copy")
    assert copy.import_file(path).digest == ds.digest
    assert content(copy) == content(ds)
    assert ds.import_file(path).number == 1


def edit_sheet(path, change):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    change(rows, rows[0].index("expectations.answer"))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture
def sheet(ds, tmp_path):
    ds.merge_records(
        {"dataset_record_id": q, "inputs": {"q": q}, "expectations": {"answer": "old"}} for q in "abc"
    )
    ds.export(path := tmp_path / "sheet.csv")
    ds.update_record("c", expectations={"answer": "a colleague's"})
    return path


def test_an_edited_sheet_changes_only_what_the_expert_changed(ds, sheet):
    def change(rows, column):
        rows[1][column], rows[2][column] = "new", ""

    edit_sheet(sheet, change)
    assert ds.import_file(sheet).updated == 2
    assert [record.expectations for record in ds] == [{"answer": "new"}, {}, {"answer": "a colleague's"}]


def test_a_stale_edit_in_a_sheet_is_a_conflict_named_by_line(ds, sheet):
    def change(rows, column):
        rows[1][column] = rows[3][column] = "new"

    edit_sheet(sheet, change)
    with pytest.raises(evalog.ConflictError, match=r"line 4: “c” was changed by tester in version 2"):
        ds.import_file(sheet)
    assert ds.version == 2
