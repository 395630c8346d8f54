"""The real MLflow client and server. Importing MLflow is slow, so each client is one process that tests share."""

import inspect
import json
import subprocess
import textwrap
from functools import partial
from pathlib import Path

import pytest

from benchmarks import peers

# Each client, and the set-up of the server that it is tried on.
PAIRS = [
    ("mlflow", "embedded"),
    ("mlflow-newest", "embedded"),
    pytest.param(("mlflow-newest", "kafka"), marks=pytest.mark.kafka),
]


class ClientProcess:
    def __init__(self, peer, scratch):
        self.log = scratch / "client.log"
        # With no retries, a 5xx fails a test at once.
        variables = peers.environment(scratch, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0", LOGNAME="tester")
        command = [peers.program(peer, "python"), "-P", Path(__file__).with_name("mlflow_worker.py")]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                command, env=variables, cwd=scratch, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )

    def call(self, url, experiment, function, **arguments):
        """Runs the function's source in the client. It may ask for mlflow, datasets, refusal and name."""
        request = {"url": url, "experiment": experiment, "name": function.__name__, "arguments": arguments}
        request["source"] = textwrap.dedent(inspect.getsource(function))
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline() or '{"error": "the client died"}')
        assert "error" not in reply, reply["error"] + self.log.read_text()[-3000:]
        return reply["value"]


@pytest.fixture(scope="session")
def mlflow_clients(tmp_path_factory):
    started = {}

    def client_for(peer):
        if peer not in started:
            started[peer] = ClientProcess(peer, tmp_path_factory.mktemp(peer))
        return started[peer]

    yield client_for
    for each in started.values():
        each.process.kill()
        each.process.communicate()


@pytest.fixture(scope="session")
def mlflow_url(tmp_path_factory):
    with peers.mlflow_server(tmp_path_factory.mktemp("mlflow-server"), light=True) as url:
        yield url


@pytest.fixture
def embedded(shared_servers, monkeypatch):
    monkeypatch.setenv("EVALOG_URL", (shared := shared_servers("embedded")).url)
    return shared


@pytest.fixture(params=PAIRS, ids="-on-".join)
def client(request, shared_servers, mlflow_clients, name, monkeypatch):
    """Calls a function in an MLflow client, in an experiment called `name`. The SDK points at the same server."""
    peer, set_up = request.param
    monkeypatch.setenv("EVALOG_URL", url := shared_servers(set_up).url)
    return partial(mlflow_clients(peer).call, url, name)
