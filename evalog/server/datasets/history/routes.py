"""Routes that read a dataset's records and history. A `version` is a number or a label."""

from evalog.projections.datasets.reading.history import History
from evalog.projections.datasets.reading.records import RecordQuery
from evalog.schemas.api import datasets as api
from evalog.server.access.guard import Access
from evalog.server.datasets.history import pages
from evalog.server.datasets.history.verification import Verifier
from evalog.server.datasets.service import Datasets
from evalog.server.http.routes import API, Limit, Offset, Routes

routes = Routes(f"{API}/datasets/{{dataset_id:str}}", tags=["records and history"])


@routes.get("/records", access=Access.DATA)
def list_records(
    datasets: Datasets,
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
    return pages.record_page(datasets.open(dataset_id), version, query, page, offset, limit)


@routes.get("/records/count", access=Access.DATA)
def count_records(
    datasets: Datasets,
    dataset_id: str,
    version: str | None = None,
    filter: str | None = None,
    search: str | None = None,
) -> api.Count:
    return api.Count(datasets.open(dataset_id).at(version).count(RecordQuery(filter, search)))


@routes.get("/schema", access=Access.DATA)
def infer_schema(datasets: Datasets, dataset_id: str, version: str | None = None) -> api.InferredSchema:
    return datasets.open(dataset_id).at(version).inferred_schema()


@routes.get("/versions", access=Access.DATA, description="Oldest first, from version `first`.")
def list_versions(
    datasets: Datasets, dataset_id: str, first: Offset = 1, limit: Limit = 1000
) -> list[api.Version]:
    rows = datasets.open(dataset_id).commits.version_range(first, max(first, 1) + limit - 1)
    return [row.to_version() for row in rows]


@routes.get(
    "/log", access=Access.DATA, description="Newest first; with `version`, from the commit that made it."
)
def read_log(
    datasets: Datasets,
    dataset_id: str,
    version: str | None = None,
    page: str | None = None,
    limit: Limit = 100,
) -> api.LogPage:
    return pages.log_page(datasets.open(dataset_id), version, page, limit)


@routes.get("/diff", access=Access.DATA, description="A page may be empty and still have a next one.")
def diff_versions(
    datasets: Datasets,
    dataset_id: str,
    old: str,
    new: str | None = None,
    page: str | None = None,
    limit: Limit = 100,
) -> api.ChangePage:
    return pages.diff_page(datasets.open(dataset_id), old, new, page, limit)


@routes.get("/record-history", access=Access.DATA)
def record_history(
    datasets: Datasets, dataset_id: str, record_id: str, version: str | None = None
) -> list[api.RecordEvent]:
    dataset = datasets.open(dataset_id)
    return History(dataset.tables, dataset.head).of_record(record_id, dataset.resolve(version))


@routes.get("/blame", access=Access.DATA)
def blame_record(
    datasets: Datasets, dataset_id: str, record_id: str, version: str | None = None
) -> list[api.FieldBlame]:
    dataset = datasets.open(dataset_id)
    return History(dataset.tables, dataset.head).blame(record_id, dataset.resolve(version))


@routes.post("/verify", access=Access.DATA)
def verify_dataset(verifier: Verifier, dataset_id: str, data: api.VerifyRequest) -> api.Verification:
    return verifier.verify(dataset_id, data.expect)
