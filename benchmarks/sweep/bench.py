"""What a section of the sweep works with: a new server, each kind of client, and the timing of steps."""

import statistics
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import perf_counter, sleep
from typing import NamedTuple

from benchmarks.harness import export, memory_mb, wait_until
from benchmarks.workloads import seconds
from tests.support.processes import EVALOG

ROWS = ".grid-body"
_MOST_REPEATS = 30
_REPEAT_SECONDS = 0.7


class Cost(NamedTuple):
    """Peak memory is of the server and of a command, where there was one."""

    seconds: float
    megabytes: list[float]


class Bench:
    def __init__(self, server, scratch, page, mlflow_process):
        self.server = server
        self.scratch = scratch
        self.page = page
        self.costs = {}
        self._mlflow = mlflow_process
        self._command_mb = 0
        self.mlflow(f"mlflow.set_tracking_uri({server.url!r})")

    def once(self, steps):
        """Times each of the labelled functions."""
        for label, step in steps.items():
            self._measure(label, step, 1)

    def often(self, steps):
        """Takes the median of as many calls as fit in a moment."""
        for label, step in steps.items():
            self._measure(label, step, _MOST_REPEATS)

    def _measure(self, label, step, repeats):
        server, self._command_mb, times = self.server.process, 0, []
        if was_running := server.poll() is None:
            # Linux then forgets the peak so far.
            Path(f"/proc/{server.pid}/clear_refs").write_text("5")
        while len(times) < repeats and sum(times) < _REPEAT_SECONDS:
            times.append(seconds(step))
        peaks = [was_running and memory_mb(server.pid), self._command_mb]
        self.costs[label] = Cost(statistics.median(times), list(filter(None, peaks)))

    def until_readable(self, send, bodies):
        started = perf_counter()
        list(map(send, bodies))
        status = partial(self.server.request, "GET", "/api/v1/status")
        wait_until(lambda: all(topic["lag"] == 0 for topic in status().json()["topics"]), started)

    def send(self, bodies):
        self.until_readable(partial(export, self.server.url), bodies)

    def cli(self, *arguments):
        process = subprocess.Popen([EVALOG, *map(str, arguments)], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            # A process that has just ended has no memory to read.
            with suppress(ValueError, OSError):
                self._command_mb = memory_mb(process.pid)
            sleep(0.005)
        assert process.returncode == 0

    def http(self, path, **fields):
        response = self.server.request("GET", f"/api/v1/{path}", fields=fields, timeout=600)
        assert response.status == 200, response.data

    def mlflow(self, statement):
        print(statement, file=self._mlflow.stdin, flush=True)
        assert "done\n" in iter(self._mlflow.stdout.readline, ""), f"the MLflow client failed at {statement}"

    def web(self, experiment, path, text, selector=ROWS):
        """Loads a page afresh, and returns once it shows the text."""
        self.page.goto(
            f"{self.server.url}/experiments/{experiment.experiment_id}/{path}", wait_until="commit"
        )
        self.shows(text, selector)

    def shows(self, text, selector=ROWS):
        # This looks at every frame, where Playwright's own waits back off.
        test = "([selector, text]) => document.querySelector(selector)?.textContent.includes(text)"
        self.page.wait_for_function(test, arg=[selector, text])

    def close_page(self):
        """An open page goes on asking the server for news."""
        self.page.goto("about:blank")

    def rebuild(self):
        self.server.stop()
        self.once({"CLI: `rebuild`": partial(self.cli, "rebuild", *self.server.locations)})
        self.once({"Start to ready": self.server.start})
