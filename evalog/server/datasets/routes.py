"""Routes for datasets: the catalog's side of them, and writes."""

from urllib.parse import unquote

from litestar import Response, Router

from evalog.schemas.api import datasets as api
from evalog.schemas.events.base import MessageRef
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.datasets.service import DatasetSearch
from evalog.server.http.routes import delete, get, patch, post, put
from evalog.server.wiring import Services


@post("/", access=Access.DATA)
def create_dataset(services: Services, caller: Caller, data: api.NewDataset) -> api.DatasetInfo:
    return services.writes.create(caller, data)


@get(
    "/",
    access=Access.DATA,
    description="Last updated first. Each `tag` is KEY or KEY=VALUE; write = in a key as %3D, and % as %25.",
)
def search_datasets(
    services: Services,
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
    return services.datasets.search(DatasetSearch(name, tags, experiment, namespace, deleted))


@get("/find", access=Access.DATA, description="`name` is a name or an id, and may end in @VERSION or @LABEL.")
def find_dataset(
    services: Services, name: str, version: str | None = None, as_of: str | None = None
) -> api.DatasetInfo:
    return services.datasets.find(name, version, as_of)


@get("/{dataset_id:str}", access=Access.DATA)
def get_dataset(services: Services, dataset_id: str, version: str | None = None) -> api.DatasetInfo:
    return services.datasets.find(dataset_id, version)


@patch("/{dataset_id:str}", access=Access.DATA)
def describe_dataset(
    services: Services, caller: Caller, dataset_id: str, data: api.DatasetUpdate
) -> api.DatasetInfo:
    return services.datasets.describe(caller, dataset_id, data)


@delete("/{dataset_id:str}", access=Access.DATA)
def delete_dataset(services: Services, caller: Caller, dataset_id: str) -> api.DatasetInfo:
    return services.datasets.delete(caller, dataset_id)


@post("/{dataset_id:str}/undelete", access=Access.DATA)
def undelete_dataset(
    services: Services, caller: Caller, dataset_id: str, data: api.Undelete
) -> api.DatasetInfo:
    return services.datasets.undelete(caller, dataset_id, data.name)


def _replied(reply: api.CommitReply) -> Response[api.CommitReply]:
    return Response(reply, status_code=200 if reply.version else 202)


@post("/{dataset_id:str}/parts", access=Access.DATA)
def upload_parts(services: Services, dataset_id: str, data: api.PartsUpload) -> list[MessageRef]:
    return services.writes.upload(dataset_id, data)


@post("/{dataset_id:str}/commits", access=Access.DATA)
def commit_edits(
    services: Services, caller: Caller, dataset_id: str, data: api.CommitRequest
) -> Response[api.CommitReply]:
    return _replied(services.writes.edit(caller, dataset_id, data))


@get(
    "/{dataset_id:str}/commits",
    access=Access.DATA,
    description="The outcome of a commit that was accepted with status 202.",
)
def get_commit(services: Services, dataset_id: str, commit_id: str) -> api.CommitReply:
    return services.writes.outcome(dataset_id, commit_id)


@post("/{dataset_id:str}/restore", access=Access.DATA)
def restore_version(
    services: Services, caller: Caller, dataset_id: str, data: api.RestoreRequest
) -> Response[api.CommitReply]:
    return _replied(services.writes.restore(caller, dataset_id, data))


@post("/{dataset_id:str}/labels", access=Access.DATA)
def move_label(
    services: Services, caller: Caller, dataset_id: str, data: api.LabelRequest
) -> Response[api.CommitReply]:
    return _replied(services.writes.move_label(caller, dataset_id, data))


@put("/{dataset_id:str}/json-schemas", access=Access.DATA)
def set_json_schemas(
    services: Services, caller: Caller, dataset_id: str, data: api.SchemaRequest
) -> Response[api.CommitReply]:
    return _replied(services.writes.set_schemas(caller, dataset_id, data))


router = Router(
    "/datasets",
    tags=["datasets"],
    route_handlers=[
        create_dataset,
        search_datasets,
        find_dataset,
        get_dataset,
        describe_dataset,
        delete_dataset,
        undelete_dataset,
        upload_parts,
        commit_edits,
        get_commit,
        restore_version,
        move_label,
        set_json_schemas,
    ],
)
