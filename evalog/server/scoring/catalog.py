"""The catalog's scoring rules."""

import msgspec
from msgspec.structs import replace

from evalog.projections.visibility import Visibility
from evalog.schemas.api.scoring import ScoringRuleInfo, ScoringSettings
from evalog.schemas.errors import AlreadyExistsError, NotFoundError
from evalog.schemas.events.catalog import ScoringRuleCreated, ScoringRuleDeleted, ScoringRulePaused
from evalog.schemas.names import to_datetime
from evalog.streams.catalog.effect import Effect


class ScoringCatalog:
    def __init__(self) -> None:
        self._live: dict[str, ScoringRuleInfo] = {}
        self._ever_created: set[str] = set()

    def all(self) -> list[ScoringRuleInfo]:
        return list(self._live.values())

    def is_active(self, rule_id: str) -> bool:
        return (rule := self._live.get(rule_id)) is not None and not rule.paused

    def score_names(self, visibility: Visibility) -> list[str]:
        rules = [rule for rule in self.all() if visibility.sees_experiment(rule.settings.experiment)]
        return [name for rule in rules for name in rule.score_names]

    def decide(self, event: ScoringRuleCreated | ScoringRulePaused | ScoringRuleDeleted) -> Effect:
        if isinstance(event, ScoringRuleCreated):
            return (lambda: None) if event.rule_id in self._ever_created else self._create(event)
        if isinstance(event, ScoringRuleDeleted) and event.rule_id in self._ever_created:
            return lambda: self._live.pop(event.rule_id, None)
        if isinstance(event, ScoringRulePaused) and (rule := self._live.get(event.rule_id)):
            since = to_datetime(event.time) if rule.paused else rule.active_since
            changed = replace(rule, paused=event.paused, active_since=since)
            return lambda: self._live.update({event.rule_id: changed})
        raise NotFoundError(f"there is no scoring rule with the id {event.rule_id!r}")

    def _create(self, event: ScoringRuleCreated) -> Effect:
        if any(rule.name == event.name for rule in self.all()):
            raise AlreadyExistsError(f"there is already a scoring rule {event.name!r}")
        settings, time = msgspec.json.decode(event.settings, type=ScoringSettings), to_datetime(event.time)
        flow = (event.flow_digest, event.score_names)
        rule = ScoringRuleInfo(event.rule_id, event.name, settings, *flow, time, event.actor.name, time)

        def create() -> None:
            self._ever_created.add(event.rule_id)
            self._live[event.rule_id] = rule

        return create
