"""The gate, which says whether a run is good enough. No run passes because its bad lines went unscored."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalog.projections.runs import statistics
from evalog.projections.runs.states import RunState
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.comparisons import ScoreComparison
from evalog.schemas.api.gates import GateRequest, GateVerdict
from evalog.schemas.api.runs import RunInfo
from evalog.server.runs.service import Runs
from evalog.server.wiring import Service
from evalog.streams.logs.base import RESULTS
from evalog.streams.processors.running import Processors

# One pair has no interval, so it could never regress.
_FEWEST_PAIRS = 2


@dataclass
class Gate(Service):
    _runs: Runs
    _processors: Processors

    def check(self, run_id: str, request: GateRequest) -> GateVerdict:
        run, tables = self._runs.state(run_id), self._processors.readable(RESULTS)
        chain = self._runs.with_base_runs(run.info)
        reasons = [*_incomplete(chain, request.max_failed), *_past_thresholds(tables, run, request)]
        reasons += _missing_scores(run.info, request)
        if request.baseline is None:
            return GateVerdict(not reasons, reasons)
        in_base = sum(each.counts.failed for each in chain[1:])
        worse, notes = _against_baseline(tables, self._runs.find(request.baseline), run, request, in_base)
        return GateVerdict(not (reasons or worse), reasons + worse, notes)


def _incomplete(chain: list[RunInfo], max_failed: int) -> Iterator[str]:
    """Lines that failed in a base run are only skipped in its evaluation, so the base runs count too."""
    info = chain[0]
    for each in chain:
        if each.status != "completed":
            yield f"the {'run' if each is info else 'base run'} is {each.status}, not completed"
    if (failed := sum(each.counts.failed for each in chain)) > max_failed:
        in_base = (
            f", {failed - info.counts.failed} of them in the base run" if failed > info.counts.failed else ""
        )
        yield f"failed lines: {failed}{in_base}; at most {max_failed} may fail"


def _past_thresholds(database: Database, run: RunState, request: GateRequest) -> Iterator[str]:
    means = {name: each.mean for name, each in statistics.score_statistics(database, run).items()}
    values = means | run.info.metrics
    for limits, sign, side in (
        (request.min, 1, "below the minimum"),
        (request.max, -1, "above the maximum"),
    ):
        for name, limit in limits.items():
            if (value := values.get(name)) is None:
                known = ", ".join(key for key in values if values[key] is not None) or "none"
                yield f"the run has no metric {name!r}; it has {known}"
            elif not sign * value >= sign * limit:
                yield f"{name} is {value:.10g}, {side} of {limit:.10g}"


def _missing_scores(info: RunInfo, request: GateRequest) -> Iterator[str]:
    for name, count in info.nan_counts.items():
        if count > request.max_failed and name in (request.scores or [name]):
            yield f"lines in which {name} is NaN: {count}; at most {request.max_failed} may fail"
    for name, counts in info.scorer_counts.items():
        if not counts.completed and name in (request.scores or [name]):
            yield f"the scorer {name!r} scored no line"


def _against_baseline(
    database: Database, baseline: RunState, run: RunState, request: GateRequest, failed_in_base: int
) -> tuple[list[str], list[str]]:
    """Returns the reasons to fail, and notes on what was compared."""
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
        # A line that failed in a base run is skipped here, and has already been counted against `max_failed`.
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
