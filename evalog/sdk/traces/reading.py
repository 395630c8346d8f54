"""Finding and reading traces."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from evalog.schemas.api.traces import TraceCount, TracePage, TraceSummary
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
    sort: str | None = None,
    include_runs: bool = False,
) -> Iterator[TraceSummary]:
    """Streams summaries of the matching traces. This is much quicker than `search_traces`.

    They come newest first, unless `sort` is "latency_ms", "cost", "tokens" or "start_time", with "-" before it for
    descending. The traces of evaluation runs are left out, unless `include_runs` is set or the filter mentions run_id.
    """
    pages = current_client().pages(
        "/traces",
        TracePage,
        limit=page_size(limit, 1000),
        sort=sort,
        include_runs=include_runs,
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
    sort: str | None = None,
    include_runs: bool = False,
) -> list[Trace]:
    """Returns in full the traces that `list_traces` finds, which by default leaves out those of evaluation runs."""
    found = list_traces(
        filter, experiment, since=since, until=until, limit=limit, sort=sort, include_runs=include_runs
    )
    return read_traces(summary.trace_id for summary in found)


def count_with_left_out(*, include_runs: bool, **selection: Any) -> TraceCount:
    """`selection` holds the arguments of `trace_query`."""
    query = trace_query(**selection)
    return current_client().get("/traces/count", TraceCount, include_runs=include_runs, **query)


def count_traces(
    filter: str | None = None,
    experiment: str | None = None,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    include_runs: bool = False,
) -> int:
    """Counts the traces that `list_traces` finds, which by default leaves out those of evaluation runs."""
    return count_with_left_out(
        filter=filter, experiment=experiment, since=since, until=until, include_runs=include_runs
    ).count
