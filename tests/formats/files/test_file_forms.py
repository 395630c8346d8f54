"""The forms that the same rows come in: separators, compression, wrappers and shared values."""

import bz2
import csv
import gzip
import io
import itertools
import json
import tracemalloc

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalog.formats.files import RecordFile, json_scanner, read_rows
from evalog.schemas.errors import InvalidInputError, TooLargeError


def rows_of(path):
    return [row for _, row in read_rows(path)]


AMOUNTS = {
    "comma": ["12,50", "3,00", "0,75"],
    "point": ["12.50", "3.00", "0.75"],
    "some whole": ["12,50", "3", "0,75"],
    "thousands": ["1.234,50", "1,234.50", "1 234,50"],
    "with signs": ["-12,50 €", "3,00 %", "€ 0,75"],
}
TABLES = [
    {
        "question": ["Where is it?", "Open?", "Why"],
        "expected_response": ["Soon", "Yes", "So"],
        "amount": None,
    },
    {"amount": None, "Customer question": ["Where is it", "Open", "Why"]},
    {"Frage": ["Hallo, wo", "Ja, offen", "Na, warum"], "Betrag": None},
    {"question": ["Where is it", "Open", "Why"], "amount, EUR": None},
    {"item": ["a", "b", "c"], "net": None, "gross": None},
]
TITLES = ["", "Refunds\r\n", "Refunds, March\r\n\r\n", "# by Ana, in March\r\n", "sep={}\r\n"]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("amounts", AMOUNTS.values(), ids=AMOUNTS)
@pytest.mark.slow
def test_a_decimal_column_in_every_form(save, delimiter, amounts):
    forms = itertools.product(TABLES, TITLES, (1, 3), (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    for table, title, count, quoting in forms:
        rows = [{name: (cells or amounts)[index] for name, cells in table.items()} for index in range(count)]
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(
            [table, *(row.values() for row in rows)]
        )
        above = title.format(delimiter).replace(
            "Refunds, March", '"Refunds, March"' if delimiter == "," else "Refunds, March"
        )
        assert rows_of(save("a.csv", above + text.getvalue())) == rows, above + text.getvalue()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "question;answer;amount\nWhere;Soon;12,50\nWhy;3,00\nHow;So;1,00\nWho;Me;2,00\n",
            "line 3: the row has 2 of",
        ),
        ("question,amount\nWhere,12,50\nWhy,3,00\n", "line 2: cell 3 holds '50'"),
        ("amount\n12,50\n3,00\n", "line 2: cell 2 holds '50'"),
        ("Customer question\nHi, you\nHo, me\n", "line 2: cell 2 holds ' you'"),
    ],
)
def test_commas_that_fit_no_header_are_refused(save, text, message):
    with pytest.raises(InvalidInputError, match=message):
        rows_of(save("a.csv", text))


@pytest.mark.parametrize(("delimiter", "inner"), itertools.permutations(",;\t|", 2))
def test_a_mark_that_every_row_has_is_not_the_separator(save, delimiter, inner):
    text = f"question{delimiter}facts\n" + f"Where{delimiter}here{inner}there{inner}far\n" * 3
    assert rows_of(save("a.csv", text)) == [{"question": "Where", "facts": f"here{inner}there{inner}far"}] * 3


def test_semicolons_in_the_text_of_a_comma_file_stay(save):
    text = "question,tags (a;b)\nWhere,x;y\nWhy,y;z\n"
    assert rows_of(save("a.csv", text)) == [
        {"question": "Where", "tags (a;b)": "x;y"},
        {"question": "Why", "tags (a;b)": "y;z"},
    ]


ROWS = [{"question": "Où?", "answer": "Ici"}, {"question": "Why?", "answer": "So"}]
TEXTS = {
    "jsonl": "\n".join(map(json.dumps, ROWS)),
    "json": json.dumps({"data": ROWS}),
    "csv": "\ufeffquestion;answer\r\nOù?;Ici\r\nWhy?;So\r\n",
}


