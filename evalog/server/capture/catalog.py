"""The catalog's capture rules."""

import msgspec
from msgspec.structs import replace

from evalog.projections.traces.search import Periods
from evalog.schemas.api.traces import RulePause, RuleSettings
from evalog.schemas.errors import AlreadyExistsError, ConflictError, NotFoundError
from evalog.schemas.events.catalog import CaptureRuleDeleted, CaptureRuleSaved
from evalog.schemas.names import namespace_of, to_datetime
from evalog.schemas.settings.capture import CaptureSettingsV1
from evalog.server.access.catalog import principal_of
from evalog.server.access.delegation import ReadScope, why_owner_is_blocked
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.streams.catalog.state import CatalogState, Effect, Section, no_effect


class RuleEntry(msgspec.Struct, frozen=True, kw_only=True):
    rule_id: str
    revision: int
    name: str
    dataset_id: str
    settings: RuleSettings
    created: int
    created_by: str
    # Whose rights the rule acts with. It is None if the rule was made without a token.
    owner: str | None
    # When the rule was not paused. It takes the traces that changed then, however late it gets to look at them.
    active: Periods
    deleted: bool = False

    @property
    def scope(self) -> ReadScope:
        return ReadScope.of_rule(self.owner, self.settings)

    @property
    def last_pause(self) -> RulePause | None:
        """A rule that was created paused has been so since its creation."""
        since = max((end for _, end in self.active if end is not None), default=self.created)
        if self.settings.paused:
            return RulePause(to_datetime(since), None)
        resumed = self.active[-1][0]
        return RulePause(to_datetime(since), to_datetime(resumed)) if resumed > self.created else None


class CaptureRuleCatalog(Section):
    events = (CaptureRuleSaved, CaptureRuleDeleted)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._by_id: dict[str, RuleEntry] = {}

    def live(self) -> list[RuleEntry]:
        return [rule for rule in list(self._by_id.values()) if not rule.deleted]

    def with_id(self, rule_id: str) -> RuleEntry | None:
        """This also finds a deleted rule."""
        return self._by_id.get(rule_id)

    def find(self, name_or_id: str) -> RuleEntry:
        for rule in self.live():
            if name_or_id in (rule.rule_id, rule.name):
                return rule
        raise NotFoundError(f"there is no capture rule {name_or_id!r}")

    def why_blocked(self, rule: RuleEntry) -> str | None:
        """Why the owner's rights do not let the rule act now, or None if they do."""
        namespace = namespace_of(self.catalog[DatasetCatalog].find(rule.dataset_id).name)
        return why_owner_is_blocked(
            self.catalog, rule.owner, "read", rule.settings.experiment, writes_to=namespace
        )

    def decide(self, event: CaptureRuleSaved | CaptureRuleDeleted) -> Effect:
        old = self.with_id(event.rule_id)
        if isinstance(event, CaptureRuleSaved):
            return self._save(old, event)
        if old is None:
            raise NotFoundError(f"there is no capture rule {event.rule_id!r}")
        return lambda: self._by_id.update({event.rule_id: replace(old, deleted=True)})

    def _save(self, old: RuleEntry | None, event: CaptureRuleSaved) -> Effect:
        settings = RuleSettings.from_stored(CaptureSettingsV1.from_json(event.settings))
        saved = (event.revision, event.name, event.dataset_id, settings)
        if old and (old.revision, old.name, old.dataset_id, old.settings) == saved:
            return no_effect
        if event.revision != (old.revision + 1 if old else 1) or (old and old.deleted):
            raise ConflictError(f"the rule {event.name!r} was changed meanwhile; read it again")
        if any(rule.name == event.name and rule is not old for rule in self.live()):
            raise AlreadyExistsError(f"there is already a capture rule {event.name!r}")
        active = list(old.active) if old else []
        if settings.paused != (old.settings.paused if old else True):
            active.append((active.pop()[0], event.time) if settings.paused else (event.time, None))
        new = RuleEntry(
            rule_id=event.rule_id,
            revision=event.revision,
            name=event.name,
            dataset_id=event.dataset_id,
            settings=settings,
            created=old.created if old else event.time,
            created_by=old.created_by if old else event.actor.name,
            owner=old.owner if old else principal_of(event.actor),
            active=active,
        )
        return lambda: self._by_id.update({event.rule_id: new})
