"""Routes for traces. Their spans come by OTLP. Like those, the writes here wait only for the log."""

from typing import Annotated

import msgspec

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.names import check_name
from evalog.schemas.traces import Annotation
from evalog.schemas.values import JsonObject
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.experiments.service import Experiments
from evalog.server.mlflow.experiments import existing_names
from evalog.server.mlflow.protocol import Pair, Search, mlflow_routes
from evalog.server.mlflow.traces.assessments import Annotator, AssessmentUpdate, NewMlflowAssessment
from evalog.server.mlflow.traces.reader import TraceReader
from evalog.server.mlflow.traces.shapes import (
    CLIENT_REQUEST_KEY,
    SPANS_LOCATION,
)
from evalog.server.runs.service import Runs
from evalog.server.traces.service import Traces

PATH = "/api/3.0/mlflow/traces"
_OLD_PATH = "/api/2.0/mlflow/traces"
_ASSESSMENT = f"{PATH}/{{trace_id:str}}/assessments/{{assessment_id:str}}"


routes = mlflow_routes("")


class _Info(msgspec.Struct):
    trace_id: str
    client_request_id: str = ""
    trace_metadata: dict[str, str] = {}
    tags: dict[str, str] = {}
    assessments: list[JsonObject] = []


class _Experiment(msgspec.Struct):
    experiment_id: str


class _Location(msgspec.Struct):
    mlflow_experiment: _Experiment


class MlflowTraceSearch(Search):
    locations: list[_Location] = []
    filter: str = ""
    max_results: Annotated[int, msgspec.Meta(ge=1, le=500)] = 100


class RunLinks(msgspec.Struct):
    run_id: str
    trace_ids: list[str] = []


class TraceDeletion(msgspec.Struct):
    experiment_id: str
    request_ids: list[str] = []
    max_timestamp_millis: int | None = None
    max_traces: Annotated[int, msgspec.Meta(ge=1)] = 1 << 31


@routes.post(PATH, access=Access.INGEST)
def start_trace(annotator: Annotator, caller: Caller, data: dict[str, dict[str, JsonObject]]) -> JsonObject:
    try:
        given = data["trace"]["trace_info"]
        info = msgspec.convert(given, _Info)
        assessments = msgspec.convert(info.assessments, list[NewMlflowAssessment])
    except (KeyError, msgspec.ValidationError) as error:
        raise InvalidInputError(f"bad trace.trace_info: {error}") from None
    if info.client_request_id:
        info.trace_metadata = info.trace_metadata | {CLIENT_REQUEST_KEY: info.client_request_id}
    annotator.annotate(caller, [info.trace_id], Annotation({**info.tags}, info.trace_metadata))
    logged = [annotator.save_assessment(caller, info.trace_id, each) for each in assessments]
    return {"trace": {"trace_info": given | {"tags": info.tags | SPANS_LOCATION, "assessments": logged}}}


@routes.get(f"{PATH}/{{trace_id:str}}", access=Access.DATA)
def get_trace_info(reader: TraceReader, trace_id: str) -> JsonObject:
    return {"trace": {"trace_info": reader.info(reader.load_one(trace_id))}}


@routes.get(f"{PATH}/get", access=Access.DATA)
def get_trace(reader: TraceReader, trace_id: str) -> JsonObject:
    return {"trace": reader.whole(reader.load_one(trace_id))}


@routes.get(f"{PATH}/batchGet", access=Access.DATA)
def get_traces(reader: TraceReader, trace_ids: list[str]) -> JsonObject:
    return {"traces": [reader.whole(each) for each in reader.load(trace_ids)]}


@routes.post(f"{PATH}/search", access=Access.DATA)
def search_traces(reader: TraceReader, experiments: Experiments, data: MlflowTraceSearch) -> JsonObject:
    names = existing_names(experiments, [each.mlflow_experiment.experiment_id for each in data.locations])
    ids = reader.find_ids(names, data.filter, data.order(), data.offset, data.max_results + 1)
    page = [reader.info(each) for each in reader.load(ids[: data.max_results])]
    return {"traces": page, **data.next_page(len(ids))}


@routes.patch(f"{_OLD_PATH}/{{trace_id:str}}/tags", access=Access.INGEST)
def set_trace_tag(annotator: Annotator, caller: Caller, trace_id: str, data: Pair) -> JsonObject:
    annotator.annotate(caller, [trace_id], Annotation({check_name(data.key, "a tag's key"): data.value}))
    return {}


@routes.delete(f"{_OLD_PATH}/{{trace_id:str}}/tags", access=Access.DATA)
def delete_trace_tag(annotator: Annotator, caller: Caller, trace_id: str, data: Pair) -> JsonObject:
    annotator.annotate(caller, [trace_id], Annotation({data.key: None}))
    return {}


@routes.post(f"{_OLD_PATH}/link-to-run", access=Access.DATA)
def link_to_run(annotator: Annotator, runs: Runs, caller: Caller, data: RunLinks) -> JsonObject:
    if caller.rights.sends_to() is not None:
        runs.state(data.run_id, "write")
    annotator.annotate(caller, data.trace_ids, Annotation(linked_runs=[data.run_id]))
    return {}


@routes.post(f"{_OLD_PATH}/delete-traces", access=Access.DATA)
def delete_traces(
    reader: TraceReader, experiments: Experiments, traces: Traces, caller: Caller, data: TraceDeletion
) -> JsonObject:
    experiment = experiments.with_id(data.experiment_id).name
    caller.rights.require_experiment("manage", experiment)
    if data.request_ids:
        found = (each.trace for each in reader.load(data.request_ids))
        ids = [trace.trace_id for trace in found if trace.experiment == experiment]
    elif data.max_timestamp_millis is not None:
        old = f"timestamp <= {data.max_timestamp_millis}"
        ids = reader.find_ids([experiment], old, [("timestamp", False)], 0, data.max_traces)
    else:
        raise InvalidInputError("give trace ids or max_timestamp_millis")
    traces.delete(caller, ids)
    return {"traces_deleted": len(ids)}


@routes.post(f"{PATH}/{{trace_id:str}}/assessments", access=Access.INGEST)
def log_assessment(
    annotator: Annotator, caller: Caller, trace_id: str, data: dict[str, NewMlflowAssessment]
) -> JsonObject:
    if "assessment" not in data:
        raise InvalidInputError("assessment is required")
    return {"assessment": annotator.save_assessment(caller, trace_id, data["assessment"])}


@routes.get(_ASSESSMENT, access=Access.DATA)
def get_assessment(reader: TraceReader, trace_id: str, assessment_id: str) -> JsonObject:
    return {"assessment": reader.assessment(trace_id, assessment_id)}


@routes.patch(_ASSESSMENT, access=Access.DATA)
def update_assessment(
    reader: TraceReader,
    annotator: Annotator,
    caller: Caller,
    trace_id: str,
    assessment_id: str,
    data: AssessmentUpdate,
) -> JsonObject:
    new = data.applied_to(reader.assessment(trace_id, assessment_id))
    return {"assessment": annotator.save_assessment(caller, trace_id, new)}


@routes.delete(_ASSESSMENT, access=Access.DATA)
def delete_assessment(annotator: Annotator, caller: Caller, trace_id: str, assessment_id: str) -> JsonObject:
    annotator.remove_assessment(caller, trace_id, assessment_id)
    return {}
