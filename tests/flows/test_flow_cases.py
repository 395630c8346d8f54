import json
from pathlib import Path

import pytest

from evalog.evaluation.batch.sources import FileRows
from evalog.flows.loading.flow import load_flow
from tests.flows.flow_kit import run_flow

CASES = sorted(path.parent for path in (Path(__file__).parents[1] / "data" / "flows").glob("*/case.json"))


def run_case(folder, case, base=None):
    rows = [json.loads(line) for line in (folder / case["data"]).read_bytes().split(b"\n") if line.strip()]
    flow = load_flow(folder / case["flow"], case["variant"])
    run, lines = run_flow(flow, FileRows(rows), base=base, mapping=case["column_mapping"], concurrency=2)
    return lines, {
        "status": run.status.title(),
        "outputs": {str(line.number): line.outputs for line in lines if line.status == "completed"},
        "failed_lines": [line.number for line in lines if line.status == "failed"],
        "bypassed": {str(line.number): line.bypassed for line in lines if line.bypassed},
        "metrics": run.metrics,
    }


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_gives_what_promptflow_gave(folder, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    case, expected = (json.loads((folder / name).read_bytes()) for name in ("case.json", "expected.json"))
    base = None
    if case["base_run"]:
        base, result = run_case(folder, case["base_run"])
        assert result == expected["base_run"]
    assert run_case(folder, case, base)[1] == expected["run"]
