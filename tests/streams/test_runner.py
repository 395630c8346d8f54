"""What a runner does with gaps, repeats, damaged events, outages and the wrong log."""

import itertools
import math
import random
import time
from contextlib import suppress

import pytest

from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.comparison import first_difference
from evalog.projections.rollups.metrics import MetricQuery, query_metric
from evalog.projections.storage.tables import Tables
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.projections.traces.sorting import NEWEST_FIRST
from evalog.schemas.encoding import codec
from evalog.schemas.encoding.changes import to_change
from evalog.schemas.errors import IntegrityError, UnavailableError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.datasets import RecordsEdited
from evalog.schemas.events.traces import AssessmentLogged
from evalog.schemas.names import DAY_MS, now_ms
from evalog.schemas.records import RecordInput
from evalog.server.retention.expiry import seal_and_expire
from evalog.streams.logs.base import DATASET_EDITS, ROLLUPS, TRACES, Outgoing
from evalog.streams.logs.embedded import EmbeddedLog
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.datasets import DatasetProcessor
from evalog.streams.processors.runner import Runner
from evalog.streams.processors.traces import SealedRollupProcessor, TraceProcessor
from tests.support.spans import append_span, chat_trace


def append_commit(log, dataset_id, number):
    changes = [to_change(RecordInput({"q": number}), "upsert")]
    header = {
        "commit_id": str(number),
        "request_hash": "",
        "time": 0,
        "actor": Actor("tester"),
        "origin": "sdk",
    }
    return Topic(log, DATASET_EDITS).append(
        dataset_id, RecordsEdited(dataset_id=dataset_id, changes=changes, **header)
    )


def visible_version(log, tables, dataset_id):
    position = tables.checkpoints.position(DATASET_EDITS, log.partition_of(DATASET_EDITS, dataset_id))
    return Commits(tables, dataset_id, position).head().version


def caught_up(processor, log, tables):
    runner = Runner(processor, log, lambda: tables)
    runner.retry_until_done(runner.catch_up)
    return runner


def series(tables, metric, filter=None):
    query = MetricQuery(metric, "sum", 1, "model", TraceQuery(filter))
    return {
        (point.time, point.group): point.value for point in query_metric(tables, TraceSearch(tables), query)
    }


def test_a_host_that_skips_or_repeats_messages_loses_nothing(log, tables):
    [partition] = {append_commit(log, "d", number)[0] for number in range(6)}
    messages = log.read(DATASET_EDITS, partition, 0, 1 << 20)
    runner = Runner(DatasetProcessor, log, lambda: tables)
    runner.handle([messages[0], messages[0], messages[3]])
    assert visible_version(log, tables, "d") == 4
    runner.handle([messages[1], messages[4], messages[5]])
    assert visible_version(log, tables, "d") == 6


def test_a_partition_that_changes_hands_is_not_fetched_from_the_log(log, tables, monkeypatch):
    [partition] = {append_commit(log, "d", number)[0] for number in range(3)}
    messages = log.read(DATASET_EDITS, partition, 0, 1 << 20)
    ours, theirs = (Runner(DatasetProcessor, log, lambda: tables) for _ in range(2))
    monkeypatch.setattr(log, "read", lambda *_: pytest.fail("the fallback read the log"))
    ours.handle(messages[:1])
    theirs.handle(messages[1:2])
    # The wait of the last message counts only from when the partition is ours again.
    for owned in (set(), set(), {partition}):
        ours.fetch_overdue(owned)
    ours.handle(messages[2:])
    assert visible_version(log, tables, "d") == 3


