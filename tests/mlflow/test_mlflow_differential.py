"""The same seeded calls must get the same answers from `mlflow server` and from evalog.

Left out, as docs/mlflow.md lists them: ids, times, digests, the order of one batch, repeated names, a
dataset with no experiment, sources that are absent or name no person, and None for no expectations.
"""

import pytest


def random_calls(mlflow, datasets, refusal, name, seed):
    import json
    import random

    chance, api = random.Random(seed), mlflow.MlflowClient()
    home, *others = [mlflow.set_experiment(name + suffix).experiment_id for suffix in ("", "-b", "-c")]
    mlflow.set_experiment(name)
    values = [
        1,
        1.0,
        True,
        "1",
        "é",
        "e\u0301",
        None,
        2**70,
        [1, 2],
        [2, 1],
        {"a": 1, "b": 2},
        {"b": 2, "a": 1},
    ]
    sources = [
        {"source_type": "HUMAN", "source_data": {"user_name": "editor"}},
        {"source_type": "document", "source_data": {"doc_uri": "a.md", "page": 2}},
        {"source_type": "CODE", "source_data": {"source_id": "generator"}},
        {"source_type": "TRACE", "source_data": {"trace_id": "tr-" + "ab" * 16}},
    ]
    filters = [
        f"name LIKE '{name}%1'",
        f"name ILIKE '{name.upper()}%'",
        f"name IN ('{name}-0', '{name}-2')",
        f"name != '{name}-0' AND created_time > 0",
        "tags.team = 'cx'",
        "tags.team != 'cx' AND created_by = 'tester'",
    ]
    live, answers = [], []

    def some(keys):
        return {key: chance.choice(values) for key in chance.sample(keys, chance.randint(0, len(keys)))}

    def record():
        made = {"inputs": {"q": chance.choice(values)}, "source": chance.choice(sources)}
        optional = {"expectations": some("xyz"), "tags": some("st"), "outputs": some("uv"), "unknown": 1}
        if chance.random() < 0.3:
            optional["outputs"] = None
        if made["source"]["source_type"] == "TRACE":
            made["inputs"], optional = {"q": "traced"}, {}
        return made | {key: value for key, value in optional.items() if chance.random() < 0.6}

    def rows(ds):
        columns = ["inputs", "outputs", "expectations", "tags", "source_type", "source_id", "source"]
        table = datasets.get_dataset(dataset_id=ds.dataset_id).to_df().to_dict("records")
        table = [row | {"expectations": row["expectations"] or {}} for row in table]
        texts = [json.dumps([row[each] for each in columns], sort_keys=True, default=vars) for row in table]
        return sorted(zip(texts, (row["dataset_record_id"] for row in table), strict=True))

    def described(ds):
        ds = datasets.get_dataset(name=ds.name)
        links = sorted([home, *others].index(each) for each in ds.experiment_ids)
        count = (json.loads(ds.profile or "null") or {"num_records": 0})["num_records"]
        return [ds.name, ds.tags, ds.created_by, links, count, json.loads(ds.schema or "null")]

    for step in range(60):
        action = chance.choice(
            ["merge"] * 5 + ["create", "remove", "tag", "untag", "link", "unlink", "search", "drop"]
        )
        if not live or action == "create":
            live.append(
                datasets.create_dataset(f"{name}-{step}", tags={"team": chance.choice(["cx", "ml", 7])})
            )
        ds, answer = chance.choice(live), None
        if action == "merge":
            ds.merge_records([record() for _ in range(chance.randint(1, 5))])
            answer = [text for text, _ in rows(ds)]
        elif action == "remove":
            answer = ds.delete_records(
                ["dr-unknown", *(each for _, each in rows(ds) if chance.random() < 0.4)]
            )
        elif action == "tag":
            datasets.set_dataset_tags(ds.dataset_id, {"team": chance.choice(["cx", None]), "a.b": step})
        elif action == "untag":
            datasets.delete_dataset_tag(ds.dataset_id, chance.choice(["team", "absent"]))
        elif action == "link":
            error = refusal(
                datasets.add_dataset_to_experiments, ds.dataset_id, [chance.choice([*others, "987654"])]
            )
            answer = error and error[0]
        elif action == "unlink":
            datasets.remove_dataset_from_experiments(ds.dataset_id, [chance.choice(others)])
        elif action == "search":
            query = (
                [home],
                chance.choice(filters),
                2,
                [chance.choice(["name", "name DESC", "created_time DESC"])],
            )
            page = api.search_datasets(*query)
            rest = api.search_datasets(*query, page_token=page.token) if page.token else []
            answer = [[each.name for each in found] for found in (page, rest)]
        elif action == "drop":
            live.remove(ds)
            datasets.delete_dataset(dataset_id=ds.dataset_id)
            answer = refusal(datasets.get_dataset, dataset_id=ds.dataset_id)[0]
        answers.append([step, action, answer, None if action == "drop" else described(ds)])
    return answers


@pytest.mark.parametrize("seed", range(2))
def test_random_calls_get_the_same_answers(embedded, mlflow_url, mlflow_clients, name, seed):
    client = mlflow_clients("mlflow-newest" if seed % 2 else "mlflow")
    theirs, ours = (client.call(url, name, random_calls, seed=seed) for url in (mlflow_url, embedded.url))
    for their_answer, our_answer in zip(theirs, ours, strict=True):
        assert our_answer == their_answer, f"\n{our_answer}\n{their_answer}"
