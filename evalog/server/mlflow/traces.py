"""Traces. Their spans come by OTLP; like those, these writes wait only for the log, and reads catch up first."""

import time
from functools import lru_cache
from typing import Annotated

import msgspec
from litestar import Router

from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.mlflow_search import find_trace_ids
from evalog.projections.traces.parts import TracePart, stored_parts
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.names import check_name
from evalog.schemas.traces import Annotation, parse_trace_id
from evalog.schemas.values import JsonObject
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import delete, get, patch, post
from evalog.server.mlflow.assessments import AssessmentUpdate, NewMlflowAssessment, save_assessment
from evalog.server.mlflow.experiments import existing_names, id_of
from evalog.server.mlflow.protocol import Pair, Search, catch_up
from evalog.server.mlflow.trace_shapes import (
    CLIENT_REQUEST_KEY,
    SPANS_LOCATION,
    AnnotatedTrace,
    shown_info,
    shown_span,
)
from evalog.server.wiring import Services
from evalog.streams.logs.base import TRACES
from evalog.streams.traces.assembly import annotation_of, assemble, load_traces

PATH = "/api/3.0/mlflow/traces"
_OLD_PATH = "/api/2.0/mlflow/traces"
_ASSESSMENT = f"{PATH}/{{trace_id:str}}/assessments/{{assessment_id:str}}"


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


class TraceSearch(Search):
    locations: list[_Location] = []
    filter: str = ""
    max_results: Annotated[int, msgspec.Meta(ge=1, le=500)] = 100


class RunLinks(msgspec.Struct):
    run_id: str
    trace_ids: list[str] = []


class Deletion(msgspec.Struct):
    experiment_id: str
    request_ids: list[str] = []
    max_timestamp_millis: int | None = None
    max_traces: Annotated[int, msgspec.Meta(ge=1)] = 1 << 31


@lru_cache(maxsize=1)
def _parts_of_one(tables: Database, trace_id: str, position: int, second: int) -> dict[str, list[TracePart]]:
    """The client reads a trace with two requests in a row. Only a later position, or expiry, can change it."""
    return stored_parts(tables, [trace_id])


def load(services: Services, trace_ids: list[str]) -> list[AnnotatedTrace]:
    """In the order asked for, without those that do not exist."""
    wanted = [parse_trace_id(each) for each in trace_ids]
    catch_up(services, TRACES, wanted)
    tables = services.installation.readable(TRACES)
    if len(wanted) == 1:
        position = tables.checkpoints.position(TRACES, services.installation.traces.partition_of(wanted[0]))
        parts = _parts_of_one(tables, wanted[0], position, int(time.monotonic()))
    else:
        parts = stored_parts(tables, wanted)
    found = {key: trace for key, each in parts.items() if (trace := assemble(each)) and trace.spans}
    annotations = {key: annotation_of(parts[key]) for key in found}
    visibility, gone = services.traces.visibility(), [key for key in wanted if key not in found]
    found = {trace.trace_id: trace for trace in visibility.seen(tables, found.values())} | load_traces(
        tables, gone, visibility
    )
    return [AnnotatedTrace(found[key], annotations.get(key, Annotation())) for key in wanted if key in found]


def load_one(services: Services, trace_id: str) -> AnnotatedTrace:
    try:
        [found] = load(services, [trace_id])
    except ValueError:
        # `get_trace` tries any id that it is given, and expects this code for a malformed one too.
        raise NotFoundError(f"there is no trace {trace_id}") from None
    return found


def _info(services: Services, annotated: AnnotatedTrace) -> JsonObject:
    return shown_info(annotated, id_of(services, annotated.trace.experiment))


def _whole(services: Services, annotated: AnnotatedTrace) -> JsonObject:
    spans = [shown_span(span, annotated.trace) for span in annotated.trace.spans]
    return {"trace_info": _info(services, annotated), "spans": spans}


def _annotate(services: Services, caller: Caller, trace_ids: list[str], annotation: Annotation) -> JsonObject:
    services.traces.refuse_read_only(trace_ids)
    services.ingest.annotations(dict.fromkeys(map(parse_trace_id, trace_ids), annotation), caller.actor)
    return {}


@post(PATH, access=Access.INGEST)
def start_trace(services: Services, caller: Caller, data: dict[str, dict[str, JsonObject]]) -> JsonObject:
    try:
        given = data["trace"]["trace_info"]
        info = msgspec.convert(given, _Info)
        assessments = msgspec.convert(info.assessments, list[NewMlflowAssessment])
    except (KeyError, msgspec.ValidationError) as error:
        raise InvalidInputError(f"bad trace.trace_info: {error}") from None
    if info.client_request_id:
        info.trace_metadata = info.trace_metadata | {CLIENT_REQUEST_KEY: info.client_request_id}
    _annotate(services, caller, [info.trace_id], Annotation({**info.tags}, info.trace_metadata))
    logged = [save_assessment(services, caller, info.trace_id, each) for each in assessments]
    return {"trace": {"trace_info": given | {"tags": info.tags | SPANS_LOCATION, "assessments": logged}}}


