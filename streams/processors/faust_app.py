"""The Faust app that hosts the processors on Kafka. All contact with Faust is here."""

import asyncio
import logging
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import faust
from faust.contrib.asgi import bind_to_running_loop
from faust.transport.drivers import aiokafka
from faust.types import TP, StreamT
from mode.threads import WorkerThread

from evalog.projections.storage.tables import OutdatedTablesError, Tables
from evalog.schemas.errors import EvalogError, UnavailableError, cause_of
from evalog.schemas.limits import MIB
from evalog.streams.counters import DELIVERED_MESSAGES, FETCHED_MESSAGES
from evalog.streams.logs.base import LogMessage
from evalog.streams.logs.kafka.log import KafkaLog
from evalog.streams.logs.kafka.security import KafkaSecurity
from evalog.streams.processors.hosts import Host
from evalog.streams.processors.runner import BATCH_BYTES, Runner

_TICK_SECONDS = 0.5
_OVERDUE_SECONDS = 2
_OVERDUE_TIMES_BEFORE_RESTART = 4
_COMMIT_SECONDS = 1
_STOP_SECONDS = 5

logger = logging.getLogger(__name__)


def _credentials(security: KafkaSecurity) -> Any:
    if not security.username:
        return security.context
    return faust.SASLCredentials(
        username=security.username,
        password=security.password,
        ssl_context=security.context,
        mechanism=security.mechanism,
    )


class _DaemonThread(WorkerThread):
    """A consumer that cannot reach Kafka to leave its group must not keep the process from ending."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class _ConsumerThread(aiokafka.AIOKafkaConsumerThread):
    Worker = _DaemonThread
    logger = logging.getLogger("faust")

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        """Gives up on a commit quickly. aiokafka would try for as long as Kafka is down, and hold up every stop.

        The public `commit` only queues this method for the consumer's thread, so a timeout there would not end it.
        """
        with suppress(TimeoutError):
            return await asyncio.wait_for(super()._commit(offsets), _COMMIT_SECONDS)
        return False

    async def on_thread_stop(self) -> None:
        # While a broker is down, aiokafka cancels its own fetch as it stops, and lets that error escape.
        with suppress(asyncio.CancelledError):
            await super().on_thread_stop()


class _Inbox:
    """Holds messages between an agent and its runner. A batch is all that arrived during the previous batch."""

    def __init__(self) -> None:
        self._messages: list[LogMessage] = []
        self._bytes = 0
        self._filled = asyncio.Event()
        self._emptied = asyncio.Event()

    async def put(self, message: LogMessage) -> None:
        while self._bytes > BATCH_BYTES:
            self._emptied.clear()
            await self._emptied.wait()
        self._messages.append(message)
        self._bytes += len(message.value)
        self._filled.set()

    async def take(self) -> list[LogMessage]:
        """Returns the waiting messages, or an empty list if none arrives within half a second."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._filled.wait(), _TICK_SECONDS)
        messages, self._messages, self._bytes = self._messages, [], 0
        self._filled.clear()
        self._emptied.set()
        return messages


