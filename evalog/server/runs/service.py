"""Reading runs: listings, lines and logs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from evalog.projections.runs.audit import run_log
from evalog.projections.runs.lines import LineQuery, count_lines, read_lines
from evalog.projections.runs.states import RunQuery, RunSortKey, RunState, as_seen_at, find_runs, state_before
from evalog.projections.storage.tables import Tables
from evalog.projections.visibility import Visibility
from evalog.schemas.api import runs as api
from evalog.schemas.api.run_audit import RunLogEntry
from evalog.schemas.errors import InvalidInputError, NotFoundError, PermissionDeniedError
from evalog.schemas.events.access import Level
from evalog.schemas.names import now_ms, to_ms
from evalog.server.access.rights import Rights
from evalog.server.datasets.catalog import visibility_of
from evalog.server.datasets.service import Datasets
from evalog.server.http.paging import Natural, page_token, read_token
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import RESULTS
from evalog.streams.processors.running import Processors

_MOST_EVALUATIONS = 50


@dataclass
class Runs(Service):
    _catalog: Catalog
    _processors: Processors
    _datasets: Datasets
    _rights: Rights

    @property
    def _tables(self) -> Tables:
        return self._processors.readable(RESULTS)

    def _visibility(self) -> Visibility:
        return visibility_of(self._catalog.state, self._rights)

    def _may_read(self, run: api.RunInfo) -> bool:
        """A run's lines hold its dataset's records, so the caller must be able to read that dataset too."""
        visibility = self._visibility()
        return visibility.sees_experiment(run.experiment) and (
            not run.dataset or visibility.sees_dataset(run.dataset.dataset_id)
        )

    def state(self, run_id: str, level: Level = "read") -> RunState:
        tables = self._processors.readable(RESULTS, run_id)
        checkpoint = tables.checkpoints.position(
            RESULTS, self._processors.topic(RESULTS).partition_of(run_id)
        )
        if (state := state_before(tables, run_id, checkpoint)) and self._may_read(state.info):
            self._rights.require_experiment(level, state.info.experiment or "")
            return as_seen_at(state, now_ms())
        raise NotFoundError(f"there is no run {run_id!r}")

    def find(self, name_or_id: str) -> RunState:
        """The run with this id, or else the newest with this name."""
        try:
            return self.state(name_or_id)
        except NotFoundError:
            if named := self.search(RunQuery(name=name_or_id), None, 1):
                return named[0]
            raise

    def search(self, query: RunQuery, after: RunSortKey | None, limit: int) -> list[RunState]:
        tables = self._tables
        checkpoints = tables.checkpoints.positions(RESULTS)
        return find_runs(
            tables, checkpoints, query._replace(visibility=self._visibility()), after, limit, now_ms()
        )

    def page(
        self, query: RunQuery, dataset: str | None, version: str | None, page: str | None, limit: int
    ) -> api.RunPage:
        if query.experiment is not None:
            self._rights.require_experiment("read", query.experiment)
        if dataset is not None:
            info = self._datasets.find(dataset, version)
            pinned = "@" in dataset or version is not None
            query = query._replace(dataset_id=info.dataset_id, version=info.version if pinned else None)
        elif version is not None:
            raise InvalidInputError("a version needs a dataset")
        after = read_token(page, tuple[Natural, str]) if page else None
        runs = [state.info for state in self.search(query, after, limit + 1)]
        last = runs[limit - 1] if len(runs) > limit else None
        return api.RunPage(runs[:limit], page_token(to_ms(last.start_time), last.run_id) if last else None)

    def line_query(
        self, run_id: str, evaluations: Sequence[str], filter: str | None, sort: str | None
    ) -> LineQuery:
        """`evaluations` are runs that evaluated this one, or just "all"."""
        run = self.state(run_id)
        # An evaluation's lines hold text from the run that it evaluated, so the caller must be able to read that too.
        self.with_base_runs(run.info)
        if list(evaluations) == ["all"]:
            related = self.search(RunQuery(base_run_id=run_id), None, _MOST_EVALUATIONS)
        elif len(evaluations) > _MOST_EVALUATIONS:
            raise InvalidInputError(f"at most {_MOST_EVALUATIONS} evaluations can be shown at once")
        else:
            related = [self.find(each) for each in evaluations]
        for each in related:
            if each.info.base_run_id != run_id:
                raise InvalidInputError(
                    f"the run {each.info.name!r} is not an evaluation of {run.info.name!r}"
                )
        return LineQuery(run, related, filter, sort)

    def lines(self, query: LineQuery, page: str | None, start: int, limit: int) -> api.LinePage:
        if page:
            [start] = read_token(page, tuple[api.Natural])
        lines, following = read_lines(self._tables, query, start, limit)
        return api.LinePage(lines, None if following is None else page_token(following))

    def count_lines(self, query: LineQuery) -> int:
        return count_lines(self._tables, query)

    def log(self, run_id: str) -> list[RunLogEntry]:
        return run_log(self._tables, self.state(run_id))

    def attempts(self, run: api.RunInfo) -> list[api.RunInfo]:
        """The run, then the run that it resumes, and so on, as far as the caller may read them."""
        found = {run.run_id: run}
        with suppress(NotFoundError, PermissionDeniedError):
            while run.resumed_from and run.resumed_from not in found:
                run = self.state(run.resumed_from).info
                found[run.run_id] = run
        return list(found.values())

    def with_base_runs(self, run: api.RunInfo) -> list[api.RunInfo]:
        """The run, then the run that it evaluated, and so on. The caller must be able to read them all.

        A whole run that was scored again is left out. The later run repeats its app's failures, and replaces its
        scorers'.
        """
        chain = [run]
        while run.base_run_id:
            scored_again, run = run.data == api.FROM_RUN, self.state(run.base_run_id).info
            if not (scored_again and run.counts.total == run.planned_lines):
                chain.append(run)
        return chain
