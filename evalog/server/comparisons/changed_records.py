"""Pages of the records that changed between two runs, each with both answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalog.projections.runs.answers import Side, how_many_fit, lines_at, read_answers, tag_keys
from evalog.projections.runs.changes import Change, RankedChanges
from evalog.projections.runs.comparison import Pairing
from evalog.projections.runs.scored_lines import direction_of
from evalog.projections.storage.tables import Tables
from evalog.schemas.api.run_changes import Answer, ChangedRecord, ChangedRecordPage
from evalog.schemas.api.runs import Line
from evalog.schemas.errors import InvalidInputError
from evalog.server.comparisons.compared_runs import ComparedRuns
from evalog.server.comparisons.describing import scorer_changed
from evalog.server.http.paging import Natural, page_token, read_token
from evalog.server.runs.scores import RunScores, stated_directions
from evalog.server.runs.service import Runs
from evalog.server.wiring import Service
from evalog.streams.logs.base import RESULTS
from evalog.streams.processors.running import Processors


class ChangeQuery(NamedTuple):
    """With `score`, only its changes count. With `by`, only the records in which that tag has the `value`."""

    lower: Sequence[str] = ()
    higher: Sequence[str] = ()
    score: str | None = None
    by: str | None = None
    value: str = ""


class _Shown(NamedTuple):
    """One side of a changed record: the line with its scores, the line with its answer, and what is shown of them."""

    scored: Line
    answered: Line
    answer: Answer


@dataclass
class ChangedRecords(Service):
    _runs: Runs
    _scores: RunScores
    _compared: ComparedRuns
    _processors: Processors

    @property
    def _tables(self) -> Tables:
        return self._processors.readable(RESULTS)

    def tag_keys(self, run_id: str) -> list[str]:
        return tag_keys(self._tables, self._compared.side_of(self._runs.state(run_id)).scored)

    def page(
        self, baseline: str, candidate: str, query: ChangeQuery, page: str | None, limit: int
    ) -> ChangedRecordPage:
        [start] = read_token(page, tuple[Natural]) if page else [0]
        sides = self._compared.find(baseline, [candidate])
        ranked = self._ranked(sides[0], sides[1], query)
        changes, counts = ranked.page(start, limit), ranked.counts()
        if not changes:
            return ChangedRecordPage([], counts, None)
        del changes[how_many_fit(self._tables, sides, [each.numbers for each in changes]) :]
        shown = (self._shown(side, at, changes) for at, side in enumerate(sides))
        records = [
            ChangedRecord(
                kind=change.kind,
                record_id=new.scored.record_id,
                inputs=new.answered.inputs,
                expectations=new.scored.data.get("expectations"),
                scores=change.scores,
                baseline=old.answer,
                candidate=new.answer,
            )
            for change, old, new in zip(changes, *shown, strict=True)
        ]
        end = start + len(records)
        return ChangedRecordPage(records, counts, page_token(end) if end < sum(counts.values()) else None)

    def _ranked(self, baseline: Side, candidate: Side, query: ChangeQuery) -> RankedChanges:
        old, new = self._scores.lines(baseline.scored), self._scores.lines(candidate.scored, query.by)
        pairing = Pairing.of(old, new)
        if query.by is not None:
            labels = new.labels[new.records.first_line[pairing.in_candidate]]
            pairing = pairing.only((labels == query.value).nonzero()[0])
        stated = stated_directions(baseline.scored.info, candidate.scored.info, query.lower, query.higher)
        directions = {
            name: None if scorer_changed(baseline, candidate, name) else direction_of(name, stated)
            for name in old.scores | new.scores
        }
        if query.score is None:
            before = read_answers(self._tables, baseline.answered, old.numbers)
            after = read_answers(self._tables, candidate.answered, new.numbers)
            return RankedChanges(pairing, directions, (before, after))
        if query.score not in directions:
            known = ", ".join(directions) or "none"
            raise InvalidInputError(f"neither run has the score {query.score!r}; they have {known}")
        return RankedChanges(pairing, {query.score: directions[query.score]}, None)

    def _shown(self, side: Side, at: int, changes: Sequence[Change]) -> Iterator[_Shown]:
        """`at` is 0 for the baseline and 1 for the candidate."""
        by_run = [lines_at(self._tables, run, [each.numbers[at] for each in changes]) for run in side.runs]
        for change in changes:
            scored = by_run[0][change.numbers[at]]
            # An evaluation that was stored over HTTP may have lines that its base run lacks.
            line = by_run[-1].get(scored.number, scored)
            run = (side.scored if line is scored else side.answered).info
            troubled, page = (scored if line.status == "completed" else line), self._compared.page_of(run)
            answer = Answer(
                run_id=run.run_id,
                number=line.number,
                trials=change.trials[at],
                status=troubled.status,
                outputs=line.outputs,
                error=troubled.error,
                rationales=_reasons(scored, change, troubled.error or ""),
                trace_id=line.trace_id,
                line_url=f"{page}?line={line.number}",
                trace_url=line.trace_id and f"{page}?trace={line.trace_id}",
            )
            yield _Shown(scored, line, answer)


def _reasons(line: Line, change: Change, error: str) -> dict[str, str]:
    """Why the line has, or lacks, each score that changed. What the line's `error` says already is left out."""
    reasons = {}
    for name in change.scores:
        if (note := line.notes.get(name)) and note.rationale:
            reasons[name] = note.rationale
        elif note and note.error and note.error not in error:
            reasons[name] = note.error
    return reasons
