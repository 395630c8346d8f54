"""Routes for a dataset's splits."""

from litestar import Response

from evalog.schemas.api.datasets import CommitReply
from evalog.schemas.api.splits import BY_CONVERSATION, AssignSplits, SplitCounts
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.datasets.routes import replied
from evalog.server.http.routes import API, Routes
from evalog.server.splits.service import Splits

routes = Routes(f"{API}/datasets/{{dataset_id:str}}/splits", tags=["splits"])


@routes.get(access=Access.DATA)
def count_splits(
    splits: Splits, dataset_id: str, version: str | None = None, group_by: str = BY_CONVERSATION
) -> SplitCounts:
    return splits.counts(dataset_id, version, group_by)


@routes.post(access=Access.DATA)
def assign_splits(
    splits: Splits, caller: Caller, dataset_id: str, data: AssignSplits
) -> Response[CommitReply]:
    return replied(splits.assign(caller, dataset_id, data))
