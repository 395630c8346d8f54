"""How long a run's app took for a line."""

from collections.abc import Sequence

from evalog.projections.runs.lines import current_lines
from evalog.projections.runs.states import RunState
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.comparison_reports import Latency
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.names import to_ms


def app_latency(database: Database, run: RunState, attempts: Sequence[RunInfo]) -> Latency | None:
    """Where scorers ran in the same line as the app, only the app's trace tells the two apart.

    `attempts` are the run and those that it resumes, which made the traces of the lines that it kept.
    """
    if run.info.scorers:
        # A set of hashes is built and searched three times as fast as one of ids.
        times = f"""SELECT latency_ms AS time FROM traces FINAL
                    WHERE day >= toDate(toDateTime({to_ms(attempts[-1].start_time) // 1000}, 'UTC')) - 1 AND listed
                      AND run_id IN {{attempts:Array(String)}} AND cityHash64(trace_id) IN (
                          SELECT cityHash64(trace_id) FROM run_lines WHERE run_id = {{run:String}}
                             AND log_offset <= {run.offset} AND NOT refused)"""
    else:
        times = f"SELECT duration_ms AS time FROM {current_lines(run)} WHERE status != 'skipped' AND time > 0"
    [(lines, (median, p95))] = database.query(
        f"SELECT count(), quantilesExactInclusive(0.5, 0.95)(time) FROM ({times})",
        {"run": run.info.run_id, "attempts": [each.run_id for each in attempts]},
    )
    return Latency(median_ms=median, p95_ms=p95, lines=lines) if lines else None
