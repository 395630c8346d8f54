"""A worker process.

Its arguments are file descriptors. The first is the lifeline, a pipe that closes when the caller ends.
The second is the control socket. Each of the others is a slot: a socket that serves one line at a time.
"""

import fcntl
import os
import pickle
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from evalog.flows.worker import promptflow_names
from evalog.flows.worker.executor import Executor, FlowError
from evalog.flows.worker.protocol import Aggregate, Loaded
from evalog.models.tally import take_calls


class _Socket:
    def __init__(self, descriptor: int) -> None:
        self._reader = os.fdopen(descriptor, "rb")
        self._writer = os.fdopen(descriptor, "wb", closefd=False)

    def receive(self) -> Any:
        return pickle.load(self._reader)

    def send(self, message: Any) -> None:
        self._writer.write(pickle.dumps(message))
        self._writer.flush()


def _end_with_caller(lifeline: int) -> None:
    """Ends this process and its children when the caller's end of the pipe closes."""

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    # With these flags Linux also sends SIGIO, which ends the process even while a tool holds the GIL.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _extend_import_path(callers_path: list[str]) -> None:
    # The flow's folder goes after the standard library, so that a tool in random.py breaks no other import.
    packages = (i for i, entry in enumerate(sys.path) if entry.endswith(("site-packages", "dist-packages")))
    sys.path.insert(next(packages, len(sys.path)), str(Path.cwd()))
    sys.path += [entry for entry in callers_path if entry not in sys.path]


def _serve(executor: Executor, slot: _Socket) -> None:
    try:
        while True:
            request = slot.receive()
            if isinstance(request, Aggregate):
                slot.send(executor.aggregate([line for chunk in iter(slot.receive, []) for line in chunk]))
                continue
            if "evalog.tracing.decorator" in sys.modules:
                from evalog.flows.worker.traced_lines import run_traced

                reply = run_traced(executor.run_line, request)
            else:
                reply = executor.run_line(request)
            slot.send(reply._replace(model_calls=calls) if (calls := take_calls()) else reply)
    except (EOFError, OSError):
        pass
    finally:
        # Whatever ended this thread, the caller must not be left waiting for it.
        os._exit(1)


def main() -> None:
    descriptors = [int(argument) for argument in sys.argv[1:]]
    del sys.argv[1:]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    _end_with_caller(descriptors[0])
    control, *slots = map(_Socket, descriptors[1:])
    setup = control.receive()
    _extend_import_path(setup.import_path)
    promptflow_names.install()
    try:
        executor = Executor(setup.graph)
        control.send(Loaded(executor.connection_names))
        executor.connect(control.receive())
    except FlowError as error:
        control.send(Loaded([], str(error)))
        return
    control.send(Loaded([]))
    for slot in slots:
        threading.Thread(target=_serve, args=(executor, slot), daemon=True).start()
    while True:
        control.send(control.receive())


if __name__ == "__main__":
    try:
        main()
    except (EOFError, ConnectionError):
        os._exit(1)
