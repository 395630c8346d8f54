import pytest

from evalog.evaluation.batch.flow_run import try_flow
from evalog.flows.execution.pool import check_code
from evalog.flows.loading.flow import clone_flow, init_flow, load_flow, restore_flow
from evalog.flows.loading.snapshot import MAX_FILE_BYTES, FlowSnapshot
from evalog.schemas.errors import AlreadyExistsError, InvalidInputError, NotFoundError
from tests.flows.flow_kit import node, one_node_flow, write_flow

TOOLS = dict.fromkeys(("a.py", "b.py"), "@tool\ndef run(x=None): return x")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("a", {"x": "${b.output}"}), node("b", {"x": "${a.output}"})], "cycle: a -> b -> a"),
        ([node("a", {"x": "${c.output}"})], "has no node 'c'; it has a"),
        ([node("a", {"x": "${inputs.z}"})], "has no input 'z'"),
        ([node("a", {"x": "${b.result}"}), node("b", {})], "is not a reference"),
        ([node("a", {}), node("a", {})], "two nodes are named 'a'"),
        ([node("c", {})], "no file 'c.py'"),
        ([node("a", {}, type="shell")], r"'shell' - at `nodes\[0\].type`"),
        ([node("a", {"x": "${b.output}"}), node("b", {}, aggregation=True)], "cannot use aggregation node"),
        (
            [node("a", {}), node("b", {}, aggregation=True, activate={"when": "${a.output}", "is": 1})],
            "cannot be activated by 'a'",
        ),
        ([{"name": "a", "use_variants": True}], "node_variants has none"),
    ],
)
def test_faulty_graphs_are_refused(tmp_path, nodes, message):
    with pytest.raises(InvalidInputError, match=message):
        write_flow(tmp_path, {"x": "int"}, {}, nodes, TOOLS)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("flow.flex.yaml", "entry: app:run", "flex flows are not supported"),
        ("flow.dag.yaml", "entry: app:run", "flex flows are not supported"),
        ("chat.prompty", "---", r"\.prompty files are not supported"),
        ("flow.dag.yaml", "nodes: [", "not valid YAML"),
        ("flow.dag.yaml", "inputs: {x: {type: image}}", "'image' is not supported"),
        ("flow.dag.yaml", "outputs: {y: {type: int}}", "outputs.y: .* `reference`"),
        ("flow.dag.yaml", "additional_includes: [../gone]", "'../gone' does not exist"),
    ],
)
def test_faulty_files_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InvalidInputError, match=message):
        load_flow(tmp_path)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def run(): pass", "exactly one @tool function, and defines 0"),
        ("@tool\ndef run(needed): pass", "needs the input 'needed'"),
        ("import not_installed", r"No module named 'not_installed' \(a.py, line 3\)"),
        ("from promptflow.core import Prompty", "Prompty is not supported"),
        ("os._exit(3)", "exited with code 3 while loading"),
    ],
)
def test_faulty_code_is_found_without_running_a_line(tmp_path, code, message):
    with pytest.raises(InvalidInputError, match=message):
        check_code(write_flow(tmp_path, {}, {}, [node("a", {})], {"a.py": code}))


def test_unknown_names(tmp_path):
    with pytest.raises(NotFoundError, match="gallery/groundedness"):
        load_flow("gallery/grounded")
    with pytest.raises(NotFoundError, match=r"has no flow\.dag\.yaml"):
        load_flow(tmp_path)
    with pytest.raises(InvalidInputError, match="no node named 'judge' uses variants"):
        load_flow("gallery/fluency", "${judge.variant_1}")


def test_scalars_are_read_as_yaml_1_2(tmp_path):
    (tmp_path / "flow.dag.yaml").write_text(
        "node_variants:\noutputs:\n  y: {reference: [yes, off, 12:30, 1e-3, 010, 2024-01-02, true, ~]}"
    )
    assert load_flow(tmp_path).graph.outputs["y"] == [
        "yes",
        "off",
        "12:30",
        0.001,
        10,
        "2024-01-02",
        True,
        None,
    ]


def test_template_runs_and_is_not_overwritten(tmp_path):
    line, run = try_flow(init_flow(tmp_path / "new"), {"groundtruth": "Yes", "prediction": "yes "})
    assert (line.outputs, line.scores, run.metrics) == ({"score": 1}, {"score": 1}, {"accuracy": 1})
    with pytest.raises(AlreadyExistsError):
        init_flow(tmp_path / "new")


def test_snapshot_leaves_out_secrets_and_clutter_and_follows_content(tmp_path):
    clutter = [".env", "sub/.env.local", "env/pyvenv.cfg", "env/lib/x.txt", "__pycache__/a.pyc", ".git/HEAD"]
    flow = one_node_flow(tmp_path, "return x", files=dict.fromkeys([*clutter, "sub/words.txt"], "1"))
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "weights").write_bytes(bytes(MAX_FILE_BYTES + 1))
    before = flow.snapshot()
    assert (list(before.files), list(before.omitted)) == (
        ["flow.dag.yaml", "line.py", "sub/words.txt"],
        ["weights"],
    )
    (tmp_path / ".env").write_text("2")
    assert flow.snapshot().digest == before.digest
    (tmp_path / "sub/words.txt").write_text("2")
    assert flow.snapshot().digest != before.digest
    with pytest.raises(InvalidInputError, match="not a path inside"):
        FlowSnapshot({"../outside": b""}).write(tmp_path / "restored")


def test_includes_win_and_travel_with_snapshots_and_clones(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/extra.py").write_text("N = 10")
    (tmp_path / "word.txt").write_text("included")
    flow = one_node_flow(
        tmp_path / "flow",
        "from lib.extra import N\nreturn [x + N, open('word.txt').read()]",
        files={"word.txt": "local"},
        additional_includes=["../lib/", "../word.txt"],
    )
    assert try_flow(flow, {"x": 1})[0].outputs == {"y": [11, "included"]}
    snapshot, clone = flow.snapshot(), clone_flow(flow.folder, tmp_path / "clone")
    (tmp_path / "word.txt").write_text("edited")
    restored = restore_flow(snapshot, tmp_path / "restored")
    assert restored.snapshot().digest == snapshot.digest
    for copy in (restored, clone):
        assert try_flow(copy, {"x": 1})[0].outputs == {"y": [11, "included"]}
