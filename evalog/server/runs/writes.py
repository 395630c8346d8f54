"""Starting runs and recording what they report. Each write returns once it is readable."""

import uuid
from dataclasses import dataclass

from msgspec.structs import replace

from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.projections.runs.fold import changes_results
from evalog.projections.runs.lines import line_hashes
from evalog.projections.runs.snapshots import has_snapshot
from evalog.projections.runs.states import RunState
from evalog.projections.runs.usage import traced_usage
from evalog.projections.storage.tables import TableSets
from evalog.schemas.api import runs as api
from evalog.schemas.errors import AlreadyExistsError, ConflictError, InvalidInputError
from evalog.schemas.events import runs as events
from evalog.schemas.events.base import Actor, Event
from evalog.schemas.names import DEFAULT_EXPERIMENT, check_name, check_tags, namespace_of, now_ms, to_datetime
from evalog.schemas.seals import line_hash
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.datasets.service import Datasets
from evalog.server.erasure.catalog import ErasureCatalog
from evalog.server.experiments.catalog import ensure_experiments
from evalog.server.ingest.service import Ingest
from evalog.server.runs.appending import append_results
from evalog.server.runs.content import checked_spans, line_batches
from evalog.server.runs.pinned_flows import PinnedFlows
from evalog.server.runs.redaction import LineRedaction
from evalog.server.runs.service import Runs
from evalog.server.traces.service import Traces
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import RESULTS
from evalog.streams.processors.running import Processors


