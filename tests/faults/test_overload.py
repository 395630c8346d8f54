"""More load than the server can take."""

import asyncio
import threading
import time
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

import evalog
from evalog.schemas.errors import UnavailableError
from evalog.schemas.limits import MIB
from evalog.server.http.threads import BoundedThreadPool
from evalog.server.ingest.backlog import Backlog
from tests.faults.cluster import PATIENCE
from tests.support.processes import Server, eventually
from tests.support.spans import PROTOBUF, body_of, post_body

TRACES_PER_REQUEST = 1000
FLOOD_REQUESTS = 1000
# More than the server queues, and fewer than the usual limit of 1,024 open files.
MOST_CONNECTIONS = 800
_PLACEHOLDER = b"request#"


class Bodies:
    """Requests of many small traces: cheap to make and send, and costly to process."""

    def __init__(self):
        self._made, now = 0, time.time_ns()
        times = {"start_time_unix_nano": now, "end_time_unix_nano": now + 1}
        self._template = body_of(
            Span(trace_id=_PLACEHOLDER + number.to_bytes(8), span_id=b"the root", name="step", **times)
            for number in range(TRACES_PER_REQUEST)
        )

    def __next__(self):
        self._made += 1
        return self._template.replace(_PLACEHOLDER, self._made.to_bytes(8))


async def flood(server, bodies):
    """Offers ten requests for each one that the server has processed, however slow its replies are.

    That is ten times its capacity on any machine. The flood ends once FLOOD_REQUESTS have been sent and one has been
    refused. Returns how often each reply came, and the server's peak memory.
    """
    replies, connections = Counter(), asyncio.Semaphore(MOST_CONNECTIONS)

    async def send():
        async with connections:
            body, (reader, writer) = next(bodies), await asyncio.open_connection("127.0.0.1", server.port)
            head = "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            reply = await reader.readuntil(b"\r\n\r\n")
            writer.close()
        replies[int(reply.split()[1]), b"retry-after" in reply.lower()] += 1

    sending, peak, process = [], 0, psutil.Process(server.process.pid)
    while not (
        finished := len(sending) >= FLOOD_REQUESTS and (503, True) in replies
    ) or replies.total() < len(sending):
        if not finished:
            processed = await asyncio.to_thread(evalog.count_traces) // TRACES_PER_REQUEST
            due = min(10 * processed - len(sending), FLOOD_REQUESTS)
            sending += [asyncio.create_task(send()) for _ in range(due)]
        peak = max(peak, process.memory_info().rss)
        await asyncio.sleep(0.1)
        for task in sending:
            if task.done():
                task.result()
    return replies, peak


@pytest.mark.timeout(900)
def test_ten_times_its_capacity_gets_503_and_loses_nothing(tmp_path, started, monkeypatch):
    monkeypatch.setenv("EVALOG_RETRY_SECONDS", str(PATIENCE))
    server, bodies, at_first = started(Server(tmp_path)), Bodies(), 10
    for _ in range(at_first):
        post_body(server, next(bodies))
        server.wait_for_processors(PATIENCE)
    replies, peak = asyncio.run(flood(server, bodies))
    assert replies.keys() == {(200, False), (503, True)}
    assert peak < 1500 * MIB
    server.wait_for_processors(PATIENCE)
    # The server notices in its own time that the backlog is gone. Until then it refuses, and stores nothing.
    last = next(bodies)
    eventually(
        lambda: server.request("POST", "/v1/traces", body=last, headers=PROTOBUF).status == 200, PATIENCE
    )
    server.wait_for_processors(PATIENCE)
    acknowledged = TRACES_PER_REQUEST * (at_first + replies[200, False] + 1)
    assert (
        evalog.count_traces() == sum(point.value for point in evalog.query_metrics("traces")) == acknowledged
    )
    assert server.is_healthy() and "Traceback" not in server.output.read_text()


class Simulation:
    """A log, its processors and a backlog, on a clock that moves a quarter of a second at a time."""

    def __init__(self):
        self.now = self.appended = self.processed = 0
        self.tables_answer = True
        self._backlog = Backlog(self._measure, lambda: self.now)

    def _measure(self):
        if not self.tables_answer:
            raise UnavailableError("down")
        return self.appended, self.processed

    def run(self, seconds, offered, capacity):
        """Rates are messages a second. Returns the share that was taken, and the longest backlog."""
        before, longest = self.appended, 0
        for _ in range(4 * seconds):
            self.now += 0.25
            with suppress(UnavailableError):
                self._backlog.admit()
                self.appended += offered // 4
            self.processed = min(self.appended, self.processed + capacity // 4)
            with suppress(UnavailableError):
                self._backlog.observe()
            longest = max(longest, self.appended - self.processed)
        return (self.appended - before) / (offered * seconds), longest


def test_lag_stays_bounded_however_long_an_overload_lasts():
    simulation = Simulation()
    _, in_a_minute = simulation.run(60, offered=2000, capacity=200)
    taken, in_an_hour = simulation.run(3600, offered=2000, capacity=200)
    assert in_an_hour <= in_a_minute < 2000 * 7
    assert taken > 0.09
    simulation.run(120, offered=100, capacity=200)
    assert simulation.run(60, offered=100, capacity=200) == (1, 0)


@pytest.mark.parametrize("tables_answer", [False, True], ids=["down", "stuck"])
def test_an_outage_of_the_tables_refuses_nothing_nor_does_catching_up(tables_answer):
    simulation = Simulation()
    simulation.run(10, offered=100, capacity=200)
    simulation.tables_answer = tables_answer
    assert simulation.run(600, offered=100, capacity=0) == (1, 60_000)
    simulation.tables_answer = True
    assert simulation.run(601, offered=100, capacity=200)[0] == 1
    assert simulation.appended == simulation.processed


def test_requests_queue_only_so_far_and_so_long(monkeypatch):
    running, release, clock = threading.Event(), threading.Event(), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("evalog.server.http.threads.time", clock)
    with BoundedThreadPool(1, "test") as pool:
        stuck = pool.submit(lambda: running.set() or release.wait())
        running.wait()
        waiting = [pool.submit(print) for _ in range(512)]
        with pytest.raises(UnavailableError, match="busy"):
            pool.submit(print)
        clock.monotonic = lambda: 5.1
        release.set()
        assert {type(each.exception()) for each in waiting} == {UnavailableError}
        assert stuck.result() and pool.submit(int, "1").result() == 1
