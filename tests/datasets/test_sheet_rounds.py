"""Exported sheets that go through several rounds of editing, and files that lack columns."""

import pytest

import evalog
from evalog.formats.files import ColumnChoice, RecordFile
from tests.support.sheets import Sheet

ANSWER = "expectations.answer"


@pytest.fixture
def ds(ds):
    ds.merge_records(
        {
            "dataset_record_id": each,
            "inputs": {"question": f"Question {each}", "context": "old"},
            "expectations": {"answer": "old"},
            "outputs": {"text": "old", "model": "old"},
            "tags": {"team": "old"},
        }
        for each in "abc"
    )
    return ds


@pytest.fixture
def sheet(ds, tmp_path):
    return Sheet.exported(ds, tmp_path / "golden.csv")


def answers(ds):
    return [record.expectations.get("answer") for record in ds]


def notes(version):
    return [(note.place, note.reason, note.fields) for note in version.notes]


@pytest.mark.slow
def test_a_value_can_be_fixed_put_back_and_changed_again(ds, sheet):
    for value, said in (
        ("nwe", []),
        ("new", []),
        ("old", [("line 2", "put_back", [ANSWER])]),
        ("", []),
        ("new", []),
    ):
        version = ds.import_file(sheet.set("a", ANSWER, value).save())
        assert (version.updated, notes(version), answers(ds)) == (1, said, [value or None, "old", "old"])
    assert ds.import_file(sheet.path).number == ds.verify().version == 6


def test_importing_again_does_not_undo_what_others_did_since(ds, sheet):
    ds.import_file(sheet.set("a", ANSWER, "mine").save())
    ds.patch_records("a", expectations={"answer": "theirs"})
    ds.delete_records("c")
    version = ds.import_file(sheet.set("a", "tags.team", "mine").save())
    assert notes(version) == [("line 2", "outdated", [ANSWER]), ("line 4", "outdated", [])]
    assert (answers(ds), ds.records()[0].tags) == (["theirs", "old"], {"team": "mine"})


def test_a_conflict_names_its_lines_and_is_settled_once(ds, sheet):
    ds.patch_records(["a", "c"], expectations={"answer": "theirs"})
    for each in "abc":
        sheet.set(each, ANSWER, "mine")
    with pytest.raises(
        evalog.ConflictError, match=r"(?s)line 2: “Question a”.*line 4: “Question c”.*--on-conflict"
    ):
        ds.import_file(sheet.save())
    assert answers(ds) == ["theirs", "old", "theirs"]
    assert ds.import_file(sheet.path, on_conflict="theirs").skipped == 2
    ds.import_file(sheet.set("b", ANSWER, "again").save())
    assert answers(ds) == ["theirs", "again", "theirs"]


@pytest.mark.parametrize("differs", ["file", "importer", "saved by"])
def test_another_copy_of_the_export_undoes_nothing(ds, tmp_path, monkeypatch, differs):
    path = tmp_path / "golden.xlsx"
    anas = Sheet.exported(ds, path)
    bos = Sheet(path)
    ds.import_file(anas.set("a", ANSWER, "Ana's").save(by="Ana"))
    if differs == "importer":
        monkeypatch.setenv("EVALOG_USER", "bo")
    bos.set("b", ANSWER, "Bo's")
    path = bos.save(
        tmp_path / "bo.xlsx" if differs == "file" else path, by="Bo" if differs == "saved by" else "Ana"
    )
    version = evalog.get_dataset(ds.name).import_file(path)
    assert (answers(ds), notes(version)) == (["Ana's", "Bo's", "old"], [("row 2", "outdated", [ANSWER])])


