"""The catalog's datasets: their names, descriptions, tags and experiments, and whether they are deleted."""

import msgspec
from msgspec.structs import replace

from evalog.projections.visibility import Visibility
from evalog.schemas.api.datasets import Action, LogEntry
from evalog.schemas.errors import AlreadyExistsError, ConflictError, NotFoundError
from evalog.schemas.events.catalog import (
    CatalogEvent,
    DatasetCreated,
    DatasetDeleted,
    DatasetDescribed,
    DatasetUndeleted,
)
from evalog.schemas.names import DEFAULT_EXPERIMENT, namespace_of, to_datetime
from evalog.schemas.values import dumps
from evalog.server.access.rights import ANY, Rights
from evalog.server.experiments.catalog import ExperimentCatalog
from evalog.streams.catalog.state import CatalogState, Effect, Section, no_effect


class DatasetEntry(msgspec.Struct, frozen=True, kw_only=True):
    dataset_id: str
    name: str
    description: str
    source: str
    tags: dict[str, str]
    experiments: list[str]
    # What has happened to the dataset in the catalog, starting with its creation.
    log: list[LogEntry] = []
    deleted: bool = False
    # True once an erasure of the whole dataset has been requested. It can then never be undeleted.
    erased: bool = False

    def is_readable_with(self, rights: Rights) -> bool:
        return rights.in_namespace("read", namespace_of(self.name))


class DatasetCatalog(Section):
    events = (DatasetCreated, DatasetDescribed, DatasetDeleted, DatasetUndeleted)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._by_id: dict[str, DatasetEntry] = {}
        # A deleted dataset gives up its name, so only live ones are here.
        self._ids_by_name: dict[str, str] = {}

    def all(self) -> list[DatasetEntry]:
        """Every dataset, oldest first, including the deleted ones."""
        return list(self._by_id.values())

    def get(self, name_or_id: str) -> DatasetEntry | None:
        """Finds a live dataset by its name, or any dataset by its id."""
        return self._by_id.get(name_or_id) or self._by_id.get(self._ids_by_name.get(name_or_id, ""))

    def find(self, name_or_id: str) -> DatasetEntry:
        if entry := self.get(name_or_id):
            return entry
        raise NotFoundError(f"there is no dataset {name_or_id!r}")

    def find_live(self, name_or_id: str) -> DatasetEntry:
        entry = self.find(name_or_id)
        if entry.deleted:
            raise NotFoundError(f"the dataset {entry.name!r} has been deleted; undelete it to change it")
        return entry

    def _with_id(self, dataset_id: str) -> DatasetEntry:
        if dataset_id not in self._by_id:
            raise NotFoundError(f"there is no dataset with the id {dataset_id!r}")
        return self._by_id[dataset_id]

    def decide(self, event: DatasetCreated | DatasetDescribed | DatasetDeleted | DatasetUndeleted) -> Effect:
        match event:
            case DatasetCreated():
                return self._create(event)
            case DatasetDescribed():
                return self._describe(event)
            case DatasetDeleted():
                return self._delete(event)
            case DatasetUndeleted():
                return self._undelete(event)

    def decide_erasure(self, dataset_id: str) -> Effect:
        """The part of a request to erase a whole dataset that concerns this section."""
        if not (entry := self._with_id(dataset_id)).deleted:
            raise ConflictError("the dataset has been undeleted meanwhile")
        return lambda: self._by_id.update({dataset_id: replace(entry, erased=True)})

    def _create(self, event: DatasetCreated) -> Effect:
        if event.dataset_id in self._by_id:
            if self._by_id[event.dataset_id].log[0].detail != event.name:
                raise AlreadyExistsError(f"the id {event.dataset_id} belongs to another dataset")
            return no_effect
        self.require_free(event.name)
        self._require_experiments(event.experiments)
        entry = DatasetEntry(
            dataset_id=event.dataset_id,
            name=event.name,
            description=event.description,
            source=event.source,
            tags=event.tags,
            experiments=event.experiments,
        )
        return self._put(entry, event, "create", event.name)

    def _describe(self, event: DatasetDescribed) -> Effect:
        old = self.find_live(self._with_id(event.dataset_id).dataset_id)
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
        return self._put(new, event, "describe", dumps(changed)) if changed else no_effect

    def _delete(self, event: DatasetDeleted) -> Effect:
        if (entry := self._with_id(event.dataset_id)).deleted:
            return no_effect
        return self._put(replace(entry, deleted=True), event, "delete", entry.name)

    def _undelete(self, event: DatasetUndeleted) -> Effect:
        entry = self._with_id(event.dataset_id)
        if not entry.deleted:
            if entry.name != event.name:
                raise ConflictError(f"the dataset {entry.name!r} is not deleted")
            return no_effect
        if entry.erased:
            raise ConflictError(f"the dataset {entry.name!r} has been erased, so it cannot be undeleted")
        self.require_free(event.name)
        return self._put(replace(entry, name=event.name, deleted=False), event, "undelete", event.name)

    def require_free(self, name: str) -> None:
        if name in self._ids_by_name:
            raise AlreadyExistsError(f"there is already a dataset {name!r}")

    def _require_experiments(self, names: list[str]) -> None:
        for name in names:
            self.catalog[ExperimentCatalog].find(name)

    def _put(self, entry: DatasetEntry, event: CatalogEvent, action: Action, detail: str) -> Effect:
        happened = LogEntry(
            time=to_datetime(event.time),
            actor=event.actor.name,
            actor_verified=event.actor.verified,
            action=action,
            detail=detail,
        )

        def put() -> None:
            self._by_id[entry.dataset_id] = replace(entry, log=[*entry.log, happened])
            if entry.deleted:
                del self._ids_by_name[entry.name]
            else:
                self._ids_by_name[entry.name] = entry.dataset_id

        return put


def visibility_of(catalog: CatalogState, rights: Rights) -> Visibility:
    """The experiments and datasets that someone with these rights may read."""
    datasets = None
    if ANY not in rights.namespaces:
        entries = catalog[DatasetCatalog].all()
        datasets = frozenset(each.dataset_id for each in entries if each.is_readable_with(rights))
    return Visibility(rights.experiments_with("read"), datasets)
