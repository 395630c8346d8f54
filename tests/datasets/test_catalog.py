"""Names, tags, experiments, deletion and JSON Schemas."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import evalog


@pytest.mark.parametrize("awkward", ["a'b\"c/d", "../x?y=#z %2F", "日本 語", "find"])
def test_any_name_is_found_again(server, name, awkward):
    made = evalog.create_dataset(name + awkward, tags={"x/y": 7})
    found = evalog.get_dataset(name + awkward)
    assert (found.dataset_id, found.tags, found.experiments) == (made.dataset_id, {"x/y": "7"}, ["Default"])
    found.delete_tag("x/y")
    assert made.tags == {}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("a@b", "cannot contain '@'"),
        ("d-" + "0" * 32, "look like an id"),
        (" ", "is empty"),
        ("x" * 256, "limit is 255"),
    ],
)
def test_a_bad_name_is_refused(server, bad, cause):
    with pytest.raises(evalog.InvalidInputError, match=cause):
        evalog.create_dataset(bad)


def test_of_several_creators_one_gets_the_name(server, name):
    with ThreadPoolExecutor(6) as pool:
        errors = [each.exception() for each in [pool.submit(evalog.create_dataset, name) for _ in range(6)]]
    assert sorted(type(error).__name__ for error in errors) == ["AlreadyExistsError"] * 5 + ["NoneType"]


def test_search_by_name_tag_and_place_gives_the_last_updated_first(server, name):
    first = evalog.create_dataset(
        f"main.{name}.Golden", experiment=name, tags={"team": "cx"}, description="d", source="by hand"
    )
    second = evalog.create_dataset(f"{name}-plain", tags={"team": "ops"})
    time.sleep(0.005)
    first.merge_records([{"inputs": {}}])

    def found(*arguments, **where):
        return [each.dataset_id for each in evalog.search_datasets(*arguments, **where)]

    assert found(name) == [first.dataset_id, second.dataset_id]
    assert (
        found(f"{name}.golden")
        == found(experiment=name)
        == found(namespace=f"main.{name}")
        == [first.dataset_id]
    )
    assert found(name, {"team": "ops"}) == found(name, namespace="main.default") == [second.dataset_id]
    [info] = evalog.describe_datasets(experiment=name)
    assert (info.description, info.source, info.records, second.info().source) == ("d", "by hand", 1, "sdk")


def test_linking_experiments(ds, name):
    with pytest.raises(evalog.NotFoundError, match="no experiment"):
        ds.link_experiments(name)
    evalog.create_experiment(name)
    ds.link_experiments(name)
    ds.link_experiments([name])
    assert ds.experiments == ["Default", name]
    ds.unlink_experiments("Default")
    assert ds.experiments == [name]


def test_deleting_frees_the_name_keeps_the_history_and_can_be_undone(ds, name):
    ds.merge_records([{"inputs": {"q": 1}}])
    evalog.delete_dataset(name)
    with pytest.raises(evalog.NotFoundError):
        evalog.get_dataset(name)
    with pytest.raises(evalog.NotFoundError, match="has been deleted"):
        ds.merge_records([{"inputs": {"q": 2}}])
    assert (evalog.search_datasets(name), len(evalog.get_dataset(ds.dataset_id).records())) == ([], 1)
    assert len(evalog.create_dataset(name)) == 0
    with pytest.raises(evalog.AlreadyExistsError):
        evalog.undelete_dataset(ds.dataset_id)
    back = evalog.undelete_dataset(name, new_name=f"{name}-back")
    assert back.merge_records([{"inputs": {"q": 2}}]).number == 2
    assert [entry.action for entry in back.log()] == ["edit", "undelete", "delete", "edit", "create"]


INPUTS = {"type": "object", "required": ["q"], "properties": {"q": {"type": "string"}}}
EXPECTATIONS = {"required": ["label"], "properties": {"label": {"enum": ["a", "b"]}}}


def test_json_schemas_hold_on_every_write_path(ds, tmp_path):
    ds.merge_records([{"inputs": {"q": 1}, "dataset_record_id": "r"}])
    with pytest.raises(evalog.InvalidInputError, match=r"record r: inputs\.q breaks"):
        ds.set_json_schemas(inputs=INPUTS)
    ds.update_record("r", inputs={"q": "one"}, expectations={"label": "a"})
    ds.set_json_schemas(inputs=INPUTS, expectations=EXPECTATIONS)
    (tmp_path / "bad.csv").write_text("q,label\ntwo,a\nthree,z\n")
    for write, cause in (
        (lambda: ds.merge_records([{"inputs": {"q": "two"}}]), "'label' is a required property"),
        (lambda: ds.update_record("r", inputs={}), "'q' is a required property"),
        (lambda: ds.patch_records("r", remove="expectations.label"), "'label' is a required property"),
        (lambda: ds.restore(1), "1 is not of type 'string'"),
        (lambda: ds.import_file(tmp_path / "bad.csv"), "line 3, column 'label'.*'z' is not one of"),
    ):
        with pytest.raises(evalog.InvalidInputError, match=cause):
            write()
    assert ds.merge_records([{"inputs": {"q": "one"}, "tags": {"the label": "is already there"}}]).number == 3
    ds.set_json_schemas()
    assert ds.restore(1).number == 4


def test_a_json_schema_judges_the_result_of_a_commit_and_does_not_change_it(ds):
    ds.merge_records([{"dataset_record_id": "a", "inputs": {"q": "old"}, "expectations": {"x": "A"}}])
    ds.set_json_schemas(expectations={"required": ["x"], "not": {"required": ["y", "z"]}})
    rename, reuse = {"dataset_record_id": "a", "inputs": {"q": "new"}}, {"inputs": {"q": "old"}}
    ds.merge_records([rename, reuse | {"expectations": {"x": "B"}}, reuse | {"tags": {"t": 1}}])
    assert [(record.inputs["q"], record.expectations["x"]) for record in ds] == [("new", "A"), ("old", "B")]
    with pytest.raises(evalog.InvalidInputError, match="record 2: expectations breaks"):
        ds.merge_records([reuse | {"expectations": {"y": 1}}, reuse | {"expectations": {"z": 1}}])


def test_a_bad_json_schema_leaves_no_dataset_and_a_ref_is_never_fetched(server, name):
    for schema in (
        {"type": "nothing"},
        {"$ref": "#/title", "title": "x"},
        {"items": {"$ref": f"{server.url}/api/v1/retention"}},
    ):
        with pytest.raises(evalog.InvalidInputError, match="JSON Schema for inputs"):
            evalog.create_dataset(name, inputs_schema=schema)
    cents = {"$defs": {"cents": {"multipleOf": 0.01}}, "properties": {"amount": {"$ref": "#/$defs/cents"}}}
    with pytest.raises(evalog.InvalidInputError, match="cannot be applied: OverflowError"):
        evalog.create_dataset(name, inputs_schema=cents).merge_records([{"inputs": {"amount": 10**400}}])


def test_a_tag_key_may_hold_an_equals_sign(server, name):
    made = evalog.create_dataset(name, tags={"a=b%": "c=d"})
    assert [each.dataset_id for each in evalog.search_datasets(name, {"a=b%": "c=d"})] == [made.dataset_id]


def test_a_repeated_creation_shows_the_dataset_as_it_is_now(ds, server):
    ds.merge_records([{"inputs": {"q": 1}}])
    again = server.request("POST", "/api/v1/datasets", json={"name": ds.name, "dataset_id": ds.dataset_id})
    assert (again.json()["version"], ds.version) == (1, 1)
