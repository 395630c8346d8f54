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


class Process:
    """A program that can be started again. What it prints is added to the file `output`."""

    process = None

    def run(self, command):
        self.output.parent.mkdir(parents=True, exist_ok=True)
        with self.output.open("ab") as output:
            self._printed_before = output.tell()
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        return self

    def has_printed(self, text):
        """Since it was last started."""
        return text.encode() in self.output.read_bytes()[self._printed_before :]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class ClickHouseFront(Process):
    def __init__(self, directory, *options):
        self.directory = directory
        self.output = directory.with_suffix(".log")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._options = options

    def launch(self):
        script = Path(__file__).with_name("clickhouse_front.py")
        return self.run([sys.executable, script, self.directory, str(self.port), *self._options])

    def start(self):
        self.launch()
        eventually(lambda: is_listening(self.port))
        return self


class Worker(Process):
    """`evalog worker` on a server's topics and database."""

    def __init__(self, output, server):
        self.output = output
        self._locations = server.locations

    def launch(self):
        return self.run([EVALOG, "worker", *self._locations])

    def has_started(self):
        return self.has_printed("The worker has started")


class Server(Process):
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

    def launch(self, *arguments):
        command = [EVALOG, "serve", "--port", str(self.port), "--grpc-port", str(self.grpc_port)]
        return self.run([*command, *self.locations, *arguments])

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

    def wait_for_processors(self, seconds=30):
        def caught_up():
            return all(topic["lag"] == 0 for topic in self.request("GET", "/api/v1/status").json()["topics"])

        eventually(caught_up, seconds)