def test_messages_that_a_host_never_brings_are_fetched(log, tables):
    partition, _ = append_commit(log, "d", 0)
    runner = Runner(DatasetProcessor, log, lambda: tables)
    for version in (0, 1, 1):
        runner.fetch_overdue({partition})
        assert (visible_version(log, tables, "d"), runner.times_overdue) == (version, version)
    runner.handle(log.read(DATASET_EDITS, partition, 0, 1))
    assert (visible_version(log, tables, "d"), runner.times_overdue) == (1, 0)
    # Another process's partition gets longer.
    append_commit(log, "d", 1)
    for version in [1] * 10 + [2]:
        runner.fetch_overdue(set())
        assert visible_version(log, tables, "d") == version


@pytest.mark.parametrize(
    "damage", [b"not avro", b"\xc3\x01unknown!", None], ids=["bytes", "schema", "cut short"]
)
def test_an_undecodable_edit_stops_only_its_partition(log, tables, damage):
    partition, _ = append_commit(log, "d", 0)
    damage = damage or log.read(DATASET_EDITS, partition, 0, 1)[0].value[:-5]
    log.append(DATASET_EDITS, [Outgoing(partition, "d", damage)])
    append_commit(log, "d", 1)
    other = next(name for name in "efghij" if log.partition_of(DATASET_EDITS, name) != partition)
    append_commit(log, other, 0)
    runner = caught_up(DatasetProcessor, log, tables)
    assert (visible_version(log, tables, "d"), visible_version(log, tables, other)) == (1, 1)
    assert runner.problem.startswith(f"dataset-edits[{partition}] has stopped at offset 1: ")


def test_an_undecodable_span_batch_is_set_aside(log, tables):
    log.append(TRACES, [Outgoing(partition, "", b"not avro") for partition in range(4)])
    append_span(log, chat_trace("q")[0])
    assert caught_up(TraceProcessor, log, tables).problem is None
    assert TraceSearch(tables).count(TraceQuery()) == 1
    assert [(each.log_offset, each.reason) for each in tables.checkpoints.events_set_aside()] == [
        (0, "not an Avro single-object message")
    ] * 4


@pytest.mark.parametrize("failing_table", ["revisions", "commits"])
@pytest.mark.slow
def test_an_insert_whose_reply_is_lost_is_retried_and_shows_nothing_meanwhile(
    log, tables, monkeypatch, failing_table
):
    insert, seen_meanwhile = tables.insert, []

    def losing_one_reply(table, rows):
        insert(table, rows)
        if table == failing_table and not seen_meanwhile:
            seen_meanwhile.append(visible_version(log, tables, "d"))
            raise UnavailableError("the reply was lost")

    monkeypatch.setattr(tables, "insert", losing_one_reply)
    for number in range(3):
        append_commit(log, "d", number)
    caught_up(DatasetProcessor, log, tables)
    assert (seen_meanwhile, visible_version(log, tables, "d"), Commits(tables, "d", 3).head().records) == (
        [0],
        3,
        3,
    )


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_a_processor_killed_around_any_write_ends_as_a_clean_run_would(log, store, tables, monkeypatch):
    steps_left, rounds = math.inf, 0

    def step():
        nonlocal steps_left
        if (steps_left := steps_left - 1) < 0:
            raise Killed

    def mortal(write):
        return lambda *arguments: (step(), write(*arguments), step())

    for owner, method in ((tables, "insert"), (tables, "command"), (tables.checkpoints, "advance")):
        monkeypatch.setattr(owner, method, mortal(getattr(owner, method)))
    for processor in (DatasetProcessor, TraceProcessor):
        for steps in itertools.count():
            append_commit(log, "d", rounds := rounds + 1)
            for span in chat_trace("q"):
                append_span(log, span)
            steps_left = steps
            with suppress(Killed):
                caught_up(processor, log, tables)
            was_killed, steps_left = steps_left < 0, math.inf
            version = visible_version(log, tables, "d")
            assert tables.query(f"SELECT count() FROM revisions FINAL WHERE version <= {version}") == [
                (version,)
            ]
            for each in (DatasetProcessor, TraceProcessor):
                caught_up(each, log, tables)
            if not was_killed:
                break
        assert steps >= 6
    with store.scratch() as clean:
        for processor in (DatasetProcessor, TraceProcessor):
            caught_up(processor, log, clean)
        assert first_difference(tables, clean, "d", sum(log.ends(DATASET_EDITS))) is None
        assert series(tables, "latency_ms") == series(clean, "latency_ms")
        assert TraceSearch(tables).count(TraceQuery()) == sum(series(tables, "traces").values()) == rounds


