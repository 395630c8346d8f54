"""The gate's checks of scores. A run must not pass because the lines that would fail it went unscored."""

from collections.abc import Iterator

from evalog.projections.runs import statistics
from evalog.projections.runs.states import RunState
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.runs import GateRequest, RunInfo, ScoreComparison

# One pair has no interval, so it could never regress.
_FEWEST_PAIRS = 2


def missing_scores(info: RunInfo, request: GateRequest) -> Iterator[str]:
    for name, count in info.nan_counts.items():
        if count > request.max_failed and name in (request.scores or [name]):
            yield f"lines in which {name} is NaN: {count}; at most {request.max_failed} may fail"
    for name, counts in info.scorer_counts.items():
        if not counts.completed and name in (request.scores or [name]):
            yield f"the scorer {name!r} scored no line"


def against_baseline(
    database: Database, baseline: RunState, run: RunState, request: GateRequest, failed_in_base: int
) -> tuple[list[str], list[str]]:
    """The reasons to fail, and notes on what was compared."""
    reasons, notes = [], []
    if baseline.info.status != "completed":
        reasons.append(f"the baseline is {baseline.info.status}, not completed")
    scored = {name: each.count for name, each in statistics.score_statistics(database, baseline).items()}
    if not scored:
        return [*reasons, "the baseline has no scores: no output is a number, a bool or a grade"], []
    reasons += [
        f"the baseline has no score {name!r}; it has {', '.join(scored)}"
        for name in dict.fromkeys(request.scores + request.lower)
        if name not in scored
    ]
    comparison = statistics.compare(database, baseline, run, 0, request.lower)
    if not comparison.scores:
        reasons.append(
            f"no scored line pairs with one of the baseline ({comparison.changed} changed and were left out)"
        )
        return reasons, []
    lost = statistics.lost_scores(database, baseline, run)
    for name, count in scored.items():
        if name not in (request.scores or [name]):
            continue
        # A line that failed in a base run is skipped here, and `max_failed` already answers for it.
        if lost.get(name, 0) > failed_in_base:
            reasons.append(f"lines that have {name} in the baseline and were not scored now: {lost[name]}")
        if (score := comparison.scores.get(name)) is None:
            reasons.append(f"the baseline's score {name!r} has no pairs in this run")
            continue
        reasons += _faults(name, score, count)
        notes.append(f"{name}: {score.pairs} of the baseline's {count} scored lines are paired")
        if score.direction_assumed:
            notes.append(
                f"{name} states no direction, so higher is taken as better; if not, use --lower {name}"
            )
    return reasons, notes


def _faults(name: str, score: ScoreComparison, in_baseline: int) -> Iterator[str]:
    if score.pairs < _FEWEST_PAIRS or 2 * score.pairs < in_baseline:
        yield (
            f"{name} has too few pairs to compare: {score.pairs} of the baseline's {in_baseline} scored lines; "
            f"it needs half of them, and at least {_FEWEST_PAIRS}"
        )
    if score.regressed:
        yield (
            f"{name} regressed by {score.difference:+.4g} over {score.pairs} pairs "
            f"(95% interval {score.low:+.4g} to {score.high:+.4g})"
        )
