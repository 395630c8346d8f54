"""Copying a log into another, event by event, for a move to Kafka and for erasure."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256

from msgspec.structs import replace

from evalog.projections.rollups.minutes import trace_source
from evalog.schemas.encoding import codec
from evalog.schemas.errors import ConflictError
from evalog.schemas.events.base import Event, Fragment, MessageRef
from evalog.schemas.events.datasets import CommitPart, RecordsEdited
from evalog.schemas.events.traces import ReactorProgressed, RollupsSealed
from evalog.schemas.hashes import scoped_hash
from evalog.streams.logs.base import TOPIC_PARTITIONS, TRACES, Log, LogMessage, Outgoing
from evalog.streams.logs.topic import Topic, fitted
from evalog.streams.processors.datasets import part_scope
from evalog.streams.processors.runner import BATCH_BYTES

# Returns the event that takes this one's place in the copy, or the very same object to leave it unchanged.
Rewrite = Callable[[LogMessage, Event], Event]

_HOLDING_OFFSETS = (RecordsEdited, ReactorProgressed, RollupsSealed)
# Kafka's producer gives up on a message that has waited too long behind others.
_MESSAGES_AT_ONCE = 2000


def copy_log(source: Log, target: Log, rewrite: Rewrite | None = None) -> None:
    """Nothing else may write to either log meanwhile. A copy that was cut short goes on from where it stopped.

    Expired traces and unused fragments are left behind, so messages get new offsets. Offsets that events hold,
    such as a reactor's cursor, are translated to match.
    """
    for topic in TOPIC_PARTITIONS:
        if source.partitions(topic) != target.partitions(topic):
            raise ConflictError(
                f"the target's topic {topic} has {target.partitions(topic)} partitions, "
                f"and must have {source.partitions(topic)}"
            )
    trace_offsets: dict[str, _OffsetMap] = {}
    # In this order traces come before the rollups that refer to them.
    for topic in TOPIC_PARTITIONS:
        for partition in range(source.partitions(topic)):
            copy = _PartitionCopy(Topic(source, topic), rewrite, trace_offsets)
            copy.run(_Writer(target, topic, partition))
            if topic == TRACES:
                trace_offsets[trace_source(partition)] = copy.offsets


class _OffsetMap:
    """Translates old offsets to new ones. It stores only the places where the distance between them changes."""

    def __init__(self) -> None:
        self._old: list[int] = []
        self._new: list[int] = []
        self._end = 0

    def add(self, old: int, new: int) -> None:
        if not self._old or old - self._old[-1] != new - self._new[-1]:
            self._old.append(old)
            self._new.append(new)
        self._end = new + 1

    def at_or_before(self, old: int) -> int:
        """The new offset of the last event up to `old`, or -1."""
        if not (following := bisect_right(self._old, old)):
            return -1
        end = self._new[following] if following < len(self._new) else self._end
        return min(self._new[following - 1] + old - self._old[following - 1], end - 1)


class _Writer:
    """Appends to one partition in batches, and knows each message's offset before it is sent."""

    def __init__(self, log: Log, topic: str, partition: int) -> None:
        self.partition = partition
        self._log = log
        self._topic = topic
        self._existing = log.messages(topic, partition, BATCH_BYTES)
        self._waiting: list[Outgoing] = []
        self._waiting_bytes = self._end = 0

    def put(self, message: Outgoing) -> int:
        if (existing := next(self._existing, None)) is None:
            self._waiting.append(message)
            self._waiting_bytes += len(message.value)
        elif (existing.offset, existing.value) != (self._end, message.value):
            raise self._not_ours()
        self._end += 1
        if self._waiting_bytes > BATCH_BYTES or len(self._waiting) == _MESSAGES_AT_ONCE:
            self._send()
        return self._end - 1

    def _send(self) -> None:
        expected = list(range(self._end - len(self._waiting), self._end))
        if self._waiting and self._log.append(self._topic, self._waiting) != expected:
            raise self._not_ours()
        self._waiting, self._waiting_bytes = [], 0

    def finish(self) -> None:
        if next(self._existing, None):
            raise self._not_ours()
        self._send()

    def _not_ours(self) -> ConflictError:
        return ConflictError(f"the target's topic {self._topic} holds events that are not from this log")


class _PartitionCopy:
    def __init__(self, topic: Topic, rewrite: Rewrite | None, trace_offsets: dict[str, _OffsetMap]) -> None:
        self._topic = topic
        self._rewrite = rewrite
        self._trace_offsets = trace_offsets
        self.offsets = _OffsetMap()
        # By offset, the SHA-256 of each commit part before and after it was rewritten.
        self._rewritten_parts: dict[int, tuple[bytes, bytes]] = {}

    def run(self, writer: _Writer) -> None:
        for message, data in self._events(writer.partition):
            whole = Outgoing(message.partition, message.key, data, message.time)
            last = fitted(whole, lambda fragments: [writer.put(each) for each in fragments])
            self.offsets.add(message.offset, writer.put(last))
        writer.finish()

    def _events(self, partition: int) -> Iterator[tuple[LogMessage, bytes]]:
        for message in self._topic.log.messages(self._topic.name, partition, BATCH_BYTES):
            data = message.value
            # A message that cannot be read is copied as it is, since a newer evalog may be able to read it.
            with suppress(codec.UndecodableEvent):
                data = self._topic.encoded(message)
                if (event_type := codec.type_of(data)) is Fragment:
                    continue
                if self._rewrite or event_type in _HOLDING_OFFSETS:
                    data = self._changed(message, data)
            yield message, data

    def _changed(self, message: LogMessage, data: bytes) -> bytes:
        old = codec.decode(data)
        new = self._moved(self._rewrite(message, old) if self._rewrite else old)
        if new is old:
            return data
        encoded = codec.encode(new)
        if isinstance(new, CommitPart):
            self._rewritten_parts[message.offset] = (sha256(data).digest(), sha256(encoded).digest())
        return encoded

    def _moved(self, event: Event) -> Event:
        if isinstance(event, RecordsEdited) and event.parts:
            scope = part_scope(event.dataset_id, event.schema_revision)
            return replace(event, parts=[self._moved_part(ref, scope) for ref in event.parts])
        if isinstance(event, ReactorProgressed) and event.cursor:
            return replace(event, cursor=self.offsets.at_or_before(event.cursor - 1) + 1)
        if isinstance(event, RollupsSealed) and (offsets := self._trace_offsets.get(event.source)):
            minutes = [
                replace(each, log_offset=max(offsets.at_or_before(each.log_offset), 0))
                for each in event.minutes
            ]
            return replace(event, minutes=minutes)
        return event

    def _moved_part(self, ref: MessageRef, scope: str) -> MessageRef:
        """A part that did not match its hash before does not match it afterwards."""
        before, after = self._rewritten_parts.get(ref.offset, (b"", b""))
        matched = before and scoped_hash(before, scope) == ref.sha256
        return MessageRef(
            self.offsets.at_or_before(ref.offset), scoped_hash(after, scope) if matched else ref.sha256
        )
