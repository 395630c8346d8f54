"""The runs that `mlflow.genai.evaluate` makes, as runs of ours."""

import math
import uuid
from collections import defaultdict
from typing import Literal

import msgspec
from litestar import Router

from evalog.schemas.api import runs as api
from evalog.schemas.errors import NotFoundError
from evalog.schemas.lines import EndStatus, LineCounts, LineResult
from evalog.schemas.names import to_ms
from evalog.schemas.values import JsonObject, dumps
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.datasets.service import OpenDataset
from evalog.server.http.bodies import decode_json
from evalog.server.http.routes import get, post
from evalog.server.mlflow.experiments import id_of
from evalog.server.mlflow.protocol import Pair, claiming
from evalog.server.mlflow.run_lines import lines_of
from evalog.server.wiring import Services

_NAME_TAG = "mlflow.runName"
# Our runs have no parameters, so they are kept as tags.
_PARAMETER = "params."
_DATASET_SOURCE = "mlflow_evaluation_dataset"
_ENDINGS: dict[str, EndStatus] = {"FINISHED": "completed", "FAILED": "failed", "KILLED": "cancelled"}
_STATUSES: dict[str, str] = {"running": "RUNNING", **{str(ours): theirs for theirs, ours in _ENDINGS.items()}}
_VERSIONS_AT_ONCE = 1000


class Creation(msgspec.Struct):
    experiment_id: str = "0"
    user_id: str = ""
    run_name: str = ""
    tags: list[Pair] = []


class OfRun(msgspec.Struct, kw_only=True):
    run_id: str


class RunPair(OfRun):
    key: str
    value: str = ""


class Metric(msgspec.Struct):
    key: str
    value: float | Literal["NaN", "Infinity", "-Infinity"]
    run_id: str = ""

    def finite(self) -> float | None:
        return value if math.isfinite(value := float(self.value)) else None


class Batch(OfRun):
    metrics: list[Metric] = []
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


class Inputs(OfRun):
    datasets: list[_Input] = []


class Update(OfRun):
    status: Literal["RUNNING", "SCHEDULED", "FINISHED", "FAILED", "KILLED"] = "RUNNING"
    run_name: str = ""


def _shown(services: Services, run: api.RunInfo) -> JsonObject:
    experiment_id, name = id_of(services, run.experiment or ""), run.tags.get(_NAME_TAG, run.name)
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


def _report(services: Services, caller: Caller, run_id: str, report: api.RunReport) -> JsonObject:
    services.run_writes.update(claiming(caller), run_id, api.RunUpdate(report=report))
    return {}


def _version_with_digest(dataset: OpenDataset, digest: str) -> int | None:
    """The newest, since equal contents have equal digests."""
    if dataset.head.digest == digest:
        return dataset.head.version
    for last in range(dataset.head.version, 0, -_VERSIONS_AT_ONCE):
        for row in reversed(dataset.commits.version_range(max(last - _VERSIONS_AT_ONCE + 1, 1), last)):
            if row.digest == digest:
                return row.version
    return None


def _use_of(services: Services, given: _Dataset) -> api.DatasetUse | None:
    """A handle keeps its digest while it reads the newest rows, so only a pinned one proves its version."""
    dataset_id, at, pinned = decode_json(given.source.encode(), _DatasetSource).dataset_id.partition("@")
    try:
        dataset = services.datasets.open(dataset_id)
    except NotFoundError:
        return None
    version = dataset.resolve(pinned) if at else _version_with_digest(dataset, given.digest)
    return api.DatasetUse(dataset_id, version, digest=given.digest, verified=bool(at))


def _count_scorers(counts: dict[str, LineCounts], lines: list[LineResult]) -> None:
    for line in lines:
        for name in line.scores.keys() | line.notes.keys():
            counts[name].add("completed" if name in line.scores else line.notes[name].status)


@post("/create", access=Access.DATA)
def create_run(services: Services, caller: Caller, data: Creation) -> JsonObject:
    tags, run_id = {tag.key: tag.value for tag in data.tags}, uuid.uuid4().hex
    new = api.NewRun(
        run_id=run_id,
        name=data.run_name or tags.get(_NAME_TAG) or f"mlflow-{run_id[:8]}",
        experiment=services.experiments.with_id(data.experiment_id).name,
        tags=tags,
        # The client says nothing to the run while it evaluates, however long that takes.
        lease_seconds=None,
    )
    return {"run": _shown(services, services.run_writes.start(claiming(caller, data.user_id), new))}


@get("/get", access=Access.DATA)
def get_run(services: Services, run_id: str) -> JsonObject:
    return {"run": _shown(services, services.runs.state(run_id).info)}


@post("/log-inputs", access=Access.DATA)
def log_inputs(services: Services, caller: Caller, data: Inputs) -> JsonObject:
    services.runs.state(data.run_id, "write")
    for given in data.datasets:
        if given.dataset.source_type == _DATASET_SOURCE and (use := _use_of(services, given.dataset)):
            _report(services, caller, data.run_id, api.RunReport(dataset=use))
    return {}


@post("/set-tag", access=Access.DATA)
def set_tag(services: Services, caller: Caller, data: RunPair) -> JsonObject:
    return _report(services, caller, data.run_id, api.RunReport(tags={data.key: data.value}))


@post("/delete-tag", access=Access.DATA)
def delete_tag(services: Services, caller: Caller, data: RunPair) -> JsonObject:
    return _report(services, caller, data.run_id, api.RunReport(tags={data.key: None}))


@post("/log-parameter", access=Access.DATA)
def log_parameter(services: Services, caller: Caller, data: RunPair) -> JsonObject:
    return _report(services, caller, data.run_id, api.RunReport(tags={_PARAMETER + data.key: data.value}))


@post("/log-metric", access=Access.DATA)
def log_metric(services: Services, caller: Caller, data: Metric) -> JsonObject:
    return _report(services, caller, data.run_id, api.RunReport(metrics={data.key: data.finite()}))


@post("/log-batch", access=Access.DATA)
def log_batch(services: Services, caller: Caller, data: Batch) -> JsonObject:
    tags: dict[str, str | None] = {tag.key: tag.value for tag in data.tags}
    tags |= {_PARAMETER + each.key: each.value for each in data.params}
    metrics: api.Metrics = {each.key: each.finite() for each in data.metrics}
    return _report(services, caller, data.run_id, api.RunReport(tags, metrics))


@post("/update", access=Access.DATA)
def update_run(services: Services, caller: Caller, data: Update) -> JsonObject:
    caller, run = claiming(caller), services.runs.state(data.run_id, "write").info
    report, end = api.RunReport(tags={_NAME_TAG: data.run_name} if data.run_name else {}), None
    if data.status in _ENDINGS:
        end = api.RunEnd(_ENDINGS[data.status])
        counts: dict[str, LineCounts] = defaultdict(LineCounts)
        # A run of our own already has its lines.
        for lines in lines_of(services, run) if run.origin == "mlflow" else ():
            _count_scorers(counts, lines)
            services.run_writes.update(caller, run.run_id, api.RunUpdate(lines=lines))
        report.scorer_counts = dict(counts)
    run = services.run_writes.update(caller, run.run_id, api.RunUpdate(report=report, end=end))
    return {"run_info": _shown(services, run)["info"]}


router = Router(
    "/api/2.0/mlflow/runs",
    route_handlers=[
        *(create_run, get_run, log_inputs, set_tag, delete_tag),
        *(log_parameter, log_metric, log_batch, update_run),
    ],
)