@pytest.mark.parametrize("trouble", [MemoryError, OSError])
def test_trouble_that_is_not_the_events_fault_sets_nothing_aside(log, tables, monkeypatch, trouble):
    def fail_once(*_):
        monkeypatch.undo()
        raise trouble

    monkeypatch.setattr(TraceProcessor, "process", fail_once)
    append_span(log, chat_trace("q")[0])
    assert caught_up(TraceProcessor, log, tables).problem is None
    assert (TraceSearch(tables).count(TraceQuery()), tables.checkpoints.events_set_aside()) == (1, [])


def test_a_rebuild_ends_a_halt_without_a_restart(log, store, tables):
    tables.checkpoints.advance(DATASET_EDITS, {0: 1}, "another log")
    append_commit(log, "d", 0)
    generations = [tables]
    runner = Runner(DatasetProcessor, log, lambda: generations[-1])
    runner.retry_until_done(runner.catch_up)
    assert "recreated" in runner.problem
    with store.scratch() as rebuilt:
        generations.append(rebuilt)
        runner.retry_until_done(runner.catch_up)
        assert (runner.problem, visible_version(log, rebuilt, "d")) == (None, 1)


def test_rows_lost_in_a_power_cut_are_written_again(log, tables):
    append_commit(log, "d", 0)
    caught_up(DatasetProcessor, log, tables)
    tables.checkpoints.save()
    append_commit(log, "d", 1)
    caught_up(DatasetProcessor, log, tables)
    tables.command("DELETE FROM revisions WHERE version = 2")
    after_restart = Tables(tables.clickhouse, tables.name)
    assert visible_version(log, after_restart, "d") == 1
    caught_up(DatasetProcessor, log, after_restart)
    assert after_restart.query("SELECT count() FROM revisions FINAL") == [(2,)]


def test_tables_of_another_or_a_shorter_log_are_refused(log, tables, tmp_path):
    log._writer.execute("VACUUM INTO ?", [str(tmp_path / "backup.sqlite")])
    append_commit(log, "d", 0)
    caught_up(DatasetProcessor, log, tables)
    for file, cause in (
        ("new.sqlite", "recreated or repartitioned"),
        ("backup.sqlite", "ends at 0, but the tables have read to 1"),
    ):
        with pytest.raises(IntegrityError, match=cause):
            Runner(DatasetProcessor, EmbeddedLog(tmp_path / file), lambda: tables).resume_positions(tables)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_summaries_and_rollups_do_not_depend_on_batches_or_replays(seed, log, store, tables):
    chance, now = random.Random(seed), time.time()
    traces = [
        chat_trace("q", latency_ms=chance.randrange(200_000), start=now - chance.randrange(300))
        for _ in range(20)
    ]
    spans = [span for trace in traces + traces[:5] for span in trace]
    chance.shuffle(spans)
    topic = Topic(log, TRACES)
    for span in spans:
        append_span(log, span)
        trace_id = chance.choice(traces)[0].trace_id.hex()
        if chance.random() < 0.2:
            stars = (trace_id, str(chance.random()), "feedback", "stars", str(chance.randrange(5)))
            topic.append(trace_id, AssessmentLogged(*stars, Actor("tester"), None, None, time=now_ms()))
    for partition in range(4):
        messages, position = log.read(TRACES, partition, 0, 1 << 30), 0
        while position < len(messages):
            size = chance.randint(1, 6)
            TraceProcessor(tables, topic).process(messages[position : position + size])
            position = max(0, position + size - chance.choice([0, 0, 5]))
        TraceProcessor(tables, topic).process(messages[:2])
    with store.scratch() as clean:
        caught_up(TraceProcessor, log, clean)
        pages = [TraceSearch(each).page(TraceQuery(), NEWEST_FIRST, None, 100)[0] for each in (tables, clean)]
        assert pages[0] == pages[1]
        assert sorted(summary.trace_id for summary in pages[0]) == sorted(
            trace[0].trace_id.hex() for trace in traces
        )
        for metric in ("traces", "latency_ms", "feedback.stars"):
            assert series(tables, metric) == series(clean, metric) == series(tables, metric, "span_count > 0")


