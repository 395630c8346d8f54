"""An import says what it will do, and rows that disagree lose no answer in silence."""

import csv
import json
import random
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import evalog
from evalog.schemas.records import flatten
from tests.support.processes import unique


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_sheet(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read_sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def answered(question, answer, **more):
    return {"inputs": {"q": question}, "expectations": {"answer": answer}, **more}


def answers(ds):
    return {record.inputs["q"]: record.expectations.get("answer") for record in ds}


def pairs(repeats):
    return [(each.earlier.place, each.row.place) for each in repeats]


def test_a_preview_names_each_kind_of_change_by_line(ds, tmp_path):
    ds.merge_records(
        [answered("same", "1"), answered("edited", "1"), answered("cleared", "1", outputs="said")]
    )
    rows = [
        answered("same", "1"),
        answered("edited", "2", tags={"team": "cx"}),
        {"inputs": {"q": "cleared"}, "outputs": None},
        answered("new", "1"),
        {"inputs": {"q": "new"}, "tags": {"team": "ops"}},
    ]
    file = write_lines(tmp_path / "rows.jsonl", rows)
    preview = ds.preview_import(file)
    assert (preview.rows, preview.added, preview.updated, preview.unchanged, preview.merged) == (
        5,
        1,
        2,
        1,
        1,
    )
    assert (preview.fields_added, preview.fields_changed, preview.fields_removed) == (
        {"tags.team": 1},
        {"expectations.answer": 1},
        {"outputs": 1},
    )
    assert [
        (each.row.place, each.kind, [(field.field, field.before, field.after) for field in each.fields])
        for each in preview.examples
    ] == [
        ("line 2", "updated", [("expectations.answer", '"1"', '"2"'), ("tags.team", None, '"cx"')]),
        ("line 3", "updated", [("outputs", '"said"', None)]),
        ("line 5", "added", []),
    ]
    assert (pairs(preview.merges), preview.problem, ds.version) == ([("line 4", "line 5")], None, 1)

    # The dataset moves on, so the reply differs from the preview.
    ds.merge_records([answered("new", "1", tags={"team": "ops"}), {"inputs": {"q": "same"}, "outputs": "x"}])
    ds.merge_records([{"inputs": {"q": "cleared"}, "outputs": None}])
    version = ds.import_file(file)
    assert (version.added, version.updated, version.unchanged, version.fields_removed) == (0, 1, 3, {})
    assert (version.merged, pairs(version.merges)) == (1, [("line 4", "line 5")])
    assert version == ds.versions()[-1]


DISAGREEING = [
    ["inputs.q", "expectations.answer", "tags.team"],
    ["capital?", "Paris", "geo"],
    ["colour?", "Blue", ""],
    ["capital?", "Lyon", ""],
    ["colour?", "Blue", "art"],
]


def test_rows_that_disagree_refuse_the_import_and_are_named_by_line(ds, tmp_path):
    file = write_sheet(tmp_path / "qa.csv", DISAGREEING)
    with pytest.raises(evalog.InvalidInputError) as refusal:
        ds.import_file(file)
    assert 'line 2 and line 4, for {"q":"capital?"}: expectations.answer is "Paris", then "Lyon"' in str(
        refusal.value
    )
    preview = ds.preview_import(file)
    assert (preview.problem, preview.added, ds.version) == (str(refusal.value), 0, 0)
    assert (pairs(preview.disagreements), pairs(preview.merges)) == (
        [("line 2", "line 4")],
        [("line 3", "line 5")],
    )


@pytest.mark.parametrize(
    ("keep", "answer", "tags"), [("first", "Paris", {"team": "geo"}), ("last", "Lyon", {})]
)
def test_the_first_or_the_last_row_can_be_kept(ds, tmp_path, keep, answer, tags):
    version = ds.import_file(write_sheet(tmp_path / "qa.csv", DISAGREEING), on_disagreement=keep)
    assert (version.added, version.merged, version.disagreeing) == (2, 1, 1)
    assert {record.inputs["q"]: (record.expectations["answer"], record.tags) for record in ds} == {
        "capital?": (answer, tags),
        "colour?": ("Blue", {"team": "art"}),
    }


@pytest.mark.parametrize("added_first", [True, False])
def test_a_copied_row_cannot_vanish_into_the_record_whose_question_was_edited(ds, tmp_path, added_first):
    ds.merge_records([answered("old", "1")])
    ds.export(sheet := tmp_path / "sheet.csv")
    header, row = read_sheet(sheet)
    rows = [["renamed", *row[1:]], ["old", "2", *[""] * (len(row) - 2)]]
    write_sheet(sheet, [header, *(rows[::-1] if added_first else rows)])
    with pytest.raises(evalog.InvalidInputError, match="line 2 and line 3"):
        ds.import_file(sheet)


@pytest.mark.parametrize("form", [list, iter, pd.DataFrame])
def test_merge_records_applies_rows_in_order_and_reports_those_that_disagree(ds, caplog, form):
    rows = [
        answered("a", "1"),
        {"inputs": {"x": 1, "q": "b"}, "tags": {"t": 1}},
        answered("a", "2"),
        {"inputs": {"q": "b", "x": 1}, "expectations": {"answer": "3"}},
        {"inputs": {"q": "b", "x": 1.0}},
    ]
    version = ds.merge_records(form(rows))
    assert (version.rows, version.added, version.merged, version.disagreeing) == (5, 3, 1, 1)
    assert answers(ds)["a"] == "2"
    assert 'record 1 and record 3, for {"q":"a"}: expectations.answer is "1", then "2"' in caplog.text
    assert version == ds.versions()[-1]


def test_rows_far_apart_in_a_long_file_are_matched(ds, tmp_path):
    ds.merge_records(answered(n, "old") for n in range(3000))
    rows = [answered(n, "old" if n % 2 else "new") for n in range(5000)]
    rows += [answered(0, "other"), {"inputs": {"q": 4000}, "tags": {"t": 1}}, answered(2, "new", outputs="x")]
    file = write_lines(tmp_path / "long.jsonl", rows)
    preview = ds.preview_import(file, on_disagreement="last")
    assert (preview.added, preview.updated, preview.unchanged, preview.merged) == (2000, 1500, 1500, 2)
    assert pairs(preview.disagreements) == [("line 1", "line 5001")]
    assert preview.examples[-1].row.place == "line 5003"
    assert ds.import_file(file, on_disagreement="last").digest == preview.digest


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
def test_a_preview_stores_nothing(server, ds, name, tmp_path):
    def is_stored():
        log_files = [path for path in server.data_dir.iterdir() if path.is_file()]
        return any(marker.encode() in path.read_bytes() for path in log_files)

    marker = unique("previewed")
    file = write_lines(tmp_path / "rows.jsonl", [answered(f"{marker} {n}", "x") for n in range(2500)])
    assert ds.preview_import(file).added == evalog.preview_import(f"{name}-new", file, name).added == 2500
    path = f"/api/v1/files/preview?name={name}.jsonl&dataset_id={ds.dataset_id}"
    assert server.request("POST", path, body=file.read_bytes()).json()["outcome"]["added"] == 2500
    assert not is_stored()
    assert not any(Path(tempfile.gettempdir()).glob(f"evalog-upload-*/{name}.jsonl"))
    assert [each.name for each in evalog.search_datasets(name)] == [name]
    assert name not in [each.name for each in evalog.list_experiments()]
    assert (ds.import_file(file).number, is_stored()) == (1, True)


class Editing:
    """Random records, from so few values that rows often meet."""

    def __init__(self, ds, seed):
        self.ds, self.chance = ds, random.Random(seed)

    def some(self, keys):
        return {key: self.chance.choice("xxxy") for key in keys if self.chance.random() < 0.5}

    def record(self, ids=()):
        chance = self.chance
        record = {"inputs": {"q": chance.choice("abcdefghijkl")}}
        record |= {"expectations": self.some(["answer", "grade"]), "tags": self.some(["team"])}
        if chance.random() < 0.3:
            record["outputs"] = chance.choice([None, "said", {"text": "said"}])
        if ids and chance.random() < 0.3:
            record["dataset_record_id"] = chance.choice(ids)
        return record

    def change_dataset(self):
        self.ds.merge_records([self.record() for _ in range(3)])
        if self.chance.random() < 0.3:
            self.ds.delete_records(self.chance.choice(self.ds.records()).dataset_record_id)

    def records_file(self, folder):
        ids = [record.dataset_record_id for record in self.ds] + ["fresh"]
        ids = self.chance.choice([ids, []])
        return write_lines(folder / "rows.jsonl", [self.record(ids) for _ in range(self.chance.randrange(7))])

    def edited_sheet(self, folder):
        self.ds.export(path := folder / "sheet.csv")
        header, *rows = read_sheet(path)
        editable = [at for at, name in enumerate(header) if name.startswith(("expectations.", "tags."))]
        for row in self.chance.sample(rows, min(len(rows), 4)):
            if editable:
                row[self.chance.choice(editable)] = self.chance.choice(["", "z", "y"])
        for _ in range(self.chance.randrange(3)):
            added = [self.chance.choice("xz") if at in editable else "" for at in range(len(header))]
            added[header.index("inputs.q")] = self.chance.choice("abcmnop")
            rows.insert(self.chance.randrange(len(rows) + 1), added)
        write_sheet(path, [header, *rows])
        self.change_dataset()
        return path


def field_counts(changes):
    counts = {"added": Counter(), "changed": Counter(), "removed": Counter()}
    for change in (each for each in changes if each.kind == "updated"):
        before, after = flatten(change.before), flatten(change.after)
        for field in change.fields:
            counts["added" if field not in before else "changed" if field in after else "removed"][field] += 1
    return tuple(counts.values())


@pytest.mark.slow
@pytest.mark.parametrize("server", ["embedded"], indirect=True)
def test_the_preview_equals_the_outcome(ds, tmp_path):
    editing, met = Editing(ds, seed=16), Counter()
    chance = editing.chance
    for _ in range(40):
        editing.change_dataset()
        file = chance.choice([editing.records_file, editing.edited_sheet])(tmp_path)
        options = {
            "on_disagreement": chance.choice(["refuse", "first", "last"]),
            "on_conflict": chance.choice([None, None, "mine", "theirs"]),
        }
        before = ds.version
        preview = ds.preview_import(file, **options)
        assert preview.version == ds.version == before
        facts = (
            "added",
            "updated",
            "unchanged",
            "merged",
            "disagreeing",
            "skipped",
            "conflicting",
            "problem",
        )
        met.update(fact for fact in (*facts, "fields_removed") if getattr(preview, fact))
        if preview.problem:
            with pytest.raises(evalog.EvalogError) as refusal:
                ds.import_file(file, **options)
            assert (str(refusal.value), ds.version) == (preview.problem, before)
            continue
        version = ds.import_file(file, **options)
        shared = {*preview.__struct_fields__} & {*version.__struct_fields__}
        assert {"digest", "added", "unchanged", "fields_removed", "notes", "disagreements"} <= shared
        assert {each: getattr(preview, each) for each in shared} == {
            each: getattr(version, each) for each in shared
        }
        changes = ds.diff(before, ds.version)
        assert (preview.fields_added, preview.fields_changed, preview.fields_removed) == field_counts(changes)
        assert preview.unchanged >= 0
    assert len(met) == 9, met


@pytest.mark.slow
@pytest.mark.parametrize("server", ["embedded"], indirect=True)
def test_a_dry_run_on_the_command_line(server, name, tmp_path):
    file = write_sheet(tmp_path / "qa.csv", DISAGREEING)
    refused = server.cli("dataset", "import", name, file, "--dry-run", status=1)
    assert "would be refused" in refused.stderr and "line 2 and line 4" in refused.stderr
    options = ("dataset", "import", name, file, "--on-disagreement", "first")
    assert "2 added, 0 updated, 0 unchanged, 0 removed" in server.cli(*options, "--dry-run").stdout
    preview = json.loads(server.cli(*options, "--dry-run", "--json").stdout)
    assert evalog.search_datasets(name) == evalog.search_datasets(name, deleted=True) == []
    imported = json.loads(server.cli(*options, "--json").stdout)
    for fact in ("added", "merged", "disagreements", "digest", "mapping"):
        assert preview[fact] == imported[fact]
    assert imported["digest"] == evalog.get_dataset(name).digest


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"on_disagreement": "both"}\n', "on_disagreement"),
        (b'{}\n{"inputs": {}}\n\n{"inputs": 5}\n', "record 2: bad request"),
        (b'{}\n{"inputs": {}}\n{"inputs": {"q": NaN}}\n', "record 2"),
        (b'{}\n{"op": "delete", "dataset_record_id": "a"}\n', "record 1: an import takes only"),
        (b'{}\n{"inputs": {"q": "%b"}}\n' % (b"x" * 14_000_000), "over 12 MiB"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("server", ["embedded"], indirect=True)
def test_a_bad_stream_of_edits_is_refused_with_its_cause(server, ds, body, cause):
    reply = server.request("POST", f"/api/v1/datasets/{ds.dataset_id}/import/edits", body=body)
    assert reply.status in (400, 413) and cause in reply.json()["message"]
    assert ds.version == 0
