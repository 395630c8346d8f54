"""Creating, finding and describing datasets. To the client, NAME@7 is a dataset whose id ends in @7."""

from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from evalog.formats.mlflow_records import USER_TAG
from evalog.projections.filters.syntax import FilterTest, parse
from evalog.schemas.api.datasets import DatasetUpdate, NewDataset
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.names import to_ms
from evalog.schemas.values import JsonObject, dumps
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.service import Datasets, DatasetSearch
from evalog.server.experiments.service import Experiments
from evalog.server.http.bodies import decode_json
from evalog.server.mlflow.datasets.schema import schema_texts
from evalog.server.mlflow.experiments import existing_names, names_of
from evalog.server.mlflow.listing import Listing, ordered, parse_filter
from evalog.server.mlflow.protocol import Pair, Search, claiming, mlflow_routes

PATH = "/api/3.0/mlflow/datasets"
_LISTING = Listing(
    texts=("name", "created_by", "last_updated_by"), times=("created_time", "last_update_time")
)


routes = mlflow_routes(PATH)


class Tags(msgspec.Struct, kw_only=True):
    tags: str = ""

    def texts(self) -> dict[str, str]:
        """As in MLflow, values become text and a null is ignored."""
        tags = decode_json(self.tags.encode() or b"{}", dict[str, Any])
        return {key: str(value) for key, value in tags.items() if value is not None}


class DatasetCreation(Tags):
    name: str
    experiment_ids: list[str] = []


class Links(msgspec.Struct):
    experiment_ids: list[str] = []


class MlflowDatasetSearch(Search):
    experiment_ids: list[str] = []
    filter_string: str = ""


class Handle(NamedTuple):
    """A dataset as the client holds it: following the newest version, or pinned to one."""

    dataset: OpenDataset
    pinned: int | None = None

    def facts(self) -> JsonObject:
        info = self.dataset.info(self.pinned)
        suffix = "" if self.pinned is None else f"@{self.pinned}"
        return {
            "dataset_id": info.dataset_id + suffix,
            "name": info.name + suffix,
            "tags": info.tags,
            "digest": info.digest,
            "profile": dumps({"num_records": info.records}) if info.version else None,
            "created_time": to_ms(info.create_time),
            "last_update_time": to_ms(info.last_update_time),
            "created_by": info.created_by,
            "last_updated_by": info.last_updated_by,
        }

    def experiment_ids(self, experiments: Experiments) -> list[str]:
        return [experiments.id_of(name) for name in self.dataset.entry.experiments]

    def shown(self, experiments: Experiments) -> JsonObject:
        return _all_shown(experiments, [self])[0]


def _all_shown(experiments: Experiments, handles: list[Handle]) -> list[JsonObject]:
    schemas = schema_texts([(each.dataset, each.dataset.resolve(each.pinned)) for each in handles])
    return [
        each.facts()
        | {
            "tags": dumps(each.dataset.entry.tags),
            "schema": schema,
            "experiment_ids": each.experiment_ids(experiments),
        }
        for each, schema in zip(handles, schemas, strict=True)
    ]


def open_handle(datasets: Datasets, reference: str) -> Handle:
    """To this client a deleted dataset is gone, though a version of it stays readable by id."""
    name, at, version = reference.partition("@")
    if not at:
        return Handle(datasets.open_live(name, "read"))
    dataset = datasets.open(name)
    return Handle(dataset, dataset.resolve(version))


def writable(dataset_id: str) -> str:
    if "@" in dataset_id:
        raise InvalidInputError(f"{dataset_id} is a version, which is read-only; get the dataset without '@'")
    return dataset_id


def _candidates(datasets: Datasets, search: MlflowDatasetSearch) -> tuple[list[Handle], str]:
    """The datasets that may match, and the filter that they must still pass.

    The client's `get_dataset(name=…)` is a search for exactly that name, which needs no look at the others.
    """
    test = parse(search.filter_string) if search.filter_string.strip() else None
    if isinstance(test, FilterTest) and (test.path, test.operator) == (["name"], "="):
        with suppress(NotFoundError):
            return [open_handle(datasets, str(test.value))], ""
        return [], ""
    return [Handle(each) for each in datasets.open_all(DatasetSearch())], search.filter_string


