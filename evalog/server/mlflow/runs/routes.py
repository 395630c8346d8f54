"""The runs that `mlflow.genai.evaluate` makes, as runs of ours."""

import math
import uuid
from collections import defaultdict
from typing import Literal

import msgspec

from evalog.schemas.api import runs as api
from evalog.schemas.errors import NotFoundError
from evalog.schemas.lines import EndStatus, LineCounts, LineResult
from evalog.schemas.names import to_ms
from evalog.schemas.values import JsonObject, dumps
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.service import Datasets
from evalog.server.experiments.service import Experiments
from evalog.server.http.bodies import decode_json
from evalog.server.mlflow.protocol import Pair, claiming, mlflow_routes
from evalog.server.mlflow.runs.lines import EvaluationLines
from evalog.server.runs.service import Runs
from evalog.server.runs.writes import RunWrites

_NAME_TAG = "mlflow.runName"
# Our runs have no parameters, so they are kept as tags.
_PARAMETER = "params."
_DATASET_SOURCE = "mlflow_evaluation_dataset"
_ENDINGS: dict[str, EndStatus] = {"FINISHED": "completed", "FAILED": "failed", "KILLED": "cancelled"}
_STATUSES: dict[str, str] = {"running": "RUNNING", **{str(ours): theirs for theirs, ours in _ENDINGS.items()}}
_VERSIONS_AT_ONCE = 1000


routes = mlflow_routes("/api/2.0/mlflow/runs")


class RunCreation(msgspec.Struct):
    experiment_id: str = "0"
    user_id: str = ""
    run_name: str = ""
    tags: list[Pair] = []


class OfRun(msgspec.Struct, kw_only=True):
    run_id: str


class RunPair(OfRun):
    key: str
    value: str = ""


class LoggedMetric(msgspec.Struct):
    key: str
    value: float | Literal["NaN", "Infinity", "-Infinity"]
    run_id: str = ""

    def finite(self) -> float | None:
        return value if math.isfinite(value := float(self.value)) else None


class LoggedBatch(OfRun):
    metrics: list[LoggedMetric] = []
    params: list[Pair] = []
    tags: list[Pair] = []


class _Dataset(msgspec.Struct):
    digest: str = ""
    source_type: str = ""
    source: str = ""


class _Input(msgspec.Struct):
    dataset: _Dataset


class _DatasetSource(msgspec.Struct):
    dataset_id: str


class LoggedInputs(OfRun):
    datasets: list[_Input] = []


class RunChange(OfRun):
    status: Literal["RUNNING", "SCHEDULED", "FINISHED", "FAILED", "KILLED"] = "RUNNING"
    run_name: str = ""


def _shown(experiments: Experiments, run: api.RunInfo) -> JsonObject:
    experiment_id, name = experiments.id_of(run.experiment or ""), run.tags.get(_NAME_TAG, run.name)
    info = {
        "run_id": run.run_id,
        "run_uuid": run.run_id,
        "run_name": name,
        "experiment_id": experiment_id,
        "user_id": run.created_by,
        "status": _STATUSES[run.status],
        "start_time": to_ms(run.start_time),
        "end_time": run.end_time and to_ms(run.end_time),
        "artifact_uri": f"mlflow-artifacts:/{experiment_id}/{run.run_id}/artifacts",
        "lifecycle_stage": "active",
    }
    data: dict[str, list[JsonObject]] = {"tags": [], "params": []}
    for key, text in (run.tags | {_NAME_TAG: name}).items():
        group = "params" if key.startswith(_PARAMETER) else "tags"
        data[group].append({"key": key.removeprefix(_PARAMETER), "value": text})
    data["metrics"] = [
        {
            "key": key,
            "value": "NaN" if value is None else value,
            "timestamp": to_ms(run.update_time),
            "step": 0,
        }
        for key, value in run.metrics.items()
    ]
    inputs = []
    if use := run.dataset:
        source = {"source_type": _DATASET_SOURCE, "source": dumps({"dataset_id": use.dataset_id})}
        inputs.append({"dataset": {"name": use.name, "digest": use.digest, **source}})
    return {"info": info, "data": data, "inputs": {"dataset_inputs": inputs}}


def _report(writes: RunWrites, caller: Caller, run_id: str, report: api.RunReport) -> JsonObject:
    writes.update(claiming(caller), run_id, api.RunUpdate(report=report))
    return {}


def _version_with_digest(dataset: OpenDataset, digest: str) -> int | None:
    """The newest version with this digest. Versions with equal contents share one."""
    if dataset.head.digest == digest:
        return dataset.head.version
    for last in range(dataset.head.version, 0, -_VERSIONS_AT_ONCE):
        for row in reversed(dataset.commits.version_range(max(last - _VERSIONS_AT_ONCE + 1, 1), last)):
            if row.digest == digest:
                return row.version
    return None


