"""The settings that keep a Kafka topic from losing events."""

from collections.abc import Mapping
from typing import Any

from evalog.streams.logs.kafka.generations import FENCE_BYTES

_REQUIRED = {
    # evalog itself expires traces, once their rollups are sealed.
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "unclean.leader.election.enable": "false",
}
# This is Kafka's default limit, and our largest message fits in it.
_MESSAGE_BYTES = 1_048_588
_REPLICAS = 3


def new_topic(partitions: int, brokers: int) -> dict[str, Any]:
    replicas = min(_REPLICAS, brokers)
    # Without a second copy in sync, only an fsync makes a write durable.
    durability = {"min.insync.replicas": "2"} if replicas == _REPLICAS else {"flush.messages": "1"}
    configs = _REQUIRED | durability | {"max.message.bytes": str(_MESSAGE_BYTES)}
    return {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}


def missing_settings(configs: Mapping[str, str], replicas: int, brokers: int) -> list[str]:
    missing = [f"{key}={value}" for key, value in _REQUIRED.items() if configs[key] != value]
    if replicas == 1 and brokers >= _REPLICAS:
        missing.append(f"a replication factor of {_REPLICAS}")
    # Kafka caps min.insync.replicas at the number of replicas, so a high value means nothing with only one.
    if min(int(configs["min.insync.replicas"]), replicas) < 2 and configs["flush.messages"] != "1":
        missing.append("min.insync.replicas=2 (or flush.messages=1)" if brokers > 1 else "flush.messages=1")
    if (limit := int(configs["max.message.bytes"])) < _MESSAGE_BYTES and limit != FENCE_BYTES:
        missing.append(f"max.message.bytes={_MESSAGE_BYTES}")
    return missing
