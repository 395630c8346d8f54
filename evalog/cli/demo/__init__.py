"""`evalog serve --demo`: a sample support bot, and a tour of what evalog does with its traces."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def demo_tour(link: str) -> Iterator[None]:
    """Runs the tour against a server's link, in a process of its own, as an app would be."""
    # The user's own settings must not send the sample's data anywhere else.
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("EVALOG_", "OTEL_"))}
    settings = {"EVALOG_URL": link.partition("/#")[0], "EVALOG_USER": "support-team"}
    command = [sys.executable, "-m", "evalog.cli.demo.tour"]
    # In a session of its own it gets no Ctrl-C; it ends when its standard input is closed.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, env=kept | settings, text=True, start_new_session=True
    ) as tour:
        print(link, file=tour.stdin, flush=True)
        yield
