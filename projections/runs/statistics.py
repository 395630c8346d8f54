"""Statistics of one run's scores, and the comparison of two runs line by line."""

from collections.abc import Sequence

from evalog.projections.runs.intervals import student_interval, wilson_interval
from evalog.projections.runs.lines import SCORE_PAIRS, current_lines
from evalog.projections.runs.states import RunState
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.comparisons import Comparison, ScoreComparison, WorseLine
from evalog.schemas.api.run_statistics import Bucket, ScoreStatistics

_BUCKETS = 20


def _mean_and_stddev(column: str) -> str:
    """SQL for a column's mean and standard deviation.

    Summing in sorted order gives the same bits after a rebuild.
    """
    values = f"arraySort(groupArray({column}))"
    return f"arrayReduce('sumKahan', {values}) / count(), arrayReduce('stddevSampStable', {values})"


def score_statistics(database: Database, run: RunState) -> dict[str, ScoreStatistics]:
    values = f"(SELECT score.1 AS name, score.2 AS value FROM {current_lines(run)} ARRAY JOIN {SCORE_PAIRS} AS score)"
    buckets: dict[str, list[Bucket]] = {}
    for name, low, high, count in database.query(
        f"""SELECT name, min(value) AS low, max(value), count() FROM (
                SELECT name, value, min(value) OVER score AS lowest, max(value) OVER score AS highest
                FROM {values} WINDOW score AS (PARTITION BY name))
            GROUP BY name,
                     least({_BUCKETS - 1}, floor(ifNotFinite((value - lowest) / (highest - lowest), 0) * {_BUCKETS}))
            ORDER BY name, low"""
    ):
        buckets.setdefault(name, []).append(Bucket(low=low, high=high, count=count))
    statistics = {}
    for name, count, mean, stddev, median, lowest, highest, is_binary in database.query(
        f"""SELECT name, count(), {_mean_and_stddev("value")}, quantileExactInclusive(0.5)(value),
                   min(value), max(value), min(value = 0 OR value = 1)
            FROM {values} GROUP BY name ORDER BY name"""
    ):
        low, high = wilson_interval(mean, count) if is_binary else student_interval(mean, stddev, count)
        spread, direction = stddev if count > 1 else None, run.info.directions.get(name, "higher")
        statistics[name] = ScoreStatistics(
            count=count,
            mean=mean,
            median=median,
            stddev=spread,
            low=low,
            high=high,
            min=lowest,
            max=highest,
            direction=direction,
            distribution=buckets[name],
        )
    return statistics


def _keyed(run: RunState) -> str:
    """A subquery that gives each line a key, by which it is paired with a line of another run.

    The key is the record id or, if there is none, the hash of the inputs and expectations. Lines that share
    one are paired in order.
    """
    return f"""(SELECT (id, row_number() OVER (PARTITION BY id ORDER BY number)) AS key, * FROM (
                    SELECT if(record_id = '', concat('#', case_hash), concat('=', record_id)) AS id,
                           number, status, record_id, case_hash,
                           CAST({SCORE_PAIRS}, 'Map(String, Float64)') AS named
                    FROM {current_lines(run)}))"""


def _joined(baseline: RunState, candidate: RunState) -> str:
    return f"FROM {_keyed(baseline)} AS a JOIN {_keyed(candidate)} AS b ON a.key = b.key"


def lost_scores(database: Database, baseline: RunState, candidate: RunState) -> dict[str, int]:
    """For each score, counts the lines that have it in the baseline but lack it in the candidate without failing."""
    rows = database.query(
        f"""SELECT name, count() FROM (
                SELECT a.named AS olds, b.named AS news {_joined(baseline, candidate)} WHERE b.status != 'failed')
            ARRAY JOIN mapKeys(olds) AS name WHERE NOT mapContains(news, name) GROUP BY name"""
    )
    return {name: int(count) for name, count in rows}


def compare(
    database: Database, baseline: RunState, candidate: RunState, most_lines: int, lower: Sequence[str] = ()
) -> Comparison:
    """Compares the scores of two runs on the lines that they share.

    For each score, at most `most_lines` of the lines that got worse are listed. `lower` names scores for
    which lower is better, whatever the runs say.
    """
    joined = _joined(baseline, candidate)
    [(matched, pairs)] = database.query(f"SELECT count(), countIf(a.case_hash = b.case_hash) {joined}")
    directions = baseline.info.directions | candidate.info.directions
    for name in lower:
        directions[name] = "lower"
    parameters = {"lower": [name for name, direction in directions.items() if direction == "lower"]}
    paired = f"""(SELECT name, record_id, old_number, new_number, olds[name] AS old, news[name] AS new,
                         (new - old) * if(has({{lower:Array(String)}}, name), -1, 1) AS gain
                  FROM (SELECT b.record_id AS record_id, a.number AS old_number, b.number AS new_number,
                               a.named AS olds, b.named AS news {joined} WHERE a.case_hash = b.case_hash)
                  ARRAY JOIN arrayIntersect(mapKeys(olds), mapKeys(news)) AS name)"""
    scores = {}
    for name, count, old, _, new, _, difference, stddev, better, worse in database.query(
        f"""SELECT name, count(), {_mean_and_stddev("old")}, {_mean_and_stddev("new")}, {_mean_and_stddev("new - old")},
                   countIf(gain > 0), countIf(gain < 0)
            FROM {paired} GROUP BY name ORDER BY name""",
        parameters,
    ):
        low, high = student_interval(difference, stddev, count)
        direction = directions.get(name, "higher")
        regressed = low is not None and high is not None and (low > 0 if direction == "lower" else high < 0)
        scores[name] = ScoreComparison(
            pairs=count,
            baseline_mean=old,
            candidate_mean=new,
            difference=difference,
            low=low,
            high=high,
            direction=direction,
            better=better,
            worse=worse,
            regressed=regressed,
            worse_lines=[],
            direction_assumed=name not in directions,
        )
    for name, record_id, old_number, new_number, old, new in database.query(
        f"""SELECT name, record_id, old_number, new_number, old, new FROM {paired} WHERE gain < 0
            ORDER BY name, gain, new_number LIMIT {most_lines} BY name""",
        parameters,
    ):
        scores[name].worse_lines.append(
            WorseLine(
                record_id=record_id or None,
                baseline_number=old_number,
                candidate_number=new_number,
                baseline=old,
                candidate=new,
            )
        )
    return Comparison(
        baseline_id=baseline.info.run_id,
        candidate_id=candidate.info.run_id,
        pairs=pairs,
        changed=matched - pairs,
        only_baseline=baseline.info.counts.total - matched,
        only_candidate=candidate.info.counts.total - matched,
        scores=scores,
    )
