"""Routes that read a dataset's records and history. A `version` is a number or a label."""

from litestar import Router

from evalog.projections.datasets.history import History
from evalog.projections.datasets.records import RecordQuery
from evalog.schemas.api import datasets as api
from evalog.server.access.guard import Access
from evalog.server.datasets import history
from evalog.server.datasets.verification import verify
from evalog.server.http.routes import Limit, Offset, get, post
from evalog.server.wiring import Services
from evalog.streams.logs.base import DATASET_EDITS


@get("/records", access=Access.DATA)
def list_records(
    services: Services,
    dataset_id: str,
    version: str | None = None,
    filter: str | None = None,
    search: str | None = None,
    sort: str | None = None,
    page: str | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> api.RecordPage:
    query = RecordQuery(filter or None, search or None, sort or None)
    return history.record_page(services.datasets.open(dataset_id), version, query, page, offset, limit)


@get("/records/count", access=Access.DATA)
def count_records(
    services: Services,
    dataset_id: str,
    version: str | None = None,
    filter: str | None = None,
    search: str | None = None,
) -> api.Count:
    return api.Count(
        history.snapshot(services.datasets.open(dataset_id), version).count(RecordQuery(filter, search))
    )


@get("/schema", access=Access.DATA)
def infer_schema(services: Services, dataset_id: str, version: str | None = None) -> api.InferredSchema:
    return history.snapshot(services.datasets.open(dataset_id), version).inferred_schema()


@get("/versions", access=Access.DATA, description="Oldest first, from version `first`.")
def list_versions(
    services: Services, dataset_id: str, first: Offset = 1, limit: Limit = 1000
) -> list[api.Version]:
    rows = services.datasets.open(dataset_id).commits.version_range(first, max(first, 1) + limit - 1)
    return [row.to_version() for row in rows]


@get("/log", access=Access.DATA, description="Newest first; with `version`, from the commit that made it.")
def read_log(
    services: Services,
    dataset_id: str,
    version: str | None = None,
    page: str | None = None,
    limit: Limit = 100,
) -> api.LogPage:
    return history.log_page(services.datasets.open(dataset_id), version, page, limit)


@get("/diff", access=Access.DATA, description="A page may be empty and still have a next one.")
def diff_versions(
    services: Services,
    dataset_id: str,
    old: str,
    new: str | None = None,
    page: str | None = None,
    limit: Limit = 100,
) -> api.ChangePage:
    return history.diff_page(services.datasets.open(dataset_id), old, new, page, limit)


@get("/record-history", access=Access.DATA)
def record_history(
    services: Services, dataset_id: str, record_id: str, version: str | None = None
) -> list[api.RecordEvent]:
    dataset = services.datasets.open(dataset_id)
    return History(dataset.tables, dataset.head).of_record(record_id, dataset.resolve(version))


@get("/blame", access=Access.DATA)
def blame_record(
    services: Services, dataset_id: str, record_id: str, version: str | None = None
) -> list[api.FieldBlame]:
    dataset = services.datasets.open(dataset_id)
    return History(dataset.tables, dataset.head).blame(record_id, dataset.resolve(version))


@post("/verify", access=Access.DATA)
def verify_dataset(services: Services, dataset_id: str, data: api.VerifyRequest) -> api.Verification:
    installation, entry = services.installation, services.datasets.entry(dataset_id)
    installation.readable(DATASET_EDITS, entry.dataset_id)
    return verify(installation.log, installation.table_sets, entry.dataset_id, data.expect)


router = Router(
    "/datasets/{dataset_id:str}",
    tags=["records and history"],
    route_handlers=[
        list_records,
        count_records,
        infer_schema,
        list_versions,
        read_log,
        diff_versions,
        record_history,
        blame_record,
        verify_dataset,
    ],
)