class FaustHost(Host):
    """Faust shares out the partitions and delivers their messages. It runs on a thread of its own.

    Faust's committed offsets can skip events (faust-streaming issues 315 and 527), so they serve only to show
    lag. Consumers start from our own checkpoints, and a runner fills any gap from the log.

    Overlapping rebalances can also leave Faust holding partitions but delivering nothing. Runners then fetch the
    overdue messages themselves, and if that goes on, Faust is restarted.
    """

    def __init__(self, runners: list[Runner], log: KafkaLog, current_tables: Callable[[], Tables]) -> None:
        super().__init__(runners)
        self._log = log
        self._current_tables = current_tables
        self._by_name = {log.name(runner.topic.name): runner for runner in runners}
        self._assigned: set[TP] | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_running, name="faust", daemon=True)
        # Both counters are shown from the start, so that a zero can be told from a missing series.
        for runner in runners:
            DELIVERED_MESSAGES.labels(runner.topic.name)
            FETCHED_MESSAGES.labels(runner.topic.name)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for runner in self.runners:
            runner.stopping.set()
        self._thread.join()

    def owned(self, topic: str) -> set[int] | None:
        assigned = self._assigned
        return (
            None
            if assigned is None
            else {tp.partition for tp in assigned if tp.topic == self._log.name(topic)}
        )

    def _keep_running(self) -> None:
        while not self._stopping.is_set():
            try:
                with tempfile.TemporaryDirectory(prefix="evalog-faust-") as scratch:
                    asyncio.run(self._run(self._current_tables(), scratch))
            except OutdatedTablesError:
                # The upgrade reports its own progress.
                pass
            except Exception as error:
                logger.warning(
                    "the Kafka consumer will start again: %s",
                    cause_of(error),
                    exc_info=not isinstance(error, EvalogError),
                )
            self._assigned = None
            self._stopping.wait(1)

    async def _run(self, tables: Tables, scratch: str) -> None:
        app = self._app(tables, scratch)
        inboxes = {name: _Inbox() for name in self._by_name}
        for name, inbox in inboxes.items():
            topic = app.topic(name, key_serializer="raw", value_serializer="raw")
            app.agent(topic, name=name)(self._agent(inbox))
        workers = [
            asyncio.create_task(self._work(self._by_name[name], inbox)) for name, inbox in inboxes.items()
        ]
        for runner in self.runners:
            runner.times_overdue = 0
        bind_to_running_loop(app)
        app.finalize()
        # Starting waits for the first rebalance, which may never end, so it runs as a task.
        starting = asyncio.create_task(app.maybe_start())
        try:
            while not (self._stopping.is_set() or app.should_stop or app.crashed):
                for task in (starting, *workers):
                    if task.done():
                        task.result()
                if any(runner.times_overdue >= _OVERDUE_TIMES_BEFORE_RESTART for runner in self.runners):
                    raise UnavailableError("Faust has stopped delivering messages")
                # We ask the Kafka client for the assignment, because Faust does not always call its own hooks.
                if app.consumer_generation_id or starting.done():
                    self._assigned = app.consumer.assignment()
                await asyncio.sleep(0.1)
        finally:
            await asyncio.wait([asyncio.create_task(app.stop())], timeout=_STOP_SECONDS)

    @staticmethod
    def _agent(inbox: _Inbox) -> Any:
        async def deliver(stream: StreamT[bytes]) -> None:
            async for event in stream.events():
                message = event.message
                key = (message.key or b"").decode(errors="replace")
                await inbox.put(LogMessage(message.partition, message.offset, key, message.value or b""))

        return deliver

    async def _work(self, runner: Runner, inbox: _Inbox) -> None:
        looked = 0.0
        while True:
            if messages := await inbox.take():
                await asyncio.to_thread(runner.retry_until_done, partial(runner.handle, messages))
            if time.monotonic() - looked > _OVERDUE_SECONDS:
                await asyncio.to_thread(runner.retry_until_done, runner.look_around)
                owned = self.owned(runner.topic.name) or set()
                await asyncio.to_thread(runner.retry_until_done, partial(runner.fetch_overdue, owned))
                looked = time.monotonic()

    def _start_offsets(self, assigned: set[TP]) -> dict[TP, int]:
        tables = self._current_tables()
        positions = {
            name: self._by_name[name].resume_positions(tables) for name in {tp.topic for tp in assigned}
        }
        return {tp: positions[tp.topic][tp.partition] for tp in assigned}

    def _app(self, tables: Tables, scratch: str) -> faust.App:
        host = self

        class Consumer(aiokafka.Consumer):
            # Without this, Faust would log under the name of this module.
            logger = logging.getLogger("faust")

            def _new_consumer_thread(self) -> _ConsumerThread:
                """Faust has no public way to choose the class of this thread."""
                return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

            async def seek_to_committed(self) -> Mapping[TP, int]:
                """Seeks to our checkpoints. Faust would overwrite a seek made in any of its rebalance hooks."""
                offsets = await asyncio.to_thread(host._start_offsets, self.assignment())
                await self.seek_wait(offsets)
                return offsets

        class Transport(aiokafka.Transport):
            pass

        Transport.Consumer = Consumer
        # The consumer group is named after the tables, so only processes that share tables share partitions.
        app = faust.App(
            f"{self._log.name('processors')}.{tables.clickhouse.identity}",
            broker=[f"kafka://{server}" for server in self._log.servers],
            broker_credentials=_credentials(self._log.security),
            loop=asyncio.get_running_loop(),
            datadir=scratch,
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            # evalog has no Faust tables. With standbys, Faust's assignor may give a third process no partition.
            table_standby_replicas=0,
            consumer_max_fetch_size=4 * MIB,
            stream_buffer_maxsize=128,
            stream_wait_empty=False,
            broker_session_timeout=6.0,
            broker_heartbeat_interval=1.0,
            # By default, a broker or a worker that hangs would hold up all partitions for a minute or more.
            broker_request_timeout=15.0,
            broker_rebalance_timeout=10.0,
            # A consumer that has stopped fetching gives up its partitions after this many seconds.
            broker_max_poll_interval=60.0,
        )
        app.transport = Transport(app.conf.broker_consumer, app, loop=app.loop)
        return app
