"""Turning events of the `results` topic into rows. A run's state depends only on its own earlier events."""

import msgspec

from evalog.projections.rollups import minutes as rollups
from evalog.projections.runs.lines import SCORE_PAIRS, LineRow, current_lines
from evalog.projections.runs.states import RunRow, RunState, state_before
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.runs import RunInfo, RunReport, RunSetup
from evalog.schemas.errors import IntegrityError
from evalog.schemas.events import runs as events
from evalog.schemas.lines import LineStatus
from evalog.schemas.names import to_datetime, to_ms
from evalog.schemas.settings.runs import RunReportV1, RunSetupV1
from evalog.schemas.values import dumps

_ERASED = events.LineContent(inputs="{}", outputs="null", error="", details="{}")
_RUNS_IN_MEMORY = 32


class _OpenRun(msgspec.Struct):
    info: RunInfo
    # The status and the first minute of each line, by number.
    lines: dict[int, tuple[LineStatus, int]] = {}
    offset: int = 0
    stale_minutes: set[int] = set()


class RunFold:
    """Must be given the events of each partition in order and with no gap. `flush` writes their rows."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # The runs that are held in memory, with the most recently used one last.
        self._open: dict[str, _OpenRun] = {}
        self._states: list[RunRow] = []
        self._lines: list[LineRow] = []

    def apply(self, partition: int, offset: int, event: events.RunEvent) -> None:
        run = self._open.pop(event.run_id, None) or self._load(event.run_id, offset) or _started(event)
        self._open[event.run_id] = run
        info = run.info
        run.offset, info.update_time = offset, max(info.update_time, to_datetime(event.time))
        if isinstance(event, events.LinesRecorded):
            self._record(run, event)
        elif isinstance(event, events.RunReported):
            _report(info, RunReport.from_stored(RunReportV1.from_json(event.report)))
        elif isinstance(event, events.RunEnded) and info.status == "running":
            info.status, info.error, info.end_time = event.status, event.error, info.update_time
        self._states.append(
            RunRow(
                run_id=info.run_id,
                log_offset=offset,
                log_partition=partition,
                start_time=to_ms(info.start_time),
                state=dumps(info),
            )
        )

    def _load(self, run_id: str, offset: int) -> _OpenRun | None:
        if (state := state_before(self._database, run_id, offset)) is None:
            return None
        rows = self._database.query(f"SELECT number, status, first_minute FROM {current_lines(state)}")
        return _OpenRun(state.info, {number: (status, minute) for number, status, minute in rows})

    def _record(self, run: _OpenRun, event: events.LinesRecorded) -> None:
        counts, now = run.info.counts, event.time // 60_000
        for line in event.lines:
            minute = now
            if replaced := run.lines.get(line.number):
                counts.add(replaced[0], -1)
                minute = replaced[1]
            counts.add(line.status)
            run.lines[line.number] = (line.status, minute)
            if line.scores or replaced:
                run.stale_minutes.add(minute)
            content = line.content or _ERASED
            self._lines.append(
                LineRow(
                    run_id=event.run_id,
                    number=line.number,
                    log_offset=run.offset,
                    first_minute=minute,
                    status=line.status,
                    record_id=line.record_id,
                    trace_id=line.trace_id,
                    case_hash=line.case_hash,
                    duration_ms=line.duration_ms,
                    scores=dumps(line.scores),
                    inputs=content.inputs,
                    outputs=content.outputs,
                    error=content.error,
                    details=content.details,
                )
            )

    def flush(self) -> None:
        self._database.insert("run_lines", self._lines)
        self._database.insert("runs", self._states)
        self._lines, self._states = [], []
        for run in self._open.values():
            if run.stale_minutes:
                self._roll_up(run)
                run.stale_minutes = set()
        running = [(run_id, run) for run_id, run in self._open.items() if run.info.status == "running"]
        self._open = dict(running[-_RUNS_IN_MEMORY:])

    def _roll_up(self, run: _OpenRun) -> None:
        """A line stays in the minute in which it first came, so one that is replaced never counts twice."""
        minutes = ", ".join(map(str, sorted(run.stale_minutes)))
        lines = current_lines(RunState(run.info, run.offset), f"first_minute IN ({minutes})")
        rollups.recompute(
            self._database,
            f"""SELECT toDateTime(first_minute * 60, 'UTC') AS minute, {{source:String}} AS source,
                       toDate(minute) AS day, log_offset, {{experiment:String}} AS experiment, '' AS model,
                       false AS error, concat('runs.', score.1) AS metric, if(scores = '{{}}', NULL, score.2) AS value
                FROM (SELECT first_minute, log_offset, scores FROM {lines}) LEFT ARRAY JOIN {SCORE_PAIRS} AS score""",
            {"source": f"run/{run.info.run_id}", "experiment": run.info.experiment},
        )


def _started(event: events.RunEvent) -> _OpenRun:
    if not isinstance(event, events.RunStarted):
        raise IntegrityError(
            f"a {type(event).__name__} event names the run {event.run_id}, which never started"
        )
    info = RunInfo(
        **msgspec.structs.asdict(RunSetup.from_stored(RunSetupV1.from_json(event.setup))),
        run_id=event.run_id,
        start_time=to_datetime(event.time),
        update_time=to_datetime(event.time),
        created_by=event.actor.name,
        created_by_verified=event.actor.verified,
        origin=event.origin,
    )
    return _OpenRun(info)


def _report(info: RunInfo, report: RunReport) -> None:
    info.tags = {key: value for key, value in (info.tags | report.tags).items() if value is not None}
    info.metrics |= report.metrics
    info.variant_metrics |= report.variant_metrics
    info.directions |= report.directions
    info.scorer_counts |= report.scorer_counts
    info.nan_counts |= report.nan_counts
    info.warnings = list(dict.fromkeys(info.warnings + report.warnings))
    info.dataset = report.dataset or info.dataset
