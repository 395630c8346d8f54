"""`make production` and `make clickhouse`, run as their recipes run them."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import psutil
import pytest

import evalog
from deploy.programs import Program, is_listening
from evalog.projections.storage.clickhouse import ClickHouse, Database
from tests.support.manual import ROOT
from tests.support.processes import eventually, free_port, http

PORT_OPTIONS = ["--port", "--grpc-port", "--kafka-port", "--controller-port", "--clickhouse-port"]


def recipe(target, *arguments):
    [module] = re.findall(
        rf"^{target}:.*\n\t\$\(BIN\)/python -m (\S+)", (ROOT / "Makefile").read_text(), re.MULTILINE
    )
    return [sys.executable, "-m", module, *map(str, arguments)]


@contextmanager
def running(command, output):
    """Yields the program once it says that it is ready, and then presses Ctrl-C, which must end all its children."""
    program = Program()
    program.output, program.shares_terminal = output, False
    program.run(command, cwd=ROOT)
    try:
        eventually(lambda: program.require_running() or program.has_printed(" is ready"), 240)
        children = psutil.Process(program.process.pid).children()
        yield program
        os.killpg(program.process.pid, signal.SIGINT)
        assert program.process.wait(120) == 0
        assert children and not any(child.is_running() for child in children)
        assert "Traceback" not in program.printed()
    finally:
        program.stop()


@pytest.mark.kafka
@pytest.mark.timeout(600)
def test_production_runs_four_programs_and_keeps_its_data(tmp_path, monkeypatch):
    ports = {option: free_port() for option in PORT_OPTIONS}
    command = recipe(
        "production", f"--data-dir={tmp_path}", *(f"{key}={port}" for key, port in ports.items())
    )
    url = f"http://127.0.0.1:{ports['--port']}"
    monkeypatch.setenv("EVALOG_URL", url)
    with running(command, tmp_path / "printed") as program:
        assert program.has_printed(f"{url}/#token=")
        assert len(psutil.Process(program.process.pid).children()) == 4
        status = http.request("GET", f"{url}/api/v1/status").data.decode()
        assert f"Kafka at 127.0.0.1:{ports['--kafka-port']}" in status
        assert f"127.0.0.1:{ports['--clickhouse-port']}/evalog" in status
        evalog.create_dataset("kept").merge_records([{"inputs": {"q": 1}}])
    assert not any(map(is_listening, ports.values()))
    with running(command, tmp_path / "printed"):
        assert [record.inputs for record in evalog.get_dataset("kept")] == [{"q": 1}]


@pytest.mark.parametrize("taken", PORT_OPTIONS)
def test_production_names_a_port_that_is_taken_and_starts_nothing(tmp_path, taken):
    with socket.create_server(("127.0.0.1", 0)) as other:
        ports = {option: free_port() for option in PORT_OPTIONS} | {taken: other.getsockname()[1]}
        command = recipe(
            "production", f"--data-dir={tmp_path}", *(f"{key}={port}" for key, port in ports.items())
        )
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"needs port {ports[taken]}, which is in use" in result.stderr


@pytest.mark.slow
def test_clickhouse_prints_a_url_that_works_and_stays_the_same(tmp_path):
    command, urls = recipe("clickhouse", "--data-dir", tmp_path, "--port", free_port()), set()
    for _ in range(2):
        with running(command, tmp_path / "printed") as program:
            [url] = re.findall(r"--clickhouse (\S+)", program.printed())
            urls.add(url)
            with closing(ClickHouse(url)) as clickhouse:
                assert Database(clickhouse, "default").query("SELECT currentUser()") == [("evalog",)]
    assert len(urls) == 1


def test_when_a_program_dies_the_command_ends_and_says_which(tmp_path):
    command = recipe("clickhouse", "--data-dir", tmp_path, "--port", free_port())
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as parent:
        assert any("is ready" in line for line in parent.stdout)
        psutil.Process(parent.pid).children()[0].kill()
        assert "ClickHouse ended with status -9" in parent.stderr.read()
    assert parent.returncode == 1
