"""Export then import gives the same records in every format."""

import csv
import io
import json
import random
import subprocess
import sys
from datetime import UTC, datetime

import openpyxl
import pytest

from evalog.formats.files import FORMATS, ExportedVersion, RecordFile, write_records
from evalog.formats.files.sheets import workbook
from evalog.schemas.errors import InvalidInputError, UnavailableError
from evalog.schemas.records import Record

ORIGIN = ExportedVersion("d-12ab", 7)
NOW = datetime(2024, 1, 2, tzinfo=UTC)
SCALARS = [7, 7.0, -7, 0, 0.3, -0.0, 1e22, 1e-7, 9007199254740993, 10**30, True, False, None]
FRAGMENTS = [
    *["", " ", "7", "007", "7.0", "true", "TRUE", "null", "NaN", "2024-01-02", "1e5", "Mar 1", "#N/A", "é😀"],
    *["=1+1", "+", "-", "@", "'", '"', ",", ";", "|", "\\", "[", "]", "{}", "json:", "…", "sep=", "# "],
    *["\0", "\r", "\n", "\r\n", "\t", "\x1b", "\x85", "\u2028", "\ufeff", "\uffff", "\xa0"],
    *["_x000D_", "_x005F_", "x005F_", "_x0041", "_", "<r>", "</r>", "&amp;", "word", "Word"],
    *[".", ":", " (json)", " (part 2)", "inputs", "guidelines ", "Expected Facts", "answer"],
]
SOURCES = [
    {"human": {"user_name": "=ana"}},
    {"document": {"doc_uri": "kb/1", "content": "a\r\nb"}},
    {"trace": {"trace_id": "0" * 32}},
]


def record(record_id, inputs, expectations=None, outputs=None, tags=None, source=SOURCES[0]):
    return Record(record_id, inputs, expectations or {}, outputs, tags or {}, source, NOW, "ana", NOW, "ana")


def random_text(rng):
    return "".join(rng.choices(FRAGMENTS, k=rng.choice([1, 1, 2, 3, 5])))


def random_value(rng, depth=0):
    kind = rng.random()
    if kind < 0.55:
        return random_text(rng)
    if kind < 0.85 or depth > 2:
        return rng.choice([*SCALARS, rng.uniform(-9, 9), round(rng.uniform(-9, 9), 3)])
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return items if kind < 0.93 else {random_text(rng): item for item in items}


def random_records(seed):
    rng = random.Random(seed)
    keys = ["a", "A", "", *(random_text(rng) for _ in range(6))]
    text_keys = set(rng.sample(keys, 4))

    def fields():
        chosen = rng.sample(keys, rng.randrange(5))
        return {key: random_text(rng) if key in text_keys else random_value(rng) for key in chosen}

    return [
        record(
            random_text(rng) + str(number),
            fields(),
            fields()
            | rng.choice([{}, {"guidelines": random_text(rng)}, {"expected_facts": [random_text(rng)]}]),
            rng.choice([None, fields(), random_value(rng)]),
            fields(),
            rng.choice(SOURCES),
        )
        for number in range(30)
    ]


def assert_round_trip(path, records):
    write_records(path, lambda: records, ORIGIN)
    fields = ("dataset_record_id", "inputs", "expectations", "outputs", "tags", "source")
    # As JSON text, 7, 7.0 and true differ, and so do key orders.
    assert [json.dumps([row.get(field) for field in fields]) for row in RecordFile(path)] == [
        json.dumps([getattr(item, field) for field in fields]) for item in records
    ]


