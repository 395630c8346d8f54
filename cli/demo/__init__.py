"""`evalog serve --demo`: a sample support bot, and a tour of what evalog does with its traces."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def demo_tour() -> Iterator[Callable[[str], None]]:
    """Gives a function that starts the tour for a server's link, in a process of its own, as an app would be."""
    with ExitStack() as running:

        def start(link: str) -> None:
            # The user's own settings must not send the sample's data anywhere else.
            kept = {
                name: value for name, value in os.environ.items() if not name.startswith(("EVALOG_", "OTEL_"))
            }
            settings = {"EVALOG_URL": link.partition("/#")[0], "EVALOG_USER": "support-team"}
            command = [sys.executable, "-m", "evalog.cli.demo.tour"]
            process = running.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, env=kept | settings, text=True)
            )
            print(link, file=process.stdin, flush=True)

        yield start