@dataclass
class RunWrites(Service):
    _catalog: Catalog
    _processors: Processors
    _table_sets: TableSets
    _runs: Runs
    _pinned_flows: PinnedFlows
    _datasets: Datasets
    _ingest: Ingest
    _traces: Traces
    _redaction: LineRedaction
    _rights: Rights

    def start(self, caller: Caller, new: api.NewRun) -> api.RunInfo:
        run_id = new.run_id or uuid.uuid4().hex
        setup = api.RunSetup(**{name: getattr(new, name) for name in api.RunSetup.__struct_fields__})
        check_name(setup.name, "the run's name")
        check_tags(setup.tags)
        setup.dataset, setup.dataset_state = self._resolved(setup.dataset)
        setup.base_run_seal = None
        if setup.base_run_id:
            base = self._runs.state(setup.base_run_id).info
            setup.base_run_seal, setup.trials = base.seal, base.trials
            setup.split = setup.split or base.split
            if base.planned_lines and (base.status != "completed" or base.counts.total < base.planned_lines):
                # An evaluation of a partial run is partial, so it answers for the lines that the run lacks.
                setup.planned_lines = max(setup.planned_lines or 0, base.planned_lines)
            setup.experiment = setup.experiment or base.experiment
            if not setup.dataset:
                setup.dataset, setup.dataset_state = base.dataset, base.dataset_state
        if setup.dataset and not setup.experiment:
            linked = self._catalog.state[DatasetCatalog].find(setup.dataset.dataset_id).experiments
            setup.experiment = next(iter(linked), None)
        setup.experiment = setup.experiment or DEFAULT_EXPERIMENT
        self._rights.require_experiment("write", setup.experiment)
        self._refuse_during_erasure(setup.dataset)
        if new.flow_files:
            if not setup.flow:
                raise InvalidInputError("flow_files needs a flow to belong to")
            setup.flow.digest = self._pinned_flows.pin(
                FlowSnapshot(new.flow_files.files, new.flow_files.omitted)
            )
        elif setup.flow and has_snapshot(self._processors.readable(RESULTS), setup.flow.digest):
            # Whoever may read a run may read its flow's files. So a run can name only files that the caller may read.
            self._pinned_flows.files(setup.flow.digest)
        text = setup.to_stored().to_json("")
        ensure_experiments(self._catalog, [setup.experiment], caller.actor)
        append_results(
            self._processors,
            run_id,
            [
                events.RunStarted(
                    caller.actor, caller.origin, text, sealable=True, run_id=run_id, time=now_ms()
                )
            ],
        )
        info = self._runs.state(run_id).info
        if info.name != setup.name:
            raise AlreadyExistsError(f"the id {run_id} belongs to another run")
        return info

    def update(self, caller: Caller, run_id: str, update: api.RunUpdate) -> api.RunInfo:
        run, time = self._runs.state(run_id, "write"), now_ms()
        info, report = run.info, update.report
        if update.lines or update.spans:
            self._refuse_after_erasure(info)
        experiment = info.experiment or DEFAULT_EXPERIMENT
        reported = self._redaction.of_reported(update.lines, experiment)
        lines = list(line_batches(reported))
        if report:
            check_tags(report.tags)
            report.dataset, report.dataset_state = self._resolved(report.dataset)
            _check_same_readers(info, report.dataset)
            self._refuse_during_erasure(report.dataset)
        if run.has_ended:
            # What passes only repeats what is stored, so the tags are all that is left to append.
            self._require_stored(run, lines, report)
            lines, report = [], report and api.RunReport(tags=report.tags)
        elif _is_from_another(caller, info, update):
            warning = f"{caller.actor.name} wrote results to this run, which {info.created_by} started"
            report = replace(report := report or api.RunReport(), warnings=[*report.warnings, warning])
        # The spans are appended first, so that no line names a trace that was lost.
        offsets = self._ingest.spans(checked_spans(update.spans), info.experiment, caller.actor)
        if update.end and not run.has_ended:
            self._traces.wait_until_visible(offsets)
            report = self._with_traced_usage(report, run, lines)
        happened: list[Event] = [events.LinesRecorded(some, run_id=run_id, time=time) for some in lines]
        if report:
            text = report.to_stored().to_json("report")
            happened.append(events.RunReported(caller.actor, text, run_id=run_id, time=time))
        if end := update.end:
            error = end.error and self._redaction.of_run_error(end.error, run, reported, experiment)
            happened.append(events.RunEnded(caller.actor, end.status, error, run_id=run_id, time=time))
        append_results(
            self._processors, run_id, happened or [events.LinesRecorded([], run_id=run_id, time=time)]
        )
        self._traces.wait_until_visible(offsets)
        run = self._runs.state(run_id)
        # Someone else may have ended the run just before these events, and the fold has then refused them.
        ended_here = end and (run.info.status, run.info.end_time) == (end.status, to_datetime(time))
        if run.info.seal and not ended_here:
            self._require_stored(run, lines, report)
        return run.info

    def _with_traced_usage(
        self, report: api.RunReport | None, run: RunState, lines: list[list[events.EncodedLine]]
    ) -> api.RunReport | None:
        """Traces expire, so the models, tokens and cost in them are copied into the run as it ends."""
        trace_ids = [line.trace_id for some in lines for line in some if line.trace_id]
        if usage := traced_usage(self._table_sets.current, run, self._runs.attempts(run.info), trace_ids):
            return replace(report := report or api.RunReport(), usage=report.usage | usage)
        return report

    def _require_stored(
        self, run: RunState, lines: list[list[events.EncodedLine]], report: api.RunReport | None
    ) -> None:
        """Raises a conflict unless the run, which has ended, has these lines and results already."""
        sent = {line.number: line_hash(line) for some in lines for line in some}
        stored = line_hashes(self._processors.readable(RESULTS, run.info.run_id), run, list(sent))
        if stored != sent or (report and changes_results(run.info, report)):
            raise ConflictError(
                f"the run {run.info.name!r} has ended as {run.info.status}, so only its tags can change; "
                "to score its outputs again, evaluate it, which makes another run",
                status=run.info.status,
            )

    def cancel(self, caller: Caller, run_id: str) -> api.RunInfo:
        """The process that executes the run notices within a second. A run that has ended stays as it is."""
        info = self._runs.state(run_id, "write").info
        if info.status != "running":
            return info
        return self.update(caller, run_id, api.RunUpdate(end=api.RunEnd("cancelled")))

    def _refuse_during_erasure(self, use: api.DatasetUse | None) -> None:
        """This is a conflict and not a 503. The caller has read the records, and a retry would store them again."""
        if use and self._catalog.current()[ErasureCatalog].may_reach(use.dataset_id):
            raise ConflictError(
                f"an erasure that may reach {use.name!r} is under way; start the run again once it is done"
            )

    def _refuse_after_erasure(self, run: api.RunInfo) -> None:
        """A cancelled run does not hold up an erasure, though its caller may have lines still to send."""
        erasures = self._catalog.state[ErasureCatalog]
        if run.status == "cancelled" and run.end_time and erasures.has_completed_since(run.end_time):
            raise ConflictError(
                f"the run {run.name!r} was cancelled before an erasure, so it takes no more lines",
                status=run.status,
            )

    def _resolved(self, use: api.DatasetUse | None) -> tuple[api.DatasetUse | None, api.VersionState | None]:
        if use is None:
            return None, None
        dataset = self._datasets.open(use.dataset_id)
        info = dataset.info(dataset.resolve(use.version))
        use = replace(use, dataset_id=info.dataset_id, name=info.name)
        if use.version is None:
            return replace(use, verified=False), None
        return replace(use, digest=info.digest), api.VersionState(info.chain, info.records)


def _is_from_another(caller: Caller, run: api.RunInfo, update: api.RunUpdate) -> bool:
    """Whether someone who did not start the run is giving it results. Anyone may tag it or stop it."""
    completes = update.end and update.end.status == "completed"
    if not (update.lines or completes or (update.report and changes_results(run, update.report))):
        return False
    # With no token, MLflow's client gives its user's name only when it starts a run.
    if caller.origin == run.origin == "mlflow" and not (caller.actor.verified or run.created_by_verified):
        return False
    return caller.actor != Actor(run.created_by, run.created_by_verified)


def _check_same_readers(run: api.RunInfo, use: api.DatasetUse | None) -> None:
    """Who may read a run depends on its newest dataset, but the run keeps the lines that it had from earlier ones."""
    if (
        (old := run.dataset)
        and use
        and use.dataset_id != old.dataset_id
        and namespace_of(use.name) != namespace_of(old.name)
    ):
        raise ConflictError(
            f"the run {run.name!r} holds records of {old.name!r}, so {use.name!r}, "
            "which is in another namespace, needs a run of its own"
        )
