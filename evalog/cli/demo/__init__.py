"""`evalog serve --demo`: a sample support bot, and a tour of what evalog does with its traces."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def demo_tour(link: str) -> Iterator[None]:
    """Runs the tour in a process of its own, as a real app would run. `link` is the server's URL with its token."""
    # The user's own settings must not send the sample's data anywhere else.
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("EVALOG_", "OTEL_"))}
    settings = {"EVALOG_URL": link.partition("/#")[0], "EVALOG_USER": "support-team"}
    command = [sys.executable, "-m", "evalog.cli.demo.tour"]
    # The tour has its own session, so Ctrl-C does not reach it. It ends when its standard input is closed.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, env=kept | settings, text=True, start_new_session=True
    ) as tour:
        print(link, file=tour.stdin, flush=True)
        yield
