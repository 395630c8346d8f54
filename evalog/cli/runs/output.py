"""Prints runs. Every metric is shown with the number of lines that it was computed from."""

import evalog
from evalog.cli.common.output import print_facts, print_table, say, shown
from evalog.schemas.api.run_facts import provenance_of
from evalog.schemas.api.run_statistics import ScoreStatistics


def interval_text(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{low:.4g} to {high:.4g}"


def print_metrics(run: "evalog.Run") -> None:
    total = run.info.planned_lines or run.counts.total
    # A score can cover other lines than the run does: a completed line may lack it, and a failed line may have it.
    own_coverage = {
        name: f"{each.count} of {total} scored"
        for name, each in run.statistics().items()
        if each.count != run.counts.completed
    }
    for name, value in run.metrics.items():
        coverage = own_coverage.pop(name.removesuffix("/mean"), run.coverage)
        variants = run.variant_metrics.get(name)
        by_variant = f"; by variant {shown(variants)}" if variants else ""
        say(f"{name} = {'NaN' if value is None else shown(value)}  ({coverage}){by_variant}")
    for name, coverage in own_coverage.items():
        say(f"Score {name}: {coverage}")
    if len(run.info.scorer_counts) > 1:
        for name, counts in run.info.scorer_counts.items():
            say(f"Scorer {name}: {counts.describe()}")


def print_run(run: "evalog.Run") -> None:
    info = run.info
    print_facts(
        {
            "run": run.id,
            "name": run.name,
            "status": run.status,
            "error": run.error,
            "lines": run.coverage,
            "flow": info.flow and f"{info.flow.name} {info.flow.variant or ''}".strip(),
            "evaluates": info.base_run_id,
            "resumes": info.resumed_from,
            "tags": run.tags,
            "started": info.start_time,
            **provenance_of(info),
        }
    )
    for warning in run.warnings:
        say(f"Warning: {warning}")
    print_metrics(run)


_STATISTICS = ("count", "records", "mean", "95% interval", "median", "stddev", "min", "max", "flipped")


def _statistics_row(s: ScoreStatistics) -> tuple[object, ...]:
    records = s.records if s.clusters == s.records else f"{s.records} (clusters: {s.clusters})"
    spread = (s.median, s.stddev, s.min, s.max)
    return (s.count, records, s.mean, interval_text(s.low, s.high), *spread, s.flipped or None)


def print_statistics(run: "evalog.Run") -> None:
    statistics = run.statistics()
    if statistics:
        rows = ((name, *_statistics_row(each)) for name, each in statistics.items())
        print_table(("score", *_STATISTICS), rows)
    for name, each in statistics.items():
        if each.flipped:
            listed = each.flipped_records
            some = f"; the {len(listed)} that differ most are listed" if len(listed) < each.flipped else ""
            say("")
            say(f"Records that flip between trials in {name}: {each.flipped} of {each.records}{some}")
            print_table(
                ("record", "lines", "scores"), ((it.record_id, it.numbers, it.values) for it in listed)
            )


def print_slices(run: "evalog.Run", by: str) -> None:
    rows = (
        (value or "(none)", name, *_statistics_row(each))
        for value, scores in run.statistics(by).items()
        for name, each in scores.items()
    )
    print_table((by, "score", *_STATISTICS), rows)
