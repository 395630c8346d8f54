"""The log on Apache Kafka, through kafka-python."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from operator import lt
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import KafkaError, OffsetOutOfRangeError, TopicAlreadyExistsError, for_code

from evalog.schemas.encoding.generations import FIRST_GENERATION, generation_after
from evalog.schemas.errors import IntegrityError, UnavailableError
from evalog.streams.logs.base import TOPIC_PARTITIONS, TRACES, Log, LogMessage, Outgoing
from evalog.streams.logs.kafka.generations import (
    GENERATIONS,
    LogOnTopics,
    current_generation,
    delete_obsolete_topics,
    fence,
    start_generation,
)
from evalog.streams.logs.kafka.greeting import greet
from evalog.streams.logs.kafka.producer import Producer
from evalog.streams.logs.kafka.security import KafkaSecurity
from evalog.streams.logs.kafka.topics import missing_settings, new_topic

_TIMEOUT_MS = 5000
_ASK_AGAIN_SECONDS = 0.25
_ADMIN_OPTIONS = {
    # All threads share the admin client, which fails any request beyond this number instead of queueing it.
    "max_in_flight_requests_per_connection": 1000,
    # The client forgets a broker that is down, and by default would notice its return only after five minutes.
    "metadata_max_age_ms": 1000,
}


class KafkaLog(LogOnTopics):
    """Creates missing topics, and refuses existing ones that could lose events."""

    def __init__(self, servers: str, prefix: str, security: KafkaSecurity | None = None) -> None:
        self.servers = [each.strip() for each in servers.split(",")]
        self.security = security or KafkaSecurity()
        self.prefix = prefix
        self.location = f"Kafka at {','.join(self.servers)}, topics {prefix}.*"
        self.options = {
            "bootstrap_servers": self.servers,
            "bootstrap_timeout_ms": _TIMEOUT_MS,
            "request_timeout_ms": _TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1000,
            **self.security.options(),
        }
        self._consumers: list[Any] = []
        greet(self.servers, self.security, _TIMEOUT_MS)
        with self.reaching(), ExitStack() as unless_opened:
            self._admin = unless_opened.enter_context(KafkaAdminClient(**self.options, **_ADMIN_OPTIONS))
            self._partitions = self._open_topics({GENERATIONS: 1})
            self.generation = ""
            # If an erasure finishes meanwhile, we may have created the old generation's topics again. So we
            # repeat until the generation stays the same, and then delete the obsolete topics.
            while self.generation != (current := current_generation(self)):
                self.generation = current
                self._partitions |= self._open_topics(TOPIC_PARTITIONS)
            delete_obsolete_topics(self)
            self._producer = Producer(self.options)
            unless_opened.pop_all()

    def name(self, topic: str) -> str:
        if topic == GENERATIONS or self.generation == FIRST_GENERATION:
            return f"{self.prefix}.{topic}"
        return f"{self.prefix}.{self.generation}.{topic}"

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except (KafkaError, OSError) as error:
            raise UnavailableError(f"Kafka at {','.join(self.servers)} is unavailable: {error}") from error

    def _open_topics(self, partitions: dict[str, int]) -> dict[str, int]:
        """Creates missing topics and checks them all. Returns how many partitions each topic really has."""
        self._create_topics(partitions)
        self._check_topics(partitions)
        return {topic: len(self._describe(topic)["partitions"]) for topic in partitions}

    def _brokers(self) -> int:
        return len(self._admin.describe_cluster()["brokers"])

    def _create_topics(self, partitions: dict[str, int]) -> None:
        existing = set(self._admin.list_topics())
        for topic, count in partitions.items():
            if (name := self.name(topic)) not in existing:
                try:
                    self._admin.create_topics(
                        {name: new_topic(count, self._brokers())}, wait_for_metadata=True
                    )
                except TopicAlreadyExistsError:
                    self._admin.wait_for_topics([name])

    def _check_topics(self, topics: Iterable[str]) -> None:
        brokers = self._brokers()
        for topic in topics:
            name, partitions = self.name(topic), self._describe(topic)["partitions"]
            if len(partitions) > 1 and TOPIC_PARTITIONS.get(topic, 1) == 1:
                raise IntegrityError(f"the Kafka topic {name} must have one partition, not {len(partitions)}")
            described = self._admin.describe_configs([ConfigResource("TOPIC", name)], config_filter="all")
            if not (configs := described.get("topic", {}).get(name)):
                raise UnavailableError(f"Kafka has not described the topic {name}")
            replicas = min(len(each["replica_nodes"]) for each in partitions)
            if missing := missing_settings(
                {key: each["value"] for key, each in configs.items()}, replicas, brokers
            ):
                raise IntegrityError(f"the Kafka topic {name} could lose events; set {', '.join(missing)}")

    def check_settings(self) -> None:
        with self.reaching():
            self._check_topics(self._partitions)

    def _describe(self, topic: str) -> Any:
        [described] = self._admin.describe_topics([self.name(topic)])
        if code := described["error_code"]:
            raise UnavailableError(
                f"Kafka cannot give the topic {self.name(topic)}: {for_code(code).__name__}"
            )
        return described

    @contextmanager
    def administering(self) -> Iterator[Any]:
        with self.reaching():
            yield self._admin

    def partitions(self, topic: str) -> int:
        return self._partitions[topic]

    def identity(self, topic: str) -> str:
        with self.administering():
            described = self._describe(topic)
        if len(described["partitions"]) != self.partitions(topic):
            raise IntegrityError(f"the topic {topic} was repartitioned while evalog ran")
        return f"{described['topic_id']}/{len(described['partitions'])}"

    def append(self, topic: str, messages: Sequence[Outgoing]) -> list[int]:
        with self.reaching():
            return self._producer.send(self.name(topic), messages)

    def read(self, topic: str, partition: int, offset: int, max_bytes: int) -> list[LogMessage]:
        where = TopicPartition(self.name(topic), partition)
        with self.reaching():
            try:
                consumer = self._consumers.pop()
            except IndexError:
                consumer = self._new_consumer()
            try:
                if consumer.assignment() != {where}:
                    consumer.assign([where])
                consumer.seek(where, offset)
                records = consumer.poll(_TIMEOUT_MS, max_records=1 if max_bytes <= 1 else 10_000).get(where)
            except OffsetOutOfRangeError:
                if offset < self.starts(topic)[partition]:
                    return []
                # A broker that does not yet know that it is no longer the leader lacks the newest messages.
                records = None
            finally:
                self._consumers.append(consumer)
        if not records:
            raise UnavailableError(f"Kafka at {','.join(self.servers)} sent nothing from {where.topic}")
        return [
            LogMessage(
                partition,
                each.offset,
                (each.key or b"").decode(errors="replace"),
                each.value or b"",
                each.timestamp,
            )
            for each in records
        ]

    def _new_consumer(self) -> Any:
        return KafkaConsumer(
            **self.options,
            enable_auto_commit=False,
            auto_offset_reset="none",
            allow_auto_create_topics=False,
            # We read only messages that exist, and a prefetch that waited for more would hold up the next seek.
            fetch_max_wait_ms=1,
            metrics_enabled=False,
        )

    def _offsets(self, topic: str, position: Any) -> list[int | None]:
        wanted = [TopicPartition(self.name(topic), partition) for partition in range(self.partitions(topic))]
        with self.administering():
            found = self._admin.list_partition_offsets(dict.fromkeys(wanted, position))
        if not found.keys() >= set(wanted):
            raise UnavailableError(f"Kafka has not answered for every partition of {self.name(topic)}")
        return [found[each].offset if found[each].offset >= 0 else None for each in wanted]

    def _bounds(self, topic: str, position: Any) -> list[int]:
        offsets = [offset for offset in self._offsets(topic, position) if offset is not None]
        if len(offsets) < self.partitions(topic):
            raise UnavailableError(f"Kafka does not yet know the offsets of {self.name(topic)}")
        return offsets

    def starts(self, topic: str) -> list[int]:
        return self._bounds(topic, OffsetSpec.EARLIEST)

    def ends(self, topic: str) -> list[int]:
        return self._bounds(topic, OffsetSpec.LATEST)

    def confirmed_ends(self, topic: str, expected: Sequence[int]) -> list[int]:
        """Asks again for a few seconds. A paused broker gives old ends until it learns of the new leader."""
        deadline = time.monotonic() + _TIMEOUT_MS / 1000
        while any(map(lt, ends := self.ends(topic), expected)) and time.monotonic() < deadline:
            time.sleep(_ASK_AGAIN_SECONDS)
        return ends

    def expire_traces(self, before_ms: int) -> None:
        ends = self.ends(TRACES)
        kept = {
            TopicPartition(self.name(TRACES), partition): ends[partition] if offset is None else offset
            for partition, offset in enumerate(self._offsets(TRACES, max(before_ms, 0)))
        }
        with self.administering():
            self._admin.delete_records(kept)

    @contextmanager
    def successor(self) -> Iterator[Log]:
        """If the block fails, appends stay stopped, because another process may be making its own attempt."""
        fence(self)
        draft = copy(self)
        draft.generation = generation_after(self.generation)
        try:
            with self.administering():
                draft._open_topics({topic: self.partitions(topic) for topic in TOPIC_PARTITIONS})
            yield draft
        except BaseException:
            # The draft is deleted, or each further attempt would add a copy of the log to the brokers' disks.
            with suppress(UnavailableError), self.administering() as admin:
                admin.delete_topics([draft.name(topic) for topic in TOPIC_PARTITIONS])
            raise
        start_generation(draft)

    def is_superseded(self) -> bool:
        return current_generation(self) != self.generation

    def close(self) -> None:
        for client in (self._producer, *self._consumers, self._admin):
            client.close()