def test_an_added_row_can_be_corrected(ds, sheet):
    assert (
        ds.import_file(
            sheet.add_row({"inputs.question": "New", ANSWER: "nwe", "tags.team": "x"}).save()
        ).added
        == 1
    )
    added = ds.records()[3].dataset_record_id
    ds.update_record(added, inputs={"question": "New?"}, outputs="theirs")
    assert ds.import_file(sheet.set(-1, ANSWER, "new").set(-1, "tags.team", "").save()).updated == 1
    record = ds.records()[3]
    assert (record.inputs, record.expectations, record.tags) == ({"question": "New?"}, {"answer": "new"}, {})
    assert (record.outputs, len(ds)) == ("theirs", 4)


def test_an_added_row_with_other_inputs_is_another_record_and_says_so(ds, sheet):
    ds.import_file(sheet.add_row({"inputs.question": "Nwe"}).save())
    version = ds.import_file(
        sheet.set(-1, "inputs.question", "New").add_row({"inputs.question": "More"}).save()
    )
    assert (version.added, notes(version), version.notes[0].question) == (
        2,
        [("line 5", "displaced", [])],
        "Nwe",
    )


def test_an_edited_source_is_reported(ds, sheet):
    version = ds.import_file(sheet.set("b", "source", '{"document": {"doc_uri": "kb"}}').save())
    assert (version.skipped, notes(version)) == (1, [("line 3", "source_kept", ["source"])])


@pytest.mark.parametrize("column", ["inputs.context", ANSWER, "outputs.text", "tags.team", "source"])
@pytest.mark.slow
def test_a_column_that_is_deleted_or_left_out_changes_nothing(ds, sheet, column):
    assert ds.import_file(RecordFile(sheet.path, columns=ColumnChoice(ignored=[column]))).number == 1
    before = ds.digest
    ds.import_file(sheet.delete_column(column).set("a", "inputs.question", "Reworded").save())
    assert [change.fields for change in ds.diff(1, 2)] == [["inputs.question"]]
    assert ds.import_file(sheet.set("a", "inputs.question", "Question a").save()).digest == before


def test_deleting_the_columns_of_outputs_with_keys_is_not_clearing_those_without(ds, tmp_path):
    ds.update_record("b", outputs=["a list"])
    sheet = Sheet.exported(ds, tmp_path / "mixed.csv").delete_column("outputs.model")
    ds.import_file(sheet.set("a", "outputs.text", "new").save())
    ds.import_file(sheet.delete_column("outputs.text").set("b", "outputs", "").save())
    kept = {"text": "old", "model": "old"}
    assert [record.outputs for record in ds] == [kept | {"text": "new"}, None, kept]


def test_a_field_with_too_many_keys_for_columns_is_edited_in_one_cell(ds, tmp_path):
    many = dict.fromkeys(map(str, range(300)), 1)
    ds.update_record("c", outputs=many, tags=many)
    sheet = Sheet.exported(ds, tmp_path / "wide.csv")
    ds.patch_records("b", tags={"theirs": 1})
    ds.import_file(sheet.set("a", "outputs", "").set("a", "tags", "").set("b", "tags", '{"mine": 1}').save())
    a, b, c = ds.records()
    assert (a.outputs, a.tags, b.tags, c.outputs) == (None, {}, {"theirs": 1, "mine": 1}, many)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("dataset_record_id,inputs.question\na,Reworded\n", ["inputs.question"]),
        ("inputs.question,inputs.context,outputs.text\nQuestion a,old,new\n", ["outputs"]),
        ("dataset_record_id,inputs.question,expectations.answer,tags.new\na,Question a,,x\n", ["tags.new"]),
    ],
)
def test_any_other_file_changes_only_its_own_columns(ds, tmp_path, text, fields):
    (path := tmp_path / "flat.csv").write_text(text)
    ds.import_file(path)
    [change] = ds.diff(1, 2)
    assert (change.fields, change.after.outputs["model"]) == (fields, "old")


def test_a_sheet_of_another_dataset_clears_nothing(ds, sheet, name):
    other = evalog.create_dataset(f"{name}-other")
    other.import_file(sheet.path)
    sheet.delete_column("outputs.text").delete_column("outputs.model").delete_column("inputs.context")
    assert other.import_file(sheet.set("a", ANSWER, "").save()).number == 1
