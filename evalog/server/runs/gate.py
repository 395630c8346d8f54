"""The gate, which says whether a run is good enough. No run passes because its bad lines went unscored."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalog.projections.runs.comparison import Pairing, compare_scores
from evalog.projections.runs.scored_lines import ScoredLines
from evalog.projections.runs.significance import LEVEL
from evalog.projections.runs.statistics import score_statistics
from evalog.schemas.api.comparisons import ScoreComparison
from evalog.schemas.api.gates import GateRequest, GateVerdict, JudgedRun
from evalog.schemas.api.run_facts import scorer_differences, scorers_are_known
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.errors import InvalidInputError
from evalog.server.runs.rescoring import how_to_score_alike
from evalog.server.runs.scores import RunScores, stated_directions
from evalog.server.runs.service import Runs
from evalog.server.wiring import Service

# One pair has no interval, so it could never regress.
_FEWEST_PAIRS = 2


@dataclass
class Gate(Service):
    _runs: Runs
    _scores: RunScores

    def check(self, run_id: str, request: GateRequest) -> GateVerdict:
        if request.max_drop is not None and request.baseline is None:
            raise InvalidInputError("max_drop needs a baseline to drop from")
        run = self._runs.state(run_id)
        chain, lines = self._runs.with_base_runs(run.info), self._scores.lines(run)
        verdict = GateVerdict(passed=False, reasons=[], run=_judged(run.info))
        verdict.reasons += _partial(chain, "the run", "the base run")
        verdict.reasons += _failed_lines(chain, request.max_failed)
        verdict.reasons += _past_thresholds(run.info, lines, request)
        verdict.reasons += _missing_scores(run.info, request)
        if request.baseline is not None:
            self._add_comparison(verdict, chain, lines, request.baseline, request)
        verdict.passed = not verdict.reasons
        return verdict

    def _add_comparison(
        self, verdict: GateVerdict, chain: list[RunInfo], lines: ScoredLines, name: str, request: GateRequest
    ) -> None:
        run, reasons = chain[0], verdict.reasons
        baseline = self._scores.baseline_for(run, name)
        verdict.baseline = _judged(baseline.info)
        if baseline.info.run_id == run.run_id:
            reasons.append("the baseline is the run itself, so nothing could have regressed")
            return
        reasons += _partial(
            self._runs.with_base_runs(baseline.info), "the baseline", "the baseline's base run"
        )
        _add_scorer_check(verdict, baseline.info, chain, request)
        verdict.notes += (f"the baseline has a warning: {each}" for each in baseline.info.warnings)
        pairing = Pairing.of(self._scores.lines(baseline), lines)
        if not (scored := list(pairing.baseline.scores)):
            reasons.append("the baseline has no scores: no output is a number, a bool or a grade")
            return
        limited = request.max_drop if isinstance(request.max_drop, dict) else {}
        for each in dict.fromkeys([*request.scores, *request.lower, *request.higher, *limited]):
            if each not in scored:
                reasons.append(f"the baseline has no score {each!r}; it has {', '.join(scored)}")
        if not len(pairing.in_baseline):
            left_out = f"{pairing.changed} changed and were left out"
            reasons.append(f"no scored line pairs with one of the baseline ({left_out})")
            return
        checked = [each for each in scored if each in [*(request.scores or scored), *limited]]
        directions = stated_directions(baseline.info, run, request.lower, request.higher)
        verdict.scores = compare_scores(pairing, directions, 0, checked) if checked else {}
        failed_in_base = sum(each.counts.failed for each in chain[1:])
        for each in checked:
            score = verdict.scores.get(each)
            # A line that failed, here or in a base run, has already been counted against `max_failed`.
            if score and (lost := score.lost - score.lost_by_failing) > failed_in_base:
                reasons.append(f"lines that have {each} in the baseline and were not scored now: {lost}")
            if not (score and score.pairs):
                reasons.append(f"the baseline's score {each!r} has no pairs in this run")
                continue
            reasons += _faults(each, score)
            reasons += _unproven(each, score, request)
            verdict.notes += _notes(each, score)


def _judged(info: RunInfo) -> JudgedRun:
    return JudgedRun(run_id=info.run_id, name=info.name, experiment=info.experiment, seal=info.seal)


def _add_scorer_check(
    verdict: GateVerdict, baseline: RunInfo, chain: list[RunInfo], request: GateRequest
) -> None:
    """Scores from another scorer say nothing about the app, however they compare."""
    run = chain[0]
    for role, each in (("the baseline", baseline), ("the run", run)):
        if not scorers_are_known(each):
            verdict.notes.append(
                f"{role} has no fingerprints of its scorers, so a changed scorer would go unseen"
            )
    differences = scorer_differences(baseline, run, request.scores)
    if differences and request.allow_changed_scorers:
        verdict.notes += (f"{each}, which was allowed" for each in differences)
    elif differences:
        advice = how_to_score_alike(baseline, run, chain[1] if len(chain) > 1 else None)
        verdict.reasons += (f"{each}; {advice}" for each in differences)
    elif run.flow and baseline.flow and run.flow.digest != baseline.flow.digest:
        verdict.notes.append(
            f"the flow {run.flow.name!r} gives its own scores and has other files than in the baseline, "
            "so a change in how it scores would go unseen"
        )


def _partial(chain: list[RunInfo], own_role: str, base_role: str) -> list[str]:
    """An evaluation of a partial run is partial, even if that run has completed since."""
    info = chain[0]
    reasons = [
        f"{own_role if each is info else base_role} is {each.status}, not completed"
        for each in chain
        if each.status != "completed"
    ]
    if not reasons and info.counts.total < (info.planned_lines or 0):
        reasons.append(f"{own_role} is partial: it has {info.counts.total} of {info.planned_lines} lines")
    return reasons


def _failed_lines(chain: list[RunInfo], max_failed: int) -> Iterator[str]:
    """Lines that failed in a base run are only skipped in its evaluation, so the base runs count too."""
    own = chain[0].counts.failed
    if (failed := sum(each.counts.failed for each in chain)) > max_failed:
        in_base = f", {failed - own} of them in the base run" if failed > own else ""
        yield f"failed lines: {failed}{in_base}; at most {max_failed} may fail"


def _past_thresholds(info: RunInfo, lines: ScoredLines, request: GateRequest) -> Iterator[str]:
    if not (request.min or request.max):
        return
    values = {name: each.mean for name, each in score_statistics(lines, {}).items()} | info.metrics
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


def _faults(name: str, score: ScoreComparison) -> Iterator[str]:
    if score.pairs < _FEWEST_PAIRS or 2 * score.pairs < score.baseline_records:
        yield (
            f"{name} has too few pairs to compare: {score.pairs} of the baseline's {score.baseline_records} "
            f"scored records; it needs half of them, and at least {_FEWEST_PAIRS}"
        )
    if score.regressed:
        yield f"{name} regressed by {_change(score)}"
    elif score.direction_assumed and score.changed:
        yield (
            f"{name} changed by {_change(score)}, and states no direction; "
            f"use --higher {name} or --lower {name}, or check only other scores with --score"
        )


def _change(score: ScoreComparison) -> str:
    if score.p_value is not None and score.p_value <= LEVEL and score.low is not None:
        grounds = f"95% interval {score.low:+.4g} to {score.high:+.4g}"
    else:
        grounds = f"too little for a test, but {score.better + score.worse} moved that way and none the other"
    return f"{score.difference:+.4g} over {score.pairs} pairs ({grounds})"


def _unproven(name: str, score: ScoreComparison, request: GateRequest) -> Iterator[str]:
    limit = request.max_drop.get(name) if isinstance(request.max_drop, dict) else request.max_drop
    if limit is None:
        return
    if score.possible_drop is None:
        yield f"{name} may be worse by more than {limit:g}: one record or conversation rules out nothing"
    elif score.possible_drop > limit:
        yield (
            f"{name} may be worse by more than {limit:g}: "
            f"{score.pairs} pairs rule out only what is beyond {score.possible_drop:.4g}"
        )


def _notes(name: str, score: ScoreComparison) -> Iterator[str]:
    clusters = f", in {score.clusters} conversations" if 1 < score.clusters < score.pairs else ""
    if score.clusters == 1 < score.pairs:
        clusters = ", all in one conversation, so any drop but a plain one could have been missed"
    yield f"{name}: {score.pairs} of the baseline's {score.baseline_records} scored records are paired{clusters}"
    if score.lost:
        yield f"{name}: lines that lost this score are not in the comparison: {score.lost}"
    if score.direction_assumed:
        yield f"{name} states no direction, so a clear change either way fails"
    elif score.verdict in ("improved", "no clear change"):
        yield f"{name}: {score.describe()}"