@pytest.mark.parametrize("format", TEXTS)
@pytest.mark.parametrize("ending", [".gz", ".GZ", ""])
def test_gzip(save, format, ending):
    content = TEXTS[format].encode()
    assert (
        rows_of(save(f"a.{format}{ending}", gzip.compress(content[:9]) + gzip.compress(content[9:]))) == ROWS
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.jsonl.gz",
            gzip.compress(TEXTS["jsonl"].encode())[:-12],
            "a.jsonl.gz: the gzip file is damaged or cut",
        ),
        ("a.csv.gz", gzip.compress(TEXTS["csv"].encode())[:-8] + bytes(8), "the gzip file is damaged"),
        ("a.jsonl.bz2", bz2.compress(b"{}"), "compressed with bzip2; decompress it, or use gzip"),
        ("a.parquet.gz", gzip.compress(b"PAR1"), "cannot be read inside gzip; decompress it first"),
    ],
    ids=["cut", "checksum", "bzip2", "parquet"],
)
def test_compression_that_cannot_be_read_is_named(save, name, content, message):
    with pytest.raises(InvalidInputError, match=message):
        rows_of(save(name, content))


@pytest.mark.parametrize(
    ("name", "start", "piece", "message"),
    [
        ("a.jsonl.gz", b"", b'{"q": "' + b"x" * 2**20 + b'"}\n', "expands to over 67,108,864 bytes"),
        ("a.csv.gz", b"q,a\n1,2\n", b"," * 2**20, "line 3: the row is larger than 4 MiB"),
    ],
    ids=["many rows", "one row"],
)
@pytest.mark.slow
def test_gzip_is_bounded(save, name, start, piece, message):
    with pytest.raises(TooLargeError, match=message):
        for _ in read_rows(save(name, gzip.compress(start) + gzip.compress(piece) * 1000)):
            pass


FRAME = pd.DataFrame(ROWS)
WRAPPED = {
    "under a key": {"canary": "x", "count": 12345.5, "examples": ROWS, "keywords": ["a"]},
    "under any key": {"hours": ROWS},
    "beside other lists": {"authors": [{"name": "x"}], "data": ROWS},
    "beside a prompt": {"prompt": "Answer.", "examples": ROWS},
    "beside settings": {"append_choices_to_input": True, "example_output_prefix": "A:", "examples": ROWS},
    "two keys deep": {"data": {"version": 1, "examples": ROWS}},
    "by column": FRAME.to_dict("list"),
    "as pandas writes it": json.loads(FRAME.to_json()),
    "pandas split": FRAME.to_dict("split"),
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("whole", WRAPPED.values(), ids=WRAPPED)
def test_rows_inside_one_object(save, whole, indent):
    assert rows_of(save("a.json", json.dumps(whole, indent=indent))) == ROWS


def test_rows_by_id(save):
    path = save("a.json", json.dumps({"21": ROWS[0], "22": ROWS[1]}))
    assert rows_of(path) == [{"id": "21"} | ROWS[0], {"id": "22"} | ROWS[1]]


def test_squad_has_a_row_for_each_question(save):
    answers = [{"text": "six", "answer_start": 6}]
    questions = [
        {"id": "1", "question": "Open?", "answers": answers},
        {"id": "2", "question": "Shut?", "answers": []},
    ]
    whole = {
        "version": "2",
        "data": [{"title": "Shop", "paragraphs": [{"context": "Until six", "qas": questions}]}],
    }
    first, second = RecordFile(save("a.json", json.dumps(whole)))
    assert first == {
        "inputs": {"context": "Until six", "question": "Open?"},
        "expectations": {"answers": answers},
        "tags": {"title": "Shop", "id": "1"},
    }
    assert second["inputs"]["question"] == "Shut?"


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "row",
    [
        {"question": "Open?", "choices": [{"text": "Yes"}, {"text": "No"}]},
        {"question": "Open?", "answer": "Yes", "examples": ROWS},
        {"question": "Open?", "results": [{"url": "a"}]},
        {"messages": [{"role": "user", "content": "Open?"}]},
        {"question": {"stem": "Open?"}, "meta": {"text": "x"}},
        {"inputs": {"q": 1}, "expectations": {"expected_facts": ["a"]}},
    ],
)
def test_one_object_is_one_row(save, name, row):
    assert rows_of(save(name, json.dumps(row))) == [row]


