import pytest

from evalog.evaluation.batch.cases import case_hash
from evalog.evaluation.batch.plan import RunPlan
from evalog.evaluation.batch.sources import FileRows
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.user_code.coercion import coerce
from tests.flows.flow_kit import dataset, write_flow

UNMATCHED = ("skipped", "no data row matches it")
MAPPING = {"got": "${run.outputs.answer}"}
RECORDS = [("r0", {"q": "a"}, {"truth": "A"}), ("r1", {"q": "b"}, {"truth": "B"}), ("r2", {"q": "c"}, {})]


@pytest.fixture
def flow(tmp_path):
    inputs = {"truth": "string", "got": "string", "k": {"type": "int", "default": "3"}}
    return write_flow(tmp_path, inputs, {"y": "${inputs.got}"}, [], {})


def base_lines(rows, ids=None):
    return [
        LineResult(n, "completed", ids and ids[n], {"mapped": n}, {"answer": f"said {n}"}, data=row)
        for n, row in enumerate(rows)
    ]


def dataset_base():
    return base_lines([{"inputs": i, "expectations": e} for _, i, e in RECORDS], ["r0", "r1", "r2"])


def pairs(plan):
    return [(line.number, line.verdict or (line.inputs["truth"], line.inputs["got"])) for line in plan]


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("string", [None, True, {"a": 1}], ["None", "True", "{'a': 1}"]),
        ("int", ["42", 3.9, True], [42, 3, 1]),
        ("double", ["0.3", 2], [0.3, 2.0]),
        ("bool", ["TRUE", False], [True, False]),
        ("list", ["[1]", [2]], [[1], [2]]),
        ("object", ["5", "five", None], [5, "five", None]),
    ],
)
def test_coercion(kind, given, expected):
    assert repr([coerce(value, kind, "x") for value in given]) == repr(expected)


@pytest.mark.parametrize(("kind", "value"), [("int", "3.9"), ("bool", 1), ("list", "{}"), ("double", None)])
def test_impossible_coercion(kind, value):
    with pytest.raises(InvalidInputError, match=f"input 'x' has type {kind}"):
        coerce(value, kind, "x")


def test_names_literals_and_defaults_are_reported(flow):
    rows = FileRows([{"truth": "t", "a.b": "dotted", "k": 9}])
    plan = RunPlan(flow, rows, column_mapping={"got": "${data.a.b}", "typo": "${data.truth}"})
    assert [line.inputs for line in plan] == [{"truth": "t", "got": "dotted", "k": 3}]
    assert (plan.defaulted, plan.ignored, len(plan.warnings)) == (["k"], ["typo"], 2)
    plan = RunPlan(flow, rows, column_mapping={"got": "of ${data.k}", "k": "${data.k}"})
    assert [line.inputs for line in plan] == [{"truth": "t", "got": "of ${data.k}", "k": 9}]


def test_a_bad_value_or_a_missing_column_fails_that_line_alone(flow):
    rows = [{"truth": "t", "got": "g"} | extra for extra in ({"k": "1"}, {"k": "abc"}, {}, {"k": "3"})]
    lines = list(RunPlan(flow, FileRows(rows), column_mapping={"k": "${data.k}"}))
    assert [line.verdict or line.inputs["k"] for line in lines] == [
        1,
        ("failed", "input 'k' has type int, which 'abc' is not"),
        ("failed", "the line has no ${data.k}"),
        3,
    ]


@pytest.mark.parametrize(
    ("rows", "mapping", "message"),
    [
        ([{"truth": 1}], {}, "input 'got' reads .* no such column; the columns of data are truth"),
        ([{"truth": 1}], {"got": "x"}, "only literals"),
        ([{"truth": 1}], MAPPING, "no base run"),
        ([{"truth": 1}], {"got": "${dta.truth}"}, "a reference starts with"),
        ([{"truth": 1}], {"got": "${data.truth}", "k": "many"}, "type int"),
        ([{"line_number": 1}, {"line_number": "1"}], {}, "two rows have line_number 1"),
        ([{"line_number": 1}, {}], {}, "every row or none"),
        ([{"inputs": {"got": 1}, "expectations": {"got": 2}}], {}, "both an input and an expectation"),
        ([], {}, "no rows"),
    ],
)
def test_what_cannot_work_is_refused(flow, rows, mapping, message):
    with pytest.raises(InvalidInputError, match=message):
        RunPlan(flow, FileRows(iter(rows)), column_mapping=mapping)


