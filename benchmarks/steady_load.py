"""Traces under steady load: `python -m benchmarks.steady_load [MINUTES]`."""

import statistics
import sys
import threading
import time

import evalog
from benchmarks.harness import evalog_server, memory_mb, print_table
from benchmarks.span_bodies import SPANS_PER_REQUEST, request_body
from tests.support.processes import eventually
from tests.support.spans import post_body

SPANS_PER_SECOND = 5000
RULES = 10


def p95(values):
    return statistics.quantiles(values, n=20)[-1]


def watch(sent, done, searchable):
    """Follows the newest request at a time, and notes how long it took to be searchable."""
    while not done.wait(0.2):
        at, trace_id = sent[-1]
        eventually(lambda trace_id=trace_id: evalog.count_traces(f"trace_id = '{trace_id}'", since="30s"))
        searchable.append(time.time() - at)


def watch_captures(ds, done, captured):
    """A trace ends as its request is built, so its end is when its last span was sent."""
    seen = 0
    while not done.wait(0.05):
        if (version := ds.version) > seen:
            now, changes, seen = time.time(), ds.diff(seen, version), version
            trace = evalog.get_trace(changes[0].after.source["trace"]["trace_id"])
            captured.append(now - trace.spans[0].end_ns / 1e9)


def steady_load(minutes):
    with evalog_server() as server:
        # Each rule takes one trace in a thousand, into a dataset of its own.
        datasets = [evalog.create_dataset(f"captured-{number}") for number in range(RULES)]
        for number, ds in enumerate(datasets):
            evalog.create_capture_rule(
                f"rule-{number}", ds, f"user_id = 'user-{number * 97}' AND latency_ms > 100"
            )
        sent, searchable, captured, memory, done = [], [], [], [], threading.Event()
        watchers = [
            threading.Thread(target=watch, args=(sent, done, searchable)),
            threading.Thread(target=watch_captures, args=(datasets[-1], done, captured)),
        ]
        started, requests = time.time(), int(minutes * 60 * SPANS_PER_SECOND / SPANS_PER_REQUEST)
        for number in range(requests):
            time.sleep(max(0, started + number * SPANS_PER_REQUEST / SPANS_PER_SECOND - time.time()))
            body, trace_id = request_body(number)
            at = time.time()
            post_body(server, body)
            sent.append((at, trace_id))
            memory.append(memory_mb(server.process.pid, "VmRSS"))
            for watcher in watchers if number == 0 else ():
                watcher.start()
        rate = requests * SPANS_PER_REQUEST / (time.time() - started)
        done.set()
        for watcher in watchers:
            watcher.join()
        fifth = len(memory) // 5
        rows = [
            ["Spans a second", rate],
            ["Searchable, p95 (s)", p95(searchable)],
            ["Captured, p95 (s)", p95(captured)],
            ["Server memory, mean of the second fifth (MB)", statistics.mean(memory[fifth : 2 * fifth])],
            ["Server memory, mean of the last fifth (MB)", statistics.mean(memory[-fifth:])],
            ["Server memory, peak (MB)", memory_mb(server.process.pid)],
        ]
        print_table([f"{minutes:g} minutes with {RULES} rules", ""], rows)


if __name__ == "__main__":
    steady_load(float(sys.argv[1]) if sys.argv[1:] else 10)