def test_wrapped_rows_are_streamed_and_named_by_line(save, monkeypatch):
    path = save("a.json", json.dumps({"n": -12345.5e-7, "rows": ROWS, "last": 12345}, indent=1))
    with monkeypatch.context() as patch:
        for size in range(1, 40):
            patch.setattr(json_scanner, "_CHUNK", size)
            assert list(read_rows(path)) == list(zip([4, 8], ROWS, strict=True))
    path = save("a.json", json.dumps({"rows": [{"q": "x" * 2000}] * 5000}))
    tracemalloc.start()
    count = sum(1 for _ in RecordFile(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (count, peak < path.stat().st_size / 4) == (5000, True)


def shared(count, size):
    return pa.DictionaryArray.from_arrays(pa.array([0] * count, pa.int32()), ["x" * size])


def lists(values, length):
    return pa.ListArray.from_arrays(list(range(0, len(values) + 1, length)), values)


SHARING = {
    "column": lambda: shared(1000, 10**6),
    "struct": lambda: pa.StructArray.from_arrays([pa.array(range(1000)), shared(1000, 10**6)], ["n", "text"]),
    "list": lambda: lists(shared(3000, 10**6), 3),
    "list of structs": lambda: lists(pa.StructArray.from_arrays([shared(2000, 10**6)], ["text"]), 2),
    "map": lambda: pa.MapArray.from_arrays(list(range(1001)), ["k"] * 1000, shared(1000, 10**6)),
    "after nulls": lambda: pa.DictionaryArray.from_arrays(
        pa.array([None] * 5 + [0] * 995, pa.int32()), ["x" * 10**6]
    ),
}


@pytest.mark.parametrize("column", SHARING.values(), ids=SHARING)
@pytest.mark.slow
def test_parquet_rows_that_share_a_large_value_are_read_a_few_at_a_time(tmp_path, column):
    table = pa.table({"question": [str(number) for number in range(1000)], "context": column()})
    pq.write_table(table, path := tmp_path / "a.parquet", compression="zstd", store_schema=False)
    before, most = pa.total_allocated_bytes(), 0
    for number, record in enumerate(itertools.islice(RecordFile(path), 40)):
        assert record["inputs"]["question"] == str(number)
        most = max(most, pa.total_allocated_bytes() - before)
    assert len(str(record)) > 10**6
    assert most < 150 * 10**6


def test_a_parquet_row_that_repeats_a_large_value_is_refused_unread(tmp_path):
    column = pa.ListArray.from_arrays([0, 1, 2000], shared(2000, 10**6))
    pq.write_table(pa.table({"contexts": column}), path := tmp_path / "a.parquet", store_schema=False)
    with pytest.raises(InvalidInputError, match=r"a\.parquet, row 2: the row takes over 1,999,000,000 bytes"):
        list(RecordFile(path))


DATA = [["Open?", "Six", 2], ["Shut?", "Ten", 3]]


@pytest.mark.parametrize("format", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("rows", "questions", "remarks"),
    [
        ([*DATA, ["Total", "", 5], ["Average:", "", 2.5]], [], ["4, 'Total', as", "5, 'Average:', as"]),
        ([*DATA, ["", "GRAND TOTAL", "83 %"]], [], ["4, 'GRAND TOTAL', as a row of totals"]),
        ([["(text)", "(text)", "[ms]"], *DATA], [], ["2, '(text)', as a row of units"]),
        ([["", "", "ms"], *DATA], [], ["2, 'ms', as a row of units"]),
        # These may be data, so they stay.
        ([*DATA, ["Total", "Gesamt", 1]], ["Total"], ["4, 'Total', for a record"]),
        ([*DATA, ["Sum", "", ""]], ["Sum"], ["4, 'Sum', for a record"]),
        ([DATA[0], ["Sum", "", 1], DATA[1], ["Mean", "", 1]], ["Sum", "Mean"], []),
        ([["(a)", "(b)", ""], ["(c)", "(d)", ""], *DATA], ["(a)", "(c)"], []),
    ],
)
def test_rows_of_units_and_totals_are_no_records(save, format, rows, questions, remarks):
    rows = [["question", "answer", "score"], *rows]
    content = rows if format == "xlsx" else "\n".join(",".join(map(str, row)) for row in rows)
    file = RecordFile(save(f"a.{format}", content))
    for _ in range(2):
        assert sorted(each["inputs"]["question"] for each in file) == sorted(["Open?", "Shut?", *questions])
    for wanted, remark in zip(remarks, file.remarks, strict=True):
        assert wanted in remark


def test_records_may_be_bounded_in_all(tmp_path):
    table = pa.table({"question": [str(number) for number in range(1000)], "context": shared(1000, 10**6)})
    pq.write_table(table, path := tmp_path / "a.parquet", compression="zstd")
    with pytest.raises(TooLargeError, match=r"a\.parquet: the records take over 8 MiB"):
        list(RecordFile(path, most_bytes=8 * 2**20))
