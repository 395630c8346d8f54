"""Sending messages to Kafka, durably and in order."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError

from evalog.schemas.errors import UnavailableError
from evalog.schemas.limits import MIB
from evalog.streams.logs.base import WRITES_PAUSED, Outgoing


class Producer:
    """Wraps a KafkaProducer. One refusal by a broker makes that fail for good, so it is then replaced."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._timeout_ms = options["request_timeout_ms"]
        self._lock = threading.Lock()
        self._producer = self._new()

    def _new(self) -> Any:
        return KafkaProducer(
            **self._options,
            acks="all",
            enable_idempotence=True,
            allow_auto_create_topics=False,
            compression_type="lz4",
            batch_size=MIB // 2,
            delivery_timeout_ms=2 * self._timeout_ms,
            max_block_ms=self._timeout_ms,
            metrics_enabled=False,
        )

    def send(self, name: str, messages: Sequence[Outgoing]) -> list[int]:
        """Returns each message's offset once the brokers have it."""
        producer = self._producer
        try:
            sent = [
                producer.send(name, value, key.encode(), partition=at, timestamp_ms=time)
                for at, key, value, time in messages
            ]
            return [future.get(timeout=3 * self._timeout_ms / 1000).offset for future in sent]
        except KafkaError as error:
            self._replace_if_failed(producer)
            if isinstance(error, MessageSizeTooLargeError):
                raise UnavailableError(WRITES_PAUSED) from None
            raise
        except RuntimeError as error:
            # Another thread may have replaced and closed the producer during this write.
            if producer is not self._producer:
                raise UnavailableError("the connection to Kafka was replaced during this write") from error
            raise

    def _replace_if_failed(self, producer: Any) -> None:
        with self._lock, suppress(KafkaError):
            # kafka-python has no public way to ask whether a producer has failed for good.
            if producer is self._producer and producer._transaction_manager.has_error():
                self._producer = self._new()
                producer.close(timeout=0)

    def close(self) -> None:
        self._producer.close(timeout=self._timeout_ms / 1000)
