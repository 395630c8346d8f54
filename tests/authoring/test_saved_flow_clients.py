"""Flows on the server, through the SDK and the command."""

import json

import pytest

import evalog
from tests.flows.flow_kit import one_node_flow, ys
from tests.support.processes import eventually


@pytest.mark.slow
def test_a_folder_is_pushed_run_and_pulled(server, ds, name, tmp_path):
    (tmp_path / "shared.py").write_text("FACTOR = 2")
    body, more = "import shared; return shared.FACTOR * x", {"additional_includes": ["../shared.py"]}
    folder = one_node_flow(tmp_path / name, body, files={".env": "KEY=1"}, **more).folder
    assert [evalog.save_flow(folder).version for _ in range(2)] == [1, 1]
    (tmp_path / "shared.py").write_text("FACTOR = 3")
    assert "version 2" in server.cli("flow", "push", folder, "-m", "Triple").stdout
    (tmp_path / "shared.py").write_text("FACTOR = 4")
    with pytest.raises(evalog.ConflictError, match="now at version 2"):
        evalog.save_flow(folder, base_version=1)
    versions = json.loads(server.cli("flow", "saved", name, "--json").stdout)
    assert [each["message"] for each in versions] == ["Triple", "Uploaded"]

    ds.merge_records([{"inputs": {"x": 5}}])
    flow = evalog.get_saved_flow(name)
    mapping = {"groundtruth": "15", "prediction": "${run.outputs.y}"}
    run = flow.start(
        name, evaluations=[{"flow": "gallery/classification_accuracy", "column_mapping": mapping}]
    )
    assert eventually(lambda: [each.metrics for each in run.evaluations() if each.metrics]) == [
        {"accuracy": 1}
    ]

    server.cli("flow", "pull", name, tmp_path / "first", "--flow-version", 1)
    assert not (tmp_path / "first" / ".env").exists()
    assert ys(evalog.run(tmp_path / "first", ds).lines()) == [10]
    with pytest.raises(evalog.AlreadyExistsError):
        flow.pull(tmp_path / "first")

    flow.share()
    assert evalog.get_saved_flow(flow.flow_id).info.shared
    server.cli("flow", "delete", name)
    with pytest.raises(evalog.NotFoundError):
        evalog.get_saved_flow(name)
