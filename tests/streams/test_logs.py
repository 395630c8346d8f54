"""One suite for both logs."""

import os
import time
from contextlib import closing

import pytest

from evalog.schemas.encoding import codec
from evalog.schemas.errors import IntegrityError, UnavailableError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.catalog import RetentionSet
from evalog.schemas.names import DAY_MS, now_ms
from evalog.streams.logs.base import CATALOG, RESULTS, TRACES, LogMessage, Outgoing
from evalog.streams.logs.embedded import EmbeddedLog
from evalog.streams.logs.kafka.log import KafkaLog
from evalog.streams.logs.topic import MESSAGE_BYTES
from tests.support.processes import eventually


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
    assert [each[:4] for each in everything(reopened, RESULTS, 1)] == [
        (1, 0, "é", b"a"),
        (1, 1, "k", largest),
    ]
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


def test_a_retention_that_reaches_back_before_1970_keeps_everything(open_log):
    log = open_log()
    log.append(TRACES, [Outgoing(0, "", b"kept")])
    log.expire_traces(now_ms() - 36_500 * DAY_MS)
    assert [message.value for message in everything(log, TRACES, 0)] == [b"kept"]


def test_a_successor_stops_every_writer_and_takes_over_only_if_it_is_finished(open_log):
    log = open_log()
    log.append(RESULTS, [Outgoing(0, "", b"old" * 9)])
    with pytest.raises(RuntimeError), log.successor() as draft:
        draft.append(RESULTS, [Outgoing(0, "", b"abandoned")])
        raise RuntimeError
    assert not log.is_superseded()
    with log.successor() as draft:
        with pytest.raises(UnavailableError, match="paused for an erasure"):
            log.append(CATALOG, [Outgoing(0, "", codec.encode(RetentionSet(1, time=0, actor=Actor(""))))])
        draft.append(RESULTS, [Outgoing(0, "", b"new", time=1234)])
    assert log.is_superseded()
    reopened = open_log()
    assert (reopened.generation, reopened.is_superseded()) == (draft.generation, False)
    assert everything(reopened, RESULTS, 0) == [LogMessage(0, 0, "", b"new", 1234)]


def test_a_failed_attempt_at_a_successor_leaves_no_topics_on_kafka(kafka, name):
    with closing(KafkaLog(kafka, name)) as log, log.administering() as admin:
        with pytest.raises(IntegrityError), log.successor() as draft:
            raise IntegrityError("the copy failed")
        eventually(lambda: not any(f"{name}.{draft.generation}." in each for each in admin.list_topics()))
        assert (log.name(TRACES) in admin.list_topics(), log.is_superseded()) == (True, False)
