import json

import pytest

import evalog
from tests.flows.test_flow_cases import CASES


def with_sdk(server, folder, case, base):
    return evalog.run(
        folder / case["flow"],
        data=folder / case["data"],
        run=base,
        column_mapping=case["column_mapping"],
        variant=case["variant"],
    )


def with_cli(server, folder, case, base):
    flags = ["--flow", folder / case["flow"], "--data", folder / case["data"], "--stream", "--json"]
    if mapping := case["column_mapping"]:
        flags += ["--column-mapping", *(f"{key}={value}" for key, value in mapping.items())]
    flags += ["--variant", case["variant"]] if case["variant"] else []
    flags += ["--run", base.id] if base else []
    return evalog.get_run(json.loads(server.cli("run", "create", *flags).stdout)["run_id"])


def as_promptflow_reports(run):
    lines = run.lines()
    return {
        "status": run.status.title(),
        "outputs": {str(line.number): line.outputs for line in lines if line.status == "completed"},
        "failed_lines": [line.number for line in lines if line.status == "failed"],
        "bypassed": {str(line.number): line.bypassed for line in lines if line.bypassed},
        "metrics": run.metrics,
    }


@pytest.mark.parametrize("submit", [with_sdk, with_cli])
@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
@pytest.mark.slow
def test_a_stored_run_is_what_promptflow_gave(server, folder, submit, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    case, expected = (json.loads((folder / name).read_bytes()) for name in ("case.json", "expected.json"))
    base = case["base_run"] and submit(server, folder, case["base_run"], None)
    if base:
        assert as_promptflow_reports(base) == expected["base_run"]
    assert as_promptflow_reports(submit(server, folder, case, base)) == expected["run"]
