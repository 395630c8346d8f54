"""Other people's files: where the columns go, and how faults are named."""

import json
import tracemalloc
from datetime import date, datetime, time

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalog.formats.files import ColumnChoice, RecordFile, json_scanner, read_rows
from evalog.schemas.errors import InvalidInputError, TooLargeError

CLEAN = [
    {"inputs": {"question": "Où?"}, "expectations": {"expected_response": "007"}},
    {"inputs": {"question": "a, b; c"}},
]


def refusal(path, **choice):
    with pytest.raises(InvalidInputError) as caught:
        list(RecordFile(path, columns=ColumnChoice(**choice)))
    return str(caught.value)


BODY = 'Où?,007\n"a, b; c",\n'
PLAIN = "question,expected_response\n" + BODY
SAVED_AS = {
    "plain": PLAIN,
    "bom": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "semicolons": 'question;expected_response\nOù?;007\n"a, b; c";\n',
    "tabs": "question\texpected_response\nOù?\t007\na, b; c\t\n",
    "declared separator": "sep=|\nquestion|expected_response\nOù?|007\na, b; c|\n",
    "space after commas": 'question, expected_response\nOù?, 007\n"a, b; c", \n',
    "blank rows": "\n,\nquestion,expected_response\n\n" + BODY + " , \n\n",
    "title": "Golden set\n" + PLAIN,
    "padded title": "Golden set,\nMarch 2024,\n,\n" + PLAIN,
    "comment": "# made by hand, in March, by Ana\n" + PLAIN,
    "header case and spaces": " QUESTION ,Expected Response\n" + BODY,
    "empty last column": PLAIN.replace("\n", ",\n"),
    "pandas index": ',question,expected_response\n0,Où?,007\n1,"a, b; c",\n',
    "joined files": PLAIN.replace("007\n", "007\nquestion,expected_response\n"),
    "spelled out": "Inputs.Question,expectations.expected_response\n" + BODY,
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_csv_as_people_save_it(save, text):
    assert list(RecordFile(save("a.csv", text))) == CLEAN


@pytest.mark.parametrize("header", ["question", "Customer question", "March report\n\nquestion"])
def test_lone_column_is_not_split(save, header):
    path = save("a.csv", f"{header}\nwhy\nthis; or that\nwhen | where\n\nhow\n")
    texts = [text for row in RecordFile(path) for text in row["inputs"].values()]
    assert texts == ["why", "this; or that", "when | where", "how"]


def test_tsv_with_no_quoting_keeps_its_quotes(save):
    [row] = RecordFile(save("a.tsv", 'q\tlabel\n"Hello" she said\t5" nail\n'))
    assert row == {"inputs": {"q": '"Hello" she said'}, "expectations": {"label": '5" nail'}}


def test_cells_stay_text_and_intact(save):
    cells = ["x" * 200_000, "007", "NA", "true", "'=1", "json:1", " a ", "a\r\nb", "9007199254740993"]
    path = save("a.csv", "\ufeffv\n" + "".join(f'"{cell}"\n' for cell in cells))
    assert [row["inputs"] for row in RecordFile(path)] == [{"v": cell} for cell in cells]


ROW = {
    "order": 9007199254740993,
    "big": 10**30,
    "p": 0.3,
    "date": "2024-01-02",
    "s": "007\u2028x",
    "no": None,
}
LINE = json.dumps({"inputs": ROW}, ensure_ascii=False)


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
@pytest.mark.parametrize(
    "text",
    [
        f"{LINE}\n{LINE}",
        f"\ufeff{LINE}\r\n\r\n\ufeff{LINE}\r\n",
        f"[{LINE},{LINE}]",
        json.dumps([{"inputs": ROW}] * 2, indent=2),
        json.dumps({"inputs": ROW}, indent=2) * 2,
    ],
)
def test_json_values_are_exact_in_any_layout(save, name, text):
    file = RecordFile(save(name, text))
    assert json.dumps(list(file)) == json.dumps([{"inputs": ROW}] * 2)
    assert (file.mapping, file.origin) == ({}, None)


def test_json_array_reads_the_same_wherever_a_chunk_ends(save, monkeypatch):
    rows = [{"q": 'é😀"\\', "n": [-1.5e-7, True, None, 12345]}] * 3
    path = save("a.json", json.dumps(rows, indent=1))
    for size in range(1, 90):
        monkeypatch.setattr(json_scanner, "_CHUNK", size)
        assert list(read_rows(path)) == list(zip([2, 11, 20], rows, strict=True))


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.csv"])
def test_reading_holds_little_of_the_file(save, name):
    rows = [json.dumps({"q": "x" * 2000})] * 5000
    texts = {"a.json": f"[{','.join(rows)}]", "a.jsonl": "\n".join(rows), "a.csv": "\n".join(["q", *rows])}
    path = save(name, texts[name])
    tracemalloc.start()
    count = sum(1 for _ in RecordFile(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 5000
    assert peak < path.stat().st_size / 4


HEADER = "Question,userId,source,Ground Truth,category,expected_tool,tags.team,dataset_record_id\n"


@pytest.mark.parametrize(
    ("choice", "targets"),
    [
        (
            {},
            "inputs.question inputs.userId tags.source "
            "expectations.ground_truth tags.category expectations.expected_tool tags.team",
        ),
        (
            {"inputs": ["question"], "tags": ["category"]},
            "inputs.question ignored ignored "
            "expectations.ground_truth tags.category expectations.expected_tool tags.team",
        ),
        (
            {"expectations": ["ground_truth"]},
            "inputs.question inputs.userId tags.source "
            "expectations.ground_truth tags.category tags.expected_tool tags.team",
        ),
        (
            {"mapping": {"ground truth": "expected_response", "source": "inputs", "userId": "outputs.by"}},
            "inputs.question outputs.by inputs.source "
            "expectations.expected_response tags.category expectations.expected_tool tags.team",
        ),
    ],
)
def test_mapping(save, choice, targets):
    file = RecordFile(save("a.csv", HEADER + "1,2,3,4,5,6,7,8"), columns=ColumnChoice(**choice))
    assert list(file.mapping.values()) == [*targets.split(), "dataset_record_id"]
    [row] = file
    for cell, target in enumerate(targets.split(), 1):
        if target != "ignored":
            field, key = target.split(".")
            assert row[field].pop(key) == str(cell)
    assert {field: rest for field, rest in row.items() if rest} == {"dataset_record_id": "8"}


def test_flat_json_keeps_types_and_its_mapping_grows(save):
    rows = '{"Q": 1, "outputs": "a"}\n' * 200 + '\n{"Q": "", "label": null, "outputs": {"b": 2}}'
    file = RecordFile(save("a.jsonl", rows))
    assert file.mapping == {"Q": "inputs.Q", "outputs": "outputs"}
    assert list(file)[-2:] == [
        {"inputs": {"Q": 1}, "outputs": "a"},
        {"inputs": {"Q": ""}, "expectations": {"label": None}, "outputs": {"b": 2}},
    ]
    assert file.mapping["label"] == "expectations.label"
    assert [file.locate(0), file.locate(200, "expectations.label[0]")] == [
        "line 1",
        "line 202, column 'label'",
    ]


def test_headers_that_differ_only_in_case_stay_apart(save):
    assert list(RecordFile(save("a.csv", "a,A\n1,2\n"))) == [{"inputs": {"a": "1", "A": "2"}}]


def test_column_named_inputs_can_be_plain_text(save):
    path = save("a.csv", "inputs,targets\nhi,ho\n")
    for choice in ColumnChoice(), ColumnChoice(inputs=["inputs"], expectations=["targets"]):
        file = RecordFile(path, columns=choice)
        assert list(file) == [{"inputs": {"inputs": "hi"}, "expectations": {"targets": "ho"}}]
    assert "inputs must be a JSON object" in refusal(save("a.csv", 'inputs\n"{""q"": oops}"\n'))


def test_records_that_pandas_wrote_as_csv(tmp_path):
    rows = [{"inputs": {"q": "it's", "ok": True}, "tags": {"n": 1}}, {"inputs": {"q": None}}]
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv")
    assert list(RecordFile(tmp_path / "a.csv")) == rows


@pytest.mark.parametrize(
    ("name", "cell", "value"),
    [
        ("expected_facts", '["a", "b"]', ["a", "b"]),
        ("expected_facts", "['a', 'b']", ["a", "b"]),
        ("expected_facts", "- a\r\n- b\n", ["a", "b"]),
        ("expected_facts", "[1] one, two; three", ["[1] one, two; three"]),
        ("expected_retrieved_context", "kb/1\nkb/2", [{"doc_uri": "kb/1"}, {"doc_uri": "kb/2"}]),
        ("guidelines", "Be kind.\nBe brief.", "Be kind.\nBe brief."),
        ("guidelines", '["a"]', ["a"]),
        ("expected_response", '["a"]', '["a"]'),
    ],
)
def test_reserved_expectations_in_text_cells(save, name, cell, value):
    quoted = cell.replace('"', '""')
    [row] = RecordFile(save("a.csv", f'q,{name}\n1,"{quoted}"\n'))
    assert row["expectations"] == {name: value}


GOOD = '{"inputs": {"q": 1}}\n'
FAULTS = [
    (
        "a.jsonl",
        GOOD + '{"inputs": {}, "expectations": "x"}',
        "line 2, column 'expectations': expectations: Exp",
    ),
    ("a.jsonl", '{"expectations": {"a": 1}}', "line 1, column 'inputs': inputs is required"),
    ("a.jsonl", GOOD + '{"inputs": {}, "tag": {}}', "line 2: Object contains unknown field `tag`"),
    ("a.jsonl", GOOD + '{"inputs": {"n": NaN}}', "line 2, column 'inputs': inputs.n is NaN"),
    ("a.jsonl", '{"q": "\\ud83d"}', "line 1, column 'q': q holds half a surrogate pair"),
    ("a.jsonl", '{"q": ' + "[" * 150 + "]" * 150 + "}", "more than 100 levels deep"),
    ("a.jsonl", '{"q": ' + "[" * 100_000, "more than 100 levels deep"),
    ("a.jsonl", GOOD + '{"inputs": {"q": 1,}}', "line 2: not valid JSON: remove the comma before '}'"),
    ("a.jsonl", GOOD + "7", "line 2: a row must be a JSON object, not 7"),
    ("a.jsonl", "```json\n" + GOOD, "line 1: not valid JSON: remove the Markdown fence"),
    ("a.json", f"[{GOOD},{GOOD}", "line 3: not valid JSON: the file ends before the array does"),
    ("a.json", f"[{GOOD}{GOOD}]", "line 2: not valid JSON: expected ',' or ']'"),
    ("a.json", f'[{GOOD},{{"inputs":\n{{"q": oops}}}}]', "line 3: not valid JSON: Expecting value at 'oops"),
    ("a.json", f"[{GOOD}][]", "line 2: not valid JSON: there is more after the end"),
    ("a.json", '[{"q": 1e999}]', "line 1, column 'q': q is Infinity"),
    ("a.json", '{"train": [{"q": 1}], "test": [{"q": 2}]}', "several keys hold rows ('train', 'test')"),
    ("a.json", "", "a.json: the file is empty"),
    ("a.csv", "", "a.csv: the file is empty"),
    ("a.csv", "q\ncafé\n".encode("cp1252"), "not UTF-8 text; save it with the UTF-8 encoding (in Excel"),
    ("a.csv", "q,a\n1,2\n".encode("utf-16"), "not UTF-8 text"),
    ("a.csv", "q,a\n1,2\n".encode("utf-16-le"), "not UTF-8 text"),
    ("a.csv", 'q,a\n"1\n1",2\n1,2,3\n', "line 4: cell 3 holds '3' but has no name in the header, line 1"),
    ("a.csv", "question\nhello, world\n", "line 2: cell 2 holds ' world' but has no name"),
    ("a.csv", "Customer question\nWhy?\nHi, you\nHo, me\n", "line 3: cell 2 holds ' you' but has no name"),
    ("a.csv", "q,a\n1,2\n1\n", "line 3: the row has 1 of the 2 cells that line 1 names"),
    ("a.csv", 'q,a\n1,2\n"open,2\n3,4\n', "line 3: a quoted cell is not closed properly"),
    ("a.csv", "q,q\n1,2\n", "line 1, column 'q': 2 columns have this name"),
    ("a.csv", "q,inputs.q\n1,2\n", "columns 'q' and 'inputs.q' would both be inputs.q"),
    ("a.csv", "answer,label\n1,2\n", "none of the columns ('answer', 'label') is an input"),
    ("a.csv", "q,answer\n1,2\n,3\n", "line 3, column 'q': inputs is required"),
    (
        "a.csv",
        "q,Expected Facts\n1,[1]\n",
        "line 2, column 'Expected Facts': expectations.expected_facts must",
    ),
    (
        "a.csv",
        "q,expected_facts\n1,['a' 'b']\n",
        "line 2, column 'expected_facts': the list is not valid JSON",
    ),
    ("a.xlsx", [["q", "a"], [1, "#DIV/0!"]], "row 2, column 'B': the cell shows the error #DIV/0!"),
    ("a.xlsx", [["q", "a"], [1, 2], [1, "=A3"]], "row 3, column 'B': the formula has no result yet"),
    ("a.xlsx", "q,a\n", "not a readable workbook"),
    ("a.parquet", "q,a\n", "not readable Parquet"),
    ("a.txt", GOOD, "the extension names no known format"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=[fault[2][:50] for fault in FAULTS])
def test_fault_is_named(save, name, content, message):
    assert message in refusal(save(name, content))


def test_bad_choices_are_named(save, tmp_path):
    for path in save("a.csv", "q,a\n1,2\n"), save("a.jsonl", '{"q": 1, "a": 2}'):
        assert refusal(path, tags=["b"]) == f"{path.name}: there is no column 'b'; the columns are 'q', 'a'"
        assert "'q' is named for inputs and for tags" in refusal(path, inputs=["q"], tags=["q"])
    assert refusal(tmp_path / "b.csv").endswith("b.csv: no such file")


def test_oversized_record(save):
    with pytest.raises(TooLargeError, match=r"a\.csv, line 3: the record takes 5,000,008 bytes") as caught:
        list(RecordFile(save("a.csv", "q\n1\n" + "x" * 5_000_000)))
    assert caught.value.details["line"] == 3


def test_raw_rows_keep_names_and_empty_cells(save):
    path = save("a.txt", 'Title\n\nQuestion,n\n"a\nb",\n\nc,007\n')
    assert list(read_rows(path, "CSV")) == [
        (4, {"Question": "a\nb", "n": ""}),
        (7, {"Question": "c", "n": "007"}),
    ]


def test_xlsx_cell_types(save):
    moment = datetime.fromisoformat("2024-01-02T03:04:05")
    cells = [7, 0.3, True, "007", date(2024, 1, 2), moment, time(9, 30), "a_x000D_\nb", None, 7]
    path = save("a.xlsx", [["Report"], [], list("abcdefghij"), cells])
    book = openpyxl.load_workbook(path)
    book.active["I4"].number_format = book.active["J4"].number_format = "000"
    book.create_sheet("Empty")
    book.save(path)
    values = [7, 0.3, True, "007", "2024-01-02", "2024-01-02T03:04:05", "09:30:00", "a\r\nb", "007"]
    assert json.dumps(list(read_rows(path))) == json.dumps([(4, dict(zip("abcdefghj", values, strict=True)))])


def test_several_worksheets_need_a_choice(save):
    path = save("a.xlsx", [["note"], ["read me"]])
    book = openpyxl.load_workbook(path)
    data = book.create_sheet("Data")
    data["A1"], data["A2"] = "q", "hi"
    book.save(path)
    assert "several sheets hold data ('Sheet', 'Data'); rename the one to read 'records'" in refusal(path)
    for titles in (("Sheet", "Records"), ("Read me", "Data")):
        book.active.title, data.title = titles
        book.save(path)
        assert list(RecordFile(path)) == [{"inputs": {"q": "hi"}}]


def test_flat_parquet(tmp_path):
    path = tmp_path / "a.parquet"
    columns = {"n": [9007199254740993, None], "expected_facts": [None, ["a"]], "image": [b"", b"\xff"]}
    pq.write_table(pa.table(columns | {"q": ["", "b"], "__index_level_0__": [4, 5]}), path)
    assert refusal(path) == "a.parquet, row 2, column 'image': it holds bytes that are not UTF-8 text"
    assert list(RecordFile(path, columns=ColumnChoice(inputs=["n", "q"]))) == [
        {"inputs": {"n": 9007199254740993, "q": ""}},
        {"inputs": {"q": "b"}, "expectations": {"expected_facts": ["a"]}},
    ]


def test_parquet_of_structs(tmp_path):
    rows = [{"inputs": {"a": 1}, "expectations": {"x": "y"}}, {"inputs": {"b": "c"}}]
    pd.DataFrame(rows).to_parquet(tmp_path / "a.parquet")
    file = RecordFile(tmp_path / "a.parquet")
    assert (list(file), file.mapping) == (rows, {})