@pytest.mark.parametrize("format", FORMATS)
class TestEveryFormat:
    def test_random_records(self, tmp_path, format):
        for seed in range(25):
            assert_round_trip(tmp_path / f"{seed}.{format}", random_records(seed))

    def test_every_awkward_text_as_key_and_value(self, tmp_path, format):
        texts = [*FRAGMENTS, "<r>x</r>", "_x005F_x000D_"]
        records = [record(f"r{n}", {text: text, "text": text}, outputs=text) for n, text in enumerate(texts)]
        assert_round_trip(tmp_path / f"a.{format}", records)

    def test_values_longer_than_a_cell(self, tmp_path, format):
        values = [
            "=" * 200_000,
            "😀" * 40_000,
            "\0" * 9000,
            "a" + " " * 70_000,
            ["x\n"] * 20_000,
            "7" * 32_000,
            1,
        ]
        assert_round_trip(tmp_path / f"a.{format}", [record(f"r{n}", {"v": v}) for n, v in enumerate(values)])

    def test_more_keys_than_a_sheet_has_columns(self, tmp_path, format):
        records = [
            record("long", {"text": "x" * 100_000}),
            record("wide", {f"k{n}": n for n in range(17_000)}, tags={"k" * 40_000: 1}),
        ]
        assert_round_trip(tmp_path / f"a.{format}", records)

    def test_empty_dataset(self, tmp_path, format):
        assert_round_trip(tmp_path / f"a.{format}", [])
        assert RecordFile(tmp_path / f"a.{format}").origin == (
            ORIGIN if format in ("csv", "tsv", "xlsx") else None
        )

    def test_stream_that_cannot_seek(self, tmp_path, format):
        path = tmp_path / f"a.{format}"

        class Pipe(io.RawIOBase):
            def writable(self):
                return True

            def write(self, data):
                return file.write(data)

        with path.open("wb") as file, Pipe() as pipe:
            write_records(pipe, lambda: [record("r1", {"q": "é"})], ORIGIN, format)
            assert not pipe.closed
        assert [row["inputs"] for row in RecordFile(path)] == [{"q": "é"}]

    def test_failed_export_keeps_the_old_file(self, tmp_path, format):
        calls = []

        def records():
            calls.append(1)
            yield record("r1", {"q": 1})
            if len(calls) == 2 or format not in ("csv", "tsv", "xlsx"):
                raise UnavailableError("gone")

        path = tmp_path / f"a.{format}"
        path.write_text("old")
        with pytest.raises(UnavailableError):
            write_records(path, records, ORIGIN)
        assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]

    def test_progress_rises_to_one(self, tmp_path, format):
        path = tmp_path / f"a.{format}"
        write_records(path, lambda: (record(f"r{n}", {"q": "x" * 300}) for n in range(2500)), ORIGIN)
        file = RecordFile(path)
        seen = [file.progress, *(file.progress for _ in file), file.progress]
        assert seen == sorted(seen)
        assert (seen[0], seen[-1]) == (0, 1)
        assert 0.25 < seen[1250] < 0.75


def test_long_workbook_continues_on_more_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 4)
    path = tmp_path / "a.xlsx"
    assert_round_trip(path, [record(f"r{n}", {"n": n}) for n in range(9)])
    assert openpyxl.load_workbook(path).sheetnames == ["records", "records 2", "records 3"]
    file = RecordFile(path)
    list(file)
    assert file.locate(4, "inputs.n") == "sheet 2, row 3, column 'inputs.n'"


def test_no_cell_is_a_formula_or_too_long(tmp_path):
    texts = [
        "=1+1",
        "+A1",
        "-A1",
        "@SUM(1)",
        " =1",
        "\t=1",
        "\r=1",
        "{=1}",
        "＝1",
        "=" * 70_000,
        "😀" * 20_000,
    ]
    records = [record(text[:9], {text[:9]: text, "text": text}, outputs=text) for text in texts]
    for format in ("csv", "xlsx"):
        assert_round_trip(tmp_path / f"a.{format}", records)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))] == []
    assert max(len(cell.encode("utf-16-le")) // 2 for cell in cells) <= 32_767
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert {(cell.data_type, cell.number_format) for row in sheet for cell in row if cell.value} == {
        ("s", "@")
    }


def test_json_lines_export_is_one_whole_record_a_line():
    stream = io.BytesIO()
    write_records(stream, lambda: [record("r1", {"q": "a\u2028b"})], ORIGIN)
    [line] = stream.getvalue().decode().splitlines()
    assert json.loads(line) == {
        "dataset_record_id": "r1",
        "inputs": {"q": "a\u2028b"},
        "expectations": {},
        "outputs": None,
        "tags": {},
        "source": SOURCES[0],
        "create_time": "2024-01-02T00:00:00Z",
        "created_by": "ana",
        "last_update_time": "2024-01-02T00:00:00Z",
        "last_updated_by": "ana",
    }


def test_export_keeps_the_link_and_mode_of_the_file_it_replaces(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    write_records(link, list, ORIGIN)
    assert (link.is_symlink(), real.stat().st_mode & 0o777, json.loads(real.read_text())) == (True, 0o600, [])


def test_export_to_a_missing_folder(tmp_path):
    with pytest.raises(InvalidInputError, match=r"a\.csv: cannot write the file: No such file"):
        write_records(tmp_path / "nowhere" / "a.csv", list, ORIGIN)


def test_import_loads_no_heavy_library():
    code = "import sys, evalog.formats.files; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pyarrow", "pandas", "openpyxl", "xlsxwriter"}.intersection(loaded) == set()
