"""Starting evalog for a benchmark, and printing what was measured."""

import os
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.workloads import seconds
from deploy.kafka.broker import Broker
from tests.support.processes import Server, free_port, http, new_clickhouse
from tests.support.spans import PROTOBUF

# With this variable set, every timed start would include compiling modules. An installed program does that once.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@contextmanager
def scratch_directory():
    with tempfile.TemporaryDirectory(prefix="evalog-bench-") as directory:
        yield Path(directory)


@contextmanager
def running(process):
    try:
        process.start()
        yield process
    finally:
        process.stop()


@contextmanager
def kafka_broker():
    with (
        scratch_directory() as scratch,
        running(Broker(scratch / "kafka", free_port(), free_port())) as broker,
    ):
        yield broker.address


@contextmanager
def clickhouse_listener():
    with scratch_directory() as scratch, running(new_clickhouse(scratch / "clickhouse")) as listener:
        yield listener.url


@contextmanager
def evalog_server():
    """A new server with default settings, which the SDK of this process points at."""
    with scratch_directory() as scratch, running(Server(scratch)) as server:
        os.environ["EVALOG_URL"] = server.url
        yield server


def export(url, body, **headers):
    """Sends spans as an exporter does, repeating the request while the server answers that it is behind."""
    headers, pause = PROTOBUF | headers, 0.05
    while (response := http.request("POST", f"{url}/v1/traces", body=body, headers=headers)).status == 503:
        assert pause < 60, response.data
        time.sleep(pause)
        pause *= 1.2
    assert response.status == 200, response.data


def wait_until(check, started):
    """Polls `check`. Pauses grow with the time since `started`, so that polling barely changes the measured time."""
    while not check():
        elapsed = time.perf_counter() - started
        assert elapsed < 900
        time.sleep(0.005 + elapsed / 50)


def median_ms(step, arguments):
    return 1000 * statistics.median(seconds(step, each) for each in arguments)


def memory_mb(pid, field="VmHWM"):
    """The peak resident memory of a process, or with "VmRSS" the present one. Linux only."""
    [line] = [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field)]
    return int(line.split()[1]) / 1024


def print_table(header, rows):
    def cell(value):
        return value if isinstance(value, str) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
    print()
