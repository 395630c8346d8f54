"""What one evaluation of an alert costs among millions of traces: `python -m benchmarks.alert_windows [TRACES]`.

ClickHouse generates the traces, evenly over 30 days. Then 30 requests time out after ten minutes, and 100 traces from
all over the month get feedback. Each alert is read by the start alone, as a dashboard does, and with these latecomers.
"""

import statistics
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import print_table
from evalog.projections.rollups.measures import Measure, MeasureValues
from evalog.projections.rollups.metrics import read_measures
from evalog.projections.rollups.minutes import recompute_traces
from evalog.projections.rollups.tiers import DAY
from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import TableSets
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.schemas.names import DAY_MS, now_ms

ALERTS = [
    (Measure("errors"), None),
    (Measure("errors"), "model = 'small'"),
    (Measure("error_rate"), None),
    (Measure("feedback.thumbs_up", "count"), None),
]


def fill(tables, size, now):
    def insert(rows, start, latency, error="false", rated=False):
        feedback = """'{"thumbs_up":false}'""" if rated else "'{}'"
        assessed = f"map('feedback.thumbs_up', {now - 1000})" if rated else "map()"
        tables.command(
            f"""INSERT INTO traces (recency, trace_id, log_offset, day, listed, model, latency_ms, end_ms, error,
                                    feedback, scores, assessed_ms, has_root)
                WITH toInt64({start}) AS start
                SELECT -start * 1000000, hex(MD5(toString(number))), {int(rated)}, toDate(intDiv(start, {DAY_MS})),
                       true, 'small', {latency}, start + {latency}, {error}, {feedback}, '{{}}', {assessed}, true
                FROM {rows}"""
        )

    evenly = f"{now - 2000} - intDiv(number * {30 * DAY_MS}, {size})"
    insert(f"numbers({size})", evenly, 900)
    insert(f"numbers({size}, 30)", now - 601_000, 600_000, error="true")
    insert(f"numbers(0, {size}, {size // 100})", evenly, 900, rated=True)
    tables.command("OPTIMIZE TABLE traces FINAL")
    recompute_traces(
        tables, [0], [now // DAY_MS - 1, now // DAY_MS], range(now // 60_000 - 15, now // 60_000 + 1)
    )


def cpu_ms(call):
    started = time.process_time()
    call()
    return 1000 * (time.process_time() - started)


def main(size):
    with TemporaryDirectory() as folder:
        store, now, rows = TableSets(ClickHouse(Path(folder))), now_ms(), []
        fill(tables := store.current, size, now)
        for measure, filter in ALERTS:
            window = TraceQuery(filter, None, now - 300_000, now)
            rows.append([f"{measure.metric} where {filter}" if filter else measure.metric])
            for late in (False, True):
                read = partial(
                    read_measures, tables, TraceSearch(tables), [measure], DAY, None, window, latecomers=late
                )
                rows[-1] += [
                    read().get(measure, MeasureValues(0)).total,
                    statistics.median(cpu_ms(read) for _ in range(9)),
                ]
        store.clickhouse.close()
    print_table([f"5m among {size:,} traces", "By start", "CPU (ms)", "With latecomers", "CPU (ms)"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3_000_000)
