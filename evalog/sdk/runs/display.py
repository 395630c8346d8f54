"""Runs and comparisons as tables in a notebook."""

from collections.abc import Mapping

from evalog.schemas.api.run_facts import provenance_of
from evalog.schemas.api.run_statistics import ScoreStatistics
from evalog.schemas.api.runs import RunInfo
from evalog.sdk.notebooks import card, paragraph, table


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
