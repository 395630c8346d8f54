"""Searching the part of an embedded log that never expires for personal data that a test planted in a trace."""

import random
from contextlib import closing
from string import ascii_lowercase

from evalog.streams.logs.base import TOPIC_PARTITIONS, TRACES
from evalog.streams.logs.embedded import LOG_FILE, EmbeddedLog


class Planted:
    """Values that no other test uses. `harmless` must be stored, which shows that the search could find the rest."""

    def __init__(self, seed):
        chance = random.Random(seed)
        self.harmless, mailbox, name, password = (
            "".join(chance.choices(ascii_lowercase, k=12)) for _ in range(4)
        )
        self.name = name.title()
        self.private = [
            f"{mailbox}@example.com",
            self.name,
            f"{password}7!",
            f"555-{chance.randrange(10_000):04}",
        ]
        self.text = "{} for {}, ask {}; password: {} tel 415-{}".format(self.harmless, *self.private)

    def assert_not_kept(self, server):
        with closing(EmbeddedLog(server.data_dir / LOG_FILE)) as log:
            stored = b"".join(
                message.value
                for topic, count in TOPIC_PARTITIONS.items()
                for partition in range(count * (topic != TRACES))
                for message in log.messages(topic, partition, 1 << 20)
            )
        assert self.harmless.encode() in stored
        places = [stored.find(each.encode()) for each in self.private]
        assert not [stored[max(0, at - 150) : at + 50] for at in places if at >= 0]
