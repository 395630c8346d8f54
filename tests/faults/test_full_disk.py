"""A real file system that fills up: a small tmpfs, in a user namespace so that it needs no privileges."""

import errno
import itertools
import shutil
import subprocess
from pathlib import Path

import pytest

import evalog
from tests.support.processes import Server, eventually
from tests.support.spans import PROTOBUF, body_of, chat_trace, id_of

_MOUNT = 'mount -t tmpfs -o size=48m,mode=700 tmpfs "$0" && echo mounted && exec cat'


class SmallDisk:
    def __init__(self, directory):
        directory.mkdir(parents=True)
        command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", _MOUNT, directory]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"mounted\n", "this test needs unprivileged user namespaces"
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self._ballast = Path(f"/proc/{self.holder.pid}/root{directory}/ballast")

    def fill(self):
        with self._ballast.open("ab", buffering=0) as ballast, pytest.raises(OSError) as refusal:
            while True:
                ballast.write(bytes(1 << 20))
        assert refusal.value.errno == errno.ENOSPC

    def free(self):
        self._ballast.unlink()


class ServerOnSmallDisk(Server):
    def __init__(self, directory, small):
        super().__init__(directory)
        self.disk = SmallDisk(self.data_dir / small)

    def run(self, command):
        return super().run([*self.disk.enter, *command])


class Writer:
    """Keeps what was acknowledged. Any reply but success, "accepted" or 503 fails the test."""

    def __init__(self, server):
        self._server = server
        self._numbers = itertools.count()
        self.ds = evalog.create_dataset("kept")
        self.traces, self.commits = set(), set()

    def _taken(self, response):
        if response.status == 503:
            assert response.headers["Retry-After"]
            return False
        assert response.status in (200, 202), response.data
        return True

    def trace(self):
        trace = chat_trace("q" * 5000)
        if taken := self._taken(
            self._server.request("POST", "/v1/traces", body=body_of(trace), headers=PROTOBUF)
        ):
            self.traces.add(id_of(trace))
        return taken

    def commit(self):
        number, path = next(self._numbers), f"/api/v1/datasets/{self.ds.dataset_id}/commits"
        if taken := self._taken(
            self._server.request("POST", path, json={"edits": [{"inputs": {"q": number}}]})
        ):
            self.commits.add(number)
        return taken

    def assert_recovers_with_all_that_was_acknowledged(self):
        eventually(lambda: self._server.is_healthy() and self.trace() and self.commit(), 60)
        self._server.wait_for_processors()
        assert {trace.trace_id for trace in evalog.list_traces()} == self.traces
        assert {record.inputs["q"] for record in self.ds} == self.commits
        assert self.ds.verify().records == len(self.commits)
        assert sum(point.value for point in evalog.query_metrics("traces")) == len(self.traces)
        assert "Traceback" not in self._server.output.read_text()


@pytest.fixture
def on_small_disk(tmp_path, monkeypatch):
    if not shutil.which("unshare"):
        pytest.skip("only Linux has user namespaces")
    servers = []

    def start(small):
        servers.append(server := ServerOnSmallDisk(tmp_path, small))
        monkeypatch.setenv("EVALOG_URL", server.url)
        writer = Writer(server.start())
        assert writer.trace() and writer.commit()
        server.wait_for_processors()
        return server, writer

    yield start
    for server in servers:
        server.kill()
        server.disk.holder.communicate()


@pytest.mark.slow
def test_a_full_disk_refuses_writes_and_still_reads(on_small_disk):
    server, writer = on_small_disk(".")
    server.disk.fill()
    # The engine frees a little as it merges, which the log may take.
    eventually(lambda: server.disk.fill() or not (writer.trace() or writer.commit()))
    assert writer.ds.records()[0].inputs == {"q": 0}
    server.disk.free()
    writer.assert_recovers_with_all_that_was_acknowledged()
    for end in (server.kill, server.stop):
        end()
        server.disk.fill()
        server.launch()
        eventually(lambda: server.has_printed("WARNING") or server.process.poll(), 60)
        server.disk.free()
        eventually(server.is_healthy, 60)
        writer.assert_recovers_with_all_that_was_acknowledged()


@pytest.mark.slow
def test_while_only_the_tables_disk_is_full_the_log_keeps_what_arrives(on_small_disk):
    server, writer = on_small_disk("tables")

    def is_unready():
        server.disk.fill()
        assert writer.trace()
        return not server.is_healthy()

    eventually(is_unready)
    assert "NOT_ENOUGH_SPACE" in server.request("GET", "/healthz").json()["message"]
    assert writer.trace() and writer.ds.records()[0].inputs == {"q": 0}
    server.disk.free()
    writer.assert_recovers_with_all_that_was_acknowledged()
