"""Ranking the records on which two runs differ, with those that lost a score first."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evalog.projections.runs.comparison import Pairing, differences_of, lost_trials
from evalog.projections.runs.intervals import Floats, Integers
from evalog.projections.runs.scored_lines import Flags, Hashes, ScoredLines
from evalog.schemas.api.run_changes import RECORD_CHANGE_KINDS, RecordChangeKind, ScoreChange
from evalog.schemas.lines import Direction

_RANK = {kind: rank for rank, kind in enumerate(RECORD_CHANGE_KINDS)}
_UNCHANGED = len(_RANK)


class Answers(NamedTuple):
    """For each of a run's scored lines, a hash of the app's outputs and whether the app failed."""

    hashes: Hashes
    failed: Flags


class Change(NamedTuple):
    kind: RecordChangeKind
    # The change that gives the record its kind comes first.
    scores: dict[str, ScoreChange]
    # In the baseline and in the candidate: the number of the line to show, and how many trials the record has.
    numbers: tuple[int, int]
    trials: tuple[int, int]


class _ScoreChanges(NamedTuple):
    """Each array has an item for each pair of records. A mean is NaN where no trial has the score."""

    ranks: Integers
    sizes: Floats
    old: Floats
    new: Floats


class RankedChanges:
    """The pairs that changed, by kind and then with the largest change first.

    `directions` has the scores to look at. Without `answers`, a record changes only if one of those does.
    """

    def __init__(
        self,
        pairing: Pairing,
        directions: Mapping[str, Direction | None],
        answers: tuple[Answers, Answers] | None,
    ) -> None:
        self._pairing, self._directions, self._answers = pairing, directions, answers
        ranks = (
            _other_changes(pairing, *answers) if answers else np.full(len(pairing.in_baseline), _UNCHANGED)
        )
        sizes = np.zeros(len(ranks))
        # No score's arrays are kept, since a run can have thousands of scores. A page computes its own again.
        for name, direction in directions.items():
            each = _score_changes(pairing, name, direction)
            leads = (each.ranks < ranks) | ((each.ranks == ranks) & (each.sizes > sizes))
            ranks, sizes = np.where(leads, each.ranks, ranks), np.where(leads, each.sizes, sizes)
        changed = np.flatnonzero(ranks < _UNCHANGED)
        places = pairing.candidate.records.first_line[pairing.in_candidate[changed]]
        self._order = changed[np.lexsort((places, -sizes[changed], ranks[changed]))]
        self._ranks = ranks

    def counts(self) -> dict[RecordChangeKind, int]:
        found = Counter(self._ranks[self._order].tolist())
        return {kind: found[rank] for kind, rank in _RANK.items() if found[rank]}

    def page(self, start: int, limit: int) -> list[Change]:
        pairs = self._order[start : start + limit]
        paged = self._pairing.only(pairs)
        changed: list[list[tuple[int, float, str, ScoreChange]]] = [[] for _ in pairs]
        for name, direction in self._directions.items():
            each = _score_changes(paged, name, direction)
            for at in np.flatnonzero(each.ranks < _UNCHANGED):
                change = ScoreChange(
                    RECORD_CHANGE_KINDS[each.ranks[at]], _mean(each.old[at]), _mean(each.new[at])
                )
                changed[at].append((each.ranks[at], -each.sizes[at], name, change))
        return [
            self._change(pair, {name: change for _, _, name, change in sorted(scores)})
            for pair, scores in zip(pairs, changed, strict=True)
        ]

    def _change(self, pair: int, scores: dict[str, ScoreChange]) -> Change:
        kind = RECORD_CHANGE_KINDS[self._ranks[pair]]
        baseline, candidate, in_old, in_new, _ = self._pairing
        old = np.flatnonzero(baseline.records.of_line == in_old[pair])
        new = np.flatnonzero(candidate.records.of_line == in_new[pair])
        old_fit: Floats | Flags
        new_fit: Floats | Flags
        if self._answers and kind in ("failed", "answer"):
            before, after = self._answers
            if kind == "failed":
                old_fit, new_fit = ~_failed(baseline, before)[old], _failed(candidate, after)[new]
            else:
                old_fit = ~np.isin(before.hashes[old], after.hashes[new])
                new_fit = ~np.isin(after.hashes[new], before.hashes[old])
        else:
            name, change = next(iter(scores.items()))
            old_fit, new_fit = _fit(change, _values(baseline, name, old), _values(candidate, name, new))
        numbers = int(baseline.numbers[old[old_fit.argmax()]]), int(candidate.numbers[new[new_fit.argmax()]])
        return Change(kind, scores, numbers, (len(old), len(new)))


def _mean(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _score_changes(pairing: Pairing, name: str, direction: Direction | None) -> _ScoreChanges:
    baseline, candidate, in_old, in_new, _ = pairing
    before, after = (lines.by_record(lines.score(name)) for lines in (baseline, candidate))
    had, has = before.trials[in_old] > 0, after.trials[in_new] > 0
    old, new = before.means[in_old], after.means[in_new]
    rise = differences_of(old, new) * (had & has)
    gain = -rise if direction == "lower" else rise
    conditions = {
        "lost": lost_trials(pairing, before, after) > 0,
        "moved": (rise != 0) & (direction is None),
        "worse": gain < 0,
        "better": gain > 0,
        "gained": has & ~had,
    }
    ranks = np.select(
        list(conditions.values()), [RECORD_CHANGE_KINDS.index(kind) for kind in conditions], _UNCHANGED
    )
    return _ScoreChanges(ranks, np.abs(rise), np.where(had, old, np.nan), np.where(has, new, np.nan))


def _failed(lines: ScoredLines, answers: Answers) -> Flags:
    return lines.failed | answers.failed


def _other_changes(pairing: Pairing, before: Answers, after: Answers) -> Integers:
    """The rank of each pair apart from its scores. Runs may differ in their trials, so shares are compared."""
    baseline, candidate, in_old, in_new, _ = pairing
    old_trials = baseline.count_by_record(slice(None))[in_old]
    new_trials = candidate.count_by_record(slice(None))[in_new]
    old_failed = baseline.count_by_record(_failed(baseline, before))[in_old]
    new_failed = candidate.count_by_record(_failed(candidate, after))[in_new]
    old_sum = _sum_by_record(baseline, before.hashes)[in_old] * new_trials.astype(np.uint64)
    new_sum = _sum_by_record(candidate, after.hashes)[in_new] * old_trials.astype(np.uint64)
    conditions = [new_failed * old_trials > old_failed * new_trials, old_sum != new_sum]
    return np.select(conditions, [_RANK["failed"], _RANK["answer"]], _UNCHANGED)


def _sum_by_record(lines: ScoredLines, hashes: Hashes) -> Hashes:
    sums = np.zeros(len(lines.records.keys), np.uint64)
    np.add.at(sums, lines.records.of_line, hashes)
    return sums


def _values(lines: ScoredLines, name: str, positions: Integers) -> Floats:
    """The score of the lines at these positions, or NaN."""
    score, values = lines.score(name), np.full(len(lines.numbers), np.nan)
    values[score.lines] = score.values
    return values[positions]


def _fit(change: ScoreChange, old: Floats, new: Floats) -> tuple[Floats | Flags, Floats | Flags]:
    """How well each trial of the baseline, and each of the candidate, shows the change."""
    if change.kind == "lost":
        return ~np.isnan(old), np.isnan(new)
    if change.baseline is None or change.candidate is None:
        return np.isnan(old), ~np.isnan(new)
    sign = 1 if change.candidate > change.baseline else -1
    return np.nan_to_num(-sign * old, nan=-np.inf), np.nan_to_num(sign * new, nan=-np.inf)
