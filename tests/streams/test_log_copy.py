"""What a copy of a log must get right when offsets move."""

import random

import pytest

from evalog.schemas.events.base import Actor, Fragment
from evalog.schemas.events.traces import AssessmentLogged, ReactorProgressed, TracesDeleted
from evalog.schemas.names import DAY_MS, now_ms
from evalog.server.retention.expiry import seal_and_expire
from evalog.streams.logs.base import TRACES, Outgoing
from evalog.streams.logs.embedded import EmbeddedLog
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.replay import replay
from evalog.streams.upkeep.copying import copy_log
from tests.support.spans import append_span, chat_trace


@pytest.fixture
def target(tmp_path):
    target = EmbeddedLog(tmp_path / "target.sqlite")
    yield target
    target.close()


def events_of(log):
    return list(Topic(log, TRACES).entries(log.messages(TRACES, 0, 1 << 20)))


@pytest.mark.parametrize("seed", range(5))
def test_a_cursor_still_divides_the_same_events_after_an_interrupted_copy(log, target, seed, monkeypatch):
    chance, topic = random.Random(seed), Topic(log, TRACES)
    monkeypatch.setattr("evalog.streams.logs.topic.MESSAGE_BYTES", 300)
    monkeypatch.setattr("evalog.streams.upkeep.copying._MESSAGES_AT_ONCE", 7)
    log.append(TRACES, [Outgoing(0, "", b"expired", time=1)] * chance.randrange(1, 9))
    log.expire_traces(2)
    for number in range(60):
        text = "x" * chance.choice([1, 1, 700])
        event = chance.choice(
            [
                AssessmentLogged("t", str(number), "feedback", "n", text, Actor(""), None, None, time=0),
                ReactorProgressed([], chance.randint(0, log.ends(TRACES)[0]), "capture", time=0),
                Fragment(b"stray"),
            ]
        )
        topic.append_each([(0, event)])

    def fail_half_way(message, event):
        if message.offset > 50:
            raise OSError
        return event

    with pytest.raises(OSError):
        copy_log(log, target, fail_half_way)
    assert target.ends(TRACES)[0]
    copy_log(log, target)

    def meaning(entries):
        return [
            sum(offset < event.cursor for _, offset, _ in entries)
            if isinstance(event, ReactorProgressed)
            else event
            for _, _, event in entries
        ]

    assert meaning(events_of(target)) == meaning(events_of(log))


def test_a_large_event_of_a_newer_evalog_is_copied_whole(log, target):
    unknown = b"\xc3\x01" + bytes(3_000_000)
    [offset] = Topic(log, TRACES).append_encoded([Outgoing(0, "", unknown)])
    copy_log(log, target)
    assert Topic(target, TRACES).encoded_at(0, offset) == unknown


@pytest.mark.slow
def test_sealed_rollups_survive_and_can_still_be_replaced(log, target, store, tables, monkeypatch):
    now = now_ms()
    for age in [40] * 40 + [2]:
        arrival = now - age * DAY_MS
        monkeypatch.setattr("evalog.streams.logs.embedded.now_ms", lambda arrival=arrival: arrival)
        append_span(log, newest := chat_trace("q", start=arrival / 1000)[0], arrival)
    replay(log, tables)
    seal_and_expire(log, tables, 30, now)
    monkeypatch.undo()
    copy_log(log, target)
    counted = (
        "SELECT sum(cell.count) FROM rollups FINAL ARRAY JOIN cells AS cell WHERE cell.metric = 'latency_ms'"
    )
    with store.scratch() as copied:
        assert (replay(target, copied), copied.query(counted)) == ([], [(41,)])
        trace_id = newest.trace_id.hex()
        Topic(target, TRACES).append(trace_id, TracesDeleted(Actor(""), [trace_id], time=now))
        assert (replay(target, copied), copied.query(counted)) == ([], [(40,)])
    target.expire_traces(now - DAY_MS)
    assert sum(target.starts(TRACES)) == 1