def _use_of(datasets: Datasets, given: _Dataset) -> api.DatasetUse | None:
    """The client's handle keeps an old digest while it reads the newest rows. So only NAME@VERSION is verified."""
    dataset_id, at, pinned = decode_json(given.source.encode(), _DatasetSource).dataset_id.partition("@")
    try:
        dataset = datasets.open(dataset_id)
    except NotFoundError:
        return None
    version = dataset.resolve(pinned) if at else _version_with_digest(dataset, given.digest)
    return api.DatasetUse(dataset_id, version, digest=given.digest, verified=bool(at))


def _count_scorers(counts: dict[str, LineCounts], lines: list[LineResult]) -> None:
    for line in lines:
        for name in line.scores.keys() | line.notes.keys():
            counts[name].add("completed" if name in line.scores else line.notes[name].status)


@routes.post("/create", access=Access.DATA)
def create_run(writes: RunWrites, experiments: Experiments, caller: Caller, data: RunCreation) -> JsonObject:
    tags, run_id = {tag.key: tag.value for tag in data.tags}, uuid.uuid4().hex
    new = api.NewRun(
        run_id=run_id,
        name=data.run_name or tags.get(_NAME_TAG) or f"mlflow-{run_id[:8]}",
        experiment=experiments.with_id(data.experiment_id).name,
        tags=tags,
        # The client says nothing to the run while it evaluates, however long that takes.
        lease_seconds=None,
    )
    return {"run": _shown(experiments, writes.start(claiming(caller, data.user_id), new))}


@routes.get("/get", access=Access.DATA)
def get_run(runs: Runs, experiments: Experiments, run_id: str) -> JsonObject:
    return {"run": _shown(experiments, runs.state(run_id).info)}


@routes.post("/log-inputs", access=Access.DATA)
def log_inputs(
    writes: RunWrites, runs: Runs, datasets: Datasets, caller: Caller, data: LoggedInputs
) -> JsonObject:
    runs.state(data.run_id, "write")
    for given in data.datasets:
        if given.dataset.source_type == _DATASET_SOURCE and (use := _use_of(datasets, given.dataset)):
            _report(writes, caller, data.run_id, api.RunReport(dataset=use))
    return {}


@routes.post("/set-tag", access=Access.DATA)
def set_tag(writes: RunWrites, caller: Caller, data: RunPair) -> JsonObject:
    return _report(writes, caller, data.run_id, api.RunReport(tags={data.key: data.value}))


@routes.post("/delete-tag", access=Access.DATA)
def delete_tag(writes: RunWrites, caller: Caller, data: RunPair) -> JsonObject:
    return _report(writes, caller, data.run_id, api.RunReport(tags={data.key: None}))


@routes.post("/log-parameter", access=Access.DATA)
def log_parameter(writes: RunWrites, caller: Caller, data: RunPair) -> JsonObject:
    return _report(writes, caller, data.run_id, api.RunReport(tags={_PARAMETER + data.key: data.value}))


@routes.post("/log-metric", access=Access.DATA)
def log_metric(writes: RunWrites, caller: Caller, data: LoggedMetric) -> JsonObject:
    return _report(writes, caller, data.run_id, api.RunReport(metrics={data.key: data.finite()}))


@routes.post("/log-batch", access=Access.DATA)
def log_batch(writes: RunWrites, caller: Caller, data: LoggedBatch) -> JsonObject:
    tags: dict[str, str | None] = {tag.key: tag.value for tag in data.tags}
    tags |= {_PARAMETER + each.key: each.value for each in data.params}
    metrics: api.Metrics = {each.key: each.finite() for each in data.metrics}
    return _report(writes, caller, data.run_id, api.RunReport(tags=tags, metrics=metrics))


@routes.post("/update", access=Access.DATA)
def update_run(
    writes: RunWrites,
    runs: Runs,
    experiments: Experiments,
    evaluation: EvaluationLines,
    caller: Caller,
    data: RunChange,
) -> JsonObject:
    caller, state = claiming(caller), runs.state(data.run_id, "write")
    run = state.info
    report, end = api.RunReport(tags={_NAME_TAG: data.run_name} if data.run_name else {}), None
    if data.status in _ENDINGS and not state.has_ended:
        end = api.RunEnd(_ENDINGS[data.status])
        counts: dict[str, LineCounts] = defaultdict(LineCounts)
        # A run of our own already has its lines.
        for lines in evaluation.of(run) if run.origin == "mlflow" else ():
            _count_scorers(counts, lines)
            writes.update(caller, run.run_id, api.RunUpdate(lines=lines))
        report.scorer_counts = dict(counts)
    run = writes.update(caller, run.run_id, api.RunUpdate(report=report, end=end))
    return {"run_info": _shown(experiments, run)["info"]}
