"""Merging, editing and reading records."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import reduce

import numpy as np
import pandas as pd
import pytest

import evalog


def row(question, **fields):
    return {"inputs": {"q": question}, **fields}


def questions(records):
    return [record.inputs["q"] for record in records]


def test_a_new_dataset_is_empty_at_version_zero(ds):
    assert (ds.version, len(ds), ds.records(), ds.versions(), ds.digest) == (0, 0, [], [], "0" * 32)
    assert list(ds.to_df().columns) == list(evalog.Record.__struct_fields__)


def test_a_merge_makes_one_version_and_keeps_the_order(ds):
    version = ds.merge_records([row(number) for number in (5, 3, 8, 1, 7, 2, 6, 4)], message="first")
    assert (version.number, version.added, version.updated, version.removed) == (1, 8, 0, 0)
    assert (version.actor, version.actor_verified, version.origin, version.message) == (
        "tester",
        False,
        "sdk",
        "first",
    )
    records = ds.records()
    assert questions(records) == [5, 3, 8, 1, 7, 2, 6, 4]
    assert len({record.dataset_record_id for record in records}) == 8
    first = records[0]
    assert (first.expectations, first.outputs, first.tags) == ({}, None, {})
    assert (first.source, first.created_by, first.create_time) == (
        {"human": {"user_name": "tester"}},
        "tester",
        version.time,
    )


def test_values_come_back_exactly(ds):
    inputs = {"z": 9007199254740993, "big": 10**40, "f": 0.3, "date": "2024-01-02", "id": "007", "one": 1.0}
    inputs |= {"text": "nul\0 \u2028 \\ ' \" 😀 {p0:String} %s", "": [None, {"b": -0.0, "a": 1e22}]}
    ds.merge_records([{"inputs": inputs, "outputs": "text"}, row(2, outputs={"an": "object"})])
    first, second = ds.records()
    assert repr(first.inputs) == repr(inputs)
    assert (first.outputs, second.outputs) == ("text", {"an": "object"})
    assert repr(ds.diff(0, 1)[0].after.inputs) == repr(inputs)


def test_which_inputs_are_the_same(ds):
    ds.merge_records([{"inputs": {"a": 1, "b": {"x": [1, 2], "y": 2}}}])
    assert ds.merge_records([{"inputs": {"b": {"y": 2, "x": (1, 2)}, "a": 1}}]).number == 1
    assert list(ds.records()[0].inputs) == ["a", "b"]
    different = [1, 1.0, True, "1", 0.0, -0.0, None, [1, 2], [2, 1], "é", "e\u0301", "É", " é"]
    assert ds.merge_records([*map(row, different), {"inputs": {}}]).added == len(different) + 1


def test_a_merge_overwrites_top_level_keys_and_keeps_the_first_source(ds, monkeypatch):
    document = {"document": {"doc_uri": "kb://1", "content": "text"}}
    ds.merge_records(
        [row(1, expectations={"a": {"x": 1}, "b": 2}, tags={"t": 1}, outputs="old", source=document)]
    )
    monkeypatch.setenv("EVALOG_USER", "second")
    version = evalog.get_dataset(ds.name).merge_records([row(1, expectations={"a": {"y": 2}, "c": None})])
    [record] = ds.records()
    assert (version.added, version.updated) == (0, 1)
    assert (record.expectations, record.tags, record.outputs) == (
        {"a": {"y": 2}, "b": 2, "c": None},
        {"t": 1},
        "old",
    )
    assert (record.source, record.created_by, record.last_updated_by) == (document, "tester", "second")
    ds.merge_records([row(1, outputs=None)])
    assert ds.records()[0].outputs is None


def test_a_commit_that_changes_nothing_makes_no_version(ds):
    rows = [row(1, tags={"a": 1}), row(1, tags={"a": 2})]
    first = ds.merge_records(rows)
    assert (first.added, first.updated, len(ds)) == (1, 0, 1)
    for again in ([], rows, ds.records(), ds.to_df(), ds.to_arrow()):
        version = ds.merge_records(again)
        assert (version.number, version.added, version.digest, version.chain) == (
            1,
            0,
            first.digest,
            first.chain,
        )


def test_writers_adding_the_same_record_at_once_make_one(ds):
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda _: ds.merge_records([row("same")]), range(8)))
    assert sum(version.added for version in versions) == len(ds) == len(ds.records()) == ds.count() == 1


def test_the_digest_depends_on_content_alone(ds, name):
    other = evalog.create_dataset(f"{name}_other")
    ds.merge_records([row(1, tags={"a": 1, "b": 2}), row(2)])
    other.merge_records([row(2), row(3), row(1, tags={"b": 2})])
    other.merge_records([row(1, tags={"a": 1})])
    assert other.digest != ds.digest
    before = other.last_update_time
    other.delete_records([other.records("inputs.q = 3")[0].dataset_record_id])
    assert (other.digest, other.chain != ds.chain, other.last_update_time > before) == (ds.digest, True, True)


def test_gaps_in_a_dataframe_are_absent_keys(ds):
    ds.merge_records(pd.DataFrame([row(np.int64(1), expectations={"a": 1}, outputs=5), row(2)]))
    first, second = ds.records()
    assert (first.inputs, first.expectations, second.expectations, second.outputs) == (
        {"q": 1},
        {"a": 1},
        {},
        None,
    )


def test_editing_in_place_keeps_the_id(ds):
    ds.merge_records(
        [row(1, expectations={"a": 1, "b": 2}, tags={"x/y": 1, "z": 2}, dataset_record_id="mine")]
    )
    ds.update_record("mine", inputs={"q": 2}, expectations={"b": 3})
    ds.patch_records("mine", tags={"new": True}, remove="tags.x/y")
    [record] = ds.records()
    assert (record.dataset_record_id, record.inputs, record.expectations) == ("mine", {"q": 2}, {"b": 3})
    assert record.tags == {"z": 2, "new": True}
    assert ds.merge_records([row(1)]).added == 1


def test_an_edit_to_another_records_inputs_names_both(ds):
    ds.merge_records([row(1, dataset_record_id="first"), row(2, dataset_record_id="second")])
    with pytest.raises(evalog.ConflictError, match=r'the same inputs, those of “{"q":1}”') as refused:
        ds.update_record("second", inputs={"q": 1})
    assert refused.value.details["dataset_record_ids"] == ["second", "first"]
    with pytest.raises(evalog.ConflictError, match="the same inputs") as refused:
        ds.merge_records([row(9), row(1, dataset_record_id="third")])
    assert refused.value.details["dataset_record_ids"] == ["third", "first"]
    assert (ds.version, questions(ds.records())) == (1, [1, 2])


def test_deleting_records(ds):
    ds.merge_records([row(number, tags={"old": 1}) for number in range(4)])
    ids = [record.dataset_record_id for record in ds.records()]
    assert ds.delete_records(ids[:2]).removed == 2
    assert ds.delete_records(ids[:2]).number == 2
    with pytest.raises(evalog.NotFoundError, match="nobody does not exist"):
        ds.delete_records([ids[2], "nobody"])
    with pytest.raises(evalog.NotFoundError, match="has been deleted"):
        ds.update_record(ids[0], tags={})
    ds.merge_records([row(0)])
    assert [(record.inputs["q"], record.tags) for record in ds.records()] == [
        (2, {"old": 1}),
        (3, {"old": 1}),
        (0, {}),
    ]


def test_expected_version_guards_the_dataset_and_base_version_its_records(ds):
    ds.merge_records([row(1, dataset_record_id="a"), row(2, dataset_record_id="b")])
    ds.update_record("a", tags={"by": "someone"})
    with pytest.raises(evalog.ConflictError, match="expected version 1, but the dataset is at version 2"):
        ds.update_record("b", tags={"by": "me"}, expected_version=1)
    assert ds.update_record("b", tags={"by": "me"}, base_version=1).number == 3
    for write in (
        lambda: ds.update_record("a", tags={"by": "me"}, base_version=1),
        lambda: ds.delete_records("a", base_version=1),
        lambda: ds.restore(0, base_version=1),
    ):
        with pytest.raises(evalog.ConflictError, match=r'“{"q":1}” was changed by tester in version 2'):
            write()
    assert ds.update_record("a", tags={"by": "someone"}, base_version=1).number == 3


def test_a_copied_record_keeps_the_lineage_it_is_given(ds, server):
    lineage = {
        "create_time": "2020-01-02T03:04:05Z",
        "created_by": "first",
        "last_update_time": "2021-01-01T00:00:00Z",
    }
    path = f"/api/v1/datasets/{ds.dataset_id}/commits"
    assert (
        "copy needs"
        in server.request("POST", path, json={"edits": [row(1, op="copy", **lineage)]}).json()["message"]
    )
    server.request(
        "POST",
        path,
        json={"edits": [row(1, op="copy", last_updated_by="last", **lineage), row(2, **lineage)]},
    )
    copied, merged = ds.records()
    assert (
        copied.create_time.year,
        copied.created_by,
        copied.last_update_time.year,
        copied.last_updated_by,
    ) == (2020, "first", 2021, "last")
    assert (merged.created_by, merged.create_time, ds.verify().version) == (
        "anonymous",
        ds.versions()[0].time,
        1,
    )


def test_a_commit_id_gives_the_first_outcome(ds):
    first = ds.merge_records([row(1)], commit_id="once")
    ds.delete_records([ds.records()[0].dataset_record_id])
    assert ds.merge_records([row(1)], commit_id="once") == first
    with pytest.raises(evalog.ConflictError, match="already used for other content"):
        ds.merge_records([row(2)], commit_id="once")
    assert (ds.version, len(ds)) == (2, 0)


@pytest.mark.slow
def test_a_commit_of_many_requests_is_atomic(ds):
    padding = "x" * 3000
    rows = [row(number, outputs=padding) for number in range(4000)]
    ds.merge_records([row("taken", dataset_record_id="taken")])
    with pytest.raises(evalog.ConflictError):
        ds.merge_records([*rows, row("taken", dataset_record_id="other")])
    with pytest.raises(evalog.InvalidInputError, match=r"record 4001: tags"):
        ds.merge_records([*rows, row(0, tags=1)])
    assert (ds.version, ds.count()) == (1, 1)
    version = ds.merge_records([*rows[1000:], row(1000, tags={"again": 1})])
    assert (version.number, version.added, version.updated) == (2, 3000, 0)
    assert questions(ds.records()) == ["taken", *range(1000, 4000)]
    assert ds.verify().records == 3001


@pytest.mark.slow
def test_records_up_to_the_limit_are_kept(ds):
    text = "é" * 2_000_000
    ds.merge_records([row(number, outputs=text) for number in range(6)])
    assert [record.outputs == text for record in ds.records()] == [True] * 6
    with pytest.raises(evalog.InvalidInputError, match=r"record 1: .* the limit is 4 MiB"):
        ds.merge_records([row(9, outputs=text + text[:200_000])])


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"expectations": {}}, "inputs is required"),
        ({"inputs": "text"}, "inputs: Expected `object`"),
        (row(1, expectations="x"), "expectations: Expected `object`"),
        (row(1, expectation={}), "unknown field `expectation`"),
        (row(1, op="delete"), "unknown field 'op'"),
        (row([float("nan")]), r"inputs.q\[0\] is NaN"),
        (row(np.float32("inf")), "inputs.q is Infinity"),
        (row("\ud83d"), "inputs.q holds half a surrogate pair"),
        (row(object()), "inputs.q is a object"),
        (row(nested(150)), "nested more than 100 levels"),
        (row(1, expectations={"expected_facts": "one"}), "expected_facts must be a list of strings"),
        (row(1, expectations={"expected_retrieved_context": ["a"]}), "doc_uri"),
        (row(1, source={"human": {"user_name": "a"}, "trace": {"trace_id": "b"}}), "exactly one of"),
        (row(1, dataset_record_id=""), "dataset_record_id must have"),
        ("text", "Expected `object`"),
    ],
)
def test_a_bad_record_is_named_and_nothing_is_stored(ds, record, cause):
    with pytest.raises(evalog.InvalidInputError, match=f"record 2: .*{cause}"):
        ds.merge_records([row("good"), record])
    assert ds.version == 0


@pytest.mark.parametrize("value", [b"bytes", {1}, {1: "a", "1": "b"}, Decimal("NaN"), pd.NaT], ids=repr)
def test_a_value_that_would_change_is_refused(ds, value):
    with pytest.raises(evalog.InvalidInputError, match=r"record 1: inputs\.q "):
        ds.merge_records([row(value)])


def test_one_commit_can_swap_inputs(ds):
    ds.merge_records([row(1, dataset_record_id="a"), row(2, dataset_record_id="b")])
    ds.merge_records(
        [row(2, dataset_record_id="a"), row(1, dataset_record_id="b"), row(2, tags={"found": 1})]
    )
    assert [(record.inputs["q"], record.tags) for record in ds] == [(2, {"found": 1}), (1, {})]


def test_base_version_also_guards_a_deleted_record_that_is_matched_by_inputs(ds):
    ds.merge_records([row(1, dataset_record_id="a")])
    ds.delete_records("a")
    with pytest.raises(evalog.ConflictError, match="was deleted by tester in version 2"):
        ds.merge_records([row(1, tags={"new": 1})], base_version=1)
    version = ds.merge_records([row(1)], base_version=1)
    assert (version.number, version.skipped, len(ds)) == (2, 1, 0)


def test_nesting_is_limited_by_depth_and_not_by_brackets(ds, server):
    def nested(levels):
        """With the record and its inputs, two levels more."""
        return row(reduce(lambda inner, _: [inner], range(levels - 1), []))

    fine = [nested(98), row([{"a": []}] * 500), row("[" * 500)]
    assert ds.merge_records(fine).added == 3
    with pytest.raises(evalog.InvalidInputError, match="more than 100 levels deep"):
        ds.merge_records([nested(99)])
    reply = server.request("POST", f"/api/v1/datasets/{ds.dataset_id}/commits", json={"edits": [nested(99)]})
    assert (reply.status, "more than 100 levels deep" in reply.json()["message"]) == (400, True)
    assert [record.inputs for record in ds] == [each["inputs"] for each in fine]


def test_the_first_bad_record_is_named_while_parts_are_still_uploading(ds, monkeypatch):
    monkeypatch.setattr("evalog.sdk.datasets.commits._UPLOAD_BYTES", 1)
    with pytest.raises(evalog.InvalidInputError, match="record 2: inputs is required"):
        ds.merge_records([row(1), {"tags": {}}, row(float("nan"))])
    assert ds.merge_records([row(number % 3) for number in range(5)]).added == 3
    assert (ds.version, [record.inputs["q"] for record in ds]) == (1, [0, 1, 2])


def test_each_of_many_writers_gets_its_own_outcome(ds):
    with ThreadPoolExecutor(16) as pool:
        made = list(pool.map(lambda n: ds.merge_records([row(n)], message=str(n)), range(32)))
    assert [version.message for version in made] == [str(n) for n in range(32)]
    assert sorted(made, key=lambda version: version.number) == ds.versions()
