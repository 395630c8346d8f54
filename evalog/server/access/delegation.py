"""Rules and alerts act in the name of their owner, who created them, with the rights that the owner has then."""

from typing import NamedTuple, Self

from evalog.projections.visibility import Visibility
from evalog.schemas.api.scoring import ScoringSettings
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import PermissionDeniedError
from evalog.schemas.events.access import Level
from evalog.server.access.catalog import AccessCatalog
from evalog.server.access.rights import ANY, Rights
from evalog.server.datasets.catalog import visibility_of
from evalog.streams.catalog.state import CatalogState


class ReadScope(NamedTuple):
    """What a rule or an alert reads.

    Its results tell something about that data. So only those who may read all of it may see it or change it.
    """

    owner: str | None
    # With no experiment, it reads all the experiments that its owner may read.
    experiment: str | None
    filter: str | None = None
    measures_datasets: bool = False

    @classmethod
    def of_rule(cls, owner: str | None, settings: RuleSettings | ScoringSettings) -> Self:
        return cls(owner=owner, experiment=settings.experiment, filter=settings.filter)

    def is_covered_by(self, catalog: CatalogState, rights: Rights, level: Level = "read") -> bool:
        """Whether someone with these rights has the level on everything in this scope."""
        is_owner = rights.principal is not None and rights.principal == self.owner
        if self.experiment is None and is_owner:
            return rights.experiments_with(level) != frozenset()
        if not rights.in_experiment(level, self.experiment or ANY):
            return False
        # A filter that names run_id also matches the traces of runs, which hold the records of datasets.
        if is_owner or not (self.measures_datasets or "run_id" in (self.filter or "").lower()):
            return True
        theirs, owners = (
            visibility_of(catalog, rights).datasets,
            owners_visibility(catalog, self.owner).datasets,
        )
        return theirs is None or (owners is not None and owners <= theirs)

    def require(self, catalog: CatalogState, rights: Rights, level: Level) -> None:
        if self.experiment is not None:
            rights.require_experiment(level, self.experiment)
        if not self.is_covered_by(catalog, rights, level):
            raise rights.refusal(
                f"{level} on every experiment and dataset that this rule or alert would read"
            )


def owners_visibility(catalog: CatalogState, owner: str | None, level: Level = "read") -> Visibility:
    """The datasets that the owner may read, and the experiments on which the owner has the level."""
    rights = catalog[AccessCatalog].rights_of(owner)
    return visibility_of(catalog, rights)._replace(experiments=rights.experiments_with(level))


def why_owner_is_blocked(
    catalog: CatalogState,
    owner: str | None,
    level: Level,
    experiment: str | None,
    *,
    writes_to: str | None = None,
    runs_code: bool = False,
) -> str | None:
    """Why the owner may not act on the experiment now, or None if they may.

    `writes_to` is a namespace that they must also be allowed to write to.
    """
    access = catalog[AccessCatalog]
    if not access.can_sign_in(owner):
        return f"{owner} has no active token"
    rights = access.rights_of(owner)
    try:
        if writes_to is not None:
            rights.require_namespace("write", writes_to)
        if runs_code:
            rights.require("run_code")
        ReadScope(owner, experiment).require(catalog, rights, level)
    except PermissionDeniedError as refusal:
        return str(refusal)
    return None
