"""Comparisons as tables and notes, for a terminal or a notebook."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalog.schemas.api.comparison_reports import ComparedRun, ComparisonReport
from evalog.schemas.api.comparisons import ScoreComparison
from evalog.schemas.api.provenance import ModelUsage

Rows = list[dict[str, Any]]


def _rounded(value: float | None, sign: str = "") -> str | None:
    return None if value is None else f"{value:{sign}.4g}"


def _score_row(name: str, report: ComparisonReport, score: ScoreComparison) -> dict[str, Any]:
    has_verdict = score.verdict not in (None, "scorer changed")
    return {
        "score": name,
        "run": report.candidate.label,
        "lost": score.lost,
        "pairs": score.pairs,
        "baseline": _rounded(score.baseline_mean),
        "candidate": _rounded(score.candidate_mean),
        "difference": _rounded(score.difference, "+"),
        "95% interval": None
        if score.low is None
        else f"{_rounded(score.low, '+')} to {_rounded(score.high, '+')}",
        "better": score.better if has_verdict else None,
        "worse": score.worse if has_verdict else None,
        "verdict": score.describe(),
    }


def _rows_of(reports: Sequence[ComparisonReport], scores: Sequence[Mapping[str, ScoreComparison]]) -> Rows:
    """`scores` has those of each report. Scores that some line lost come first."""
    names = dict.fromkeys(name for each in scores for name in each)
    return [
        _score_row(name, report, each[name])
        for name in sorted(
            names, key=lambda name: not any(name in each and each[name].lost for each in scores)
        )
        for report, each in zip(reports, scores, strict=True)
        if name in each
    ]


def score_rows(reports: Sequence[ComparisonReport]) -> Rows:
    return _rows_of(reports, [report.scores for report in reports])


def slice_rows(reports: Sequence[ComparisonReport]) -> Rows:
    return [
        {"slice": value or "(no such tag)"} | row
        for value in sorted({value for report in reports for value in report.slices})
        for row in _rows_of(reports, [report.slices.get(value, {}) for report in reports])
    ]


def _cost(usage: ModelUsage | None) -> str | None:
    if usage is None:
        return None
    parts = [] if usage.cost is None else [f"${usage.cost:.4g}"]
    if usage.unpriced_calls:
        parts.append(f"calls with no price: {usage.unpriced_calls}")
    return "; ".join(parts)


def _run_row(run: ComparedRun, role: str) -> dict[str, Any]:
    return {
        "role": role,
        "run": run.label,
        "scored by": run.evaluation,
        "lines": run.counts.total,
        "failed": run.counts.failed,
        "cost": _cost(run.usage),
        "tokens": run.usage and run.usage.input_tokens + run.usage.output_tokens,
        "median ms": run.latency and round(run.latency.median_ms, 1),
        "p95 ms": run.latency and round(run.latency.p95_ms, 1),
        "scorers' cost": _cost(run.scorer_usage),
        "models": run.usage and ", ".join(run.usage.models),
        "data": run.data,
        "commit": run.git_commit,
    }


def run_rows(reports: Sequence[ComparisonReport]) -> Rows:
    """A column that no run fills is left out."""
    rows = [
        _run_row(reports[0].baseline, "baseline"),
        *(_run_row(each.candidate, "candidate") for each in reports),
    ]
    filled = {name for row in rows for name, value in row.items() if value not in (None, "")}
    return [{name: value for name, value in row.items() if name in filled} for row in rows]


def warnings_of(reports: Sequence[ComparisonReport]) -> list[str]:
    """What to read before the scores."""
    lost = (
        f"lines of {report.candidate.label} that lost the score {name}: {score.lost}, "
        f"of which {score.lost_by_failing} failed; its difference leaves them out"
        for report in reports
        for name, score in report.scores.items()
        if score.lost
    )
    return [*lost, *dict.fromkeys(text for report in reports for text in report.warnings)]


def pairing_notes(reports: Sequence[ComparisonReport]) -> Iterator[str]:
    for report in reports:
        yield (
            f"{report.candidate.label}: {report.pairs} pairs; left out: {report.changed} changed, "
            f"{report.only_baseline} only in the baseline, {report.only_candidate} only in the candidate"
        )
