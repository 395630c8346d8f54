"""Comparing runs with a baseline."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Any, TypedDict, Unpack, overload

from evalog.schemas.api.comparison_reports import ComparisonReport
from evalog.schemas.api.run_changes import (
    MAX_CHANGES_PER_PAGE,
    ChangedRecord,
    ChangedRecordPage,
    RecordChangeKind,
)
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.sequences import listed
from evalog.sdk.client import current_client, page_size
from evalog.sdk.runs.display import comparisons_html
from evalog.sdk.runs.results import Run, reference_to


class ChangedRecords(list[ChangedRecord]):
    """`counts` says how many records changed in each way, whether or not they are in the list."""

    counts: dict[RecordChangeKind, int]


class Comparison(ComparisonReport):
    """How a candidate differs from the baseline: in its `scores`, in what it spent, and record by record."""

    def __repr__(self) -> str:
        verdicts = {name: each.describe() for name, each in self.scores.items()}
        return f"<Comparison of {self.candidate.label} with {self.baseline.label}: {self.pairs} pairs, {verdicts}>"

    def _repr_html_(self) -> str:
        return comparisons_html([self])

    def changed_records(
        self, score: str | None = None, *, slice: str | None = None, limit: int | None = 100
    ) -> ChangedRecords:
        """Returns the records that changed, each with both answers. Those that lost a score come first.

        `score` keeps those in which it changed, and `slice` those with that value of the tag `by`.
        A `limit` of None returns them all.
        """
        if slice is not None and self.by is None:
            raise InvalidInputError("a slice needs a comparison that was made with by='tags.KEY'")
        client = current_client()
        query: dict[str, Any] = {"baseline": self.baseline_id, "candidate": self.candidate_id, "score": score}
        query |= {"lower": self.lower, "higher": self.higher}
        if slice is not None:
            query |= {"by": self.by, "value": slice}
        pages = client.pages(
            "/runs/changes", ChangedRecordPage, limit=page_size(limit, MAX_CHANGES_PER_PAGE), **query
        )
        first = next(pages)
        found = ChangedRecords(
            islice(chain(first.records, chain.from_iterable(each.records for each in pages)), limit)
        )
        found.counts = first.counts
        for answer in (each for record in found for each in (record.baseline, record.candidate)):
            answer.line_url = client.url + answer.line_url
            answer.trace_url = answer.trace_url and client.url + answer.trace_url
        return found


class Comparisons(list[Comparison]):
    """A comparison with one baseline for each candidate, in the order given."""

    def _repr_html_(self) -> str | None:
        return comparisons_html(self) if self else None


class _Options(TypedDict, total=False):
    limit: int
    lower: str | Iterable[str]
    higher: str | Iterable[str]
    by: str | None
    evaluator: str | None


@overload
def compare(run_a: Run | str, run_b: Run | str, **options: Unpack[_Options]) -> Comparison: ...


@overload
def compare(
    run_a: Run | str, run_b: Run | str, run_c: Run | str, /, *more: Run | str, **options: Unpack[_Options]
) -> Comparisons: ...


def compare(
    run_a: Run | str,
    run_b: Run | str,
    *more: Run | str,
    limit: int = 1000,
    lower: str | Iterable[str] = (),
    higher: str | Iterable[str] = (),
    by: str | None = None,
    evaluator: str | None = None,
) -> Comparison | Comparisons:
    """Compares `run_b` with the baseline `run_a`, record by record. Given more runs, it returns a list.

    A baseline's name is looked for in the experiment of `run_b`. `limit` bounds each score's lists of lines.
    `lower` and `higher` name scores in which that is better. `by="tags.KEY"` adds `slices`. With `evaluator`,
    the scores are those that one version of it gave to each of the runs.
    """
    client = current_client()
    asked = {"lower": listed(lower), "higher": listed(higher), "by": by}
    runs = {"baseline": reference_to(run_a), "candidate": [reference_to(each) for each in (run_b, *more)]}
    found = client.get(
        "/runs/comparisons", list[Comparison], limit=limit, evaluator=evaluator, **runs, **asked
    )
    for linked in (each for report in found for each in (report, report.baseline, report.candidate)):
        linked.url = client.url + linked.url
    return Comparisons(found) if more else found[0]