@routes.post("/create", access=Access.DATA)
def create_dataset(
    datasets: Datasets, experiments: Experiments, caller: Caller, data: DatasetCreation
) -> JsonObject:
    tags = data.texts()
    new = NewDataset(data.name, experiments=names_of(experiments, data.experiment_ids), tags=tags)
    info = datasets.create(claiming(caller, tags.get(USER_TAG)), new)
    return {"dataset": open_handle(datasets, info.dataset_id).shown(experiments)}


@routes.post("/search", access=Access.DATA)
def search_datasets(datasets: Datasets, experiments: Experiments, data: MlflowDatasetSearch) -> JsonObject:
    handles, text = _candidates(datasets, data)
    if data.experiment_ids:
        wanted = set(existing_names(experiments, data.experiment_ids))
        handles = [each for each in handles if wanted.intersection(each.dataset.entry.experiments)]
    items = filter(
        parse_filter(text, _LISTING), (each.facts() | {"handle": each} for each in reversed(handles))
    )
    found = ordered(list(items), data.order(), _LISTING)[data.offset :]
    page = _all_shown(experiments, [item["handle"] for item in found[: data.max_results]])
    return {"datasets": page, **data.next_page(len(found))}


@routes.get("/{dataset_id:str}", access=Access.DATA)
def get_dataset(datasets: Datasets, experiments: Experiments, dataset_id: str) -> JsonObject:
    return {"dataset": open_handle(datasets, dataset_id).shown(experiments)}


@routes.delete("/{dataset_id:str}", access=Access.DATA)
def delete_dataset(datasets: Datasets, caller: Caller, dataset_id: str) -> JsonObject:
    with suppress(NotFoundError):
        datasets.delete(caller, writable(dataset_id))
    return {}


@routes.patch("/{dataset_id:str}/tags", access=Access.DATA)
def set_tags(datasets: Datasets, caller: Caller, dataset_id: str, data: Tags) -> JsonObject:
    datasets.describe(caller, writable(dataset_id), DatasetUpdate(tags={**data.texts()}))
    return {}


def _delete_tag(datasets: Datasets, caller: Caller, dataset_id: str, key: str) -> JsonObject:
    with suppress(NotFoundError):
        datasets.describe(caller, writable(dataset_id), DatasetUpdate(tags={key: None}))
    return {}


@routes.delete("/{dataset_id:str}/tags/{key:path}", access=Access.DATA)
def delete_tag(datasets: Datasets, caller: Caller, dataset_id: str, key: str) -> JsonObject:
    return _delete_tag(datasets, caller, dataset_id, key.removeprefix("/"))


@routes.delete("/{dataset_id:str}/tags", access=Access.DATA)
def delete_odd_tag(datasets: Datasets, caller: Caller, dataset_id: str, data: Pair) -> JsonObject:
    """From 3.19 on, a key that does not fit in a path comes in the body."""
    return _delete_tag(datasets, caller, dataset_id, data.key)


@routes.get("/{dataset_id:str}/experiment-ids", access=Access.DATA)
def get_experiment_ids(datasets: Datasets, experiments: Experiments, dataset_id: str) -> JsonObject:
    return {"experiment_ids": open_handle(datasets, dataset_id).experiment_ids(experiments)}


@routes.post("/{dataset_id:str}/add-experiments", access=Access.DATA)
def add_experiments(
    datasets: Datasets, experiments: Experiments, caller: Caller, dataset_id: str, data: Links
) -> JsonObject:
    update = DatasetUpdate(link_experiments=names_of(experiments, data.experiment_ids))
    datasets.describe(caller, writable(dataset_id), update)
    return {"dataset": open_handle(datasets, dataset_id).shown(experiments)}


@routes.post("/{dataset_id:str}/remove-experiments", access=Access.DATA)
def remove_experiments(
    datasets: Datasets, experiments: Experiments, caller: Caller, dataset_id: str, data: Links
) -> JsonObject:
    update = DatasetUpdate(unlink_experiments=existing_names(experiments, data.experiment_ids))
    datasets.describe(caller, writable(dataset_id), update)
    return {"dataset": open_handle(datasets, dataset_id).shown(experiments)}
