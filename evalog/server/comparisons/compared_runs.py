"""Finding the runs of a comparison, and their pages in the web app."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalog.projections.runs.answers import Side
from evalog.projections.runs.states import RunState
from evalog.schemas.api.comparison_reports import MAX_CANDIDATES
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.names import DEFAULT_EXPERIMENT
from evalog.server.experiments.service import Experiments
from evalog.server.runs.scores import RunScores
from evalog.server.runs.service import Runs
from evalog.server.wiring import Service


@dataclass
class ComparedRuns(Service):
    _runs: Runs
    _scores: RunScores
    _experiments: Experiments

    def find(self, baseline: str, candidates: Sequence[str]) -> list[Side]:
        """The baseline comes first. If it is a name, it is looked for in the first candidate's experiment."""
        if not 1 <= len(candidates) <= MAX_CANDIDATES:
            raise InvalidInputError(f"give from 1 to {MAX_CANDIDATES} runs to compare with the baseline")
        found = [self._runs.find(each) for each in candidates]
        return [self.side_of(run) for run in (self._scores.baseline_for(found[0].info, baseline), *found)]

    def side_of(self, run: RunState) -> Side:
        """The answers are those of the run that was evaluated. A run that only scored them again gave none.

        The caller must be able to read every run on the way, since their text is shown.
        """
        chain = [run]
        while base_id := chain[-1].info.base_run_id:
            chain.append(self._runs.state(base_id))
        return Side(run, next((each for each in chain[1:] if each.info.flow), chain[-1]))

    def page_of(self, run: RunInfo, page: str | None = None) -> str:
        """The path of the run's page, or of another `page` among the runs of its experiment."""
        experiment_id = self._experiments.id_of(run.experiment or DEFAULT_EXPERIMENT)
        return f"/experiments/{experiment_id}/runs/{page or run.run_id}"
