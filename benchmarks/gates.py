"""Simulates noisy apps, and measures the gate's false alarms and power and how often intervals hold the truth.

It runs the server's own statistics on arrays, with no server. Every figure is seeded, so it is the same each time.
"""

import argparse
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from evalog.projections.runs.comparison import Pairing, compare_scores
from evalog.projections.runs.intervals import Floats, Integers
from evalog.projections.runs.scored_lines import Score, ScoredLines
from evalog.projections.runs.statistics import score_statistics
from evalog.schemas.api.comparisons import ScoreComparison

# Each turns a line's quality, which is standard normal in the baseline, into its score.
KINDS: dict[str, Callable[[Floats], Floats]] = {
    "right or wrong": lambda quality: 1.0 * (quality > ndtri(0.3)),
    "rare failures": lambda quality: 1.0 * (quality > ndtri(0.03)),
    "1 to 5": lambda quality: 1.0 + np.searchsorted(ndtri([0.05, 0.12, 0.3, 0.65]), quality),
    "mostly 5": lambda quality: 1.0 + np.searchsorted(ndtri([0.05, 0.05, 0.05, 0.15]), quality),
    "0 to 1": lambda quality: ndtr(quality) ** 0.25,
    "skewed": np.exp,
}


class Design(NamedTuple):
    baseline_trials: int = 1
    candidate_trials: int = 1
    # The mean number of records in a conversation.
    turns: int = 1


DESIGNS = {
    "plain": Design(),
    "3 trials": Design(3, 3),
    "1 trial, then 5": Design(1, 5),
    "conversations": Design(turns=3),
}


def lines_of(scores: dict[str, Floats], record: Integers, cluster: Integers) -> ScoredLines:
    """A run in which every line has every score. `record` and `cluster` have an item for each line."""
    numbers, texts, keys = np.arange(len(record)), np.full(len(record), "", object), record.astype(np.uint64)
    return ScoredLines(
        numbers=numbers,
        record_ids=texts,
        record_keys=keys,
        cases=keys,
        cluster_keys=cluster.astype(np.uint64),
        failed=numbers < 0,
        labels=texts,
        scores={name: Score(numbers, values) for name, values in scores.items()},
    )


def compared(baseline: ScoredLines, candidate: ScoredLines) -> dict[str, ScoreComparison]:
    return compare_scores(Pairing.of(baseline, candidate), dict.fromkeys(baseline.scores, "higher"), 0)


class Case(NamedTuple):
    """`kinds` has one item for each score. The first score's quality falls by `drop` in the candidate."""

    kinds: Sequence[str]
    records: int
    design: str = "plain"
    drop: float = 0.0

    def random(self) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(repr(tuple(self)).encode()))

    def runs(self, random: np.random.Generator) -> tuple[ScoredLines, ScoredLines]:
        """Half of quality's variance stays with a record, and half is new in each trial. A conversation shares some."""
        design, count = DESIGNS[self.design], self.records
        cluster = np.cumsum(random.random(count) < 1 / design.turns)

        def noise(record: Integers) -> Floats:
            shared = random.standard_normal((len(self.kinds), count + 1))[:, cluster[record]]
            return 0.4**0.5 * shared + 0.6**0.5 * random.standard_normal(shared.shape)

        lasting = noise(np.arange(count))

        def run(trials: int, drop: float) -> ScoredLines:
            record = np.repeat(np.arange(count), trials)
            quality = (lasting[:, record] + noise(record)) * 0.5**0.5
            quality[0] -= drop
            scores = {str(at): KINDS[kind](quality[at]) for at, kind in enumerate(self.kinds)}
            return lines_of(scores, record, cluster[record])

        return run(design.baseline_trials, 0), run(design.candidate_trials, self.drop)


@cache
def true_mean(kind: str, drop: float = 0.0) -> float:
    return float(KINDS[kind](ndtri((np.arange(200_000) + 0.5) / 200_000) - drop).mean())


def failure_rate(case: Case, rounds: int) -> float:
    """How often some score counts as regressed."""
    random = case.random()
    verdicts = (compared(*case.runs(random)).values() for _ in range(rounds))
    return sum(any(score.regressed for score in scores) for scores in verdicts) / rounds


def coverage(case: Case, rounds: int) -> tuple[float, float]:
    """How often the intervals of the candidate's mean and of the difference, where given, hold the true values."""
    random, mean = case.random(), true_mean(case.kinds[0], case.drop)
    difference, means, differences = mean - true_mean(case.kinds[0]), [], []
    for _ in range(rounds):
        baseline, candidate = case.runs(random)
        own, change = score_statistics(candidate, {})["0"], compared(baseline, candidate)["0"]
        if own.low is not None and own.high is not None:
            means.append(own.low <= mean <= own.high)
        if change.low is not None and change.high is not None:
            differences.append(change.low <= difference <= change.high)
    return float(np.mean(means)), float(np.mean(differences))


def mixed(count: int) -> list[str]:
    return (list(KINDS) * count)[:count]


def _print_row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{each:.1%}" if isinstance(each, float) else str(each) for each in cells),
        "|",
        flush=True,
    )


def _false_alarms(rounds: int, sizes: Sequence[int]) -> None:
    _print_row("False alarms", "Design", *sizes)
    apps = {f"1, {kind}": [kind] for kind in KINDS} | {"3, mixed": mixed(3), "10, mixed": mixed(10)}
    apps |= {f"10, {kind}": [kind] * 10 for kind in ("right or wrong", "skewed")}
    for (name, kinds), design in product(apps.items(), DESIGNS):
        _print_row(name, design, *(failure_rate(Case(kinds, size, design), rounds) for size in sizes))


def _coverage(rounds: int, sizes: Sequence[int]) -> None:
    _print_row(
        "Coverage", "Design", *(f"{size}: {what}" for size in sizes for what in ("mean", "difference"))
    )
    for kind, (design, drop) in product(KINDS, zip(DESIGNS, (0.0, 0.5, 0.0, 0.5), strict=True)):
        shares = (coverage(Case([kind], size, design, drop), rounds) for size in sizes)
        _print_row(kind, f"{design}, drop {drop}", *(share for both in shares for share in both))


def _power(rounds: int, sizes: Sequence[int]) -> None:
    _print_row("Power", "Scores", *sizes)
    for kind, drop, count in product(("right or wrong", "1 to 5"), (0.25, 0.5, 1.5), (1, 10)):
        name = f"{kind}, {true_mean(kind):.2f} to {true_mean(kind, drop):.2f}"
        cases = (Case([kind, *mixed(count - 1)], size, drop=drop) for size in sizes)
        _print_row(name, count, *(failure_rate(case, rounds) for case in cases))


def main() -> None:
    tables = {"false-alarms": _false_alarms, "coverage": _coverage, "power": _power}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables, help="Print only this one.")
    parser.add_argument("--rounds", type=int, default=2000)
    parser.add_argument("--records", type=int, nargs="+", default=[10, 50, 500])
    options = parser.parse_args()
    for name in [options.table] if options.table else tables:
        tables[name](options.rounds, options.records)


if __name__ == "__main__":
    main()
