"""Scoring rules: checking, saving and counting."""

import uuid
from dataclasses import dataclass

import msgspec

from evalog.flows.loading.flow import GALLERY_PREFIX, gallery_names, load_flow
from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.projections.traces.outcomes import scoring_counts
from evalog.projections.traces.search import TraceQuery
from evalog.schemas.api import scoring as api
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.events.access import Level
from evalog.schemas.events.catalog import ScoringRuleCreated, ScoringRuleDeleted, ScoringRulePaused
from evalog.schemas.names import check_name, now_ms
from evalog.server.access.caller import Caller
from evalog.server.access.delegation import ReadScope
from evalog.server.access.rights import Rights
from evalog.server.connections.vault import Vault
from evalog.server.runs.pinned_flows import PinnedFlows
from evalog.server.saved_flows.library import FlowLibrary
from evalog.server.scoring.catalog import ScoringRuleCatalog
from evalog.server.scoring.rule_scorer import RuleScorer, score_names
from evalog.server.traces.service import Traces
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES
from evalog.streams.processors.running import Processors


def _snapshot(new: api.NewScoringRule, library: FlowLibrary) -> FlowSnapshot:
    if new.flow_id is not None:
        if new.flow_files is not None:
            raise InvalidInputError("give only one of flow_id and flow_files")
        return FlowSnapshot(library.open(new.flow_id, new.flow_version).files)
    if new.flow_files is None:
        # Any other name would have the server read a path of the caller's choosing.
        if new.settings.flow not in gallery_names():
            raise InvalidInputError(
                f"without flow_files or flow_id, the flow must be one of the gallery, {GALLERY_PREFIX}NAME"
            )
        return load_flow(new.settings.flow).snapshot()
    if omitted := next(iter(new.flow_files.omitted), None):
        raise InvalidInputError(f"the flow's file {omitted!r} is too large to be sent to the server")
    return FlowSnapshot(new.flow_files.files)


@dataclass
class ScoringRules(Service):
    _catalog: Catalog
    _processors: Processors
    _vault: Vault
    _traces: Traces
    _pinned_flows: PinnedFlows
    _library: FlowLibrary
    _rights: Rights

    def all(self) -> list[api.ScoringRuleInfo]:
        catalog = self._catalog.current()
        return [
            msgspec.structs.replace(rule, blocked=catalog[ScoringRuleCatalog].why_blocked(rule))
            for rule in catalog[ScoringRuleCatalog].all()
            if ReadScope.of_rule(rule.created_by, rule.settings).is_covered_by(catalog, self._rights)
        ]

    def find(self, name_or_id: str, level: Level = "read") -> api.ScoringRuleInfo:
        for rule in self.all():
            if name_or_id in (rule.rule_id, rule.name):
                ReadScope.of_rule(rule.created_by, rule.settings).require(
                    self._catalog.state, self._rights, level
                )
                return rule
        raise NotFoundError(f"there is no scoring rule {name_or_id!r}")

    def create(self, caller: Caller, new: api.NewScoringRule) -> api.ScoringRuleInfo:
        """The flow is loaded in a worker first, so that a rule that could never score is refused now."""
        check_name(new.name, "the rule's name")
        ReadScope.of_rule(self._rights.principal, new.settings).require(
            self._catalog.current(), self._rights, "write"
        )
        settings, snapshot = new.settings, _snapshot(new, self._library)
        self._traces.searcher().try_out(TraceQuery(settings.filter, settings.experiment))
        with RuleScorer(
            msgspec.structs.replace(settings, concurrency=1), snapshot, self._vault.connection
        ) as judge:
            settings.column_mapping, names = judge.column_mapping, score_names(judge.flow)
        rule_id = new.rule_id or f"s-{uuid.uuid4().hex}"
        event = ScoringRuleCreated(
            rule_id=rule_id,
            name=new.name,
            settings=settings.to_stored().to_json(),
            flow_digest=self._pinned_flows.pin(snapshot),
            score_names=names,
            time=now_ms(),
            actor=caller.actor,
        )
        self._catalog.submit(event)
        return self.find(rule_id)

    def pause(self, caller: Caller, rule_id: str, paused: bool) -> api.ScoringRuleInfo:
        self.find(rule_id, "write")
        event = ScoringRulePaused(rule_id, paused, time=now_ms(), actor=caller.actor)
        self._catalog.submit(event)
        return self.find(rule_id)

    def delete(self, caller: Caller, rule_id: str) -> None:
        if any(rule.rule_id == rule_id for rule in self._catalog.current()[ScoringRuleCatalog].all()):
            self.find(rule_id, "write")
        self._catalog.submit(ScoringRuleDeleted(rule_id, time=now_ms(), actor=caller.actor))

    def counts(self, rule_id: str) -> api.ScoringCounts:
        rule = self.find(rule_id)
        return scoring_counts(self._processors.readable(TRACES), rule.rule_id)
