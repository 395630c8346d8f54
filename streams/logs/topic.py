"""Writes and reads events of any size. An event that is too large for one message travels in fragments."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from evalog.schemas.encoding import codec
from evalog.schemas.encoding.codec import UndecodableEvent
from evalog.schemas.events.base import Assembly, Event, Fragment, MessageRef
from evalog.schemas.hashes import part_hash
from evalog.schemas.sequences import sized_batches
from evalog.streams.counters import APPENDED_BYTES, APPENDED_MESSAGES
from evalog.streams.logs.base import Log, LogMessage, Outgoing

# Under Kafka's default limit, with room for framing.
MESSAGE_BYTES = 1_000_000
_EVENTS_REMEMBERED = 32

Item = TypeVar("Item")


class Entry(NamedTuple):
    partition: int
    offset: int
    event: Event


def in_messages(
    items: Iterable[Item], size_of: Callable[[Item], int], most: int = 10_000
) -> Iterator[list[Item]]:
    """Groups items so that each group is likely to fit one message."""
    return sized_batches(items, size_of, MESSAGE_BYTES, most)


def fitted(message: Outgoing, append: Callable[[list[Outgoing]], list[int]]) -> Outgoing:
    """Returns the message if it is small enough. Otherwise appends it in fragments, and returns an Assembly of them."""
    data = message.value
    if len(data) <= MESSAGE_BYTES:
        return message
    slices = [data[start : start + MESSAGE_BYTES] for start in range(0, len(data), MESSAGE_BYTES)]
    fragments = [codec.encode(Fragment(each)) for each in slices]
    offsets = append([message._replace(value=each) for each in fragments])
    refs = [MessageRef(offset, part_hash(each)) for offset, each in zip(offsets, fragments, strict=True)]
    return message._replace(value=codec.encode(Assembly(refs)))


class Topic:
    """One topic of a log, as events. An event must not be changed once it has been appended."""

    def __init__(self, log: Log, name: str) -> None:
        self.log = log
        self.name = name
        # The newest events that this process appended. They are kept so that its processor need not decode them.
        self._appended: deque[tuple[bytes, Event]] = deque(maxlen=_EVENTS_REMEMBERED)

    def partition_of(self, key: str) -> int:
        return self.log.partition_of(self.name, key)

    def encode(self, event: Event) -> bytes:
        if len(data := codec.encode(event)) <= MESSAGE_BYTES:
            self._appended.append((data, event))
        return data

    def decode(self, data: bytes) -> Event:
        return next((event for known, event in self._appended.copy() if known == data), None) or codec.decode(
            data
        )

    def append(self, key: str, event: Event) -> tuple[int, int]:
        """Appends to the key's partition. Returns the partition and the offset."""
        partition = self.partition_of(key)
        [offset] = self.append_encoded([Outgoing(partition, key, self.encode(event))])
        return partition, offset

    def append_each(self, events: Iterable[tuple[int, Event]]) -> list[int]:
        """Appends (partition, event) pairs. Returns their offsets."""
        return self.append_encoded(
            [Outgoing(partition, "", self.encode(event)) for partition, event in events]
        )

    def append_encoded(self, messages: Sequence[Outgoing]) -> list[int]:
        return self._append([fitted(message, self._append) for message in messages]) if messages else []

    def _append(self, messages: Sequence[Outgoing]) -> list[int]:
        offsets = self.log.append(self.name, messages)
        APPENDED_MESSAGES.labels(self.name).inc(len(messages))
        APPENDED_BYTES.labels(self.name).inc(sum(len(message.value) for message in messages))
        return offsets

    def encoded(self, message: LogMessage) -> bytes:
        """Returns the bytes of the message's event, joining its fragments if it has any."""
        if codec.type_of(message.value) is not Assembly:
            return message.value
        assembly = codec.decode(message.value)
        assert isinstance(assembly, Assembly)
        fragments = [codec.decode(self.part(message.partition, ref)) for ref in assembly.fragments]
        return b"".join(fragment.data for fragment in fragments if isinstance(fragment, Fragment))

    def encoded_at(self, partition: int, offset: int) -> bytes:
        """Returns the bytes of the event at the offset, or empty bytes if the log has no such message."""
        found = [each for each in self.log.read(self.name, partition, offset, 1) if each.offset == offset]
        return self.encoded(found[0]) if found else b""

    def part(self, partition: int, ref: MessageRef, scope: str = "") -> bytes:
        """Returns the bytes of the earlier event that `ref` points to, after checking them against its hash."""
        data = self.encoded_at(partition, ref.offset)
        if not data or part_hash(data, scope) != ref.sha256:
            raise UndecodableEvent(f"the part at offset {ref.offset} is missing or does not match its hash")
        return data

    def entries(self, messages: Iterable[LogMessage], skipping: type[Event] = Fragment) -> Iterator[Entry]:
        """Decodes messages, leaving out fragments and events of the type `skipping`."""
        for message in messages:
            data = self.encoded(message)
            if codec.type_of(data) not in (Fragment, skipping):
                yield Entry(message.partition, message.offset, self.decode(data))
