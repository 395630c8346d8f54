"""Experiments, which MLflow names by id and evalog by name."""

from collections.abc import Iterable

import msgspec
from litestar import Router

from evalog.schemas.api.datasets import Experiment
from evalog.schemas.errors import AlreadyExistsError
from evalog.schemas.names import to_ms
from evalog.schemas.values import JsonObject
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import get, post
from evalog.server.mlflow.listing import Listing, ordered, parse_filter
from evalog.server.mlflow.protocol import Search
from evalog.server.wiring import Services

_LISTING = Listing(texts=("name", "experiment_id"), times=("creation_time", "last_update_time"))


class NewExperiment(msgspec.Struct):
    name: str


class ExperimentSearch(Search):
    filter: str = ""
    view_type: str = ""


def names_of(services: Services, experiment_ids: Iterable[str]) -> list[str]:
    return [services.experiments.with_id(each).name for each in experiment_ids]


def existing_names(services: Services, experiment_ids: list[str]) -> list[str]:
    """For searches and unlinking, to which an unknown id is no error."""
    return [each.name for each in services.experiments.all() if each.experiment_id in experiment_ids]


def id_of(services: Services, name: str) -> str:
    catalog = services.catalog
    return (catalog.state.experiments.get(name) or catalog.current().experiments[name]).experiment_id


def _shown(experiment: Experiment) -> JsonObject:
    return {
        "experiment_id": experiment.experiment_id,
        "name": experiment.name,
        "artifact_location": f"mlflow-artifacts:/{experiment.experiment_id}",
        "lifecycle_stage": "active",
        "creation_time": to_ms(experiment.create_time),
        "last_update_time": to_ms(experiment.create_time),
    }


@post("/create", access=Access.INGEST)
def create_experiment(services: Services, caller: Caller, data: NewExperiment) -> JsonObject:
    services.rights.require_sending(data.name)
    if data.name in services.catalog.current().experiments:
        raise AlreadyExistsError(f"there is already an experiment {data.name!r}")
    return {"experiment_id": services.experiments.ensure(data.name, caller.actor).experiment_id}


@get("/get", access=Access.INGEST)
def get_experiment(services: Services, experiment_id: str) -> JsonObject:
    return {"experiment": _shown(services.experiments.with_id(experiment_id))}


@get("/get-by-name", access=Access.INGEST)
def get_experiment_by_name(services: Services, experiment_name: str) -> JsonObject:
    return {"experiment": _shown(services.experiments.named(experiment_name))}


@post("/search", access=Access.DATA)
def search_experiments(services: Services, data: ExperimentSearch) -> JsonObject:
    matches = parse_filter(data.filter, _LISTING)
    known = [] if data.view_type == "DELETED_ONLY" else services.experiments.all()
    found = ordered(list(filter(matches, map(_shown, known))), data.order(), _LISTING)[data.offset :]
    return {"experiments": found[: data.max_results], **data.next_page(len(found))}


router = Router(
    "/api/2.0/mlflow/experiments",
    route_handlers=[create_experiment, get_experiment, get_experiment_by_name, search_experiments],
)
