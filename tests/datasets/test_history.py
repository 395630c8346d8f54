"""Versions, diffs, blame, restore and labels."""

import time
from datetime import timedelta

import pytest

import evalog


def row(record_id, **fields):
    return {"dataset_record_id": record_id, "inputs": {"q": record_id}, **fields}


def ids(records):
    return [record.dataset_record_id for record in records]


@pytest.fixture
def edited(ds):
    """Version 1 has a and b; 2 changes a; 3 removes b; 4 adds c."""
    ds.merge_records([row("a", expectations={"x": 1, "y": 1}), row("b")], message="start")
    time.sleep(0.005)
    ds.update_record(
        "a", expectations={"x": 1, "y": 1.0}, tags={"t": 1}, source={"document": {"doc_uri": "kb://1"}}
    )
    time.sleep(0.005)
    ds.delete_records(["b"])
    ds.merge_records([row("c")])
    return ds


def test_every_version_reads_as_it_was(edited):
    states = [ids(evalog.get_dataset(edited.name, version=number).records()) for number in range(5)]
    assert states == [[], ["a", "b"], ["a", "b"], ["a"], ["a", "c"]]
    old = evalog.get_dataset(f"{edited.name}@1")
    assert (old.version, len(old), old.records()[0].tags, old.digest) == (
        1,
        2,
        {},
        edited.versions()[0].digest,
    )
    assert [entry.action for entry in old.log()] == ["edit", "create"]
    with pytest.raises(evalog.InvalidInputError, match="read-only"):
        old.merge_records([row("d")])
    with pytest.raises(evalog.NotFoundError, match="no version 5; the newest is 4"):
        evalog.get_dataset(edited.name, version=5)


def test_versions_are_listed_oldest_first_with_their_counts(edited):
    versions = edited.versions()
    counts = [(each.number, each.added, each.updated, each.removed, each.records) for each in versions]
    assert counts == [(1, 2, 0, 0, 2), (2, 0, 1, 0, 2), (3, 0, 0, 1, 1), (4, 1, 0, 0, 2)]
    assert len({each.chain for each in versions}) == 4


def test_reading_as_of_a_time(edited):
    second = edited.versions()[1].time
    assert evalog.get_dataset(edited.name, as_of=second).version == 2
    assert evalog.get_dataset(edited.name, as_of=second - timedelta(milliseconds=1)).version == 1
    with pytest.raises(evalog.NotFoundError, match="did not exist"):
        evalog.get_dataset(edited.name, as_of=second - timedelta(days=1))


def test_a_diff_names_the_fields_in_either_direction(edited):
    forward = [(change.kind, change.dataset_record_id, change.fields) for change in edited.diff(1, 4)]
    assert forward == [
        ("updated", "a", ["expectations.y", "tags.t"]),
        ("removed", "b", ["inputs.q"]),
        ("added", "c", ["inputs.q"]),
    ]
    updated, added, removed = edited.diff(4, 1)
    assert (updated.before.tags, updated.after.tags, added.kind, added.before, removed.after) == (
        {"t": 1},
        {},
        "added",
        None,
        None,
    )
    assert edited.diff(2, 2) == []


def test_a_records_history_and_blame_name_each_source(edited):
    history = [(event.version.number, event.kind, event.source) for event in edited.record_history("a")]
    assert history == [
        (1, "added", {"human": {"user_name": "tester"}}),
        (2, "updated", {"document": {"doc_uri": "kb://1"}}),
    ]
    assert edited.records()[0].source == {"human": {"user_name": "tester"}}
    assert [event.kind for event in edited.record_history("b")] == ["added", "removed"]
    blamed = {field: each.version.number for field, each in edited.blame("a").items()}
    assert blamed == {"inputs.q": 1, "expectations.x": 1, "expectations.y": 2, "tags.t": 2}
    with pytest.raises(evalog.NotFoundError, match="never had"):
        edited.record_history("z")


def test_restore_is_a_new_version_with_the_old_digest(edited):
    version = edited.restore(1, message="undo")
    first = edited.versions()[0]
    assert (version.number, version.added, version.updated, version.removed, version.digest) == (
        5,
        1,
        1,
        1,
        first.digest,
    )
    assert [(record.dataset_record_id, record.create_time) for record in edited.records()] == [
        ("a", first.time),
        ("b", first.time),
    ]
    assert edited.restore(1).number == 5
    assert ids(edited.at(4).records()) == ["a", "c"]


def test_labels_move_and_their_moves_are_in_the_log(edited):
    edited.set_label("prod", 1)
    pinned = evalog.get_dataset(f"{edited.name}@prod")
    edited.set_label("prod", 3, message="release")
    assert (pinned.version, evalog.get_dataset(edited.name, version="prod").version, edited.version) == (
        1,
        3,
        4,
    )
    edited.delete_label("prod")
    moves = [(entry.action, entry.detail, entry.target, entry.message) for entry in edited.log(3)]
    assert moves == [("label", "prod", None, ""), ("label", "prod", 3, "release"), ("label", "prod", 1, "")]
    with pytest.raises(evalog.NotFoundError, match="no label 'prod'"):
        evalog.get_dataset(f"{edited.name}@prod")
    with pytest.raises(evalog.InvalidInputError, match="cannot be a number"):
        edited.set_label("7", 1)


def test_the_log_pages_through_commits_and_catalog_changes(edited, server):
    time.sleep(0.005)
    edited.set_tags({"team": "cx"})
    time.sleep(0.005)
    edited.restore(2)
    actions, page = [], {}
    while page is not None:
        reply = server.request(
            "GET", f"/api/v1/datasets/{edited.dataset_id}/log", fields={"limit": 2, **page}
        ).json()
        actions += [entry["action"] for entry in reply["entries"]]
        page = reply["next_page"] and {"page": reply["next_page"]}
    assert actions == ["restore", "describe", "edit", "edit", "edit", "edit", "create"]


def test_verify_proves_that_history_extends_a_kept_chain(edited, name):
    kept = edited.versions()[1].chain
    result = edited.verify(expect=kept)
    assert (result.version, result.expected_version, result.chain) == (4, 2, edited.chain)
    other = evalog.create_dataset(f"{name}_other")
    with pytest.raises(evalog.IntegrityError, match="no version has the chain"):
        other.verify(expect=kept)
