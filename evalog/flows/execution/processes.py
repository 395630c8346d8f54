"""Starts worker processes, lends out their slots, and replaces the ones that hang or die."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from evalog.flows.worker.protocol import Setup
from evalog.models.connections import Connection
from evalog.schemas.errors import InvalidInputError

_LOAD_SECONDS = 600.0
_ECHO_SECONDS = 1.0
# Starting a worker costs as much as a thousand quick lines, so the first worker runs alone for a while.
# That is _LONE_WORKER_SECONDS, plus _QUICK_LINE_SECONDS for each of the first _MOST_QUICK_LINES answers.
_LONE_WORKER_SECONDS = 0.05
_QUICK_LINE_SECONDS = 0.001
_MOST_QUICK_LINES = 1000
_BROKEN = (EOFError, OSError, ValueError, pickle.UnpicklingError)


class Launch(NamedTuple):
    setup: Setup
    folder: Path
    environment: dict[str, str]
    connect: Callable[[list[str]], dict[str, Connection]]
    # The file descriptor that prints go to. It is standard error, since the caller's standard output may be data.
    output: int = 2


class WorkerLost(Exception):
    """A request got no answer. If `blameless`, the cause may lie elsewhere, so it deserves another try."""

    def __init__(self, reason: str, *, blameless: bool = False) -> None:
        super().__init__(reason)
        self.blameless = blameless


class _Channel:
    def __init__(self) -> None:
        self._socket, self.far_end = socket.socketpair()
        # If the caller has set a default timeout for sockets, the worker's end would be non-blocking.
        self.far_end.setblocking(True)
        self._reader = self._socket.makefile("rb")

    def send(self, messages: Iterable[Any], timeout: float) -> None:
        if self._socket.gettimeout() != timeout:
            self._socket.settimeout(timeout)
        for message in messages:
            self._socket.sendall(pickle.dumps(message))

    def receive(self) -> Any:
        return pickle.load(self._reader)

    def close(self) -> None:
        # Wakes any thread that is reading, which would otherwise hold up the close.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.close()
        self._socket.close()


class Worker:
    """One process, which runs as many requests at once as it has slots."""

    def __init__(self, launch: Launch, slots: int) -> None:
        self._launch = launch
        self._control = _Channel()
        self._echoing = threading.Lock()
        self._stopping = threading.Lock()
        self.slots = [_Channel() for _ in range(slots)]
        self.busy = 0
        far_ends = [channel.far_end for channel in (self._control, *self.slots)]
        watched, held = os.pipe()
        self._lifeline = os.fdopen(held, "wb")
        descriptors = [watched, *(end.fileno() for end in far_ends)]
        try:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-u",
                    "-X",
                    "utf8",
                    "-m",
                    "evalog.flows.worker",
                    *map(str, descriptors),
                ],
                cwd=launch.folder,
                env=launch.environment,
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=launch.output,
                stderr=launch.output,
                # With a process group of its own, the worker can be ended together with any children
                # that its tools start, and Ctrl-C reaches only the caller.
                start_new_session=True,
            )
        finally:
            os.close(watched)
            for end in far_ends:
                end.close()
        with contextlib.suppress(OSError):
            self._control.send([launch.setup], _LOAD_SECONDS)

    def wait_until_loaded(self, *, connect: bool = True) -> list[str]:
        """Returns the names of the connections that the flow uses, and sends them to it if `connect`."""
        try:
            loaded = first = self._control.receive()
            if connect and not loaded.error:
                self._control.send([self._launch.connect(first.connection_names)], _LOAD_SECONDS)
                loaded = self._control.receive()
        except InvalidInputError:
            raise
        except _BROKEN:
            raise InvalidInputError(f"the worker {self.stop(wait=True)} while loading the flow") from None
        if loaded.error:
            raise InvalidInputError(loaded.error)
        return list(first.connection_names)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def echoes(self) -> bool:
        """Says whether the process answers. It does not while a tool holds the GIL and blocks the other lines."""
        with self._echoing:
            try:
                self._control.send([True], _ECHO_SECONDS)
                return bool(self._control.receive())
            except _BROKEN:
                return False

    def stop(self, *, wait: bool = False) -> str:
        """Ends the process, first giving it a moment to end by itself if `wait`, and says how it ended."""
        with self._stopping:
            if not self._lifeline.closed:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(_ECHO_SECONDS if wait else 0)
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._lifeline.close()
                for channel in (self._control, *self.slots):
                    channel.close()
        code = self._process.wait()
        return (
            f"exited with code {code}" if code >= 0 else f"was ended by a signal ({signal.strsignal(-code)})"
        )


class WorkerGroup:
    """Up to `size` workers, started when needed. Any number of threads may `ask` at once."""

    def __init__(self, launch: Launch, *, size: int, slots: int) -> None:
        self._launch = launch
        self._size = size
        self._slots = slots
        self._changed = threading.Condition()
        self._idle: deque[tuple[Worker, _Channel]] = deque()
        self._serving: set[Worker] = set()
        # Workers that take no new requests, and are stopped once those under way have ended.
        self._retired: set[Worker] = set()
        self._closed = False
        self._first_asked: float | None = None
        self._answers = 0

    def start(self) -> None:
        """Starts one worker, or all side by side if they are to be shared. Raises if the flow does not load."""
        with self._changed:
            workers = [self._start_worker() for _ in range(self._size if self._slots > 1 else 1)]
        for worker in workers:
            worker.wait_until_loaded()
        with self._changed:
            self._idle.extend((worker, worker.slots[i]) for i in range(self._slots) for worker in workers)

    def ask(self, messages: Iterable[Any], timeout: float) -> Any:
        worker, channel = self._borrow()
        shared = self._slots > 1
        answered = False
        try:
            channel.send(messages, timeout)
            reply = channel.receive()
            answered = True
            return reply
        except TimeoutError:
            self._retire(worker)
            frozen = shared and not worker.echoes()
            if frozen:
                worker.stop()
            raise WorkerLost(f"took more than {timeout:g} s", blameless=frozen) from None
        except _BROKEN as error:
            self._retire(worker)
            # A reset, unlike an end of file, means that the worker died before it read the request.
            blameless = shared or isinstance(error, ConnectionError)
            ending = worker.stop(wait=True)
            raise WorkerLost(f"ended its worker, which {ending}", blameless=blameless) from None
        finally:
            if not answered:
                self._retire(worker)
            self._give_back(worker, channel)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            workers = self._serving | self._retired
            self._changed.notify_all()
        for worker in workers:
            worker.stop()

    def _start_worker(self) -> Worker:
        worker = Worker(self._launch, self._slots)
        self._serving.add(worker)
        return worker

    def _wait_for_room(self) -> None:
        """Waits until a slot is idle, another worker may be started, or the group is closed."""
        self._first_asked = self._first_asked or time.monotonic()
        while self._serving and not (self._closed or self._idle):
            alone = _LONE_WORKER_SECONDS + _QUICK_LINE_SECONDS * min(self._answers, _MOST_QUICK_LINES)
            if len(self._serving) >= self._size:
                self._changed.wait()
            elif (delay := self._first_asked + alone - time.monotonic()) > 0:
                self._changed.wait(delay)
            else:
                return

    def _borrow(self) -> tuple[Worker, _Channel]:
        while True:
            with self._changed:
                self._wait_for_room()
                if self._closed:
                    raise WorkerLost("was stopped, because its pool was closed")
                if self._idle:
                    worker, channel = self._idle.popleft()
                    if worker.alive:
                        worker.busy += 1
                        return worker, channel
                    self._retire(worker)
                    continue
                worker = self._start_worker()
            try:
                worker.wait_until_loaded()
            except Exception as error:
                self._retire(worker)
                raise WorkerLost(f"found no worker: {error}") from None
            with self._changed:
                self._idle.extend((worker, channel) for channel in worker.slots)
                self._changed.notify_all()

    def _give_back(self, worker: Worker, channel: _Channel) -> None:
        with self._changed:
            worker.busy -= 1
            self._answers += 1
            if worker in self._serving:
                self._idle.append((worker, channel))
                self._changed.notify()
            else:
                self._retire(worker)

    def _retire(self, worker: Worker) -> None:
        with self._changed:
            self._serving.discard(worker)
            self._idle = deque(slot for slot in self._idle if slot[0] is not worker)
            if worker.busy:
                self._retired.add(worker)
            else:
                self._retired.discard(worker)
                worker.stop()
            self._changed.notify_all()
