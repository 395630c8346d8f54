"""Filtering, searching, sorting and paging records on the server."""

import pytest

import evalog

ROWS = [
    {
        "inputs": {"q": 'Zürich "refund"', "n": 10},
        "expectations": {"expected_response": "yes"},
        "tags": {"a.b": True},
    },
    {
        "inputs": {"q": "it's 100%", "n": 9007199254740993},
        "outputs": {"list": [{"x": "deep"}]},
        "tags": {"team": "cx"},
    },
    {
        "inputs": {"q": "third", "n": 2.5, "huge": 10**25},
        "outputs": "plain",
        "tags": {"team": "ops", "2024": "year"},
    },
    {"inputs": {"q": "fourth", "n": "10"}, "source": {"trace": {"trace_id": "ab" * 16}}},
]


def numbers(records):
    return [[row["inputs"] for row in ROWS].index(record.inputs) for record in records]


def test_filters(ds):
    ds.merge_records(ROWS)
    expected = {
        "tags.team = 'cx'": [1],
        "tags.team != 'cx'": [2],
        "NOT tags.team = 'cx'": [0, 2, 3],
        "tags.team in ('cx', \"ops\")": [1, 2],
        "tags.`a.b` = true": [0],
        "inputs.n = 10": [0],
        "inputs.n = '10'": [3],
        "inputs.n = 9007199254740993": [1],
        "inputs.n = 9007199254740992": [],
        f"inputs.huge = {10**25} and inputs.n < 3": [2],
        "inputs.n >= 2.5 AND (inputs.n < 11 OR tags.team IS NOT NULL)": [0, 1, 2],
        "inputs.q = 'it''s 100%'": [1],
        "inputs.q LIKE '%r_'": [2],
        "inputs.q ILIKE 'ZÜ%'": [0],
        "inputs CONTAINS '\"refund\"'": [0],
        "inputs.q NOT CONTAINS 'TH'": [0, 1],
        "outputs.list.0.x = 'deep'": [1],
        "outputs = 'plain'": [2],
        "tags.0 = 'cx' OR tags.2024 = 'year'": [2],
        f"inputs.n IN (2.5, '10', true, 9007199254740993, {', '.join(map(str, range(100, 1500)))})": [
            1,
            2,
            3,
        ],
        "inputs.n NOT IN (10, 9007199254740992)": [1, 2, 3],
        "expectations IS NULL": [1, 2, 3],
        "source.trace IS NOT NULL": [3],
        "created_by = 'tester' AND create_time > '1h'": [0, 1, 2, 3],
        "inputs.q = ''') OR 1=1 --'": [],
    }
    assert {text: numbers(ds.records(text)) for text in expected} == expected
    assert ds.count("tags.team IS NULL") == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tags.team = ", "position 13: expected text in quotes or a number, true or false, found the end"),
        (
            "tags.a = 1 AND expectation.x = 1",
            "position 16: unknown field 'expectation.x'; the nearest is 'expectations'",
        ),
        ("tags.team = cx", "position 13: expected text in quotes"),
        ("created_by > 3", "compare created_by with text in quotes"),
        ("inputs.q LIKE 'a\\'", "backslash"),
        ("NOT " * 50 + "tags.a = 1", "nested more than 32"),
        ("tags.a = '" + "x" * 10_000 + "'", "the limit is 10000"),
    ],
    ids=range(7),
)
def test_a_bad_filter_is_refused_with_its_position(ds, text, cause):
    with pytest.raises(evalog.InvalidInputError, match=cause):
        ds.records(text)


def test_null_and_blank_expectations_are_no_ground_truth(ds):
    lacking = [{}, {"a": None, "b": None}, {"a": "", "b": " \n"}, {"a": [], "b": {}}]
    cases = [*lacking, {"a": None, "b": False}, {"a": 0}, {"a": "n"}, {"a": "null"}, {"a": "\\n"}]
    ds.merge_records({"inputs": {"q": number}, "expectations": case} for number, case in enumerate(cases))
    assert [record.expectations for record in ds.records("has_ground_truth = false")] == lacking


def test_search_and_sort(ds):
    ds.merge_records(ROWS)
    assert numbers(ds.records(search='zÜrich "r')) == [0]
    assert numbers(ds.records(search="100%")) == [1]
    assert numbers(ds.records(sort="inputs.n")) == [2, 0, 1, 3]
    assert numbers(ds.records("tags IS NOT NULL", sort="-inputs.n", limit=2)) == [1, 0]


def test_a_filter_sees_only_the_version_read(ds):
    ds.merge_records([{"inputs": {"q": 1}, "tags": {"state": "old"}}])
    ds.merge_records([{"inputs": {"q": 1}, "tags": {"state": "new"}}])
    assert (ds.count("tags.state = 'old'"), ds.at(1).count("tags.state = 'old'")) == (0, 1)


@pytest.mark.parametrize("query", [{}, {"sort": "inputs.q"}, {"filter": "inputs.q >= 0"}, {"offset": 3}])
@pytest.mark.slow
def test_paging_stays_on_one_version_while_others_write(ds, server, query):
    ds.merge_records({"inputs": {"q": number}, "dataset_record_id": str(number)} for number in range(100))
    ds.delete_records(map(str, range(10, 90)))
    found, page = [], {}
    while page is not None:
        reply = server.request(
            "GET", f"/api/v1/datasets/{ds.dataset_id}/records", fields={"limit": 4, **query, **page}
        ).json()
        found += [record["inputs"]["q"] for record in reply["records"]]
        page = reply["next_page"] and {"page": reply["next_page"]}
        ds.delete_records([str(100 - len(found) // 2)])
    assert found == [*range(10), *range(90, 100)][query.get("offset", 0) :]


def test_the_inferred_schema_is_that_of_the_version(ds):
    ds.merge_records(ROWS)
    schema = ds.infer_schema()
    assert schema.inputs == {"huge": ["integer"], "n": ["float", "integer", "string"], "q": ["string"]}
    assert (schema.outputs, schema.tags) == (
        {"": ["string"], "list": ["array"]},
        {"2024": ["string"], "a.b": ["boolean"], "team": ["string"]},
    )
    ds.restore(0)
    ds.merge_records([{"inputs": {"whole": 1.0}}])
    assert ds.infer_schema().inputs == {"whole": ["float"]}
