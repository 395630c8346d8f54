"""Deleting traces, and setting how long the server keeps them."""

from collections.abc import Iterable

from evalog.schemas.api.traces import Retention
from evalog.schemas.sequences import batches, listed
from evalog.schemas.traces import parse_trace_id
from evalog.sdk.client import current_client
from evalog.sdk.traces.reading import TRACES_PER_REQUEST


def delete_traces(trace_ids: str | Iterable[str]) -> None:
    """Hides traces permanently. Records that were made from them are kept, with their redacted copies."""
    wanted = [parse_trace_id(each) for each in listed(trace_ids)]
    for some in batches(wanted, TRACES_PER_REQUEST):
        current_client().post("/traces/delete", type(None), {"trace_ids": some})


def get_trace_retention() -> int:
    """Returns the number of days for which the server keeps traces."""
    return current_client().get("/retention", Retention).days


def set_trace_retention(days: int) -> None:
    """Sets the number of days for which the server keeps traces."""
    current_client().call("PUT", "/retention", Retention, {"days": days})
