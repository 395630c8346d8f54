"""The comparison of two runs record by record. Every interface, and the gate, shows this one."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from evalog.projections.runs.intervals import (
    Clusters,
    Floats,
    Integers,
    Scale,
    difference_interval,
    mean_of,
)
from evalog.projections.runs.scored_lines import (
    RecordScores,
    Score,
    ScoredLines,
    direction_of,
    slice_numbers,
)
from evalog.projections.runs.significance import LEVEL, Change, corrected
from evalog.schemas.api.comparisons import LostLine, ScoreComparison, Verdict, WorseLine
from evalog.schemas.lines import Direction


class Pairing(NamedTuple):
    """The records that two runs share and that ask the same in both, by their positions in each run."""

    baseline: ScoredLines
    candidate: ScoredLines
    in_baseline: Integers
    in_candidate: Integers
    # How many shared records were left out, because their inputs or expectations differ.
    changed: int

    @classmethod
    def of(cls, baseline: ScoredLines, candidate: ScoredLines) -> Self:
        old, new = baseline.records, candidate.records
        _, in_old, in_new = np.intersect1d(old.keys, new.keys, assume_unique=True, return_indices=True)
        same = baseline.cases[old.first_line[in_old]] == candidate.cases[new.first_line[in_new]]
        return cls(baseline, candidate, in_old[same], in_new[same], int((~same).sum()))

    def only(self, pairs: Integers) -> Self:
        return self._replace(in_baseline=self.in_baseline[pairs], in_candidate=self.in_candidate[pairs])


class _Measured(NamedTuple):
    """A score's comparison without its interval and verdict, which depend on the other scores, and what they need."""

    result: ScoreComparison
    clusters: Clusters
    scale: Scale
    change: Change


def compare_scores(
    pairing: Pairing, directions: Mapping[str, Direction], most_lines: int, only: Collection[str] = ()
) -> dict[str, ScoreComparison]:
    """Compares each score that has a pair or was lost, or `only` some. `most_lines` bounds each list of lines."""
    results, measured = _measure_all(pairing, directions, most_lines, only)
    _judge(measured, trust_plain=True)
    return results


def compare_slices(
    baseline: ScoredLines, candidate: ScoredLines, directions: Mapping[str, Direction]
) -> dict[str, dict[str, ScoreComparison]]:
    """Compares the records of each label. One that was tagged anew goes by its label in the candidate.

    Among many small slices some always look bad, so verdicts are corrected for all slices and scores together.
    """
    whole = Pairing.of(baseline, candidate)
    old, new = (lines.labels[lines.records.first_line] for lines in (baseline, candidate))
    old[whole.in_baseline] = new[whole.in_candidate]
    labels, of_record = slice_numbers(np.concatenate([old, new]))
    of_old = of_record[: len(old)][baseline.records.of_line]
    of_new = of_record[len(old) :][candidate.records.of_line]
    slices, measured = {}, []
    for at, label in enumerate(labels):
        pairing = Pairing.of(baseline.only(of_old == at), candidate.only(of_new == at))
        slices[label], some = _measure_all(pairing, directions, 0, ())
        measured += some
    _judge(measured, trust_plain=False)
    return slices


def _measure_all(
    pairing: Pairing, directions: Mapping[str, Direction], most_lines: int, only: Collection[str]
) -> tuple[dict[str, ScoreComparison], list[_Measured]]:
    results, measured = {}, []
    for name in pairing.baseline.scores:
        if only and name not in only:
            continue
        score = _PairedScore(pairing, name, direction_of(name, directions))
        result = score.counts(most_lines)
        if result.pairs:
            measured.append(score.measure(result, most_lines))
        if result.pairs or result.lost:
            results[name] = result
    return results, measured


