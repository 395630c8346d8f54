"""Reading the runs that a new one evaluates or resumes."""

from collections.abc import Iterator

from evalog.schemas.errors import ConflictError
from evalog.schemas.lines import LineResult
from evalog.sdk.runs.results import Run, get_run, reference_to


def ended_run(reference: Run | str | None) -> Run | None:
    found = None if reference is None else get_run(reference_to(reference))
    if found and found.status == "running":
        raise ConflictError(f"the run {found.name!r} is still running; wait for it, or cancel it")
    return found


def finished_lines(earlier: Run | None) -> Iterator[LineResult]:
    """Yields the lines of all earlier attempts, since one may have stopped before it copied those before it."""
    if earlier:
        yield from finished_lines(ended_run(earlier.info.resumed_from))
        yield from earlier.iter_lines()
