"""An exported sheet, edited by a person and imported again."""

import csv
from datetime import UTC, datetime

import openpyxl
import pytest

from evalog.formats.files import ExportedVersion, RecordFile, read_rows, write_records
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.records import Record

ORIGIN = ExportedVersion("d-12ab", 7)
NOW = datetime(2024, 1, 2, tzinfo=UTC)
SOURCE = {"human": {"user_name": "ana"}}
CONTENT = [
    ("r1", {"question": "Where is order 12?", "code": "007"}, {"score": 7, "expected_facts": ["a"]}),
    ("r2", {"question": "=1+1"}, {"score": 7.0}),
]
RECORDS = [Record(*content, None, {}, SOURCE, NOW, "ana", NOW, "ana") for content in CONTENT]
QUESTION, CODE, SCORE, FACTS, ID = range(5)


def export(path):
    write_records(path, lambda: RECORDS, ORIGIN)
    if path.suffix == ".xlsx":
        return [
            ["" if cell is None else cell for cell in row]
            for row in openpyxl.load_workbook(path).active.values
        ]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def resave(path, rows):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for row in book.active:
            for cell in row:
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
        book.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    return RecordFile(path)


@pytest.fixture(params=["csv", "xlsx"])
def path(request, tmp_path):
    return tmp_path / f"golden.{request.param}"


def test_what_the_expert_sees(path):
    code, score, formula = ("'007", "7", "'=1+1") if path.suffix == ".csv" else ("007", 7, "=1+1")
    source = '{"human":{"user_name":"ana"}}'
    assert export(path) == [
        [
            "inputs.question",
            "inputs.code",
            "expectations.score (json)",
            "expectations.expected_facts (json)",
            "dataset_record_id (d-12ab@7)",
            "source (json)",
        ],
        ["Where is order 12?", code, score, '["a"]', "r1", source],
        [formula, "", "json:7.0", "", "r2", source],
    ]
    assert next(read_rows(path))[1]["expectations.score"] == 7


def test_edit_clear_sort_and_add(path):
    header, first, second = export(path)
    first[CODE], first[SCORE], first[FACTS] = 42, "TRUE", "one\r\ntwo"
    second[SCORE] = ""
    rows = [[*header, "tags.reviewer"], [*second, "bo"], [*first, ""], ["'Tis new", "", "high"]]
    file = resave(
        path, [["Please review"], [], *(row[::-1] for row in rows[:3]), ["", "", "", "", *rows[3][::-1]]]
    )
    nothing = {"expectations": {}, "outputs": None, "tags": {}}
    assert file.origin == ORIGIN
    assert list(file) == [
        nothing
        | {
            "dataset_record_id": "r2",
            "inputs": {"question": "=1+1"},
            "tags": {"reviewer": "bo"},
            "source": SOURCE,
        },
        nothing
        | {
            "dataset_record_id": "r1",
            "inputs": {"question": "Where is order 12?", "code": "42"},
            "expectations": {"score": True, "expected_facts": ["one", "two"]},
            "source": SOURCE,
        },
        nothing | {"inputs": {"question": "'Tis new"}, "expectations": {"score": "high"}},
    ]


def test_copied_row_names_both_lines(path):
    rows = export(path)
    with pytest.raises(
        InvalidInputError, match=r"(line|row) 4, column 'dataset_record_id': \1 2 has the same id"
    ):
        list(resave(path, [*rows, rows[1]]))


def test_broken_list_is_not_taken_for_text(path):
    rows = export(path)
    rows[2][SCORE] = "[1, 2"
    with pytest.raises(InvalidInputError, match=r" 3, column 'expectations\.score': .*an apostrophe"):
        list(resave(path, rows))


def test_added_column_must_say_where_it_goes(path):
    header, *rows = export(path)
    with pytest.raises(InvalidInputError, match=r"column 'Notes' was added .* tags\.notes"):
        resave(path, [[*header, "Notes"], *rows])


def test_added_row_needs_inputs(path):
    with pytest.raises(InvalidInputError, match=r" 4.*: inputs is required"):
        list(resave(path, [*export(path), ["", "", "3"]]))


def test_header_sorted_in_with_the_rows(path):
    header, first, second = export(path)
    with pytest.raises(InvalidInputError, match=" 2: the header is among the rows"):
        list(resave(path, [first, header, second]))


def test_sheet_without_its_ids_keeps_its_types(path):
    file = resave(path, [row[:ID] for row in export(path)])
    assert file.origin is None
    assert [(row["inputs"], row["expectations"]) for row in file] == [content[1:] for content in CONTENT]