class _PairedScore:
    """One score in both runs."""

    def __init__(self, pairing: Pairing, name: str, direction: Direction | None) -> None:
        self._pairing, self._direction = pairing, direction
        self._baseline, self._candidate = pairing.baseline, pairing.candidate
        self._old_lines, self._new_lines = self._baseline.score(name), self._candidate.score(name)
        self._old = self._baseline.by_record(self._old_lines)
        self._new = self._candidate.by_record(self._new_lines)
        paired = (self._old.trials[pairing.in_baseline] > 0) & (self._new.trials[pairing.in_candidate] > 0)
        self._in_old, self._in_new = pairing.in_baseline[paired], pairing.in_candidate[paired]
        self._sign = -1 if direction == "lower" else 1

    def counts(self, most_lines: int) -> ScoreComparison:
        """The comparison as it stands if there is no pair: each run's own mean, and the lines that lost the score."""
        baseline, candidate, in_old, in_new, _ = self._pairing
        lacking = np.ones(len(candidate.numbers), np.bool_)
        lacking[self._new_lines.lines] = False
        lost = lost_trials(self._pairing, self._old, self._new)
        failed = np.minimum(lost, candidate.count_by_record(lacking & candidate.failed)[in_new])
        losers = np.flatnonzero(lost)
        listed = losers[np.argsort(candidate.records.first_line[in_new[losers]])[:most_lines]]
        unscored = Score(np.flatnonzero(lacking), np.zeros(lacking.sum()))
        return ScoreComparison(
            pairs=len(self._in_old),
            baseline_records=int(np.count_nonzero(self._old.trials)),
            baseline_mean=_own_mean(self._old),
            candidate_mean=_own_mean(self._new),
            direction=self._direction or "higher",
            direction_assumed=self._direction is None,
            lost=int(lost.sum()),
            lost_by_failing=int(failed.sum()),
            clusters=0,
            paired_baseline_mean=None,
            paired_candidate_mean=None,
            difference=None,
            low=None,
            high=None,
            better=0,
            worse=0,
            p_value=None,
            changed=False,
            regressed=False,
            verdict="lost scores" if self._direction else None,
            possible_drop=None,
            worse_lines=[],
            lost_lines=[
                LostLine(
                    record_id=candidate.record_ids[new] or None,
                    baseline_number=int(baseline.numbers[old]),
                    candidate_number=int(candidate.numbers[new]),
                    baseline=value,
                )
                for old, new, value in zip(
                    _lowest_lines(baseline, self._old_lines, in_old[listed], -self._sign),
                    _lowest_lines(candidate, unscored, in_new[listed], 1),
                    self._old.means[in_old[listed]].tolist(),
                    strict=True,
                )
            ],
        )

    def measure(self, result: ScoreComparison, most_lines: int) -> _Measured:
        """Adds to `result` what the pairs show."""
        old, new = self._old.means[self._in_old], self._new.means[self._in_new]
        differences, cluster = differences_of(old, new), self._candidate.records.cluster[self._in_new]
        clusters, gains = Clusters.of(differences, cluster), differences * self._sign
        result.clusters = len(clusters.sizes)
        result.paired_baseline_mean, result.paired_candidate_mean = mean_of(old), mean_of(new)
        result.difference = mean_of(differences)
        result.better, result.worse = int((gains > 0).sum()), int((gains < 0).sum())
        result.worse_lines = self._worse_lines(gains, most_lines)
        scale = Scale.of(np.concatenate([self._old_lines.values, self._new_lines.values]))
        tested = differences if self._has_equal_trials() else self._differences_of_equal_trials()
        change = Change.of(tested, cluster, np.concatenate([old, new]), scale.is_binary)
        return _Measured(result, clusters, scale, change)

    def _has_equal_trials(self) -> bool:
        return np.array_equal(self._old.trials[self._in_old], self._new.trials[self._in_new])

    def _differences_of_equal_trials(self) -> Floats:
        """The test needs as many trials on each side. Five trials show a rare failure more often than one does."""
        shared = np.minimum(self._old.trials[self._in_old], self._new.trials[self._in_new])
        return differences_of(
            _means_of_first(self._baseline, self._old_lines, self._in_old, shared),
            _means_of_first(self._candidate, self._new_lines, self._in_new, shared),
        )

    def _worse_lines(self, gains: Floats, most_lines: int) -> list[WorseLine]:
        worse = np.flatnonzero(gains < 0) if most_lines else np.zeros(0, np.intp)
        order = np.lexsort((self._candidate.records.first_line[self._in_new[worse]], gains[worse]))
        in_old, in_new = self._in_old[worse[order[:most_lines]]], self._in_new[worse[order[:most_lines]]]
        return [
            WorseLine(
                record_id=self._candidate.record_ids[new] or None,
                baseline_number=int(self._baseline.numbers[old]),
                candidate_number=int(self._candidate.numbers[new]),
                baseline=before,
                candidate=after,
            )
            for old, new, before, after in zip(
                _lowest_lines(self._baseline, self._old_lines, in_old, -self._sign),
                _lowest_lines(self._candidate, self._new_lines, in_new, self._sign),
                self._old.means[in_old].tolist(),
                self._new.means[in_new].tolist(),
                strict=True,
            )
        ]


