"""Erasure. It needs an admin's token, and cannot be undone."""

import time
import uuid

from evalog.schemas.api.erasure import Erasure, ErasurePreview, ErasureRequest
from evalog.schemas.errors import UnavailableError
from evalog.sdk.owner import owner_client

_POLL_SECONDS = 0.2


def preview_erasure(
    dataset: str | None = None,
    record_id: str | None = None,
    *,
    trace_id: str | None = None,
    user_id: str | None = None,
) -> ErasurePreview:
    """Returns what `erase` would remove with the same arguments. Nothing is changed."""
    request = ErasureRequest(dataset=dataset, record_id=record_id, trace_id=trace_id, user_id=user_id)
    return owner_client().post("/erasures/preview", ErasurePreview, request)


def erase(
    dataset: str | None = None,
    record_id: str | None = None,
    *,
    trace_id: str | None = None,
    user_id: str | None = None,
    reason: str = "",
) -> Erasure:
    """Permanently removes a record, a deleted dataset, or everything that came from a trace or a user.

    It returns once the data is gone.
    """
    client = owner_client()
    request = ErasureRequest(
        dataset=dataset,
        record_id=record_id,
        trace_id=trace_id,
        user_id=user_id,
        reason=reason,
        erasure_id=uuid.uuid4().hex,
    )
    erasure = client.post("/erasures", Erasure, request)
    while erasure.completion_time is None:
        if erasure.problem:
            raise UnavailableError(
                f"the erasure is recorded and will be tried again, but has failed: {erasure.problem}",
                erasure_id=erasure.erasure_id,
            )
        time.sleep(_POLL_SECONDS)
        erasure = client.get(f"/erasures/{erasure.erasure_id}", Erasure)
    return erasure


def list_erasures() -> list[Erasure]:
    """Returns the erasures that have been requested, finished or not."""
    return owner_client().get("/erasures", list[Erasure])
