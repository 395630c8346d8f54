"""Appending to the topic `results`."""

from collections.abc import Sequence

from evalog.schemas.errors import UnavailableError
from evalog.schemas.events.base import Event
from evalog.streams.logs.base import RESULTS
from evalog.streams.processors.running import Processors


def append_results(processors: Processors, key: str, events: Sequence[Event]) -> None:
    """Appends the events to the key's partition, and returns once they are readable."""
    topic = processors.topic(RESULTS)
    partition = topic.partition_of(key)
    *_, last = topic.append_each((partition, event) for event in events)
    if not processors.wait_until_visible(RESULTS, {partition: last}):
        raise UnavailableError("accepted, not yet visible; repeating the request is harmless", accepted=True)
