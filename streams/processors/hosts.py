"""A host feeds messages to the runners. The embedded log's host is here, and Kafka's is in faust_app.py."""

import threading
from abc import ABC, abstractmethod

from evalog.streams.logs.embedded import EmbeddedLog
from evalog.streams.processors.runner import Runner


class Host(ABC):
    def __init__(self, runners: list[Runner]) -> None:
        self.runners = runners

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Returns once no processor is writing."""

    @abstractmethod
    def owned(self, topic: str) -> set[int] | None:
        """The partitions that this process works on now, or None while that is being decided."""


class EmbeddedHost(Host):
    def __init__(self, runners: list[Runner], log: EmbeddedLog) -> None:
        super().__init__(runners)
        self._log = log
        self._threads = [
            threading.Thread(target=self._follow, args=[each], name=each.topic.name) for each in runners
        ]

    def _follow(self, runner: Runner) -> None:
        appended = self._log.appended[runner.topic.name]
        while not runner.stopping.is_set():
            runner.retry_until_done(runner.catch_up)
            appended.wait()
            appended.clear()

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        for runner, thread in zip(self.runners, self._threads, strict=True):
            runner.stopping.set()
            self._log.appended[runner.topic.name].set()
            thread.join()

    def owned(self, topic: str) -> set[int]:
        return set(range(self._log.partitions(topic)))