def test_dataset_columns_and_records_without_the_expectation(flow):
    for reference in ("${data.q}", "${data.inputs.q}"):
        plan = RunPlan(flow, dataset(*RECORDS), column_mapping={"got": reference})
        assert pairs(plan) == [
            (0, ("A", "a")),
            (1, ("B", "b")),
            (2, ("skipped", "the line has no ${data.truth}")),
        ]
        assert [line.record_id for line in plan] == ["r0", "r1", "r2"]


def test_an_evaluation_reads_what_its_base_run_received(flow):
    base = base_lines([{"truth": "then"}, {"truth": "x"}])
    base[1].status = "failed"
    skipped = (1, ("skipped", "its line in the base run failed"))
    assert pairs(RunPlan(flow, base=base, column_mapping=MAPPING)) == [(0, ("then", "said 0")), skipped]
    edited = FileRows([{"truth": "now"}, {"truth": "x"}])
    plan = RunPlan(flow, edited, base=base, column_mapping={"got": "${run.inputs.truth}"})
    assert pairs(plan) == [(0, ("now", "then")), skipped]
    with pytest.raises(InvalidInputError, match="no completed line"):
        RunPlan(flow, base=base[1:], column_mapping=MAPPING)


def test_datasets_join_by_id_then_inputs_and_never_by_position(flow):
    truth = dataset(
        ("new", {"q": "other"}, {"truth": "?"}),
        ("copy", {"q": "b"}, {"truth": "by inputs"}),
        ("twin", {"q": "a"}, {"truth": "?"}),
        ("r0", {"q": "a"}, {"truth": "by id"}),
        ("r2", {"q": "reworded"}, {"truth": "of another question"}),
    )
    plan = RunPlan(flow, truth, base=dataset_base(), column_mapping=MAPPING)
    assert pairs(plan) == [
        (0, ("by id", "said 0")),
        (1, ("by inputs", "said 1")),
        (2, ("skipped", "its record's inputs have changed since the base run")),
    ]
    assert (plan.unmatched_base, plan.unmatched_data) == (1, 3)
    assert "of those, records whose inputs have changed since the base run: 1" in plan.warnings
    from_file = base_lines([{"q": "b", "note": 1}, {"q": "z"}])
    assert pairs(RunPlan(flow, truth, base=from_file, column_mapping=MAPPING)) == [
        (0, ("by inputs", "said 0")),
        (1, UNMATCHED),
    ]
    with pytest.raises(InvalidInputError, match="no line of the base run matches"):
        RunPlan(flow, truth, base=base_lines([{"q": "z"}]), column_mapping=MAPPING)


def test_join_on(flow):
    base = base_lines([{"id": 7}, {"id": 8}])
    rows = [{"id": "8", "truth": "eight"}, {"id": "7", "truth": "seven"}]
    plan = RunPlan(flow, FileRows(rows), base=base, column_mapping=MAPPING, join_on="id")
    assert pairs(plan) == [(0, ("seven", "said 0")), (1, ("eight", "said 1"))]
    with pytest.raises(InvalidInputError, match="two rows of the data have id"):
        RunPlan(flow, FileRows(rows * 2), base=base, column_mapping=MAPPING, join_on="id")


def test_files_join_by_line_number_or_position(flow):
    numbered = FileRows([{"line_number": 2, "truth": "two"}, {"line_number": 0, "truth": "zero"}])
    plan = RunPlan(flow, numbered, base=dataset_base(), column_mapping=MAPPING)
    assert pairs(plan) == [(0, ("zero", "said 0")), (1, UNMATCHED), (2, ("two", "said 2"))]
    with pytest.raises(InvalidInputError, match="2 rows and the base run 3 lines"):
        RunPlan(flow, FileRows([{"truth": 1}] * 2), base=dataset_base(), column_mapping=MAPPING)


def test_an_input_named_line_number_gets_it(tmp_path):
    flow = write_flow(tmp_path, {"line_number": "int"}, {"y": "${inputs.line_number}"}, [], {})
    assert [line.inputs["line_number"] for line in RunPlan(flow, FileRows([{"a": 1}, {"a": 2}]))] == [0, 1]


def test_labels_paired_by_position_warn_and_their_case_follows_the_question(flow):
    def cases(base):
        plan = RunPlan(flow, FileRows([{"truth": "t"}] * 3), base=base, column_mapping=MAPPING)
        assert "by position" in plan.warnings[-1]
        return [
            case_hash(LineResult(0, "completed", data=each.data, base_case=each.base_case)) for each in plan
        ]

    edited = dataset_base()
    edited[0].data["inputs"] = {"q": "reworded"}
    assert [a == b for a, b in zip(cases(dataset_base()), cases(edited), strict=True)] == [False, True, True]
