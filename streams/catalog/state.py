"""The catalog as folded from its topic. Entries are replaced whole, so a reader never sees half a change."""

from functools import singledispatchmethod

import msgspec
from msgspec.structs import replace

from evalog.projections.traces.search import Periods
from evalog.projections.visibility import Visibility
from evalog.schemas.api.datasets import Action, Experiment, LogEntry
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import AlreadyExistsError, ConflictError, IntegrityError, NotFoundError
from evalog.schemas.events import catalog as events
from evalog.schemas.events.access import AccessEvent
from evalog.schemas.events.erasure import ErasureEvent, ErasureRequested
from evalog.schemas.events.flows import FlowEvent
from evalog.schemas.events.monitoring import AlertEvent, PanelEvent
from evalog.schemas.names import DEFAULT_EXPERIMENT, namespace_of, to_datetime
from evalog.schemas.values import dumps
from evalog.server.access.catalog import AccessCatalog, principal_of
from evalog.server.access.rights import ANY, Rights
from evalog.server.alerts.catalog import AlertCatalog, PanelCatalog
from evalog.server.connections.catalog import ConnectionCatalog
from evalog.server.erasure.catalog import ErasureCatalog
from evalog.server.prices.table import DEFAULT_PRICES
from evalog.server.saved_flows.catalog import FlowCatalog
from evalog.server.scoring.catalog import ScoringCatalog
from evalog.streams.catalog.effect import Effect

DEFAULT_RETENTION_DAYS = 30


class DatasetEntry(msgspec.Struct, frozen=True):
    dataset_id: str
    name: str
    description: str
    source: str
    tags: dict[str, str]
    experiments: list[str]
    # What has happened to it in the catalog, starting with its creation.
    log: list[LogEntry]
    deleted: bool = False

    def is_readable_with(self, rights: Rights) -> bool:
        return rights.in_namespace("read", namespace_of(self.name))


class RuleEntry(msgspec.Struct, frozen=True):
    rule_id: str
    revision: int
    name: str
    dataset_id: str
    settings: RuleSettings
    created: int
    created_by: str
    owner: str | None
    # It takes the traces that changed while it was not paused, however late it gets to look at them.
    active: Periods
    deleted: bool = False


def _nothing() -> None:
    """The effect of an event that repeats an earlier one."""


