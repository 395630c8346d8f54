"""The statistics of a run's scores, and its comparison with a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalog.projections.runs.comparison import Pairing, compare_scores, compare_slices
from evalog.projections.runs.scored_lines import ScoredLines, read_scored_lines
from evalog.projections.runs.states import RunQuery, RunState
from evalog.projections.runs.statistics import score_statistics, sliced_statistics
from evalog.schemas.api.comparisons import Comparison
from evalog.schemas.api.run_statistics import ScoreStatistics
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.lines import Direction
from evalog.server.runs.service import Runs
from evalog.server.wiring import Service
from evalog.streams.logs.base import RESULTS
from evalog.streams.processors.running import Processors


@dataclass
class RunScores(Service):
    _runs: Runs
    _processors: Processors

    def lines(self, run: RunState, by: str | None = None) -> ScoredLines:
        if by is not None:
            # Tags come from the lines' content, which may be that of the run that this one evaluated.
            self._runs.with_base_runs(run.info)
        return read_scored_lines(self._processors.readable(RESULTS), run, by)

    def statistics(self, run_id: str) -> dict[str, ScoreStatistics]:
        run = self._runs.state(run_id)
        return score_statistics(self.lines(run), run.info.directions)

    def slices(self, run_id: str, by: str) -> dict[str, dict[str, ScoreStatistics]]:
        run = self._runs.state(run_id)
        return sliced_statistics(self.lines(run, by), run.info.directions)

    def baseline_for(self, run: RunInfo, name_or_id: str) -> RunState:
        """The run with this id, or else the newest other run with this name in the experiment of `run`."""
        try:
            return self._runs.state(name_or_id)
        except NotFoundError:
            named = self._runs.search(RunQuery(name=name_or_id, experiment=run.experiment), None, 2)
        for each in named:
            if each.info.run_id != run.run_id:
                return each
        raise NotFoundError(
            f"there is no {'other ' if named else ''}run {name_or_id!r} in the experiment {run.experiment!r} "
            "to be the baseline; a run of another experiment must be given by its id"
        )

    def compare(
        self,
        baseline: str,
        candidate: str,
        most_lines: int,
        *,
        lower: Sequence[str] = (),
        higher: Sequence[str] = (),
        by: str | None = None,
    ) -> Comparison:
        """`by` is "tags.KEY", and adds a comparison for each value of that tag."""
        new_run = self._runs.find(candidate)
        old_run = self.baseline_for(new_run.info, baseline)
        directions = stated_directions(old_run.info, new_run.info, lower, higher)
        old, new = self.lines(old_run, by), self.lines(new_run, by)
        pairing = Pairing.of(old, new)
        shared = len(pairing.in_baseline) + pairing.changed
        return Comparison(
            baseline_id=old_run.info.run_id,
            candidate_id=new_run.info.run_id,
            pairs=len(pairing.in_baseline),
            changed=pairing.changed,
            only_baseline=len(old.records.keys) - shared,
            only_candidate=len(new.records.keys) - shared,
            scores=compare_scores(pairing, directions, most_lines),
            slices={} if by is None else compare_slices(old, new, directions),
        )


def stated_directions(
    baseline: RunInfo, candidate: RunInfo, lower: Sequence[str], higher: Sequence[str]
) -> dict[str, Direction]:
    """What the caller says goes before what the runs say."""
    if both := sorted(set(lower) & set(higher)):
        raise InvalidInputError(f"{both[0]!r} is named as both lower and higher")
    directions = baseline.directions | candidate.directions
    for name in (*lower, *higher):
        directions[name] = "lower" if name in lower else "higher"
    return directions
