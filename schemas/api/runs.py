"""Runs and their lines as the API shows them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from evalog.schemas.api.provenance import ModelCaller, ModelUsage, Provenance
from evalog.schemas.lines import (
    Direction,
    EndStatus,
    LineCounts,
    LineResult,
    LineStatus,
    RunStatus,
    ScorerNote,
)
from evalog.schemas.names import to_ms
from evalog.schemas.settings.runs import (
    DatasetUseV1,
    FlowUseV1,
    LineCountsV1,
    RunReportV1,
    RunSetupV1,
    SealedRunV1,
    VersionStateV1,
)
from evalog.schemas.traces import Span
from evalog.schemas.values import JsonObject

RunId = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
Natural = Annotated[int, Meta(ge=0, lt=1 << 62)]
# The `data` of a run that scores the outputs of its base run again.
FROM_RUN = "run"
# A run's metrics by name. JSON has no NaN, so None stands for it.
Metrics = dict[str, int | float | None]


class DatasetUse(msgspec.Struct, forbid_unknown_fields=True):
    """The version that a run read. Given a version, the server fills in the name and the digest.

    It is not `verified` when the version was inferred rather than pinned, or is not known at all.
    """

    dataset_id: str
    version: Natural | None = None
    name: str = ""
    digest: str = ""
    verified: bool = True
    filter: str | None = None

    def to_stored(self) -> DatasetUseV1:
        return DatasetUseV1(
            dataset_id=self.dataset_id,
            version=self.version,
            name=self.name,
            digest=self.digest,
            verified=self.verified,
            filter=self.filter,
        )

    @classmethod
    def from_stored(cls, stored: DatasetUseV1) -> Self:
        return cls(
            dataset_id=stored.dataset_id,
            version=stored.version,
            name=stored.name,
            digest=stored.digest,
            verified=stored.verified,
            filter=stored.filter,
        )


class VersionState(msgspec.Struct):
    """The chain of the version that a run read, and how many records it has, whether or not the run used them all.

    The server fills it in.
    """

    chain: str
    records: int

    def to_stored(self) -> VersionStateV1:
        return VersionStateV1(chain=self.chain, records=self.records)

    @classmethod
    def from_stored(cls, stored: VersionStateV1) -> Self:
        return cls(chain=stored.chain, records=stored.records)


class FlowFiles(msgspec.Struct, forbid_unknown_fields=True):
    """A flow folder by relative path. `omitted` has the SHA-256 of each file that is too large to keep."""

    files: dict[str, bytes]
    omitted: dict[str, str] = {}


class FlowUse(msgspec.Struct, forbid_unknown_fields=True):
    """The flow that a run executed, with everything that is needed to execute it again, except secrets."""

    name: str
    digest: str = ""
    path: str = ""
    variant: str | None = None
    column_mapping: JsonObject = {}
    join_on: list[str] = []
    connection: str | None = None
    model: str | None = None
    overrides: dict[str, JsonObject] = {}
    # Names only, since the values may be secrets.
    environment_variables: list[str] = []

    def to_stored(self) -> FlowUseV1:
        return FlowUseV1(
            name=self.name,
            digest=self.digest,
            path=self.path,
            variant=self.variant,
            column_mapping=self.column_mapping,
            join_on=self.join_on,
            connection=self.connection,
            model=self.model,
            overrides=self.overrides,
            environment_variables=self.environment_variables,
        )

    @classmethod
    def from_stored(cls, stored: FlowUseV1) -> Self:
        return cls(
            name=stored.name,
            digest=stored.digest,
            path=stored.path,
            variant=stored.variant,
            column_mapping=stored.column_mapping,
            join_on=stored.join_on,
            connection=stored.connection,
            model=stored.model,
            overrides=stored.overrides,
            environment_variables=stored.environment_variables,
        )


class RunSetup(msgspec.Struct, kw_only=True):
    name: str
    experiment: str | None = None
    dataset: DatasetUse | None = None
    dataset_state: VersionState | None = None
    # Where the run's own rows came from: "dataset", "file:PATH" or "memory", or "run" if it scores again
    # the outputs of its base run.
    # An evaluation that reads no dataset itself shows the `dataset` of its base run.
    data: str | None = None
    # If given, the run read only the records whose tag `split` has this value.
    split: str | None = None
    # How many lines the run has for each row. The server gives an evaluation that of its base run.
    trials: Annotated[int, Meta(ge=1, lt=1 << 31)] = 1
    # The name of the function whose answers `evaluate` scored, if it called one.
    app: str | None = None
    flow: FlowUse | None = None
    scorers: list[str] = []
    provenance: Provenance | None = None
    base_run_id: RunId | None = None
    # The seal that the base run had when this one started. The server fills it in.
    base_run_seal: str | None = None
    resumed_from: RunId | None = None
    planned_lines: Natural | None = None
    warnings: list[str] = []
    tags: dict[str, str] = {}
    directions: dict[str, Direction] = {}
    # A running run that reports nothing for this long shows as failed. None lets it wait for ever.
    lease_seconds: Annotated[float, Meta(gt=0, le=1e7)] | None = 3600

    def to_stored(self) -> RunSetupV1:
        return RunSetupV1(
            name=self.name,
            experiment=self.experiment,
            dataset=self.dataset.to_stored() if self.dataset else None,
            dataset_state=self.dataset_state.to_stored() if self.dataset_state else None,
            data=self.data,
            split=self.split,
            trials=self.trials,
            app=self.app,
            flow=self.flow.to_stored() if self.flow else None,
            scorers=self.scorers,
            provenance=self.provenance.to_stored() if self.provenance else None,
            base_run_id=self.base_run_id,
            base_run_seal=self.base_run_seal,
            resumed_from=self.resumed_from,
            planned_lines=self.planned_lines,
            warnings=self.warnings,
            tags=self.tags,
            directions=self.directions,
            lease_seconds=self.lease_seconds,
        )

    @classmethod
    def from_stored(cls, stored: RunSetupV1) -> Self:
        return cls(
            name=stored.name,
            experiment=stored.experiment,
            dataset=DatasetUse.from_stored(stored.dataset) if stored.dataset else None,
            dataset_state=VersionState.from_stored(stored.dataset_state) if stored.dataset_state else None,
            data=stored.data,
            split=stored.split,
            trials=stored.trials,
            app=stored.app,
            flow=FlowUse.from_stored(stored.flow) if stored.flow else None,
            scorers=stored.scorers,
            provenance=Provenance.from_stored(stored.provenance) if stored.provenance else None,
            base_run_id=stored.base_run_id,
            base_run_seal=stored.base_run_seal,
            resumed_from=stored.resumed_from,
            planned_lines=stored.planned_lines,
            warnings=stored.warnings,
            tags=stored.tags,
            directions=stored.directions,
            lease_seconds=stored.lease_seconds,
        )


class NewRun(RunSetup, kw_only=True, forbid_unknown_fields=True):
    """A client that makes the `run_id` can repeat the request safely."""

    run_id: RunId | None = None
    flow_files: FlowFiles | None = None


class RunInfo(RunSetup, kw_only=True):
    run_id: str
    status: RunStatus = "running"
    error: str | None = None
    start_time: datetime
    update_time: datetime
    end_time: datetime | None = None
    created_by: str
    created_by_verified: bool
    origin: str
    counts: LineCounts = msgspec.field(default_factory=LineCounts)
    scorer_counts: dict[str, LineCounts] = {}
    # For each output, the number of lines in which it was NaN or infinite.
    nan_counts: dict[str, int] = {}
    metrics: Metrics = {}
    variant_metrics: dict[str, Metrics] = {}
    usage: dict[ModelCaller, ModelUsage] = {}
    # The hash of the run as it ended. After that, only its tags can change.
    seal: str | None = None
    # Why `seal` is None, such as "it is still running".
    no_seal_because: str | None = None
    sealable: bool = False

    def to_sealed(self) -> SealedRunV1:
        results = RunReport(
            metrics=self.metrics,
            variant_metrics=self.variant_metrics,
            scorer_counts=self.scorer_counts,
            nan_counts=self.nan_counts,
            usage=self.usage,
        )
        return SealedRunV1(
            run_id=self.run_id,
            status=self.status,
            start_time=to_ms(self.start_time),
            end_time=to_ms(self.end_time) if self.end_time else 0,
            created_by=self.created_by,
            created_by_verified=self.created_by_verified,
            origin=self.origin,
            counts=_stored_counts(self.counts),
            setup=msgspec.structs.replace(self.to_stored(), tags={}),
            results=results.to_stored(),
        )


def _stored_counts(counts: LineCounts) -> LineCountsV1:
    return LineCountsV1(completed=counts.completed, failed=counts.failed, skipped=counts.skipped)


class RunReport(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Each key replaces that key alone. A null tag is removed, and `warnings` join the run's."""

    tags: dict[str, str | None] = {}
    metrics: Metrics = {}
    variant_metrics: dict[str, Metrics] = {}
    directions: dict[str, Direction] = {}
    scorer_counts: dict[str, LineCounts] = {}
    dataset: DatasetUse | None = None
    dataset_state: VersionState | None = None
    usage: dict[ModelCaller, ModelUsage] = {}
    nan_counts: dict[str, int] = {}
    warnings: list[str] = []

    def to_stored(self) -> RunReportV1:
        return RunReportV1(
            tags=self.tags,
            metrics=self.metrics,
            variant_metrics=self.variant_metrics,
            directions=self.directions,
            scorer_counts={name: _stored_counts(each) for name, each in self.scorer_counts.items()},
            dataset=self.dataset.to_stored() if self.dataset else None,
            dataset_state=self.dataset_state.to_stored() if self.dataset_state else None,
            usage={caller: each.to_stored() for caller, each in self.usage.items()},
            nan_counts=self.nan_counts,
            warnings=self.warnings,
        )

    @classmethod
    def from_stored(cls, stored: RunReportV1) -> Self:
        return cls(
            tags=stored.tags,
            metrics=stored.metrics,
            variant_metrics=stored.variant_metrics,
            directions=stored.directions,
            scorer_counts={
                name: LineCounts(completed=each.completed, failed=each.failed, skipped=each.skipped)
                for name, each in stored.scorer_counts.items()
            },
            dataset=DatasetUse.from_stored(stored.dataset) if stored.dataset else None,
            dataset_state=VersionState.from_stored(stored.dataset_state) if stored.dataset_state else None,
            usage={caller: ModelUsage.from_stored(each) for caller, each in stored.usage.items()},
            nan_counts=stored.nan_counts,
            warnings=stored.warnings,
        )


