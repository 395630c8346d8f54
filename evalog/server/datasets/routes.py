"""Routes that create, find, describe and change datasets."""

from typing import TypeVar
from urllib.parse import unquote

from litestar import Response

from evalog.schemas.api import datasets as api
from evalog.schemas.api.adding_traces import AddedTraces, AddTraces, TraceAddition
from evalog.schemas.events.base import MessageRef
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.datasets.service import Datasets, DatasetSearch
from evalog.server.datasets.writing.adding_traces import TraceAdder
from evalog.server.datasets.writing.blanks import refuse_blanks
from evalog.server.datasets.writing.service import DatasetWrites
from evalog.server.http.routes import API, Routes

Reply = TypeVar("Reply", bound=api.CommitReply)

routes = Routes(f"{API}/datasets", tags=["datasets"])
namespace_routes = Routes(f"{API}/namespaces", tags=["web app"])


@routes.post(access=Access.DATA)
def create_dataset(writes: DatasetWrites, caller: Caller, data: api.NewDataset) -> api.DatasetInfo:
    return writes.create(caller, data)


@routes.get(
    access=Access.DATA,
    description="Last updated first. Each `tag` is KEY or KEY=VALUE; write = in a key as %3D, and % as %25.",
)
def search_datasets(
    datasets: Datasets,
    name: str | None = None,
    tag: list[str] | None = None,
    experiment: str | None = None,
    namespace: str | None = None,
    deleted: bool = False,
) -> list[api.DatasetInfo]:
    tags = {
        unquote(key): value if equals else None
        for key, equals, value in (each.partition("=") for each in tag or ())
    }
    return datasets.search(
        DatasetSearch(name=name, tags=tags, experiment=experiment, namespace=namespace, deleted=deleted)
    )


@routes.get(
    "/find", access=Access.DATA, description="`name` is a name or an id, and may end in @VERSION or @LABEL."
)
def find_dataset(
    datasets: Datasets, name: str, version: str | None = None, as_of: str | None = None
) -> api.DatasetInfo:
    return datasets.find(name, version, as_of)


@routes.get("/{dataset_id:str}", access=Access.DATA)
def get_dataset(datasets: Datasets, dataset_id: str, version: str | None = None) -> api.DatasetInfo:
    return datasets.find(dataset_id, version)


@routes.patch("/{dataset_id:str}", access=Access.DATA)
def describe_dataset(
    datasets: Datasets, caller: Caller, dataset_id: str, data: api.DatasetUpdate
) -> api.DatasetInfo:
    return datasets.describe(caller, dataset_id, data)


@routes.delete("/{dataset_id:str}", access=Access.DATA)
def delete_dataset(datasets: Datasets, caller: Caller, dataset_id: str) -> api.DatasetInfo:
    return datasets.delete(caller, dataset_id)


@routes.post("/{dataset_id:str}/undelete", access=Access.DATA)
def undelete_dataset(
    datasets: Datasets, caller: Caller, dataset_id: str, data: api.Undelete
) -> api.DatasetInfo:
    return datasets.undelete(caller, dataset_id, data.name)


def replied(reply: Reply) -> Response[Reply]:
    return Response(reply, status_code=200 if reply.version else 202)


@routes.post("/{dataset_id:str}/parts", access=Access.DATA)
def upload_parts(writes: DatasetWrites, dataset_id: str, data: api.PartsUpload) -> list[MessageRef]:
    return writes.upload(dataset_id, data)


@routes.post("/{dataset_id:str}/commits", access=Access.DATA)
def commit_edits(
    writes: DatasetWrites, caller: Caller, dataset_id: str, data: api.CommitRequest
) -> Response[api.CommitReply]:
    if caller.origin == "web":
        refuse_blanks(data.edits, data.first_index)
    return replied(writes.edit(caller, dataset_id, data))


@routes.get(
    "/{dataset_id:str}/commits",
    access=Access.DATA,
    description="The outcome of a commit that was accepted with status 202.",
)
def get_commit(writes: DatasetWrites, dataset_id: str, commit_id: str) -> api.CommitReply:
    return writes.outcome(dataset_id, commit_id)


@routes.post("/{dataset_id:str}/traces", access=Access.DATA)
def add_traces(adder: TraceAdder, caller: Caller, dataset_id: str, data: AddTraces) -> Response[AddedTraces]:
    return replied(adder.add(caller, dataset_id, data))


@routes.post("/{dataset_id:str}/traces/preview", access=Access.DATA)
def preview_traces(adder: TraceAdder, dataset_id: str, data: AddTraces) -> list[TraceAddition]:
    return adder.preview(dataset_id, data)


@routes.post("/{dataset_id:str}/restore", access=Access.DATA)
def restore_version(
    writes: DatasetWrites, caller: Caller, dataset_id: str, data: api.RestoreRequest
) -> Response[api.CommitReply]:
    return replied(writes.restore(caller, dataset_id, data))


@routes.post("/{dataset_id:str}/labels", access=Access.DATA)
def move_label(
    writes: DatasetWrites, caller: Caller, dataset_id: str, data: api.LabelRequest
) -> Response[api.CommitReply]:
    return replied(writes.move_label(caller, dataset_id, data))


@routes.put("/{dataset_id:str}/json-schemas", access=Access.DATA)
def set_json_schemas(
    writes: DatasetWrites, caller: Caller, dataset_id: str, data: api.SchemaRequest
) -> Response[api.CommitReply]:
    return replied(writes.set_schemas(caller, dataset_id, data))


@namespace_routes.get(
    access=Access.DATA, description="The catalog.schema names in use where the caller may create a dataset."
)
def list_namespaces(datasets: Datasets) -> list[str]:
    return datasets.namespaces_to_create_in()
