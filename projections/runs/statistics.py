"""The statistics of one run's scores."""

from collections.abc import Mapping

import numpy as np

from evalog.projections.runs.intervals import Clusters, Floats, Scale, mean_interval, mean_of
from evalog.projections.runs.scored_lines import Score, ScoredLines, direction_of, slice_numbers
from evalog.schemas.api.run_statistics import Bucket, FlippedRecord, ScoreStatistics
from evalog.schemas.lines import Direction

_BUCKETS = 20
_MOST_FLIPPED = 100


def score_statistics(lines: ScoredLines, directions: Mapping[str, Direction]) -> dict[str, ScoreStatistics]:
    # The spread of values near the largest float overflows, and is then shown as missing.
    with np.errstate(over="ignore", invalid="ignore"):
        return {
            name: _statistics(lines, score, direction_of(name, directions))
            for name, score in lines.scores.items()
        }


def sliced_statistics(
    lines: ScoredLines, directions: Mapping[str, Direction]
) -> dict[str, dict[str, ScoreStatistics]]:
    labels, of_line = slice_numbers(lines.labels)
    return {label: score_statistics(lines.only(of_line == at), directions) for at, label in enumerate(labels)}


def _statistics(lines: ScoredLines, score: Score, direction: Direction | None) -> ScoreStatistics:
    trials, means = lines.by_record(score)
    means, ordered = means[trials > 0], np.sort(score.values)
    clusters = Clusters.of(means, lines.records.cluster[trials > 0])
    low, high = mean_interval(clusters, Scale.of(ordered))
    flipped, listed = _flipped(lines, score) if len(ordered) > len(means) else (0, [])
    return ScoreStatistics(
        count=len(ordered),
        records=len(means),
        clusters=len(clusters.sizes),
        mean=mean_of(means),
        median=float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2),
        stddev=float((ordered - ordered[0]).std(ddof=1)) if len(ordered) > 1 else None,
        low=low,
        high=high,
        min=float(ordered[0]),
        max=float(ordered[-1]),
        direction=direction or "higher",
        direction_assumed=direction is None,
        distribution=_distribution(ordered),
        flipped=flipped,
        flipped_records=listed,
    )


def _distribution(ordered: Floats) -> list[Bucket]:
    above_lowest = ordered / 2 - ordered[0] / 2
    bucket = np.minimum(_BUCKETS - 1, np.floor(above_lowest / (above_lowest[-1] or 1) * _BUCKETS))
    return [
        Bucket(low=float(values[0]), high=float(values[-1]), count=len(values))
        for values in np.split(ordered, np.flatnonzero(np.diff(bucket)) + 1)
    ]


def _flipped(lines: ScoredLines, score: Score) -> tuple[int, list[FlippedRecord]]:
    """Counts the records whose trials disagree, and lists those that disagree most."""
    records, record = lines.records, lines.records.of_line[score.lines]
    lowest, highest = np.full(len(records.keys), np.inf), np.full(len(records.keys), -np.inf)
    np.minimum.at(lowest, record, score.values)
    np.maximum.at(highest, record, score.values)
    flipped = np.flatnonzero(highest > lowest)
    order = np.lexsort((records.first_line[flipped], (lowest - highest)[flipped]))
    listed = {
        at: FlippedRecord(lines.record_ids[records.first_line[at]] or None, [], [])
        for at in flipped[order[:_MOST_FLIPPED]].tolist()
    }
    for at in np.flatnonzero(np.isin(record, list(listed))):
        listed[record[at]].numbers.append(int(lines.numbers[score.lines[at]]))
        listed[record[at]].values.append(float(score.values[at]))
    return len(flipped), list(listed.values())
