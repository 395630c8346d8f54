"""Experiments, which MLflow names by id and evalog by name."""

from collections.abc import Iterable

import msgspec

from evalog.schemas.api.datasets import Experiment
from evalog.schemas.names import to_ms
from evalog.schemas.values import JsonObject
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.experiments.service import Experiments
from evalog.server.mlflow.listing import Listing, ordered, parse_filter
from evalog.server.mlflow.protocol import Search, mlflow_routes

_LISTING = Listing(texts=("name", "experiment_id"), times=("creation_time", "last_update_time"))


routes = mlflow_routes("/api/2.0/mlflow/experiments")


class ExperimentCreation(msgspec.Struct):
    name: str


class ExperimentSearch(Search):
    filter: str = ""
    view_type: str = ""


def names_of(experiments: Experiments, experiment_ids: Iterable[str]) -> list[str]:
    return [experiments.with_id(each).name for each in experiment_ids]


def existing_names(experiments: Experiments, experiment_ids: list[str]) -> list[str]:
    """Like `names_of`, but unknown ids are left out, as searches and unlinking expect."""
    return [each.name for each in experiments.all() if each.experiment_id in experiment_ids]


def _shown(experiment: Experiment) -> JsonObject:
    return {
        "experiment_id": experiment.experiment_id,
        "name": experiment.name,
        "artifact_location": f"mlflow-artifacts:/{experiment.experiment_id}",
        "lifecycle_stage": "active",
        "creation_time": to_ms(experiment.create_time),
        "last_update_time": to_ms(experiment.create_time),
    }


@routes.post("/create", access=Access.INGEST)
def create_experiment(experiments: Experiments, caller: Caller, data: ExperimentCreation) -> JsonObject:
    return {"experiment_id": experiments.create(data.name, caller.actor).experiment_id}


@routes.get("/get", access=Access.INGEST)
def get_experiment(experiments: Experiments, experiment_id: str) -> JsonObject:
    return {"experiment": _shown(experiments.with_id(experiment_id))}


@routes.get("/get-by-name", access=Access.INGEST)
def get_experiment_by_name(experiments: Experiments, experiment_name: str) -> JsonObject:
    return {"experiment": _shown(experiments.named(experiment_name))}


@routes.post("/search", access=Access.DATA)
def search_experiments(experiments: Experiments, data: ExperimentSearch) -> JsonObject:
    matches = parse_filter(data.filter, _LISTING)
    known = [] if data.view_type == "DELETED_ONLY" else experiments.all()
    found = ordered(list(filter(matches, map(_shown, known))), data.order(), _LISTING)[data.offset :]
    return {"experiments": found[: data.max_results], **data.next_page(len(found))}