class RunEnd(msgspec.Struct, forbid_unknown_fields=True):
    status: EndStatus
    error: str | None = None


class RunUpdate(msgspec.Struct, forbid_unknown_fields=True):
    """The fields that are given are applied in this order. An empty update renews the lease. It is safe to repeat.

    A run that has ended takes only tags. Anything else that would change it is a conflict.
    """

    spans: list[Span] = []
    lines: list[LineResult] = []
    report: RunReport | None = None
    end: RunEnd | None = None


class RunPage(msgspec.Struct):
    runs: list[RunInfo]
    next_page: str | None


class LineEvaluation(msgspec.Struct, gc=False):
    """What an evaluation made of a line of the run that it evaluated."""

    status: LineStatus
    scores: dict[str, float]
    outputs: Any
    error: str | None
    notes: dict[str, ScorerNote]
    categories: dict[str, str] = {}


class Line(LineResult, omit_defaults=False, gc=False):
    """`evaluations` is by the id of the evaluating run, newest first, when they were asked for."""

    evaluations: dict[str, LineEvaluation] = {}

    def outcome(self) -> tuple[LineStatus, str | None]:
        """The status and the error as filters see them: a line counts as failed if an evaluation failed on it."""
        failures = [each.error for each in self.evaluations.values() if each.status == "failed"]
        if not failures:
            return self.status, self.error
        return "failed", "; ".join(filter(None, dict.fromkeys((self.error, *failures)))) or None


