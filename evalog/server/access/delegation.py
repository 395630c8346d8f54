"""Rules and alerts act in the name of whoever created them, with the rights that this owner has when they act."""

from collections.abc import Callable
from typing import NamedTuple, Self

from evalog.projections.visibility import Visibility
from evalog.schemas.api.scoring import ScoringRuleInfo, ScoringSettings
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import PermissionDeniedError
from evalog.schemas.events.access import Level
from evalog.schemas.names import namespace_of
from evalog.server.access.rights import ANY, Rights
from evalog.server.alerts.catalog import AlertEntry
from evalog.streams.catalog.state import CatalogState, RuleEntry


class Reach(NamedTuple):
    """What a rule or an alert reads. Nobody may look at one, or change it, to learn more than they can read."""

    owner: str | None
    # None is all that the owner may read.
    experiment: str | None
    filter: str | None
    measures_datasets: bool = False

    @classmethod
    def of_rule(cls, owner: str | None, settings: RuleSettings | ScoringSettings) -> Self:
        return cls(owner, settings.experiment, settings.filter)

    def is_within(self, catalog: CatalogState, rights: Rights, level: Level = "read") -> bool:
        is_owner = rights.principal is not None and rights.principal == self.owner
        if self.experiment is None and is_owner:
            return rights.experiments_with(level) != frozenset()
        if not rights.in_experiment(level, self.experiment or ANY):
            return False
        # A filter that names run_id takes in the traces of runs, which hold their datasets' records.
        if is_owner or not (self.measures_datasets or "run_id" in (self.filter or "").lower()):
            return True
        mine, theirs = catalog.visibility_of(rights).datasets, owners_visibility(catalog, self.owner).datasets
        return mine is None or (theirs is not None and theirs <= mine)

    def require(self, catalog: CatalogState, rights: Rights, level: Level) -> None:
        if self.experiment is not None:
            rights.require_experiment(level, self.experiment)
        if not self.is_within(catalog, rights, level):
            raise rights.refusal(f"{level} on all that this would look at")


def owners_visibility(catalog: CatalogState, owner: str | None, level: Level = "read") -> Visibility:
    rights = catalog.access.rights_of(owner)
    return catalog.visibility_of(rights)._replace(experiments=rights.experiments_with(level))


def _obstacle(
    catalog: CatalogState,
    owner: str | None,
    level: Level,
    experiment: str | None,
    also: Callable[[Rights], None] = lambda _: None,
) -> str | None:
    if not catalog.access.can_sign_in(owner):
        return f"{owner} has no active token"
    rights = catalog.access.rights_of(owner)
    try:
        also(rights)
        Reach(owner, experiment, None).require(catalog, rights, level)
    except PermissionDeniedError as refusal:
        return str(refusal)
    return None


def capture_obstacle(catalog: CatalogState, rule: RuleEntry) -> str | None:
    """Why the rule may not act now, if it may not. The others below answer likewise."""
    namespace = namespace_of(catalog.dataset(rule.dataset_id).name)
    return _obstacle(
        *(catalog, rule.owner, "read", rule.settings.experiment),
        also=lambda rights: rights.require_namespace("write", namespace),
    )


def scoring_obstacle(catalog: CatalogState, rule: ScoringRuleInfo) -> str | None:
    return _obstacle(catalog, rule.created_by, "write", rule.settings.experiment, _may_run_code)


def alert_obstacle(catalog: CatalogState, alert: AlertEntry) -> str | None:
    return _obstacle(catalog, alert.owner, "read", alert.info.settings.experiment)


def webhook_obstacle(catalog: CatalogState, alert: AlertEntry) -> str | None:
    """The URL is that of whoever saved the alert last."""
    return _obstacle(catalog, alert.info.updated_by, "read", alert.info.settings.experiment, _may_run_code)


def _may_run_code(rights: Rights) -> None:
    rights.require("run_code")
