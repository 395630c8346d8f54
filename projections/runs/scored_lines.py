"""A run's scores as arrays, grouped into records. Statistics and comparisons are computed from these alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalog.projections.filters.sql import FilterField, Operand, Sql
from evalog.projections.filters.syntax import split_path
from evalog.projections.runs.intervals import Floats, Integers
from evalog.projections.runs.lines import SCORE_PAIRS, current_lines
from evalog.projections.runs.states import RunState
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import Direction

Flags = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Texts = NDArray[np.object_]

_MOST_SLICES = 500


class Score(NamedTuple):
    """The positions of the lines that have a score, in order, and their values."""

    lines: Integers
    values: Floats


class Records(NamedTuple):
    """Lines with one record id or, if they have none, with one case are the trials of a record."""

    keys: Hashes
    # The position of each record's first line, and the position of each line's record.
    first_line: Integers
    of_line: Integers
    # Each record's cluster, numbered from 0.
    cluster: Integers


class RecordScores(NamedTuple):
    """For every record, how many of its trials have a score and their mean, which is 0 if none has."""

    trials: Integers
    means: Floats


@dataclass
class ScoredLines:
    """Each array has an item for each line, in order of number."""

    numbers: Integers
    record_ids: Texts
    record_keys: Hashes
    cases: Hashes
    # A line that is in no conversation has its record's key here.
    cluster_keys: Hashes
    failed: Flags
    # The value of the tag to slice by.
    labels: Texts
    scores: dict[str, Score]

    @cached_property
    def records(self) -> Records:
        keys, of_line = np.unique(self.record_keys, return_inverse=True)
        # This is several times as fast as `return_index`, which needs a stable sort.
        first_line = np.full(len(keys), len(of_line))
        np.minimum.at(first_line, of_line, np.arange(len(of_line)))
        clusters = self.cluster_keys[first_line]
        is_each_alone = np.array_equal(clusters, keys)
        cluster = np.arange(len(keys)) if is_each_alone else np.unique(clusters, return_inverse=True)[1]
        return Records(keys, first_line, of_line, cluster)

    def score(self, name: str) -> Score:
        return self.scores.get(name) or Score(np.zeros(0, np.intp), np.zeros(0))

    def count_by_record(self, lines: Integers | Flags | slice) -> Integers:
        return np.bincount(self.records.of_line[lines], minlength=len(self.records.keys))

    def by_record(self, score: Score) -> RecordScores:
        record, trials = self.records.of_line[score.lines], self.count_by_record(score.lines)
        # Averaging the distances from one of the trials keeps the mean of equal trials exact.
        one = np.zeros(len(trials))
        one[record] = score.values
        distances = score.values / trials[record] - one[record] / trials[record]
        return RecordScores(trials, one + np.bincount(record, distances, len(trials)))

    def only(self, kept: Flags) -> "ScoredLines":
        position = np.cumsum(kept) - 1
        return ScoredLines(
            numbers=self.numbers[kept],
            record_ids=self.record_ids[kept],
            record_keys=self.record_keys[kept],
            cases=self.cases[kept],
            cluster_keys=self.cluster_keys[kept],
            failed=self.failed[kept],
            labels=self.labels[kept],
            scores={
                name: Score(position[score.lines[inside]], score.values[inside])
                for name, score in self.scores.items()
                if (inside := kept[score.lines]).any()
            },
        )


def slice_numbers(labels: Texts) -> tuple[list[str], Integers]:
    """The distinct labels in order, and the position among them of each one given."""
    names = sorted(set(labels))
    if len(names) > _MOST_SLICES:
        raise InvalidInputError(f"the tag has {len(names)} values, and at most {_MOST_SLICES} can be shown")
    positions = {name: at for at, name in enumerate(names)}
    return names, np.fromiter(map(positions.__getitem__, labels), np.intp, len(labels))


def direction_of(name: str, stated: Mapping[str, Direction]) -> Direction | None:
    """The direction that is stated for a score, or for the output that it is a member of."""
    return stated.get(name) or next((way for key, way in stated.items() if name.startswith(f"{key}.")), None)


def _label(by: str | None, sql: Sql) -> str:
    if by is None:
        return "''"
    path: Sequence[str | int] = split_path(by)
    if len(path) < 2 or path[0] != "tags":
        raise InvalidInputError(f"scores can be sliced by a tag, such as 'tags.topic', and not by {by!r}")
    key = sql.bind(".".join(map(str, path[1:])), "String")
    return Operand(by, f"details, 'data', 'tags', {key}", FilterField("details", "json")).as_text()


def read_scored_lines(database: Database, run: RunState, by: str | None = None) -> ScoredLines:
    """`by` is "tags.KEY", and gives the lines their labels."""
    # Importing pyarrow would slow the server's start.
    import pyarrow as pa

    sql = Sql()
    data = database.raw(
        f"""SELECT toInt64(number) AS numbers, record_id, toUInt8(status = 'failed') AS failed,
                   sipHash64(record_id, if(record_id = '', case_hash, '')) AS record_key,
                   sipHash64(case_hash) AS case_key, if(cluster = '', record_key, sipHash64(cluster)) AS cluster_key,
                   {_label(by, sql)} AS label, ({SCORE_PAIRS} AS pairs).1 AS names, pairs.2 AS values
            FROM {current_lines(run)} ORDER BY number
            SETTINGS output_format_arrow_string_as_string = 1, output_format_arrow_compression_method = 'none'""",
        sql.parameters,
        "ArrowStream",
    )
    table = pa.ipc.open_stream(data).read_all()

    def column(name: str) -> Any:
        return table[name].combine_chunks()

    names = column("names").flatten().dictionary_encode()
    codes, values = names.indices.to_numpy(), column("values").flatten().to_numpy()
    lines = column("names").value_parent_indices().to_numpy()
    places = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    scores = {
        name: Score(lines[at], values[at])
        for name, at in zip(names.dictionary.to_pylist(), places[:-1], strict=True)
    }
    return ScoredLines(
        numbers=column("numbers").to_numpy(),
        record_ids=column("record_id").to_numpy(zero_copy_only=False),
        record_keys=column("record_key").to_numpy(),
        cases=column("case_key").to_numpy(),
        cluster_keys=column("cluster_key").to_numpy(),
        failed=column("failed").to_numpy() > 0,
        labels=column("label").to_numpy(zero_copy_only=False) if by else np.full(len(table), "", object),
        scores=dict(sorted(scores.items())),
    )