# The columns of a line's flat row, in order. One that holds an object gives a column for each key.
_COLUMNS = (
    *("number", "record_id", "trial", "status", "inputs", "expectations", "tags", "data", "outputs"),
    *("scores", "categories", "rationales", "errors", "trace_id", "duration_ms", "error"),
)


def line_columns(line: Line) -> dict[str, Any]:
    """A line as one flat row. If several evaluations have a score of one name, the older ones get their run's id."""
    status, error = line.outcome()
    row: JsonObject = {
        "number": line.number,
        "record_id": line.record_id,
        "trial": line.trial,
        "status": status,
    }
    sections = {"inputs": line.inputs}
    if isinstance(line.data.get("inputs"), dict):
        sections |= {name: line.data[name] for name in ("expectations", "tags") if line.data.get(name)}
    else:
        # These are the columns of a file's row that the flow did not get as they are.
        sections["data"] = {key: each for key, each in line.data.items() if line.inputs.get(key) != each}
    for section, values in (sections | {"outputs": line.outputs}).items():
        if isinstance(values, dict) and (values or section != "outputs"):
            row |= {f"{section}.{name}": value for name, value in values.items()}
        elif values is not None:
            row[section] = values
    taken: set[str] = set()
    verdicts: dict[str, Line | LineEvaluation] = {"": line, **line.evaluations}
    for run_id, verdict in verdicts.items():
        names = dict.fromkeys([*verdict.scores, *verdict.categories, *verdict.notes])
        for name in names:
            column, note = f"{name}@{run_id[:8]}" if name in taken else name, verdict.notes.get(name)
            cells = {"scores": verdict.scores.get(name), "categories": verdict.categories.get(name)}
            cells |= {"rationales": note.rationale, "errors": note.error} if note else {}
            row |= {f"{section}.{column}": cell for section, cell in cells.items() if cell is not None}
        taken.update(verdict.scores, verdict.categories)
        if run_id and verdict.error and not verdict.notes:
            row[f"errors.@{run_id[:8]}"] = verdict.error
    return row | {"trace_id": line.trace_id, "duration_ms": line.duration_ms, "error": error}


def in_column_order(names: Iterable[str]) -> list[str]:
    """Orders the columns of several flat rows, in which one that the first row lacks would otherwise come last."""
    return sorted(names, key=lambda name: _COLUMNS.index(name.partition(".")[0]))


class LinePage(msgspec.Struct):
    lines: list[Line]
    next_page: str | None
