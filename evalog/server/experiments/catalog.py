"""The catalog's experiments."""

from collections.abc import Iterable

from evalog.schemas.api.datasets import Experiment
from evalog.schemas.errors import NotFoundError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.catalog import ExperimentCreated
from evalog.schemas.names import DEFAULT_EXPERIMENT, check_name, now_ms, to_datetime
from evalog.streams.catalog.folding import Catalog
from evalog.streams.catalog.state import CatalogState, Effect, Section


class ExperimentCatalog(Section):
    events = (ExperimentCreated,)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._by_name = {DEFAULT_EXPERIMENT: Experiment("0", DEFAULT_EXPERIMENT, to_datetime(0))}

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def all(self) -> list[Experiment]:
        return list(self._by_name.values())

    def with_id(self, experiment_id: str) -> Experiment | None:
        return next((each for each in self.all() if each.experiment_id == experiment_id), None)

    def find(self, name: str) -> Experiment:
        if name not in self._by_name:
            raise NotFoundError(f"there is no experiment {name!r}")
        return self._by_name[name]

    def decide(self, event: ExperimentCreated) -> Effect:
        experiment = Experiment(str(len(self._by_name)), event.name, to_datetime(event.time))
        return lambda: self._by_name.setdefault(event.name, experiment)


def ensure_experiments(catalog: Catalog, names: Iterable[str], actor: Actor) -> None:
    """Creates those of the experiments that do not exist yet. All names are checked before any is created."""
    known = catalog.state[ExperimentCatalog]
    for name in [check_name(name, "the experiment name") for name in names if name not in known]:
        catalog.submit(ExperimentCreated(name, time=now_ms(), actor=actor))
