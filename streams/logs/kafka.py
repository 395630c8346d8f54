"""The log on Apache Kafka, through kafka-python."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import KafkaError, OffsetOutOfRangeError, TopicAlreadyExistsError

from evalog.schemas.errors import IntegrityError, UnavailableError
from evalog.schemas.generations import FIRST_GENERATION, generation_after
from evalog.streams.logs.base import TOPIC_PARTITIONS, TRACES, Log, Message, Outgoing
from evalog.streams.logs.kafka_generations import (
    GENERATIONS,
    current_generation,
    delete_obsolete_topics,
    fence,
    start_generation,
)
from evalog.streams.logs.kafka_producer import Producer

_TIMEOUT_MS = 5000
# evalog itself expires traces, once their rollups are sealed.
_KEEP_EVERYTHING = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_REPLICAS = 3


class KafkaLog(Log):
    """Creates missing topics, and refuses existing ones that could lose events."""

    def __init__(self, servers: str, prefix: str) -> None:
        self.servers = servers.split(",")
        self.prefix = prefix
        self.location = f"Kafka at {','.join(self.servers)}, topics {prefix}.*"
        self.options = {
            "bootstrap_servers": self.servers,
            "bootstrap_timeout_ms": _TIMEOUT_MS,
            "request_timeout_ms": _TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1000,
        }
        self._consumers: list[Any] = []
        self._admin_lock = threading.Lock()
        with self.reaching():
            self._admin = KafkaAdminClient(**self.options)
            self._partitions = self._open_topics({GENERATIONS: 1})
            self.generation = ""
            # An erasure may finish meanwhile, and the topics of the generation before would be made anew.
            while self.generation != (current := current_generation(self)):
                self.generation = current
                self._partitions |= self._open_topics(TOPIC_PARTITIONS)
            delete_obsolete_topics(self)
            self._producer = Producer(self.options)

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
        """Returns how many partitions each really has."""
        self._create_topics(partitions)
        self._check_topics(partitions)
        return {topic: len(self._describe(topic)["partitions"]) for topic in partitions}

    def _create_topics(self, partitions: dict[str, int]) -> None:
        replicas = min(_REPLICAS, len(self._admin.describe_cluster()["brokers"]))
        # Without a second copy in sync, only an fsync makes a write durable.
        durability = {"min.insync.replicas": "2"} if replicas == _REPLICAS else {"flush.messages": "1"}
        existing = set(self._admin.list_topics())
        for topic, count in partitions.items():
            if self.name(topic) not in existing:
                settings = {
                    "num_partitions": count,
                    "replication_factor": replicas,
                    "configs": _KEEP_EVERYTHING | durability,
                }
                try:
                    self._admin.create_topics({self.name(topic): settings}, wait_for_metadata=True)
                except TopicAlreadyExistsError:
                    self._admin.wait_for_topics([self.name(topic)])

    def _check_topics(self, topics: Iterable[str]) -> None:
        resources = [ConfigResource("TOPIC", self.name(topic)) for topic in topics]
        for name, configs in self._admin.describe_configs(resources, config_filter="all")["topic"].items():
            values = {key: config["value"] for key, config in configs.items()}
            wrong = [f"{key}={value}" for key, value in _KEEP_EVERYTHING.items() if values[key] != value]
            if int(values["min.insync.replicas"]) < 2 and values["flush.messages"] != "1":
                wrong.append("min.insync.replicas=2 (or flush.messages=1)")
            if wrong:
                raise IntegrityError(f"the Kafka topic {name} could lose events; set {', '.join(wrong)}")

    def _describe(self, topic: str) -> Any:
        [described] = self._admin.describe_topics([self.name(topic)])
        return described

    @contextmanager
    def administering(self) -> Iterator[Any]:
        # Callers must not queue up for ever behind a request to a broker that is down.
        if not self._admin_lock.acquire(timeout=_TIMEOUT_MS / 1000):
            raise UnavailableError(f"Kafka at {','.join(self.servers)} is not answering")
        try:
            with self.reaching():
                yield self._admin
        finally:
            self._admin_lock.release()

    def partitions(self, topic: str) -> int:
        return self._partitions[topic]

    def identity(self, topic: str) -> str:
        with self.administering():
            described = self._describe(topic)
        if described["error_code"]:
            raise UnavailableError(f"Kafka has no topic {self.name(topic)} (error {described['error_code']})")
        return f"{described['topic_id']}/{len(described['partitions'])}"

    def append(self, topic: str, messages: Sequence[Outgoing]) -> list[int]:
        with self.reaching():
            return self._producer.send(self.name(topic), messages)

    def read(self, topic: str, partition: int, offset: int, max_bytes: int) -> list[Message]:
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
                return []
            finally:
                self._consumers.append(consumer)
        if not records:
            raise UnavailableError(f"Kafka at {','.join(self.servers)} sent nothing from {where.topic}")
        return [
            Message(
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
            # It reads only what is known to be there, and a fetch ahead must not hold up the next seek.
            fetch_max_wait_ms=1,
            metrics_enabled=False,
        )

    def _offsets(self, topic: str, position: Any) -> list[int | None]:
        wanted = [TopicPartition(self.name(topic), partition) for partition in range(self.partitions(topic))]
        with self.administering():
            found = self._admin.list_partition_offsets(dict.fromkeys(wanted, position))
        return [
            found[each].offset if found.get(each) and found[each].offset >= 0 else None for each in wanted
        ]

    def starts(self, topic: str) -> list[int]:
        return [offset or 0 for offset in self._offsets(topic, OffsetSpec.EARLIEST)]

    def ends(self, topic: str) -> list[int]:
        return [offset or 0 for offset in self._offsets(topic, OffsetSpec.LATEST)]

    def expire_traces(self, before_ms: int) -> None:
        ends = self.ends(TRACES)
        kept = {
            TopicPartition(self.name(TRACES), partition): ends[partition] if offset is None else offset
            for partition, offset in enumerate(self._offsets(TRACES, before_ms))
        }
        with self.administering():
            self._admin.delete_records(kept)

    @contextmanager
    def successor(self) -> Iterator[Log]:
        """After a failure appends stay stopped, since another process may be making its own attempt."""
        fence(self)
        draft = copy(self)
        draft.generation = generation_after(self.generation)
        with self.administering():
            draft._open_topics({topic: self.partitions(topic) for topic in TOPIC_PARTITIONS})
        yield draft
        start_generation(draft)

    def is_superseded(self) -> bool:
        return current_generation(self) != self.generation

    def close(self) -> None:
        for client in (self._producer, *self._consumers, self._admin):
            client.close()
