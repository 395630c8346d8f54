"""The server on which an installation is made, and the callers that use it."""

import os
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.released.client import Client
from tests.support.processes import Server

# The installation is made in the past, so that it is older than the clock of any machine that tests it.
FIRST_DAY = datetime(2025, 3, 3, 12, tzinfo=UTC)
# An event that holds this text is too large for one message, and yet compresses to almost nothing.
LARGE_TEXT = "All work and no play. " * 50_000


class Workshop(Server):
    """A server that runs the given `evalog` executable, on a day of our choice."""

    def __init__(self, executable, directory, kafka=None):
        super().__init__(directory, kafka)
        self.executable = executable
        self.tokens = {"anonymous": None}
        self.editor = Client(self, name="editor")
        self._shift_seconds = 0

    @contextmanager
    def on_day(self, number):
        """Serves from noon of that day, counted from `FIRST_DAY`, and stops cleanly afterwards."""
        self._shift_seconds = int((FIRST_DAY + timedelta(days=number)).timestamp() - time.time())
        try:
            self.start()
            self.tokens["owner"] = (self.data_dir / "owner-token").read_text().strip()
            yield
            self.wait_for_processors()
        finally:
            self.stop()

    def now(self):
        return time.time() + self._shift_seconds

    def client(self, caller):
        return Client(self, token=self.tokens[caller])

    @property
    def owner(self):
        return self.client("owner")

    def dataset_id(self, name):
        return self.owner.get(f"datasets/find?name={name}")["dataset_id"]

    def _with_clock(self, *command):
        clock = Path(__file__).with_name("clock")
        return ["env", f"PYTHONPATH={clock}", f"CLOCK_SHIFT_SECONDS={self._shift_seconds}", *command]

    def run(self, command):
        return super().run(self._with_clock(self.executable, *command[1:]))

    def command(self, *arguments):
        """Runs the release's command line as the owner."""
        self._run_client("owner", self.executable, *arguments)

    def script(self, path):
        """Runs a script with the release's SDK, as the caller "ci"."""
        self._run_client("ci", self.executable.with_name("python"), path)

    def _run_client(self, caller, *command):
        settings = {"EVALOG_URL": self.url, "EVALOG_TOKEN": self.tokens[caller]}
        subprocess.run(self._with_clock(*command), env=os.environ | settings, check=True)
