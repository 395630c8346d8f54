"""One suite for both logs."""

import os
import time

import pytest

from evalog.schemas.errors import IntegrityError
from evalog.schemas.names import now_ms
from evalog.streams.events import MESSAGE_BYTES
from evalog.streams.logs.base import RESULTS, TRACES, Message, Outgoing
from evalog.streams.logs.embedded import EmbeddedLog
from evalog.streams.logs.kafka import KafkaLog


@pytest.fixture(params=["embedded", "kafka"])
def open_log(request, tmp_path, name):
    opened = []

    def open_one():
        on_kafka = request.param == "kafka"
        opened.append(
            KafkaLog(request.getfixturevalue("kafka"), name) if on_kafka else EmbeddedLog(tmp_path / "log")
        )
        return opened[-1]

    yield open_one
    for each in opened:
        each.close()


def everything(log, topic, partition):
    batches = log.batches(topic, partition, log.starts(topic)[partition], log.ends(topic)[partition], 1000)
    return [message for batch in batches for message in batch]


def test_messages_read_back_in_order_from_any_offset_after_reopening(open_log):
    log, largest = open_log(), os.urandom(MESSAGE_BYTES + 100)
    assert log.append(
        RESULTS, [Outgoing(1, "é", b"a"), Outgoing(2, "", b"b"), Outgoing(1, "k", largest)]
    ) == [0, 0, 1]
    reopened = open_log()
    assert (reopened.ends(RESULTS), reopened.identity(RESULTS)) == ([0, 2, 1, 0], log.identity(RESULTS))
    assert everything(reopened, RESULTS, 1) == [Message(1, 0, "é", b"a"), Message(1, 1, "k", largest)]
    assert [reopened.read(RESULTS, 1, offset, 1)[0].key for offset in (1, 0)] == ["k", "é"]


def test_expiry_drops_only_older_traces_and_never_reuses_an_offset(open_log):
    log = open_log()
    log.append(TRACES, [Outgoing(0, "", b"old"), Outgoing(1, "", b"old")])
    time.sleep(0.01)
    cutoff = now_ms()
    log.append(TRACES, [Outgoing(0, "", b"new")])
    log.expire_traces(cutoff)
    reopened = open_log()
    assert (reopened.starts(TRACES), reopened.ends(TRACES)) == ([1, 1, 0, 0], [2, 1, 0, 0])
    assert [message.value for message in everything(reopened, TRACES, 0)] == [b"new"]
    assert reopened.append(TRACES, [Outgoing(1, "", b"next")]) == [1]
    with pytest.raises(IntegrityError, match="no message at traces"):
        next(reopened.batches(TRACES, 0, 0, 2, 1000))
