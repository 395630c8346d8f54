"""`mlflow.genai.datasets` against evalog."""

import json

import pytest

import evalog


def test_merges_become_versions_with_authors(client, name):
    def journey(datasets, name):
        ds = datasets.create_dataset(name, tags={"team": "cx", "x/y": 7})
        ds.merge_records([{"inputs": {"q": n}, "expectations": {"a": 2**70 + n}} for n in range(8)])
        ds.merge_records([{"inputs": {"q": 1}, "outputs": "one", "tags": {"mlflow.user": "reviewer"}}])
        deleted = ds.delete_records([ds.to_df()["dataset_record_id"][0], "dr-unknown"])
        datasets.delete_dataset_tag(ds.dataset_id, "x/y")
        ds = datasets.get_dataset(name=name)
        return deleted, ds.digest, ds.tags, ds.to_df()[["inputs", "outputs", "expectations"]].values.tolist()

    deleted, digest, tags, rows = client(journey)
    assert (deleted, tags["team"], "x/y" in tags) == (1, "cx", False)
    assert rows == [[{"q": n}, "one" if n == 1 else {}, {"a": 2**70 + n}] for n in range(1, 8)]
    versions = evalog.get_dataset(name).versions()
    assert [(v.added, v.updated, v.removed) for v in versions] == [(8, 0, 0), (0, 1, 0), (0, 0, 1)]
    assert [(v.actor, v.actor_verified) for v in versions[:2]] == [("tester", False), ("reviewer", False)]
    assert ({v.origin for v in versions}, versions[-1].digest) == ({"mlflow"}, digest)


def test_a_search_with_in_finds_every_name(client, name):
    def search(datasets, name):
        for suffix in "abc":
            datasets.create_dataset(name + suffix)
        found = datasets.search_datasets(filter_string=f"name IN ('{name}a', '{name}c')")
        return sorted(each.name for each in found)

    assert client(search) == [f"{name}a", f"{name}c"]


def test_a_repeated_write_makes_no_version(client, name):
    def twice(datasets, name):
        ds = datasets.create_dataset(name)
        rows = [{"inputs": {"q": 1}}, {"inputs": {"q": 2}, "expectations": {"a": 1}}]
        return [ds.merge_records(each).digest for each in (rows, rows, [])]

    assert len(set(client(twice))) == 1
    assert evalog.get_dataset(name).version == 1


def test_a_version_or_label_is_read_only(client, name):
    ds = evalog.create_dataset(name)
    ds.merge_records([{"inputs": {"q": 1}}])
    ds.set_label("prod")
    ds.merge_records([{"inputs": {"later": 2}}])

    def read(datasets, refusal, name):
        old, labelled = (datasets.get_dataset(name=f"{name}@{at}") for at in (1, "prod"))
        writes = [
            refusal(old.merge_records, [{"inputs": {"q": 3}}]),
            refusal(old.delete_records, ["any"]),
            refusal(datasets.delete_dataset, dataset_id=old.dataset_id),
        ]
        missing = refusal(datasets.get_dataset, name=f"{name}@9")
        return labelled.name, list(labelled.to_df()["inputs"]), old.schema, writes, missing[0]

    shown, inputs, schema, writes, missing = client(read)
    assert (shown, inputs, missing) == (f"{name}@1", [{"q": 1}], "RESOURCE_DOES_NOT_EXIST")
    assert json.loads(schema)["inputs"] == {"q": "integer"}
    assert [(code, "read-only" in message) for code, message in writes] == [
        ("INVALID_PARAMETER_VALUE", True)
    ] * 3


def test_sources_in_both_forms_and_gaps_in_a_table(client, name):
    def merge(datasets, name):
        import pandas

        sources = [
            {"document": {"doc_uri": "a.md"}},
            {"source_type": "DOCUMENT", "source_data": {"doc_uri": "b.md", "page": 4}},
            {"source_type": "CODE", "source_data": {}},
        ]
        ds = datasets.create_dataset(name)
        ds.merge_records([{"inputs": {"q": n}, "source": each} for n, each in enumerate(sources)])
        ds.merge_records(pandas.DataFrame([{"inputs": {"q": 0}, "outputs": "x"}, {"inputs": {"q": 1}}]))
        return [[row.source.to_dict(), row.outputs, row.tags] for row in ds.to_df().itertuples()]

    user = {"mlflow.user": "tester"}
    assert client(merge) == [
        [{"source_type": "DOCUMENT", "source_data": {"doc_uri": "a.md"}}, "x", user],
        [{"source_type": "DOCUMENT", "source_data": {"doc_uri": "b.md", "page": 4}}, {}, user],
        [{"source_type": "CODE", "source_data": {}}, {}, user],
    ]
    assert list(evalog.get_dataset(name).records())[1].source == {"document": {"doc_uri": "b.md"}}


