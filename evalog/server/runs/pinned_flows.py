"""The files of flows that runs, scoring rules and saved flows have pinned. They are stored once, by their digest."""

from dataclasses import dataclass

from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.projections.runs.snapshots import has_snapshot, read_snapshot
from evalog.projections.runs.states import RunQuery
from evalog.schemas.api.runs import FlowFiles
from evalog.schemas.errors import NotFoundError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.runs import FlowPinned
from evalog.server.access.delegation import ReadScope
from evalog.server.access.rights import Rights
from evalog.server.runs.appending import append_results
from evalog.server.runs.service import Runs
from evalog.server.saved_flows.catalog import FlowCatalog
from evalog.server.scoring.catalog import ScoringRuleCatalog
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import RESULTS
from evalog.streams.processors.running import Processors

_RUNS_OF_A_FLOW = 200


@dataclass
class PinnedFlows(Service):
    _catalog: Catalog
    _processors: Processors
    _runs: Runs
    _rights: Rights

    def pin(self, snapshot: FlowSnapshot) -> str:
        """Keeps a flow's files, and returns their digest."""
        snapshot.check_paths()
        digest = snapshot.digest
        if not has_snapshot(self._processors.readable(RESULTS), digest):
            append_results(self._processors, digest, [FlowPinned(digest, snapshot.files, snapshot.omitted)])
        return digest

    def files(self, digest: str) -> FlowFiles:
        if not self._may_read_flow(digest):
            raise NotFoundError(f"no flow has been pinned with the digest {digest!r}")
        return read_snapshot(self._processors.readable(RESULTS), digest)

    def _may_read_flow(self, digest: str) -> bool:
        """The caller must be able to see something that uses the files. Running a private flow does not share it."""
        catalog, me = self._catalog.current(), self._rights.actor or Actor("")
        if any(entry.has_version(digest) for entry in catalog[FlowCatalog].visible_to(me)):
            return True
        for rule in catalog[ScoringRuleCatalog].all():
            scope = ReadScope.of_rule(rule.created_by, rule.settings)
            if rule.flow_digest == digest and scope.is_covered_by(catalog, self._rights):
                return True
        runs = self._runs.search(RunQuery(flow_digest=digest), None, _RUNS_OF_A_FLOW)
        starters = {Actor(run.info.created_by, run.info.created_by_verified) for run in runs}
        return any(each == me or not catalog[FlowCatalog].is_kept_private(digest, each) for each in starters)
