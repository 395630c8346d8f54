"""DataFrames and Arrow tables as rows."""

import json
import math
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from evalog.formats.files import rows_from_table
from evalog.schemas.errors import InvalidInputError

BIG = 9007199254740993


def as_json(table):
    return json.dumps(list(rows_from_table(table)))


def test_missing_expectations_are_absent():
    rows = [
        {"inputs": {"q": 1}, "expectations": {"a": None}, "outputs": "x"},
        {"inputs": {}, "outputs": {"a": 1}},
    ]
    assert list(rows_from_table(pd.DataFrame(rows))) == rows


def test_frame_types_and_gaps():
    frame = pd.DataFrame(
        {
            "int": [BIG, 1],
            "float": [0.3, math.nan],
            "nullable": pd.array([BIG, None], dtype="Int64"),
            "huge": [10**30, None],
            "small": np.array([0.3, np.nan], dtype="float32"),
            "time": pd.to_datetime(["2024-01-02T03:04:05Z", None]),
            "kind": pd.Categorical(["a", None]),
            "array": [np.array([1, 2]), pd.NA],
        }
    )
    first = {"int": BIG, "float": 0.3, "nullable": BIG, "huge": 10**30, "small": 0.3}
    first |= {"time": "2024-01-02T03:04:05+00:00", "kind": "a", "array": [1, 2]}
    assert as_json(frame) == json.dumps([first, {"int": 1}])


def test_nested_nan_is_left_in_place():
    assert as_json(pd.DataFrame({"inputs": [{"n": math.nan}]})) == '[{"inputs": {"n": NaN}}]'


def test_dotted_columns_nest_without_touching_the_frame():
    frame = pd.DataFrame({"inputs": [{"a": 1}], "inputs.b.c": [2], "tags.t": [None], "other.x": [3]})
    assert list(rows_from_table(frame)) == [{"inputs": {"a": 1, "b.c": 2}, "other.x": 3}]
    assert frame["inputs"][0] == {"a": 1}


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.to_reader(max_chunksize=1),
        lambda table: table.to_batches()[0],
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["table", "reader", "batch", "frame"],
)
def test_arrow_types_and_gaps(form):
    table = pa.table(
        {
            "inputs": pa.array(['{"n": 1000000000000000000000000000000, "no": null}', "{}"], pa.json_()),
            "outputs": pa.array(['"7"', None], pa.json_()),
            "struct": [{"a": BIG, "b": [{"on": date(2024, 1, 2), "x": None}]}, {"a": None, "b": None}],
            "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
            "float": [7.0, math.nan],
            "decimal": [Decimal("0.3"), Decimal("0.12345678901234567891")],
            "took": [timedelta(seconds=90), None],
        }
    )
    first = {
        "inputs": {"n": 10**30, "no": None},
        "outputs": "7",
        "struct": {"a": BIG, "b": [{"on": "2024-01-02"}]},
    }
    first |= {"map": {"k": 1}, "float": 7.0, "decimal": 0.3, "took": "PT90S"}
    second = {"inputs": {}, "struct": {}, "decimal": "0.12345678901234567891"}
    assert as_json(form(table)) == json.dumps([first, second])


def test_rows_keep_their_order_across_batches():
    numbers = list(range(2500))
    for table in pa.table({"n": numbers}), pd.DataFrame({"n": numbers}, index=numbers[::-1]):
        assert [row["n"] for row in rows_from_table(table)] == numbers


def test_faults_are_named():
    with pytest.raises(InvalidInputError, match="2 columns are named 'a'"):
        as_json(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(InvalidInputError, match="row 1501, column 'inputs': "):
        as_json(pa.table({"inputs": pa.array(["{}"] * 1500 + ["{"], pa.json_())}))


def test_a_series_holds_rows():
    rows = [{"inputs": {"q": 1}}, {"inputs": {"q": 2}}]
    assert list(rows_from_table(pd.Series(rows))) == rows
    for wrong in (pd.Series(["Open?"]), pd.DataFrame(rows).iloc[0]):
        with pytest.raises(InvalidInputError, match="a Series must hold one dict for each row"):
            list(rows_from_table(wrong))
