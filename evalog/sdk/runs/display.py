"""Runs and comparisons as tables in a notebook."""

from collections.abc import Mapping, Sequence

from evalog.schemas.api.comparison_reports import ComparisonReport
from evalog.schemas.api.run_facts import provenance_of
from evalog.schemas.api.run_statistics import ScoreStatistics
from evalog.schemas.api.runs import RunInfo
from evalog.sdk.notebooks import card, paragraph, table
from evalog.sdk.runs import comparison_tables


def _interval(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{low:.4g} to {high:.4g}"


def run_html(run: RunInfo, statistics: Mapping[str, ScoreStatistics], url: str) -> str:
    scores = (
        (name, each.mean, _interval(each.low, each.high), each.count) for name, each in statistics.items()
    )
    means = {f"{name}/mean" for name in statistics}
    metrics = (
        (name, "NaN" if value is None else value) for name, value in run.metrics.items() if name not in means
    )
    return card(
        f"Run {run.name}",
        url,
        [
            paragraph(f"{run.status.capitalize()}: {run.counts.describe(run.planned_lines)}"),
            *([paragraph(f"Error: {run.error}")] if run.error else []),
            *(paragraph(f"Warning: {warning}") for warning in run.warnings),
            table(("score", "mean", "95% interval", "count"), scores),
            table(("metric", "value"), metrics),
            table((), provenance_of(run).items()),
        ],
    )


def _table_of(rows: comparison_tables.Rows) -> str:
    return table(list(rows[0]) if rows else (), (row.values() for row in rows))


def comparisons_html(reports: Sequence[ComparisonReport]) -> str:
    """The reports share one baseline."""
    candidates = ", ".join(each.candidate.label for each in reports)
    return card(
        f"{candidates} compared with {reports[0].baseline.label}",
        reports[0].url,
        [
            *(paragraph(f"Warning: {warning}") for warning in comparison_tables.warnings_of(reports)),
            _table_of(comparison_tables.score_rows(reports)),
            *map(paragraph, comparison_tables.pairing_notes(reports)),
            _table_of(comparison_tables.slice_rows(reports)),
            _table_of(comparison_tables.run_rows(reports)),
        ],
    )