class CatalogState:
    def __init__(self) -> None:
        self.experiments = {DEFAULT_EXPERIMENT: Experiment("0", DEFAULT_EXPERIMENT, to_datetime(0))}
        self.datasets: dict[str, DatasetEntry] = {}
        self.rules: dict[str, RuleEntry] = {}
        self.access = AccessCatalog()
        self.connections = ConnectionCatalog()
        self.scoring = ScoringCatalog()
        self.erasures = ErasureCatalog()
        self.flows = FlowCatalog()
        self.panels = PanelCatalog()
        self.alerts = AlertCatalog()
        self.prices = dict(DEFAULT_PRICES)
        self.retention_days = DEFAULT_RETENTION_DAYS
        self._dataset_ids: dict[str, str] = {}

    def experiment_with_id(self, experiment_id: str) -> Experiment | None:
        return next(
            (each for each in list(self.experiments.values()) if each.experiment_id == experiment_id), None
        )

    def experiment(self, name: str) -> Experiment:
        if name not in self.experiments:
            raise NotFoundError(f"there is no experiment {name!r}")
        return self.experiments[name]

    def dataset(self, name_or_id: str) -> DatasetEntry:
        """A live dataset by name, or any dataset by id."""
        if entry := self.datasets.get(name_or_id) or self.datasets.get(self._dataset_ids.get(name_or_id, "")):
            return entry
        raise NotFoundError(f"there is no dataset {name_or_id!r}")

    def _with_id(self, dataset_id: str) -> DatasetEntry:
        if dataset_id not in self.datasets:
            raise NotFoundError(f"there is no dataset with the id {dataset_id!r}")
        return self.datasets[dataset_id]

    def live_dataset(self, name_or_id: str) -> DatasetEntry:
        entry = self.dataset(name_or_id)
        if entry.deleted:
            raise NotFoundError(f"the dataset {entry.name!r} has been deleted; undelete it to change it")
        return entry

    def visibility_of(self, rights: Rights) -> Visibility:
        datasets = None
        if ANY not in rights.namespaces:
            entries = list(self.datasets.values())
            datasets = frozenset(each.dataset_id for each in entries if each.is_readable_with(rights))
        return Visibility(rights.experiments_with("read"), datasets)

    def live_rules(self) -> list[RuleEntry]:
        return [rule for rule in list(self.rules.values()) if not rule.deleted]

    def rule(self, name_or_id: str) -> RuleEntry:
        for rule in self.live_rules():
            if name_or_id in (rule.rule_id, rule.name):
                return rule
        raise NotFoundError(f"there is no capture rule {name_or_id!r}")

    @singledispatchmethod
    def decide(self, event: object) -> Effect:
        """What the event would do now, without doing it. Raises the error that rejects it."""
        raise IntegrityError(f"a {type(event).__name__} event does not belong in the catalog")

    @decide.register
    def _create_experiment(self, event: events.ExperimentCreated) -> Effect:
        experiment = Experiment(str(len(self.experiments)), event.name, to_datetime(event.time))
        return lambda: self.experiments.setdefault(event.name, experiment)

    @decide.register
    def _create_dataset(self, event: events.DatasetCreated) -> Effect:
        if event.dataset_id in self.datasets:
            if self.datasets[event.dataset_id].log[0].detail != event.name:
                raise AlreadyExistsError(f"the id {event.dataset_id} belongs to another dataset")
            return _nothing
        self._require_free(event.name)
        self._require_experiments(event.experiments)
        about = (event.description, event.source, event.tags, event.experiments)
        return self._put(DatasetEntry(event.dataset_id, event.name, *about, []), event, "create", event.name)

    @decide.register
    def _describe_dataset(self, event: events.DatasetDescribed) -> Effect:
        old = self.live_dataset(self._with_id(event.dataset_id).dataset_id)
        self._require_experiments(event.link_experiments)
        linked = dict.fromkeys([*old.experiments, *event.link_experiments])
        new = replace(
            old,
            description=old.description if event.description is None else event.description,
            tags={key: value for key, value in (old.tags | event.tags).items() if value is not None},
            experiments=[name for name in linked if name not in event.unlink_experiments]
            or [DEFAULT_EXPERIMENT],
        )
        fields = ("description", "tags", "experiments")
        changed = {
            field: getattr(new, field) for field in fields if getattr(new, field) != getattr(old, field)
        }
        return self._put(new, event, "describe", dumps(changed)) if changed else _nothing

    @decide.register
    def _delete_dataset(self, event: events.DatasetDeleted) -> Effect:
        entry = self._with_id(event.dataset_id)
        return (
            _nothing
            if entry.deleted
            else self._put(replace(entry, deleted=True), event, "delete", entry.name)
        )

    @decide.register
    def _undelete_dataset(self, event: events.DatasetUndeleted) -> Effect:
        entry = self._with_id(event.dataset_id)
        if not entry.deleted:
            if entry.name != event.name:
                raise ConflictError(f"the dataset {entry.name!r} is not deleted")
            return _nothing
        if self.erasures.covers_dataset(entry.dataset_id):
            raise ConflictError(f"the dataset {entry.name!r} has been erased, so it cannot be undeleted")
        self._require_free(event.name)
        return self._put(replace(entry, name=event.name, deleted=False), event, "undelete", event.name)

    @decide.register
    def _save_rule(self, event: events.CaptureRuleSaved) -> Effect:
        settings = msgspec.json.decode(event.settings, type=RuleSettings)
        old = self.rules.get(event.rule_id)
        saved = (event.rule_id, event.revision, event.name, event.dataset_id, settings)
        if old and msgspec.structs.astuple(old)[: len(saved)] == saved:
            return _nothing
        if event.revision != (old.revision + 1 if old else 1) or (old and old.deleted):
            raise ConflictError(f"the rule {event.name!r} was changed meanwhile; read it again")
        if any(rule.name == event.name and rule is not old for rule in self.live_rules()):
            raise AlreadyExistsError(f"there is already a capture rule {event.name!r}")
        active = list(old.active) if old else []
        if settings.paused != (old.settings.paused if old else True):
            active.append((active.pop()[0], event.time) if settings.paused else (event.time, None))
        creation = (
            (old.created, old.created_by, old.owner)
            if old
            else (event.time, event.actor.name, principal_of(event.actor))
        )
        return lambda: self.rules.update({event.rule_id: RuleEntry(*saved, *creation, active)})

    @decide.register
    def _delete_rule(self, event: events.CaptureRuleDeleted) -> Effect:
        if event.rule_id not in self.rules:
            raise NotFoundError(f"there is no capture rule {event.rule_id!r}")
        return lambda: self.rules.update({event.rule_id: replace(self.rules[event.rule_id], deleted=True)})

    @decide.register
    def _set_price(self, event: events.PriceSet) -> Effect:
        prices = {model: price for model, price in {**self.prices, event.model: event.price}.items() if price}
        return lambda: setattr(self, "prices", prices)

    @decide.register
    def _set_retention(self, event: events.RetentionSet) -> Effect:
        return lambda: setattr(self, "retention_days", event.days)

    @decide.register
    def _change_connection(self, event: events.ConnectionSaved | events.ConnectionDeleted) -> Effect:
        return self.connections.decide(event)

    @decide.register
    def _change_access(self, event: AccessEvent) -> Effect:
        return self.access.decide(event)

    @decide.register
    def _erase(self, event: ErasureEvent) -> Effect:
        if (
            isinstance(event, ErasureRequested)
            and event.kind == "dataset"
            and not self._with_id(event.dataset_id).deleted
        ):
            raise ConflictError("the dataset has been undeleted meanwhile")
        return self.erasures.decide(event)

    @decide.register
    def _change_flow(self, event: FlowEvent) -> Effect:
        return self.flows.decide(event)

    @decide.register
    def _change_scoring_rule(
        self, event: events.ScoringRuleCreated | events.ScoringRulePaused | events.ScoringRuleDeleted
    ) -> Effect:
        return self.scoring.decide(event)

    @decide.register
    def _change_panel(self, event: PanelEvent) -> Effect:
        return self.panels.decide(event)

    @decide.register
    def _change_alert(self, event: AlertEvent) -> Effect:
        return self.alerts.decide(event)

    def _require_free(self, name: str) -> None:
        if name in self._dataset_ids:
            raise AlreadyExistsError(f"there is already a dataset {name!r}")

    def _require_experiments(self, names: list[str]) -> None:
        for name in names:
            self.experiment(name)

    def _put(self, entry: DatasetEntry, event: events.CatalogEvent, action: Action, detail: str) -> Effect:
        happened = LogEntry(
            to_datetime(event.time), event.actor.name, event.actor.verified, action, detail=detail
        )

        def put() -> None:
            self.datasets[entry.dataset_id] = replace(entry, log=[*entry.log, happened])
            if entry.deleted:
                del self._dataset_ids[entry.name]
            else:
                self._dataset_ids[entry.name] = entry.dataset_id

        return put
