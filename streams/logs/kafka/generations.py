"""Kafka's messages cannot be changed, so an erasure replaces the log by a new generation: another set of topics."""

import re
import time
from abc import abstractmethod
from contextlib import AbstractContextManager, closing, suppress
from typing import Any

from kafka import KafkaProducer
from kafka.admin import ConfigResource
from kafka.errors import MessageSizeTooLargeError, UnknownTopicOrPartitionError

from evalog.schemas.encoding import codec
from evalog.schemas.encoding.generations import (
    FIRST_GENERATION,
    GENERATION_PATTERN,
    generation_number,
    is_obsolete,
)
from evalog.schemas.errors import UnavailableError
from evalog.schemas.events.base import Fragment, GenerationStarted
from evalog.schemas.limits import MIB
from evalog.streams.logs.base import TOPIC_PARTITIONS, Log, Outgoing

GENERATIONS = "generations"
# The limit on message size that closes a topic to events. A batch with one empty fragment has 79 bytes, and a
# batch with any real event has more.
FENCE_BYTES = 80
_FENCE_SECONDS = 30


class LogOnTopics(Log):
    """What the functions here need from KafkaLog, beyond what every log offers."""

    prefix: str
    # The options for a new kafka-python client.
    options: dict[str, Any]

    @abstractmethod
    def name(self, topic: str) -> str:
        """Returns the topic's full name on Kafka, in this generation."""

    @abstractmethod
    def reaching(self) -> AbstractContextManager[None]:
        """Turns any error of Kafka inside the block into an UnavailableError."""

    @abstractmethod
    def administering(self) -> AbstractContextManager[Any]:
        """Like `reaching`, and gives the admin client."""


def current_generation(log: LogOnTopics) -> str:
    """Returns the newest generation. If several have the same number, the one that was recorded first counts."""
    current = FIRST_GENERATION
    for messages in log.batches(GENERATIONS, 0, 0, log.ends(GENERATIONS)[0], MIB):
        for message in messages:
            event = codec.decode(message.value)
            assert isinstance(event, GenerationStarted)
            if generation_number(event.generation) > generation_number(current):
                current = event.generation
    return current


def start_generation(log: LogOnTopics) -> None:
    log.append(GENERATIONS, [Outgoing(0, "", codec.encode(GenerationStarted(log.generation)))])


def delete_obsolete_topics(log: LogOnTopics) -> None:
    pattern = rf"{re.escape(log.prefix)}\.(?:({GENERATION_PATTERN})\.)?(?:{'|'.join(TOPIC_PARTITIONS)})"
    with log.administering() as admin:
        for name in admin.list_topics():
            if (ours := re.fullmatch(pattern, name)) and is_obsolete(
                ours[1] or FIRST_GENERATION, log.generation
            ):
                # Another process may be doing the same.
                with suppress(UnknownTopicOrPartitionError):
                    admin.delete_topics([name])


def fence(log: LogOnTopics) -> None:
    """Makes the brokers refuse every event, so that even a process that knows of no erasure cannot write.

    A new setting takes a while to reach each broker, so every partition is probed. It is closed once it has
    refused a small fragment. Its end offset is final once it has then acknowledged an empty fragment.
    """
    limit = {"max.message.bytes": str(FENCE_BYTES)}
    with log.administering() as admin:
        admin.alter_configs([ConfigResource("TOPIC", log.name(topic), limit) for topic in TOPIC_PARTITIONS])
    deadline = time.monotonic() + _FENCE_SECONDS
    with (
        log.reaching(),
        closing(KafkaProducer(**log.options, acks="all", enable_idempotence=False)) as producer,
    ):

        def takes(topic: str, partition: int, data: bytes) -> bool:
            try:
                producer.send(log.name(topic), codec.encode(Fragment(data)), partition=partition).get(
                    _FENCE_SECONDS
                )
            except MessageSizeTooLargeError:
                return False
            return True

        for topic in TOPIC_PARTITIONS:
            for partition in range(log.partitions(topic)):
                while takes(topic, partition, bytes(4)) or not takes(topic, partition, b""):
                    if time.monotonic() > deadline:
                        raise UnavailableError(f"Kafka has not stopped writes to {log.name(topic)}")
                    time.sleep(0.1)
