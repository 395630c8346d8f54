"""The real processes that tests run against."""

import itertools
import os
import random
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import urllib3

from deploy.clickhouse.listener import USERS, Listener
from deploy.programs import Program, is_listening

EVALOG = str(Path(sys.executable).with_name("evalog"))
# They have characters that a URL must escape. Tests look for "s3cret" in whatever evalog prints.
PASSWORDS = {user: f"{user}/s3cret@#" for user in USERS}
http = urllib3.PoolManager(retries=False, timeout=30)
# Below the range that Linux picks from, where any connection could take a port before its program listens on it.
_PORTS = range(10_000, 32_000)
_port_numbers = itertools.count(random.SystemRandom().randrange(len(_PORTS)))


def free_port():
    """No process gives the same port twice, and each starts at a place of its own."""
    while True:
        port = _PORTS[next(_port_numbers) % len(_PORTS)]
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:10]}"


def eventually(check, seconds=30):
    """Returns the first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.05)
    return value


def new_clickhouse(directory, **options):
    """ClickHouse's listener, not yet started. evalog may use databases that `unique("evalog")` or `name` names."""
    return Listener(directory, free_port(), passwords=PASSWORDS, databases=("evalog", "test"), **options)


def as_admin(url):
    """The ClickHouse URL with the login of the user who has every right, for inspecting or damaging tables."""
    evalog, admin = (f"//{user}:{quote(PASSWORDS[user], safe='')}@" for user in ("evalog", "admin"))
    return url.replace(evalog, admin)


class Worker(Program):
    """`evalog worker` on a server's topics and database."""

    def __init__(self, output, server):
        self.output = output
        self._locations = server.locations

    def launch(self, *arguments):
        return self.run([EVALOG, "worker", *self._locations, *arguments])

    def has_started(self):
        return self.has_printed("The worker has started")


class Server(Program):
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
