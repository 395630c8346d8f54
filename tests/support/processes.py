"""The real processes that tests run against."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import urllib3

EVALOG = str(Path(sys.executable).with_name("evalog"))
http = urllib3.PoolManager(retries=False, timeout=30)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:10]}"


def eventually(check, seconds=30):
    """Returns the first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.05)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class ClickHouseFront:
    def __init__(self, directory):
        self.directory = directory
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        script = Path(__file__).with_name("clickhouse_front.py")
        self.process = subprocess.Popen([sys.executable, script, self.directory, str(self.port)])
        eventually(lambda: is_listening(self.port))
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


class Server:
    """`evalog serve` with data of its own, which stays across restarts."""

    def __init__(self, directory, kafka=None, clickhouse=None, name=None):
        """Servers with the same `name` share their topics and their database."""
        self.name = name or unique("evalog")
        self.kafka = kafka
        self.data_dir = directory / "data"
        self.output = directory / "server.log"
        self.port, self.grpc_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.clickhouse = clickhouse and f"{clickhouse}/{self.name}"
        self.locations = ["--data-dir", str(self.data_dir), "--topic-prefix", self.name]
        self.locations += ["--kafka", kafka] if kafka else []
        self.locations += ["--clickhouse", self.clickhouse] if clickhouse else []
        self.process = None

    def launch(self, *arguments):
        command = [EVALOG, "serve", "--port", str(self.port), "--grpc-port", str(self.grpc_port)]
        with self.output.open("ab") as output:
            self.process = subprocess.Popen(
                [*command, *self.locations, *arguments], stdout=output, stderr=output
            )
        return self

    def start(self, *arguments):
        self.launch(*arguments)
        eventually(self.is_healthy, 60)
        return self

    def is_healthy(self):
        assert self.process.poll() is None, self.output.read_text()
        return is_listening(self.port) and self.request("GET", "/healthz").status == 200

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
            try:
                assert self.process.wait(60) == 0, self.output.read_text()
            finally:
                self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def request(self, method, path, **arguments):
        return http.request(method, self.url + path, **arguments)

    def cli(self, *arguments, status=0, input=None):
        environment = os.environ | {"EVALOG_URL": self.url}
        result = subprocess.run(
            [EVALOG, *map(str, arguments)], env=environment, input=input, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def rebuild(self):
        self.stop()
        self.cli("rebuild", *self.locations)
        self.start()

    def wait_for_processors(self):
        eventually(
            lambda: all(topic["lag"] == 0 for topic in self.request("GET", "/api/v1/status").json()["topics"])
        )