def test_bad_input_is_refused_by_name(client, name):
    def mistakes(mlflow, datasets, refusal, name):
        ds = datasets.create_dataset(name)
        odd = datasets.create_dataset(f"""{name} a'b"c/d""")
        assert datasets.get_dataset(name=odd.name).dataset_id == odd.dataset_id
        return [
            refusal(ds.merge_records, [{"inputs": {"q": 1}}, {"inputs": {"q": float("nan")}}]),
            refusal(ds.merge_records, [{"inputs": {"q": 1}, "expectations": "x"}]),
            refusal(datasets.create_dataset, name),
            refusal(datasets.add_dataset_to_experiments, ds.dataset_id, ["987654"]),
            refusal(datasets.search_datasets, filter_string="colour = 'red'"),
            refusal(mlflow.MlflowClient().create_registered_model, "model"),
            refusal(mlflow.MlflowClient().search_runs, ["0"]),
        ]

    expected = [
        ("INVALID_PARAMETER_VALUE", "record 2: inputs.q is NaN"),
        ("INVALID_PARAMETER_VALUE", "record 1: expectations"),
        ("RESOURCE_ALREADY_EXISTS", name),
        ("RESOURCE_DOES_NOT_EXIST", "987654"),
        ("INVALID_PARAMETER_VALUE", "the fields are name"),
        ("ENDPOINT_NOT_FOUND", "no models, artifacts or prompts"),
        ("ENDPOINT_NOT_FOUND", "runs/search"),
    ]
    for (code, message), (wanted, cause) in zip(client(mistakes), expected, strict=True):
        assert code == wanted and cause in message, message
    assert evalog.get_dataset(name).version == 0


def test_a_page_token_stays_on_its_version(embedded, name):
    ds = evalog.create_dataset(name)
    ds.merge_records([{"inputs": {"q": n}} for n in range(3)])
    path = f"/api/3.0/mlflow/datasets/{ds.dataset_id}/records"
    token = embedded.request("GET", path, fields={"max_results": 2}).json()["next_page_token"]
    ds.delete_records([record.dataset_record_id for record in ds.records()])
    rest = embedded.request("GET", path, fields={"page_token": token}).json()
    assert [record["inputs"] for record in json.loads(rest["records"])] == [{"q": 2}]
    assert embedded.request("GET", path, fields={"page_token": "x"}).status == 400
    assert not [
        path
        for path in embedded.request("GET", "/api/v1/openapi/openapi.json").json()["paths"]
        if "mlflow" in path
    ]


def test_each_listed_dataset_has_its_own_schema(server, name, monkeypatch):
    def inputs_schemas(condition):
        found = server.request("POST", "/api/3.0/mlflow/datasets/search", json={"filter_string": condition})
        schemas = {each["name"]: json.loads(each["schema"] or "{}") for each in found.json()["datasets"]}
        return [schemas[each].get("inputs") for each in sorted(schemas)]

    first, second, _ = (evalog.create_dataset(f"{name}-{number}") for number in range(3))
    first.merge_records([{"inputs": {"q": 1}}])
    with monkeypatch.context() as in_parts, pytest.raises(evalog.ConflictError):
        in_parts.setattr("evalog.sdk.datasets.commits._UPLOAD_BYTES", 1)
        second.merge_records([{"inputs": {"rejected": 1}, "dataset_record_id": each} for each in "ab"])
    second.merge_records([{"inputs": {"q": "text"}}])
    assert inputs_schemas(f"name LIKE '{name}%'") == [{"q": "integer"}, {"q": "string"}, None]

    first.merge_records([{"inputs": {"q": "text", "more": True}}])
    # This merge brings no new key, but the one before it did.
    merge = {"records": json.dumps([{"inputs": {"q": 2}}])}
    assert (
        server.request("POST", f"/api/3.0/mlflow/datasets/{first.dataset_id}/records", json=merge).status
        == 200
    )
    assert inputs_schemas(f"name LIKE '{name}%'")[0] == {"q": "integer", "more": "boolean"}
    assert inputs_schemas(f"name = '{name}-0@1'") == [{"q": "integer"}]


def test_a_deletion_says_which_ids_it_did_not_find(server, ds):
    ds.merge_records([{"dataset_record_id": "known", "inputs": {"q": 1}}])
    path = f"/api/3.0/mlflow/datasets/{ds.dataset_id}/records"
    reply = server.request("DELETE", path, json={"dataset_record_ids": ["known", "other"]}).json()
    assert reply["deleted_count"] == 1
    assert "record other was not deleted, as there is no such record" in reply["not_applied"]


def test_rows_that_disagree_are_named_in_the_history(client, name):
    def merge(datasets, name):
        rows = [{"inputs": {"q": q}, "expectations": {"a": a}} for q, a in ((1, 1), (2, 1), (1, 2), (2, 1))]
        datasets.create_dataset(name).merge_records(rows)

    client(merge)
    [version] = evalog.get_dataset(name).versions()
    assert version.message.endswith("the later values were kept: row 3 over 1")
