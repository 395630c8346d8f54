"""Edits that were prepared from an earlier state of their records."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

import evalog

QUESTION = "Where is my order?"


@pytest.fixture
def ds(ds):
    record = {"inputs": {"question": QUESTION, "context": "old"}, "expectations": {"answer": "old"}}
    ds.merge_records(
        [record | {"dataset_record_id": "a"}, {"dataset_record_id": "b", "inputs": {"question": "Hi"}}]
    )
    return ds


def first(ds):
    return ds.records()[0]


def notes(version):
    return [(note.reason, note.dataset_record_id, note.fields) for note in version.notes]


def commit(server, ds, *edits, **options):
    path = f"/api/v1/datasets/{ds.dataset_id}/commits"
    return server.request("POST", path, json={"edits": edits, **options}).json()


def test_edits_to_different_keys_of_every_field_both_survive(ds):
    ds.update_record("a", outputs={"text": "old"})
    seen = first(ds)
    ds.update_record(
        "a",
        inputs=seen.inputs | {"context": "theirs"},
        expectations={"answer": "theirs"},
        outputs={"text": "theirs"},
        tags={"theirs": 1},
    )
    version = ds.update_record(
        "a",
        inputs=seen.inputs | {"language": "en"},
        expectations=seen.expectations | {"expected_facts": ["mine"]},
        outputs=seen.outputs | {"score": 1},
        tags={"mine": 1},
        base_version=2,
    )
    record = first(ds)
    assert record.inputs == {"question": QUESTION, "context": "theirs", "language": "en"}
    assert record.expectations == {"answer": "theirs", "expected_facts": ["mine"]}
    assert (record.outputs, record.tags) == ({"text": "theirs", "score": 1}, {"theirs": 1, "mine": 1})
    assert notes(version) == [
        ("outdated", "a", ["inputs.context", "expectations.answer", "outputs.text", "tags.theirs"])
    ]
    assert ds.verify().version == 4


def test_a_conflict_names_the_question_and_the_value_and_has_two_ways_forward(ds):
    ds.patch_records("a", expectations={"answer": "theirs"})

    def write(tag, **options):
        return ds.patch_records(
            "a", expectations={"answer": "mine"}, tags={tag: 1}, base_version=1, **options
        )

    with pytest.raises(evalog.ConflictError) as refused:
        write("refused")
    assert f'“{QUESTION}” was changed by tester in version 2 (expectations.answer is now "theirs")' in str(
        refused.value
    )
    assert [each["fields"] for each in refused.value.details["conflicts"]] == [["expectations.answer"]]

    version = write("yielded", on_conflict="theirs")
    assert (version.skipped, notes(version)) == (1, [("yielded", "a", ["expectations.answer"])])
    assert first(ds).expectations == {"answer": "theirs"}
    version = write("won", on_conflict="mine")
    assert (version.skipped, notes(version)) == (0, [("overwrote", "a", ["expectations.answer"])])
    assert (first(ds).expectations, first(ds).tags) == ({"answer": "mine"}, {"yielded": 1, "won": 1})


def test_a_value_from_the_base_version_is_never_dropped_in_silence(ds, caplog):
    ds.patch_records("a", expectations={"answer": "theirs"})
    with pytest.raises(evalog.ConflictError):
        ds.patch_records("a", expectations={"answer": "old"}, base_version=1)
    with caplog.at_level(logging.WARNING):
        version = ds.update_record("a", expectations={"answer": "old"}, base_version=1, commit_id="once")
    assert (version.number, version.skipped, notes(version)) == (
        2,
        1,
        [("outdated", "a", ["expectations.answer"])],
    )
    assert "1 record keeps later changes in place of the older values that you gave" in caplog.text
    assert QUESTION in caplog.text
    ds.patch_records("a", expectations={"answer": "later"})
    assert ds.update_record("a", expectations={"answer": "old"}, base_version=1, commit_id="once") == version


def test_each_edit_of_a_commit_has_its_own_base(ds, server):
    ds.patch_records("a", expectations={"answer": "theirs"})
    older = {"op": "update", "dataset_record_id": "b", "tags": {"done": 1}, "base_version": 1}
    put_back = {"op": "update", "dataset_record_id": "a", "expectations": {"answer": "old"}}
    reply = commit(
        server, ds, older, put_back | {"seen": {"expectations": {"answer": "theirs"}}}, base_version=1
    )
    assert (reply["version"]["updated"], reply["version"]["notes"]) == (2, [])
    assert first(ds).expectations == {"answer": "old"}


def test_outputs_with_and_without_keys_are_never_mixed(ds):
    ds.update_record("a", outputs="theirs")
    with pytest.raises(evalog.ConflictError, match="outputs"):
        ds.update_record("a", outputs={"text": "mine"}, base_version=1)
    ds.update_record("a", outputs={"text": "mine"}, base_version=1, on_conflict="mine")
    assert first(ds).outputs == {"text": "mine"}


def test_a_deleted_record_comes_back_only_on_request_and_as_it_last_was(ds):
    ds.update_record("a", outputs="theirs")
    ds.delete_records("a")
    with pytest.raises(evalog.ConflictError, match="my order\\?” was deleted by tester in version 3"):
        ds.patch_records("a", tags={"mine": 1}, base_version=1)
    assert ds.patch_records("a", tags={"mine": 1}, base_version=1, on_conflict="mine").added == 1
    assert (first(ds).inputs["question"], first(ds).outputs, first(ds).tags) == (
        QUESTION,
        "theirs",
        {"mine": 1},
    )


def test_a_deletion_removes_every_record_or_says_why_not(ds):
    ds.patch_records("a", tags={"new": 1})
    with pytest.raises(evalog.ConflictError, match=r"tags\.new is now 1"):
        ds.delete_records(["a", "b"], base_version=1)
    version = ds.delete_records(["a", "b"], base_version=1, on_conflict="theirs")
    assert (version.removed, notes(version)) == (1, [("yielded", "a", ["tags.new"])])
    version = ds.delete_records(["a", "b"])
    assert (version.removed, version.skipped) == (1, 1)
    assert (
        version.notes[0].message == "“Hi” was deleted by tester in version 3, so there was nothing to delete"
    )


def test_writers_who_race_keep_their_own_keys_and_one_wins_a_shared_key(ds):
    def write(tags):
        try:
            return ds.update_record("b", tags=tags, base_version=1).updated
        except evalog.ConflictError:
            return 0

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(write, [{str(number): number} for number in range(8)])) == 8
        assert sum(pool.map(write, [{"shared": number} for number in range(8)])) == 1
    assert ds.records()[1].tags.keys() == {*"01234567", "shared"}


def test_an_edit_that_is_overtaken_after_its_merge_is_decided_by_the_fold(ds, server):
    def uploaded(**fields):
        edit = {"op": "update", "dataset_record_id": "a", **fields}
        path = f"/api/v1/datasets/{ds.dataset_id}/parts"
        return server.request("POST", path, json={"edits": [edit], "base_version": 1}).json()

    other_key = uploaded(expectations={"answer": "old", "tone": "mine"})
    same_key, deletion, late = (
        uploaded(expectations={"answer": "mine"}),
        uploaded(op="delete"),
        uploaded(tags={"t": 1}),
    )
    ds.patch_records("a", expectations={"answer": "theirs"})
    assert commit(server, ds, parts=same_key)["details"]["conflicts"][0]["fields"] == ["expectations.answer"]
    assert commit(server, ds, parts=deletion)["code"] == "conflict"
    assert commit(server, ds, parts=other_key)["version"]["notes"][0]["reason"] == "outdated"
    assert first(ds).expectations == {"answer": "theirs", "tone": "mine"}
    ds.delete_records("a")
    assert "was deleted" in commit(server, ds, parts=late)["message"]
    assert ds.verify().version == 4


def test_a_large_commit_counts_every_conflict_and_can_be_repeated(ds, monkeypatch):
    def rows(value):
        return [{"inputs": {"n": number}, "tags": {"t": value}} for number in range(130)]

    ds.merge_records(rows("old"))
    ds.merge_records(rows("theirs"))
    monkeypatch.setattr("evalog.sdk.datasets.commits._UPLOAD_BYTES", 2000)
    with pytest.raises(evalog.ConflictError, match="and 110 more") as refused:
        ds.merge_records(rows("mine"), base_version=2)
    assert (len(refused.value.details["conflicts"]), refused.value.details["total"]) == (100, 130)
    options = {"base_version": 2, "on_conflict": "mine", "commit_id": "once"}
    version = ds.merge_records(rows("mine"), **options)
    assert (version.updated, len(version.notes), version.more_notes) == (130, 100, 30)
    assert ds.merge_records(rows("mine"), **options) == version


def test_an_erasure_takes_the_question_out_of_notes_and_keeps_the_history(own_server, name, tmp_path):
    dataset = evalog.create_dataset(name)
    dataset.merge_records({"dataset_record_id": each, "inputs": {"q": f"secret {each}"}} for each in "ab")
    dataset.export(path := tmp_path / "sheet.csv")
    dataset.patch_records(["a", "b"], tags={"theirs": 1})
    path.write_text(path.read_text().replace("secret", "hidden"))
    assert dataset.import_file(path).updated == 2
    chain = dataset.versions()[-1].chain
    evalog.erase(name, "a")
    assert dataset.verify(expect=chain).expected_version == 3
    [note] = dataset.delete_records("a").notes
    assert note.question == ""
    path.write_text(path.read_text().replace("hidden", "secret"))
    assert dataset.import_file(path).updated == 1
    assert [(record.inputs, record.tags) for record in dataset] == [({"q": "secret b"}, {"theirs": 1})]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"seen": {}}, "seen needs a dataset_record_id"),
        ({"sheet": "x"}, "sheet needs the op cells"),
        ({"op": "cells", "remove": ["source"]}, "cannot remove 'source'"),
        ({"base_version": 9}, "there is no version 9"),
        ({"on_conflict": "both"}, "on_conflict"),
    ],
)
def test_a_base_that_makes_no_sense_is_refused(ds, server, edit, cause):
    assert cause in commit(server, ds, {"inputs": {"q": 1}} | edit)["message"]
    assert ds.version == 1
