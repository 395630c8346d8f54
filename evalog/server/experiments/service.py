"""The experiments that a caller may know of."""

from evalog.schemas.api.datasets import Experiment
from evalog.schemas.errors import NotFoundError
from evalog.schemas.events.base import Actor
from evalog.server.access.rights import Rights
from evalog.server.datasets.service import Datasets
from evalog.streams.catalog.catalog import Catalog


class Experiments:
    def __init__(self, catalog: Catalog, rights: Rights, datasets: Datasets) -> None:
        self._catalog = catalog
        self._rights = rights
        self._datasets = datasets

    def _is_granted(self, name: str) -> bool:
        sends_to = self._rights.sends_to()
        return sends_to is None or name in sends_to or self._rights.in_experiment("read", name)

    def all(self) -> list[Experiment]:
        """A dataset shows its readers the names of its experiments, though nothing else of them."""
        linked = {
            name for entry in self._datasets.entries() if not entry.deleted for name in entry.experiments
        }
        every = list(self._catalog.state.experiments.values())
        return [each for each in every if each.name in linked or self._is_granted(each.name)]

    def with_id(self, experiment_id: str) -> Experiment:
        # Exporters name an experiment with each request, so this must not read the log.
        if (found := self._catalog.state.experiment_with_id(experiment_id)) and self._is_granted(found.name):
            return found
        for each in self.all():
            if each.experiment_id == experiment_id:
                return each
        raise NotFoundError(f"there is no experiment with the id {experiment_id!r}")

    def named(self, name: str) -> Experiment:
        for each in self.all():
            if each.name == name:
                return each
        raise NotFoundError(f"there is no experiment {name!r}")

    def ensure(self, name: str, actor: Actor) -> Experiment:
        self._rights.require_sending(name)
        self._catalog.ensure_experiments([name], actor)
        return self._catalog.state.experiments[name]
