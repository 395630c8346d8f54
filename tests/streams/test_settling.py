"""When a trace whose root span never came is given to the rules."""

import time

import pytest

import evalog
from evalog.projections.traces.search import (
    MISSING_ROOT_SECONDS,
    REMOTE_ROOT_SECONDS,
    TraceQuery,
    TraceSearch,
)
from evalog.streams.logs.base import TRACES
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.traces import TraceProcessor
from evalog.streams.reactors.settled_traces import SettledWindows
from tests.support.processes import eventually
from tests.support.spans import append_span, chat_trace, id_of, send

# It moves a server's clock, and shortens the wait that follows a start.
LATER = """
import time
real = time.time_ns
time.time_ns = lambda: real() + {seconds} * 10**9
from evalog.streams.reactors import settled_traces
settled_traces.REMOTE_ROOT_SECONDS = 1
"""


class Rule:
    """A rule that takes every trace, driven by hand on a clock that the test moves."""

    def __init__(self, log, tables, monkeypatch):
        self.log, self.tables, self.topic = log, tables, Topic(log, TRACES)
        self.seconds, self.taken = 0, []
        time_ns, monotonic = time.time_ns, time.monotonic
        monkeypatch.setattr(time, "time_ns", lambda: time_ns() + self.seconds * 10**9)
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + self.seconds)
        self.restart()

    def restart(self):
        self.windows = SettledWindows("test", self.topic)

    def process(self):
        for at, end in enumerate(self.log.ends(TRACES)):
            if (start := self.tables.checkpoints.position(TRACES, at)) < end:
                TraceProcessor(self.tables, self.topic).process(self.log.read(TRACES, at, start, 1 << 30))
                self.tables.checkpoints.advance(TRACES, {at: end}, "log")

    def wait(self, seconds):
        """Lets the time pass, and then some rounds."""
        for step in (seconds, REMOTE_ROOT_SECONDS, REMOTE_ROOT_SECONDS):
            self.seconds += step
            if windows := self.windows.pending(self.tables, {0, 1, 2, 3}):
                changed = TraceSearch(self.tables).changed(windows, [(TraceQuery(), [(0, None)])])
                self.taken += [trace.trace_id for trace in changed]
                self.windows.advance(windows)
        return sorted(self.taken)


@pytest.fixture
def rule(log, tables, monkeypatch):
    return Rule(log, tables, monkeypatch)


@pytest.mark.slow
def test_a_trace_without_a_root_is_taken_once_after_the_quiet_time(rule):
    crashed, slow = chat_trace("crashed"), chat_trace("slow")
    for trace in (crashed, slow):
        append_span(rule.log, trace[1])
    rule.process()
    assert rule.wait(0) == rule.wait(600) == []
    rule.restart()
    append_span(rule.log, slow[0])
    rule.process()
    assert rule.wait(0) == [id_of(slow)]
    assert [key[1] for key in TraceSearch(rule.tables).settled(TraceQuery(), None, 9)] == [id_of(slow)]
    assert rule.wait(200) == rule.wait(MISSING_ROOT_SECONDS) == sorted([id_of(slow), id_of(crashed)])
    assert len(TraceSearch(rule.tables).settled(TraceQuery(), None, 9)) == 2


def test_a_root_that_waits_in_the_log_is_not_missing(rule):
    root, call = chat_trace("slow")
    append_span(rule.log, call)
    rule.process()
    append_span(rule.log, root)
    assert rule.wait(0) == rule.wait(2 * MISSING_ROOT_SECONDS) == []
    rule.process()
    assert rule.wait(0) == [root.trace_id.hex()]


def test_a_request_that_crashed_is_captured_and_scored_after_a_restart(own_server, tmp_path, monkeypatch):
    ds = evalog.create_dataset("crashes")
    capturing = evalog.create_capture_rule("all", ds)
    mapping = {"answer": "${trace.answer}", "ground_truth": "${trace.question}"}
    scoring = evalog.create_scoring_rule("f1", flow="gallery/f1_score", sample_rate=1, column_mapping=mapping)
    root, call = chat_trace("crashed", "crashed")
    send(own_server, "app", [call], chat_trace("whole"))
    eventually(lambda: (len(ds), scoring.counts().scored) == (1, 1))
    assert capturing.backfill().matched == 1

    own_server.stop()
    (tmp_path / "sitecustomize.py").write_text(LATER.format(seconds=MISSING_ROOT_SECONDS))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    own_server.start()
    eventually(lambda: (len(ds), scoring.counts().scored) == (2, 2))
    assert (ds.records()[1].inputs, ds.records()[1].outputs) == ({"question": "crashed"}, "crashed")

    send(own_server, "app", [root], chat_trace("last"))
    eventually(lambda: (capturing.counts().captured, scoring.counts().scored) == (3, 3))
    assert (len(ds), len(evalog.get_trace(root.trace_id.hex()).assessments)) == (3, 1)
