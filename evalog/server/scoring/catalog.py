"""The catalog's scoring rules."""

from msgspec.structs import replace

from evalog.projections.visibility import Visibility
from evalog.schemas.api.scoring import ScoringRuleInfo, ScoringSettings
from evalog.schemas.errors import AlreadyExistsError, NotFoundError
from evalog.schemas.events.catalog import ScoringRuleCreated, ScoringRuleDeleted, ScoringRulePaused
from evalog.schemas.names import to_datetime
from evalog.schemas.settings.scoring import ScoringSettingsV1
from evalog.server.access.delegation import why_owner_is_blocked
from evalog.streams.catalog.state import CatalogState, Effect, Section, no_effect


class ScoringRuleCatalog(Section):
    events = (ScoringRuleCreated, ScoringRulePaused, ScoringRuleDeleted)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._live: dict[str, ScoringRuleInfo] = {}
        self._ever_created: set[str] = set()

    def all(self) -> list[ScoringRuleInfo]:
        return list(self._live.values())

    def is_active(self, rule_id: str) -> bool:
        return (rule := self._live.get(rule_id)) is not None and not rule.paused

    def why_blocked(self, rule: ScoringRuleInfo) -> str | None:
        """Why the owner's rights do not let the rule act now, or None if they do."""
        return why_owner_is_blocked(
            self.catalog, rule.created_by, "write", rule.settings.experiment, runs_code=True
        )

    def score_names(self, visibility: Visibility) -> list[str]:
        rules = [rule for rule in self.all() if visibility.sees_experiment(rule.settings.experiment)]
        return [name for rule in rules for name in rule.score_names]

    def decide(self, event: ScoringRuleCreated | ScoringRulePaused | ScoringRuleDeleted) -> Effect:
        if isinstance(event, ScoringRuleCreated):
            return no_effect if event.rule_id in self._ever_created else self._create(event)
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
        rule = ScoringRuleInfo(
            rule_id=event.rule_id,
            name=event.name,
            settings=ScoringSettings.from_stored(ScoringSettingsV1.from_json(event.settings)),
            flow_digest=event.flow_digest,
            score_names=event.score_names,
            create_time=to_datetime(event.time),
            created_by=event.actor.name,
            active_since=to_datetime(event.time),
        )

        def create() -> None:
            self._ever_created.add(event.rule_id)
            self._live[event.rule_id] = rule

        return create
