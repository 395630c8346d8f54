"""Routes for comparing runs."""

from typing import Annotated

from litestar.params import Parameter

from evalog.schemas.api.comparison_reports import ComparisonReport
from evalog.schemas.api.run_changes import MAX_CHANGES_PER_PAGE, ChangedRecordPage
from evalog.server.access.guard import Access
from evalog.server.comparisons.changed_records import ChangedRecords, ChangeQuery
from evalog.server.comparisons.reports import ComparisonReports, Options
from evalog.server.http.routes import API, Limit, Routes

routes = Routes(API, tags=["runs"])


@routes.get(
    "/runs/comparisons",
    access=Access.DATA,
    description="""Compares each `candidate` with the baseline. A `baseline` that is a name is looked for in the
    first candidate's experiment. `limit` bounds each score's lists of lines. Each `lower` or `higher` names a score
    in which that is better. `by` is `tags.KEY`, and adds `slices`. With `evaluator`, the scores are those of its
    evaluations of the runs.""",
)
def compare_many_runs(
    reports: ComparisonReports,
    baseline: str,
    candidate: list[str],
    limit: Limit = 100,
    lower: list[str] | None = None,
    higher: list[str] | None = None,
    by: str | None = None,
    evaluator: str | None = None,
) -> list[ComparisonReport]:
    options = Options(lower=lower or [], higher=higher or [], by=by, evaluator=evaluator)
    return reports.compare(baseline, candidate, limit, options)


@routes.get("/runs/compare", access=Access.DATA, description="As `/runs/comparisons`, for one candidate.")
def compare_runs(
    reports: ComparisonReports,
    baseline: str,
    candidate: str,
    limit: Limit = 100,
    lower: list[str] | None = None,
    higher: list[str] | None = None,
    by: str | None = None,
    evaluator: str | None = None,
) -> ComparisonReport:
    options = Options(lower=lower or [], higher=higher or [], by=by, evaluator=evaluator)
    return reports.compare(baseline, [candidate], limit, options)[0]


@routes.get(
    "/runs/changes",
    access=Access.DATA,
    description="""The records that differ between two runs, with those that lost a score first. With `score`, only
    those in which it differs. With `by`, only those whose tag has this `value`, or that lack it if none is given.
    A page of large lines is shorter than `limit`.""",
)
def list_changed_records(
    records: ChangedRecords,
    baseline: str,
    candidate: str,
    lower: list[str] | None = None,
    higher: list[str] | None = None,
    score: str | None = None,
    by: str | None = None,
    value: str = "",
    page: str | None = None,
    limit: Annotated[int, Parameter(ge=1, le=MAX_CHANGES_PER_PAGE)] = 25,
) -> ChangedRecordPage:
    query = ChangeQuery(lower=lower or (), higher=higher or (), score=score, by=by, value=value)
    return records.page(baseline, candidate, query, page, limit)


@routes.get(
    "/runs/{run_id:str}/tag-keys", access=Access.DATA, description="The tags that the run's lines have."
)
def list_tag_keys(records: ChangedRecords, run_id: str) -> list[str]:
    return records.tag_keys(run_id)
