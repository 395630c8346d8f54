"""Dashboards under load, and over 100,000 and 10,000,000 traces: `python -m benchmarks.dashboards [SECONDS]`.

Sending 10,000,000 traces would take over twenty minutes, so ClickHouse generates them, spread evenly over
30 days and four partitions, with log-normal latencies and token counts. They go through the statement that
the trace processor rolls minutes up with, and then through the server's own merging. The traces themselves
are not stored: a dashboard with no filter does not read them. They count as having arrived today, so that
the server does not spend the measurement sealing a month of rollups.
"""

import itertools
import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import evalog
from benchmarks.harness import evalog_server, median_ms, print_table
from benchmarks.span_bodies import SPANS_PER_REQUEST, TRACES_PER_REQUEST, request_body
from benchmarks.steady_load import SPANS_PER_SECOND, p95
from evalog.projections.rollups import minutes as rollups
from evalog.projections.rollups import tiers as rollup_tiers
from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import TableSets
from tests.monitoring.monitoring_kit import watching
from tests.support.spans import post_body

EXPERIMENT = "bench"
VIEWERS = 20
VIEWS = ({"since": "1h"}, {"since": "24h"}, {"since": "1h", "group_by": "model"})
SIZES = (100_000, 10_000_000)
DAYS = 30
LOADS = 30


def view(server, parameters, final, seen):
    """Notes when each figure reached this viewer. Traffic counts traces, and each score is the next number."""
    with watching(server, experiment=EXPERIMENT, **parameters) as updates:
        for update in updates:
            panels = update["panels"]
            figures = [
                panels.get(title, {}).get("value") or 0 for title in ("Traffic", "Online scores: probe")
            ]
            seen.append((time.time(), *figures))
            if figures == final:
                return


def send_scores(server, trace_id, count, sent):
    for number in range(1, count + 1):
        sent.append((at := time.time(), number))
        score = {"kind": "score", "name": "probe", "value": number}
        server.request("POST", f"/api/v1/traces/{trace_id}/assessments", json=score)
        time.sleep(max(0, at + 0.5 - time.time()))


def delays(sent, viewers, column):
    """From just before each request was sent until each viewer had a dashboard that includes it."""
    return [
        next(row[0] for row in seen if row[column] >= total) - at for at, total in sent for seen in viewers
    ]


def under_load(seconds, views):
    requests, scores = int(seconds * SPANS_PER_SECOND / SPANS_PER_REQUEST), int(2 * seconds)
    final, viewers = [(requests + 1) * TRACES_PER_REQUEST, scores], [[] for _ in range(VIEWERS)]
    with evalog_server() as server:
        body, scored_trace = request_body(0)
        post_body(server, body)
        traces_sent, scores_sent = [], []
        threads = [
            threading.Thread(target=view, args=(server, parameters, final, seen))
            for parameters, seen in zip(itertools.cycle(views), viewers)
        ]
        threads.append(threading.Thread(target=send_scores, args=(server, scored_trace, scores, scores_sent)))
        for thread in threads:
            thread.start()
        started = time.time()
        for number in range(1, requests + 1):
            time.sleep(max(0, started + number * SPANS_PER_REQUEST / SPANS_PER_SECOND - time.time()))
            body, _ = request_body(number)
            traces_sent.append((time.time(), (number + 1) * TRACES_PER_REQUEST))
            post_body(server, body)
        rate = requests * SPANS_PER_REQUEST / (time.time() - started)
        for thread in threads:
            thread.join()
    return [rate, p95(delays(traces_sent, viewers, 1)), p95(delays(scores_sent, viewers, 2))]


def fill(data_dir, size):
    """Three models, 2% errors, feedback on a tenth of the traces and a score on another tenth."""
    store, now = TableSets(ClickHouse(Path(data_dir) / "tables")), int(time.time()) // 60
    minutes = rollup_tiers.DAY
    for first in range(now - DAYS * minutes, now, minutes):
        traces = f"""
            SELECT {first} + intDiv(number * {minutes}, {size // DAYS}) AS start, number AS log_offset,
                   ['small', 'medium', 'large'][1 + rand(1) % 3] AS model, rand(2) % 50 = 0 AS error,
                   randLogNormal(7, 0.8, 1) AS latency_ms, toUInt64(randLogNormal(6, 0.7, 2)) AS input_tokens,
                   toUInt64(randLogNormal(5, 0.7, 3)) AS output_tokens,
                   (input_tokens + 4 * output_tokens) / 1e6 AS cost, 0 AS unpriced_calls, NULL AS cached_input_tokens,
                   if(rand(3) % 10 = 0, concat('{{"thumbs_up":', toString(rand(4) % 5 > 0), '}}'), '{{}}') AS feedback,
                   if(rand(5) % 10 = 0, concat('{{"grounded":', toString(1 + rand(6) % 5), '}}'), '{{}}') AS scores
            FROM numbers({size // DAYS})"""
        rollups.recompute(
            store.current,
            f"""SELECT toDateTime(start * 60, 'UTC') AS minute, concat('traces/', toString(log_offset % 4)) AS source,
                       today() AS day, log_offset, '{EXPERIMENT}' AS experiment, model, error,
                       measurement.1 AS metric, measurement.2 AS value
                FROM ({traces}) ARRAY JOIN {rollups.TRACE_MEASUREMENTS} AS measurement""",
            {},
        )
    list(rollup_tiers.merge_finished(store.current, int(time.time()) // 60))
    store.clickhouse.close()


def month_by_size():
    with ExitStack() as stack:
        servers = []
        for size in SIZES:
            servers.append(server := stack.enter_context(evalog_server()))
            evalog.create_experiment(EXPERIMENT)
            server.stop()
            # A process can open only one embedded engine.
            subprocess.run(
                [sys.executable, "-m", __spec__.name, "fill", server.data_dir, str(size)], check=True
            )
            server.start()
        # Parts written at full speed go on merging for a while.
        time.sleep(10)

        def load(server, **view):
            fields = {"experiment": EXPERIMENT, "since": f"{DAYS}d", **view}
            return json.loads(server.request("GET", "/api/v1/dashboard", fields=fields).data)

        counted = [load(server)["panels"][0]["value"] for server in servers]
        rows = [["Traces counted", *counted, counted[1] / counted[0]]]
        for label, view in (("Load (ms)", {}), ("Load, grouped by model (ms)", {"group_by": "model"})):
            small, large = (
                median_ms(lambda each, view=view: load(each, **view), [server] * LOADS) for server in servers
            )
            rows.append([label, small, large, large / small])
        print_table([f"A {DAYS}-day dashboard", *(f"{size:,} traces" for size in SIZES), "Ratio"], rows)


def main(seconds):
    rows = [
        [label, *under_load(seconds, views)]
        for label, views in (("One view", VIEWS[:1]), ("Three views", VIEWS))
    ]
    print_table(
        [
            f"{VIEWERS} viewers, {seconds:g} s",
            "Spans a second",
            "Trace shown, p95 (s)",
            "Score shown, p95 (s)",
        ],
        rows,
    )
    month_by_size()


if __name__ == "__main__":
    if sys.argv[1:2] == ["fill"]:
        fill(sys.argv[2], int(sys.argv[3]))
    else:
        main(float(sys.argv[1]) if sys.argv[1:] else 30)
