"""Starting and stopping the local programs that `make`, the tests and the benchmarks run."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

START_SECONDS = 120
STOP_SECONDS = 60
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class ProgramError(Exception):
    """A program could not start, or ended by itself."""


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Program:
    """A child process that can be started again. What it prints is appended to the file `output`."""

    title = "The program"
    output: Path
    process: subprocess.Popen[bytes] | None = None
    # The loopback ports that it opens. It is ready once the first of them answers.
    ports: Sequence[int] = ()
    # Whether Ctrl-C in the terminal reaches the child too. If not, its parent must stop it.
    shares_terminal = True

    def launch(self) -> Self:
        """Starts the process without waiting for it to be ready."""
        raise NotImplementedError

    def run(self, command: Sequence[str | Path], **options: Any) -> Self:
        self.output.parent.mkdir(parents=True, exist_ok=True)
        with self.output.open("ab") as output:
            self._printed_before = output.tell()
            self.process = subprocess.Popen(
                command, stdout=output, stderr=output, start_new_session=not self.shares_terminal, **options
            )
        return self

    def printed(self) -> str:
        """What it has printed since it was last started."""
        return self.output.read_bytes()[self._printed_before :].decode(errors="replace")

    def has_printed(self, text: str) -> bool:
        return text in self.printed()

    def is_ready(self) -> bool:
        return is_listening(self.ports[0])

    def require_free_ports(self) -> None:
        for port in self.ports:
            if is_listening(port):
                raise ProgramError(
                    f"{self.title} needs port {port}, which is in use. "
                    "Stop the program that has it, or choose another port: see --help."
                )

    def require_running(self) -> None:
        if self.process and (status := self.process.poll()) is not None:
            last_lines = "\n".join(self.printed().splitlines()[-10:])
            raise ProgramError(f"{self.title} ended with status {status}. See {self.output}\n{last_lines}")

    def start(self) -> Self:
        """Starts the process and waits until it is ready."""
        self.require_free_ports()
        self.launch()
        deadline = time.monotonic() + START_SECONDS
        while not self.is_ready():
            self.require_running()
            if time.monotonic() > deadline:
                self.kill()
                raise ProgramError(f"{self.title} was not ready in {START_SECONDS} s. See {self.output}")
            time.sleep(0.05)
        return self

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self) -> None:
        """Asks the process to end, and kills it if it has not after STOP_SECONDS."""
        if self.process:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_SECONDS)
            self.kill()


def _ignore_stop_signals() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def run_until_interrupted(programs: Sequence[Program], announcement: Callable[[], str]) -> None:
    """Starts the programs in order and prints the announcement.

    On Ctrl-C, or when one of them ends, it stops them all in the opposite order.
    """
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        for program in programs:
            program.require_free_ports()
        with suppress(KeyboardInterrupt), ExitStack() as running:
            try:
                for program in programs:
                    program.shares_terminal = False
                    running.callback(program.stop)
                    print(f"Starting {program.title}…", flush=True)
                    program.start()
                print(announcement(), flush=True)
                while True:
                    time.sleep(0.2)
                    for program in programs:
                        program.require_running()
            finally:
                # A second Ctrl-C would otherwise leave some of them running.
                _ignore_stop_signals()
    except ProgramError as error:
        raise SystemExit(error) from None
