"""Reading runs: listings, lines, statistics, comparisons and the gate."""

from collections.abc import Iterator, Sequence

from evalog.projections.runs import statistics
from evalog.projections.runs.lines import LineQuery, count_lines, read_lines
from evalog.projections.runs.snapshots import read_snapshot
from evalog.projections.runs.states import Position, RunQuery, RunState, as_seen_at, find_runs, state_before
from evalog.projections.storage.tables import Tables
from evalog.projections.visibility import Visibility
from evalog.schemas.api import runs as api
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.events.access import Level
from evalog.schemas.events.base import Actor
from evalog.schemas.names import now_ms, to_ms
from evalog.server.access.delegation import Reach
from evalog.server.access.rights import Rights
from evalog.server.datasets.service import Datasets
from evalog.server.http.paging import Natural, page_token, read_token
from evalog.server.runs.gate import against_baseline, missing_scores
from evalog.streams.installation import Installation
from evalog.streams.logs.base import RESULTS

_MOST_EVALUATIONS = 50
_RUNS_OF_A_FLOW = 200


class Runs:
    def __init__(self, installation: Installation, rights: Rights, datasets: Datasets) -> None:
        self._rights = rights
        self._installation = installation
        self._datasets = datasets

    @property
    def _tables(self) -> Tables:
        return self._installation.readable(RESULTS)

    def _visibility(self) -> Visibility:
        return self._installation.catalog.state.visibility_of(self._rights)

    def _may_read(self, run: api.RunInfo) -> bool:
        """A run's lines hold its dataset's records."""
        visibility = self._visibility()
        return visibility.sees_experiment(run.experiment) and (
            not run.dataset or visibility.sees_dataset(run.dataset.dataset_id)
        )

    def state(self, run_id: str, level: Level = "read") -> RunState:
        tables = self._installation.readable(RESULTS, run_id)
        checkpoint = tables.checkpoints.position(
            RESULTS, self._installation.log.partition_of(RESULTS, run_id)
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
            if named := self._search(RunQuery(name=name_or_id), None, 1):
                return named[0]
            raise

    def _search(self, query: RunQuery, after: Position | None, limit: int) -> list[RunState]:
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
        runs = [state.info for state in self._search(query, after, limit + 1)]
        last = runs[limit - 1] if len(runs) > limit else None
        return api.RunPage(runs[:limit], page_token(to_ms(last.start_time), last.run_id) if last else None)

    def line_query(
        self, run_id: str, evaluations: Sequence[str], filter: str | None, sort: str | None
    ) -> LineQuery:
        """`evaluations` are runs that evaluated this one, or just "all"."""
        run = self.state(run_id)
        # An evaluation's lines hold those of the run that it evaluated.
        self._chain(run.info)
        if list(evaluations) == ["all"]:
            related = self._search(RunQuery(base_run_id=run_id), None, _MOST_EVALUATIONS)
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

    def statistics(self, run_id: str) -> dict[str, api.ScoreStatistics]:
        return statistics.score_statistics(self._tables, self.state(run_id))

    def compare(
        self, baseline: str, candidate: str, most_lines: int, lower: Sequence[str] = ()
    ) -> api.Comparison:
        return statistics.compare(self._tables, self.find(baseline), self.find(candidate), most_lines, lower)

    def flow_files(self, digest: str) -> api.FlowFiles:
        if not self._may_read_flow(digest):
            raise NotFoundError(f"no flow has been pinned with the digest {digest!r}")
        return read_snapshot(self._tables, digest)

    def _may_read_flow(self, digest: str) -> bool:
        """Files are as visible as what uses them, except that a run does not share a private flow."""
        catalog, me = self._installation.catalog.current(), self._rights.actor or Actor("")
        if any(entry.has_version(digest) for entry in catalog.flows.visible_to(me)):
            return True
        for rule in catalog.scoring.all():
            reach = Reach.of_rule(rule.created_by, rule.settings)
            if rule.flow_digest == digest and reach.is_within(catalog, self._rights):
                return True
        runs = self._search(RunQuery(flow_digest=digest), None, _RUNS_OF_A_FLOW)
        starters = {Actor(run.info.created_by, run.info.created_by_verified) for run in runs}
        return any(each == me or not catalog.flows.is_kept_private(digest, each) for each in starters)

    def _chain(self, run: api.RunInfo) -> list[api.RunInfo]:
        chain = [run]
        while chain[-1].base_run_id:
            chain.append(self.state(chain[-1].base_run_id).info)
        return chain

    def gate(self, run_id: str, request: api.GateRequest) -> api.GateVerdict:
        run = self.state(run_id)
        chain = self._chain(run.info)
        reasons = [*self._incomplete(chain, request.max_failed), *self._past_thresholds(run, request)]
        reasons += missing_scores(run.info, request)
        if request.baseline is None:
            return api.GateVerdict(not reasons, reasons)
        in_base = sum(each.counts.failed for each in chain[1:])
        worse, notes = against_baseline(self._tables, self.find(request.baseline), run, request, in_base)
        return api.GateVerdict(not (reasons or worse), reasons + worse, notes)

    def _incomplete(self, chain: list[api.RunInfo], max_failed: int) -> Iterator[str]:
        """Lines that failed in a base run are only skipped in its evaluation, so the base runs count too."""
        info = chain[0]
        for each in chain:
            if each.status != "completed":
                yield f"the {'run' if each is info else 'base run'} is {each.status}, not completed"
        if (failed := sum(each.counts.failed for each in chain)) > max_failed:
            in_base = (
                f", {failed - info.counts.failed} of them in the base run"
                if failed > info.counts.failed
                else ""
            )
            yield f"failed lines: {failed}{in_base}; at most {max_failed} may fail"

    def _past_thresholds(self, run: RunState, request: api.GateRequest) -> Iterator[str]:
        means = {name: each.mean for name, each in statistics.score_statistics(self._tables, run).items()}
        values = means | run.info.metrics
        for limits, sign, side in (
            (request.min, 1, "below the minimum"),
            (request.max, -1, "above the maximum"),
        ):
            for name, limit in limits.items():
                if (value := values.get(name)) is None:
                    known = ", ".join(key for key in values if values[key] is not None) or "none"
                    yield f"the run has no metric {name!r}; it has {known}"
                elif not sign * value >= sign * limit:
                    yield f"{name} is {value:.10g}, {side} of {limit:.10g}"
