"""What a reactor is, and the threads that run reactors."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from evalog.projections.storage.tables import OutdatedTablesError
from evalog.schemas.errors import EvalogError, cause_of

logger = logging.getLogger(__name__)


class Stopping(threading.Event):
    """Is set when the process begins to stop. A reactor whose steps are long checks it as it goes."""


class Reactor(ABC):
    """Work that every server and worker repeats in the background, on a thread of its own."""

    # How `evalog status`, the process's log and /metrics refer to it.
    name: ClassVar[str]
    # How long to wait between two steps.
    pause_seconds: ClassVar[float]

    @abstractmethod
    def step(self) -> bool | None:
        """Does one round of work, and returns True to go on without a pause.

        An exception is shown to operators, and the step is tried again after the pause.
        """

    def close(self) -> None:
        """Is called once, after the last step."""
        return


class ReactorThreads:
    """Runs reactors, and remembers which of them are failing."""

    def __init__(self, stopping: Stopping) -> None:
        self._stopping = stopping
        self._threads: list[threading.Thread] = []
        # For each reactor's name, why its last step failed, or None if it succeeded.
        self.problems: dict[str, str | None] = {}

    def start(self, reactors: Iterable[Reactor]) -> None:
        for reactor in reactors:
            self.problems[reactor.name] = None
            self._threads.append(threading.Thread(target=self._repeat, args=[reactor], name=reactor.name))
            self._threads[-1].start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, reactor: Reactor) -> None:
        has_more = True
        while not self._stopping.wait(0 if has_more else reactor.pause_seconds):
            try:
                has_more, problem = bool(reactor.step()), None
            except OutdatedTablesError:
                # The upgrade reports its own progress, and waiting for it is no failure.
                has_more, problem = False, None
            except Exception as error:
                has_more, problem = False, cause_of(error)
                if self.problems[reactor.name] is None and not self._stopping.is_set():
                    is_unexpected = not isinstance(error, EvalogError)
                    logger.warning("%s will try again: %s", reactor.name, problem, exc_info=is_unexpected)
            self.problems[reactor.name] = problem
        reactor.close()
