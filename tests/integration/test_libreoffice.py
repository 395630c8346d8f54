"""An exported workbook goes through LibreOffice Calc and back, twice."""

from zipfile import ZipFile

import pytest

import evalog
from tests.support.libreoffice import open_and_save

pytestmark = pytest.mark.slow

# Values that spreadsheets like to change.
AWKWARD = {
    "code": "007",
    "formula": "=1+1",
    "day": "2024-01-02",
    "truth": "TRUE",
    "big": 9007199254740993,
    "third": 0.1 + 0.2,
    "whole": 7.0,
    "number": 12.5,
    "flag": False,
    "nothing": None,
    "empty": "",
    "spaces": "  two  spaces ",
    "lines": "one\ntwo\r\nthree\tfour",
    "escape": "_x000D_ \x01",
    "scripts": "é é 审 😀 ’quoted’",
    "nested": {"b": [1, {"a": None}]},
    "long": "word " * 9000,
}


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
def test_a_workbook_that_libreoffice_saved_changes_only_what_was_edited(ds, name, tmp_path):
    ds.merge_records(
        [
            {"dataset_record_id": "awkward", "inputs": AWKWARD, "tags": AWKWARD},
            {
                "dataset_record_id": "gift",
                "inputs": {"question": "A gift?"},
                "expectations": {"answer": "Never"},
            },
            {
                "dataset_record_id": "late",
                "inputs": {"question": "Late?"},
                "expectations": {"answer": "Wait"},
            },
        ]
    )
    ds.export(workbook := tmp_path / "golden.xlsx")
    # This is the document as LibreOffice has read it, in a format whose cells can be edited as text.
    document = open_and_save(workbook, "fods")

    def edit_and_import(**cells):
        text = document.read_text()
        for old, new in cells.items():
            assert text.count(f">{old}<") == 1
            text = text.replace(f">{old}<", f">{new}<")
        document.write_text(text)
        with ZipFile(open_and_save(document, "xlsx")) as archive:
            assert b"LibreOffice" in archive.read("docProps/app.xml")
        return ds.import_file(workbook)

    def answers():
        return [record.expectations.get("answer") for record in ds]

    ds.patch_records("late", tags={"by": "a colleague"})
    assert edit_and_import(Never="Always", Wait="Cal").updated == 2
    assert answers() == [None, "Always", "Cal"]

    assert edit_and_import(Always="Never", Cal="Call").updated == 2
    assert answers() == [None, "Never", "Call"]
    [change] = ds.diff(1, ds.version)
    assert change.fields == ["expectations.answer", "tags.by"]

    copy = evalog.create_dataset(f"{name}-copy")
    copy.import_file(workbook)
    assert repr(copy.records()[0].inputs) == repr(AWKWARD)
