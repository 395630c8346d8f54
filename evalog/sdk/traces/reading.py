"""Finding and reading traces."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from evalog.schemas.api.datasets import Count
from evalog.schemas.api.traces import TracePage, TraceSummary
from evalog.schemas.sequences import batches
from evalog.schemas.traces import Trace, parse_trace_id
from evalog.sdk.client import Moment, current_client, moment_text, page_size

TRACES_PER_REQUEST = 200


def trace_query(
    *, filter: str | None, experiment: str | None, since: Moment | None, until: Moment | None
) -> dict[str, Any]:
    """Returns the query parameters that select traces."""
    return {
        "filter": filter,
        "experiment": experiment,
        "since": moment_text(since),
        "until": moment_text(until),
    }


def read_traces(trace_ids: Iterable[str]) -> list[Trace]:
    """Fetches whole traces by id. An id that has no trace is left out."""
    client = current_client()
    return [
        trace
        for some in batches(trace_ids, TRACES_PER_REQUEST)
        for trace in client.post("/traces/get", list[Trace], {"trace_ids": some})
    ]


def get_trace(trace_id: str) -> Trace:
    """Returns a trace with its spans and assessments.

    If the trace has expired but a dataset keeps a redacted copy of it, that copy is returned.
    """
    return current_client().get(f"/traces/{parse_trace_id(trace_id)}", Trace)


def list_traces(
    filter: str | None = None,
    experiment: str | None = None,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    limit: int | None = None,
) -> Iterator[TraceSummary]:
    """Streams summaries of the matching traces, newest first. This is much quicker than `search_traces`."""
    size = page_size(limit, 1000)
    pages = current_client().pages(
        "/traces",
        TracePage,
        limit=size,
        **trace_query(filter=filter, experiment=experiment, since=since, until=until),
    )
    return islice(chain.from_iterable(page.traces for page in pages), limit)


def search_traces(
    filter: str | None = None,
    experiment: str | None = None,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    limit: int | None = None,
) -> list[Trace]:
    """Returns the matching traces in full, newest first."""
    found = list_traces(filter, experiment, since=since, until=until, limit=limit)
    return read_traces(summary.trace_id for summary in found)


def count_traces(
    filter: str | None = None,
    experiment: str | None = None,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
) -> int:
    """Counts the matching traces."""
    return (
        current_client()
        .get(
            "/traces/count",
            Count,
            **trace_query(filter=filter, experiment=experiment, since=since, until=until),
        )
        .count
    )
