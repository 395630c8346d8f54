"""The client sends no commit id, so a write is refused, not queued, while the fold is behind."""

import json

import pytest
from litestar.testing import TestClient

from evalog.server.http.app import create_app
from evalog.server.mlflow import protocol
from evalog.streams.logs.base import DATASET_EDITS, Log
from evalog.streams.processors.running import Processors
from tests.support.in_process import runtime_in


@pytest.mark.filterwarnings("ignore::litestar.exceptions.LitestarDeprecationWarning")
@pytest.mark.slow
def test_retries_append_nothing_while_the_fold_is_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(protocol, "_LAG_SECONDS", 0.05)
    monkeypatch.setattr("evalog.server.datasets.writing.service.VISIBLE_SECONDS", 0.05)
    datasets, body = "/api/3.0/mlflow/datasets", {"records": json.dumps([{"inputs": {"q": 1}}])}
    # The processors are never started, so the fold moves only when it is told to.
    with (
        runtime_in(tmp_path) as runtime,
        TestClient(create_app(runtime.wiring)) as http,
    ):
        dataset_id = http.post(f"{datasets}/create", json={"name": "slow"}).json()["dataset"]["dataset_id"]
        replies = [http.post(f"{datasets}/{dataset_id}/records", json=body) for _ in range(3)]
        assert [(each.status_code, each.json()["error_code"]) for each in replies] == [
            (503, "TEMPORARILY_UNAVAILABLE")
        ] * 3
        assert sum(runtime.wiring.get(Log).ends(DATASET_EDITS)) == 1
        runtime.wiring.get(Processors).runners[DATASET_EDITS].catch_up()
        assert http.get(f"{datasets}/{dataset_id}").json()["dataset"]["profile"] == '{"num_records":1}'
