"""Reading the log for people: the decoded events of several topics, merged in order of time."""

import heapq
from collections.abc import Iterator
from typing import Any

import msgspec

from evalog.schemas.api.log import LoggedEvent
from evalog.schemas.encoding import codec
from evalog.schemas.events.base import Fragment
from evalog.schemas.limits import MIB
from evalog.schemas.names import to_datetime
from evalog.streams.logs.base import Log, LogMessage
from evalog.streams.logs.topic import Topic

# For each topic, the next offset to read in each of its partitions.
Positions = dict[str, list[int]]

_PAGE_BYTES = 4 * MIB


def _in_time_order(log: Log, starts: Positions, ends: Positions) -> Iterator[tuple[str, LogMessage]]:
    kept_from = {topic: log.starts(topic) for topic in ends}

    def of(topic: str, partition: int) -> Iterator[tuple[str, LogMessage]]:
        start = max(starts[topic][partition], kept_from[topic][partition])
        for batch in log.batches(topic, partition, start, ends[topic][partition], MIB // 4):
            yield from ((topic, message) for message in batch)

    partitions = [of(topic, partition) for topic in ends for partition in range(len(ends[topic]))]
    return heapq.merge(*partitions, key=lambda each: each[1].time)


def start_of_last(log: Log, topics: list[str], count: int) -> Positions:
    """Where the newest `count` events begin."""
    ends = {topic: log.ends(topic) for topic in topics}
    earliest = {topic: [max(end - count, 0) for end in ends[topic]] for topic in topics}
    places = [
        (topic, message.partition, message.offset) for topic, message in _in_time_order(log, earliest, ends)
    ]
    for topic, partition, offset in places[len(places) - min(count, len(places)) :]:
        ends[topic][partition] = min(ends[topic][partition], offset)
    return ends


def read_events(log: Log, positions: Positions) -> tuple[list[LoggedEvent], bool]:
    """Returns a page of events, and whether that reaches the end of the log. It also moves `positions` past them."""
    events: list[LoggedEvent] = []
    room = _PAGE_BYTES
    starts = {topic: list(offsets) for topic, offsets in positions.items()}
    for topic, message in _in_time_order(log, starts, {topic: log.ends(topic) for topic in positions}):
        if room <= 0:
            return events, False
        room -= len(message.value)
        positions[topic][message.partition] = message.offset + 1
        try:
            event = codec.decode(Topic(log, topic).encoded(message))
            if isinstance(event, Fragment):
                continue
            kind, fields = type(event).__name__, _with_hex(msgspec.to_builtins(event, builtin_types=(bytes,)))
        except codec.UndecodableEvent as error:
            kind, fields = "unreadable", {"error": str(error)}
        events.append(
            LoggedEvent(
                topic=topic,
                partition=message.partition,
                offset=message.offset,
                time=to_datetime(message.time),
                type=kind,
                event=fields,
            )
        )
    return events, True


def _with_hex(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_hex(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_hex, value))
    return value.hex() if isinstance(value, bytes) else value