def lost_trials(pairing: Pairing, old: RecordScores, new: RecordScores) -> Integers:
    """For each pair, how many trials lack a score that it had, beyond those that lacked it before."""
    baseline, candidate, in_old, in_new, _ = pairing
    lacked = (baseline.count_by_record(slice(None)) - old.trials)[in_old]
    lacking = (candidate.count_by_record(slice(None)) - new.trials)[in_new]
    return np.where(old.trials[in_old] > 0, np.maximum(0, lacking - lacked), 0)


def _own_mean(scores: RecordScores) -> float | None:
    return mean_of(scores.means[scores.trials > 0]) if scores.trials.any() else None


def differences_of(old: Floats, new: Floats) -> Floats:
    """The same trials in another order can have a mean that differs in its last digit, which is no change."""
    with np.errstate(over="ignore"):
        differences = np.clip(new - old, -sys.float_info.max, sys.float_info.max)
    return np.where(np.abs(differences) <= 1e-14 * np.abs(old), 0.0, differences)


def _lowest_lines(lines: ScoredLines, score: Score, records: Integers, sign: int) -> Integers:
    """For each of the records, the position of the trial in which `sign` times the score is lowest."""
    if not len(records):
        return records
    record = lines.records.of_line[score.lines]
    wanted = np.flatnonzero(np.isin(record, records))
    wanted = wanted[np.lexsort((sign * score.values[wanted], record[wanted]))]
    return score.lines[wanted[np.searchsorted(record[wanted], records)]]


def _means_of_first(lines: ScoredLines, score: Score, records: Integers, trials: Integers) -> Floats:
    """For each of the records, the mean of its first `trials` scores."""
    allowed = np.zeros(len(lines.records.keys), np.intp)
    allowed[records] = trials
    order = np.argsort(lines.records.of_line[score.lines], kind="stable")
    record = lines.records.of_line[score.lines[order]]
    kept = order[np.arange(len(record)) - np.searchsorted(record, record) < allowed[record]]
    return lines.by_record(Score(score.lines[kept], score.values[kept])).means[records]


def _judge(measured: Sequence[_Measured], *, trust_plain: bool) -> None:
    """Fills in the intervals and verdicts. With no direction, a change either way is tested as a drop would be."""
    drops, gains = [], []
    for result, _, _, change in measured:
        drop, gain = (change.rise, change.fall) if result.direction == "lower" else (change.fall, change.rise)
        drops.append(change.either_way if result.direction_assumed else drop)
        gains.append(change.either_way if result.direction_assumed else gain)
    for each, p_drop, p_gain in zip(measured, corrected(drops), corrected(gains), strict=True):
        result, plain = each.result, each.change.plain if trust_plain else 0
        worse = 1 if result.direction == "lower" else -1
        moved = int(np.sign(result.difference or 0))
        if result.direction_assumed:
            result.p_value, result.changed = p_drop, p_drop <= LEVEL or plain != 0
        else:
            result.p_value = p_gain if moved == -worse else p_drop
            result.regressed = moved == worse and (p_drop <= LEVEL or plain == worse)
            result.changed = result.regressed or (moved == -worse and p_gain <= LEVEL)
        low, high = difference_interval(each.clusters, each.scale, worse if result.regressed else 0)
        result.low, result.high = low, high
        if low is not None and high is not None:
            ends = (-low, high) if result.direction_assumed else (worse * low, worse * high)
            result.possible_drop = max(0.0, *ends)
        result.verdict = _verdict(result)


def _verdict(result: ScoreComparison) -> Verdict | None:
    if result.direction_assumed:
        return None
    if result.regressed:
        return "regressed"
    if result.lost:
        return "lost scores"
    if result.changed:
        return "improved"
    return "too few pairs" if result.low is None else "no clear change"
