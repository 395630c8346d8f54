"""Scoring rules: checking, saving and counting."""

import uuid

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
from evalog.schemas.values import encode_exactly
from evalog.server.access.caller import Caller
from evalog.server.access.delegation import Reach, scoring_obstacle
from evalog.server.access.rights import Rights
from evalog.server.connections.vault import Vault
from evalog.server.runs.writes import RunWrites
from evalog.server.scoring.rule_scorer import RuleScorer, score_names
from evalog.server.traces.service import Traces
from evalog.streams.installation import Installation
from evalog.streams.logs.base import TRACES


def _snapshot(new: api.NewScoringRule) -> FlowSnapshot:
    if new.flow_files is None:
        # Any other name would have the server read a path of the caller's choosing.
        if new.settings.flow not in gallery_names():
            raise InvalidInputError(
                f"without flow_files, the flow must be one of the gallery, {GALLERY_PREFIX}NAME"
            )
        return load_flow(new.settings.flow).snapshot()
    if omitted := next(iter(new.flow_files.omitted), None):
        raise InvalidInputError(f"the flow's file {omitted!r} is too large to be sent to the server")
    return FlowSnapshot(new.flow_files.files)


class ScoringRules:
    def __init__(
        self, installation: Installation, rights: Rights, vault: Vault, traces: Traces, run_writes: RunWrites
    ) -> None:
        self._installation = installation
        self._catalog = installation.catalog
        self._rights = rights
        self._vault = vault
        self._traces = traces
        self._run_writes = run_writes

    def all(self) -> list[api.ScoringRuleInfo]:
        catalog = self._catalog.current()
        return [
            msgspec.structs.replace(rule, blocked=scoring_obstacle(catalog, rule))
            for rule in catalog.scoring.all()
            if Reach.of_rule(rule.created_by, rule.settings).is_within(catalog, self._rights)
        ]

    def find(self, name_or_id: str, level: Level = "read") -> api.ScoringRuleInfo:
        for rule in self.all():
            if name_or_id in (rule.rule_id, rule.name):
                Reach.of_rule(rule.created_by, rule.settings).require(
                    self._catalog.state, self._rights, level
                )
                return rule
        raise NotFoundError(f"there is no scoring rule {name_or_id!r}")

    def create(self, caller: Caller, new: api.NewScoringRule) -> api.ScoringRuleInfo:
        """The flow is loaded in a worker first, so that a rule that could never score is refused now."""
        check_name(new.name, "the rule's name")
        Reach.of_rule(self._rights.principal, new.settings).require(
            self._catalog.current(), self._rights, "write"
        )
        settings, snapshot = new.settings, _snapshot(new)
        self._traces.searcher().try_out(TraceQuery(settings.filter, settings.experiment))
        with RuleScorer(
            msgspec.structs.replace(settings, concurrency=1), snapshot, self._vault.connection
        ) as judge:
            settings.column_mapping, names = judge.column_mapping, score_names(judge.flow)
        rule_id, text = new.rule_id or f"s-{uuid.uuid4().hex}", encode_exactly(settings, "settings").decode()
        digest = self._run_writes.pin(snapshot)
        event = ScoringRuleCreated(rule_id, new.name, text, digest, names, time=now_ms(), actor=caller.actor)
        self._catalog.submit(event)
        return self.find(rule_id)

    def pause(self, caller: Caller, rule_id: str, paused: bool) -> api.ScoringRuleInfo:
        self.find(rule_id, "write")
        event = ScoringRulePaused(rule_id, paused, time=now_ms(), actor=caller.actor)
        self._catalog.submit(event)
        return self.find(rule_id)

    def delete(self, caller: Caller, rule_id: str) -> None:
        if any(rule.rule_id == rule_id for rule in self._catalog.current().scoring.all()):
            self.find(rule_id, "write")
        self._catalog.submit(ScoringRuleDeleted(rule_id, time=now_ms(), actor=caller.actor))

    def counts(self, rule_id: str) -> api.ScoringCounts:
        rule = self.find(rule_id)
        return scoring_counts(self._installation.readable(TRACES), rule.rule_id)