@get(f"{PATH}/{{trace_id:str}}", access=Access.DATA)
def get_trace_info(services: Services, trace_id: str) -> JsonObject:
    return {"trace": {"trace_info": _info(services, load_one(services, trace_id))}}


@get(f"{PATH}/get", access=Access.DATA)
def get_trace(services: Services, trace_id: str) -> JsonObject:
    return {"trace": _whole(services, load_one(services, trace_id))}


@get(f"{PATH}/batchGet", access=Access.DATA)
def get_traces(services: Services, trace_ids: list[str]) -> JsonObject:
    return {"traces": [_whole(services, each) for each in load(services, trace_ids)]}


@post(f"{PATH}/search", access=Access.DATA)
def search_traces(services: Services, data: TraceSearch) -> JsonObject:
    experiments = existing_names(services, [each.mlflow_experiment.experiment_id for each in data.locations])
    catch_up(services, TRACES)
    tables = services.installation.readable(TRACES)
    ids = find_trace_ids(
        tables,
        services.traces.visibility(),
        experiments,
        data.filter,
        data.order(),
        data.offset,
        data.max_results + 1,
    )
    page = [_info(services, each) for each in load(services, ids[: data.max_results])]
    return {"traces": page, **data.next_page(len(ids))}


@patch(f"{_OLD_PATH}/{{trace_id:str}}/tags", access=Access.INGEST)
def set_trace_tag(services: Services, caller: Caller, trace_id: str, data: Pair) -> JsonObject:
    return _annotate(
        services, caller, [trace_id], Annotation({check_name(data.key, "a tag's key"): data.value})
    )


@delete(f"{_OLD_PATH}/{{trace_id:str}}/tags", access=Access.DATA)
def delete_trace_tag(services: Services, caller: Caller, trace_id: str, data: Pair) -> JsonObject:
    return _annotate(services, caller, [trace_id], Annotation({data.key: None}))


@post(f"{_OLD_PATH}/link-to-run", access=Access.DATA)
def link_to_run(services: Services, caller: Caller, data: RunLinks) -> JsonObject:
    if services.rights.sends_to() is not None:
        services.runs.state(data.run_id, "write")
    return _annotate(services, caller, data.trace_ids, Annotation(linked_runs=[data.run_id]))


@post(f"{_OLD_PATH}/delete-traces", access=Access.DATA)
def delete_traces(services: Services, caller: Caller, data: Deletion) -> JsonObject:
    experiment = services.experiments.with_id(data.experiment_id).name
    services.rights.require_experiment("manage", experiment)
    if data.request_ids:
        found = (each.trace for each in load(services, data.request_ids))
        ids = [trace.trace_id for trace in found if trace.experiment == experiment]
    elif data.max_timestamp_millis is not None:
        catch_up(services, TRACES)
        tables, old = services.installation.readable(TRACES), f"timestamp <= {data.max_timestamp_millis}"
        ids = find_trace_ids(
            tables,
            services.traces.visibility(),
            [experiment],
            old,
            [("timestamp", False)],
            0,
            data.max_traces,
        )
    else:
        raise InvalidInputError("give trace ids or max_timestamp_millis")
    services.traces.delete(caller, ids)
    return {"traces_deleted": len(ids)}


@post(f"{PATH}/{{trace_id:str}}/assessments", access=Access.INGEST)
def log_assessment(
    services: Services, caller: Caller, trace_id: str, data: dict[str, NewMlflowAssessment]
) -> JsonObject:
    if "assessment" not in data:
        raise InvalidInputError("assessment is required")
    return {"assessment": save_assessment(services, caller, trace_id, data["assessment"])}


def _assessment(services: Services, trace_id: str, assessment_id: str) -> JsonObject:
    for each in _info(services, load_one(services, trace_id))["assessments"]:
        if each["assessment_id"] == assessment_id:
            return dict(each)
    raise NotFoundError(f"the trace {trace_id} has no assessment {assessment_id}")


@get(_ASSESSMENT, access=Access.DATA)
def get_assessment(services: Services, trace_id: str, assessment_id: str) -> JsonObject:
    return {"assessment": _assessment(services, trace_id, assessment_id)}


@patch(_ASSESSMENT, access=Access.DATA)
def update_assessment(
    services: Services, caller: Caller, trace_id: str, assessment_id: str, data: AssessmentUpdate
) -> JsonObject:
    new = data.applied_to(_assessment(services, trace_id, assessment_id))
    return {"assessment": save_assessment(services, caller, trace_id, new)}


@delete(_ASSESSMENT, access=Access.DATA)
def delete_assessment(services: Services, caller: Caller, trace_id: str, assessment_id: str) -> JsonObject:
    return _annotate(services, caller, [trace_id], Annotation(assessments={assessment_id: None}))


router = Router(
    "/",
    route_handlers=[
        *(start_trace, get_trace_info, get_trace, get_traces, search_traces),
        *(set_trace_tag, delete_trace_tag, link_to_run, delete_traces),
        *(log_assessment, get_assessment, update_assessment, delete_assessment),
    ],
)