@pytest.mark.slow
def test_rollups_outlive_their_traces_also_across_a_rebuild(log, store, tables, monkeypatch):
    now = now_ms()
    for age in (40, 35, 1):
        monkeypatch.setattr("evalog.streams.logs.embedded.now_ms", lambda age=age: now - age * DAY_MS)
        for span in chat_trace(f"{age} days old", start=(now - age * DAY_MS) / 1000):
            append_span(log, span, now - age * DAY_MS)
    caught_up(TraceProcessor, log, tables)
    before = series(tables, "traces")
    assert list(before.values()) == [1, 1, 1]
    seal_and_expire(log, tables, 30, now)
    caught_up(SealedRollupProcessor, log, tables)
    sealed = log.ends(ROLLUPS)
    seal_and_expire(log, tables, 30, now)
    assert (log.ends(ROLLUPS), sum(log.ends(TRACES)) - sum(log.starts(TRACES))) == (sealed, 2)
    with store.scratch() as rebuilt:
        for processor in (SealedRollupProcessor, TraceProcessor):
            caught_up(processor, log, rebuilt)
        for each in (tables, rebuilt):
            assert [
                summary.question for summary in TraceSearch(each).page(TraceQuery(), NEWEST_FIRST, None, 9)[0]
            ] == ["1 days old"]
            assert (series(each, "traces"), each.query("SELECT count() FROM trace_parts")) == (before, [(2,)])


def test_a_trace_that_arrived_across_midnight_is_counted_once_after_it_expires(
    log, store, tables, monkeypatch
):
    midnight = (now_ms() // DAY_MS - 30) * DAY_MS
    for span, arrival in zip(
        chat_trace("q", start=midnight / 1000 - 5), (midnight - 1000, midnight + 1000), strict=True
    ):
        monkeypatch.setattr("evalog.streams.logs.embedded.now_ms", lambda arrival=arrival: arrival)
        append_span(log, span, arrival)
    caught_up(TraceProcessor, log, tables)
    seal_and_expire(log, tables, 30, now_ms())
    with store.scratch() as rebuilt:
        for each in (tables, rebuilt):
            for processor in (SealedRollupProcessor, TraceProcessor):
                caught_up(processor, log, each)
            assert (list(series(each, "traces").values()), TraceSearch(each).count(TraceQuery())) == ([1], 0)


def test_a_replay_of_many_days_fits_one_batch(log, tables):
    for age in range(120):
        append_span(log, chat_trace("q")[0], now_ms() - age * DAY_MS)
    caught_up(TraceProcessor, log, tables)
    assert TraceSearch(tables).count(TraceQuery()) == 120


def test_an_event_larger_than_a_message_travels_in_fragments(log):
    topic = Topic(log, TRACES)
    event = AssessmentLogged(
        "t", "a", "feedback", "name", "x" * 2_500_000, Actor("tester"), None, None, time=0
    )
    partition, offset = topic.append("t", event)
    messages = log.read(TRACES, partition, 0, 1 << 30)
    assert max(len(message.value) for message in messages) < 1 << 20 < len(codec.encode(event))
    assert list(topic.entries(messages)) == [(partition, offset, event)]
