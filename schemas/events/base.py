"""What all events share, and those that concern the log itself."""

import msgspec


class Event(msgspec.Struct, kw_only=True, gc=False):
    """Base of everything that is appended to the log. The class name is the Avro record's name."""


class Actor(msgspec.Struct, frozen=True):
    """Who acted. A name that a client merely claims is not verified."""

    name: str
    verified: bool = False


class MessageRef(msgspec.Struct, frozen=True):
    """An earlier message of the same partition, and the hash that proves it is the one meant."""

    offset: int
    sha256: str


class Fragment(Event):
    """A slice of an encoded event. It means nothing until an Assembly names it."""

    data: bytes


class Assembly(Event):
    """Names the fragments of an event that is too large for one message. The event counts as being here."""

    fragments: list[MessageRef]


class GenerationStarted(Event):
    """Switches the log on Kafka to the topics of this generation. Of two with one number, the first counts."""

    generation: str
