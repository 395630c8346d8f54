"""The experiments that a caller may know of."""

from dataclasses import dataclass

from evalog.schemas.api.datasets import Experiment
from evalog.schemas.errors import AlreadyExistsError, NotFoundError
from evalog.schemas.events.base import Actor
from evalog.schemas.names import DEFAULT_EXPERIMENT
from evalog.server.access.rights import Rights
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.experiments.catalog import ExperimentCatalog, ensure_experiments
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog


@dataclass
class Experiments(Service):
    _catalog: Catalog
    _rights: Rights

    def _is_granted(self, name: str) -> bool:
        sends_to = self._rights.sends_to()
        return sends_to is None or name in sends_to or self._rights.in_experiment("read", name)

    def all(self) -> list[Experiment]:
        """Whoever may read a dataset also learns the names of its experiments, but nothing else about them.

        Whoever may create datasets knows the default experiment, so that their first one has a place.
        """
        catalog = self._catalog.current()
        linked = {
            name
            for entry in catalog[DatasetCatalog].all()
            if not entry.erased and entry.is_readable_with(self._rights)
            for name in entry.experiments
        }
        if self._rights.creates_datasets:
            linked.add(DEFAULT_EXPERIMENT)
        return [
            each
            for each in catalog[ExperimentCatalog].all()
            if each.name in linked or self._is_granted(each.name)
        ]

    def with_id(self, experiment_id: str) -> Experiment:
        # Exporters name an experiment with each request, so this must not read the log.
        if (found := self._catalog.state[ExperimentCatalog].with_id(experiment_id)) and self._is_granted(
            found.name
        ):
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
        ensure_experiments(self._catalog, [name], actor)
        return self._catalog.state[ExperimentCatalog].find(name)

    def create(self, name: str, actor: Actor) -> Experiment:
        """Like `ensure`, but an experiment that exists already is an error."""
        self._rights.require_sending(name)
        if name in self._catalog.current()[ExperimentCatalog]:
            raise AlreadyExistsError(f"there is already an experiment {name!r}")
        return self.ensure(name, actor)

    def id_of(self, name: str) -> str:
        """The id of an experiment whose name the caller already knows from a dataset, a trace or a run."""
        catalog = (
            self._catalog.state if name in self._catalog.state[ExperimentCatalog] else self._catalog.current()
        )
        return catalog[ExperimentCatalog].find(name).experiment_id
