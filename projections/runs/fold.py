"""Turning events of the `results` topic into rows. A run's state depends only on its own earlier events."""

from copy import deepcopy

import msgspec

from evalog.projections.rollups import minutes as rollups
from evalog.projections.runs.lines import SCORE_PAIRS, LineRow, current_lines
from evalog.projections.runs.states import RunRow, RunState, state_before
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.run_audit import RunAction, RunLogEntry, TagChange
from evalog.schemas.api.runs import RunInfo, RunReport, RunSetup
from evalog.schemas.errors import IntegrityError
from evalog.schemas.events import runs as events
from evalog.schemas.lines import LineStatus
from evalog.schemas.names import to_datetime, to_ms
from evalog.schemas.seals import line_hash, seal_of
from evalog.schemas.settings.runs import RunReportV1, RunSetupV1
from evalog.schemas.values import dumps

_ERASED = events.LineContent(inputs="{}", outputs="null", error="", details="{}")
_RUNS_IN_MEMORY = 32


class _KnownLine(msgspec.Struct, gc=False):
    """What the fold remembers of a line."""

    number: int
    status: LineStatus
    first_minute: int
    line_hash: bytes


class _OpenRun(msgspec.Struct):
    info: RunInfo
    lines: dict[int, _KnownLine] = {}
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
        known = self._open.pop(event.run_id, None) or self._load(event.run_id, offset)
        run = self._open[event.run_id] = known or _started(event)
        info = run.info
        run.offset, info.update_time = offset, max(info.update_time, to_datetime(event.time))
        entry = None
        if isinstance(event, events.RunStarted) and not known:
            entry = _log_entry("start", event, tags=_tag_changes({}, info.tags))
        elif isinstance(event, events.LinesRecorded):
            self._record(run, event)
        elif isinstance(event, events.RunReported):
            entry = _report(info, event)
        elif isinstance(event, events.RunEnded) and info.status == "running":
            info.status, info.error, info.end_time = event.status, event.error, info.update_time
            if info.sealable:
                hashes = (run.lines[number].line_hash for number in sorted(run.lines))
                info.seal = seal_of(info.to_sealed(), hashes)
            entry = _log_entry("end", event)
        self._states.append(
            RunRow(
                run_id=info.run_id,
                log_offset=offset,
                log_partition=partition,
                start_time=to_ms(info.start_time),
                state=dumps(info),
                log_entry=dumps(entry) if entry else "",
            )
        )

    def _load(self, run_id: str, offset: int) -> _OpenRun | None:
        if (state := state_before(self._database, run_id, offset)) is None:
            return None
        rows = () if state.info.seal else self._database.select(_KnownLine, f"FROM {current_lines(state)}")
        return _OpenRun(state.info, {row.number: row for row in rows})

    def _record(self, run: _OpenRun, event: events.LinesRecorded) -> None:
        """A line that comes after the seal changes nothing. It gets a row only so that an erasure can find its text."""
        counts, now, refused = run.info.counts, event.time // 60_000, run.info.seal is not None
        for line in event.lines:
            minute, hashed = now, line_hash(line)
            if not refused:
                if replaced := run.lines.get(line.number):
                    counts.add(replaced.status, -1)
                    minute = replaced.first_minute
                counts.add(line.status)
                run.lines[line.number] = _KnownLine(line.number, line.status, minute, hashed)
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
                    cluster=line.cluster,
                    content_hash=line.content_hash,
                    line_hash=hashed,
                    erased=line.content is None,
                    refused=refused,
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
        sealable=event.sealable,
    )
    return _OpenRun(info)


def _report(info: RunInfo, event: events.RunReported) -> RunLogEntry | None:
    report, old_tags = RunReport.from_stored(RunReportV1.from_json(event.report)), info.tags
    info.tags = {key: value for key, value in (info.tags | report.tags).items() if value is not None}
    changed_after_end = False
    if not info.seal:
        changed_after_end = info.status != "running" and changes_results(info, report)
        _add_results(info, report)
    tags = _tag_changes(old_tags, info.tags)
    return (
        _log_entry("results" if changed_after_end else "tags", event, tags)
        if tags or changed_after_end
        else None
    )


def _add_results(info: RunInfo, report: RunReport) -> None:
    info.metrics |= report.metrics
    info.variant_metrics |= report.variant_metrics
    info.directions |= report.directions
    info.scorer_counts |= report.scorer_counts
    info.usage |= report.usage
    info.nan_counts |= report.nan_counts
    info.warnings = list(dict.fromkeys(info.warnings + report.warnings))
    if report.dataset:
        info.dataset, info.dataset_state = report.dataset, report.dataset_state


def changes_results(info: RunInfo, report: RunReport) -> bool:
    """Whether the report would change anything of the run but its tags."""
    _add_results(after := deepcopy(info), report)
    return after != info


def _tag_changes(old: dict[str, str], new: dict[str, str]) -> list[TagChange]:
    return [TagChange(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]


def _log_entry(
    action: RunAction,
    event: events.RunStarted | events.RunReported | events.RunEnded,
    tags: list[TagChange] | None = None,
) -> RunLogEntry:
    return RunLogEntry(
        action=action,
        time=to_datetime(event.time),
        actor=event.actor.name,
        actor_verified=event.actor.verified,
        tags=tags or [],
    )
