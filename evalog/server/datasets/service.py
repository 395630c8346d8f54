"""Finding, creating and describing the datasets that a caller may see."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from evalog.projections.datasets.rows import CommitRow
from evalog.schemas.api.datasets import DatasetInfo, DatasetUpdate, NewDataset
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.events import catalog as events
from evalog.schemas.events.access import Level
from evalog.schemas.events.base import Actor
from evalog.schemas.names import (
    DEFAULT_EXPERIMENT,
    DEFAULT_NAMESPACE,
    check_dataset_name,
    check_tags,
    check_text,
    namespace_of,
    now_ms,
    to_ms,
)
from evalog.server.access.caller import Caller
from evalog.server.access.rights import ANY, Rights
from evalog.server.datasets.catalog import DatasetCatalog, DatasetEntry
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.experiments.catalog import ensure_experiments
from evalog.server.experiments.service import Experiments
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import DATASET_EDITS
from evalog.streams.processors.running import Processors


class DatasetSearch(NamedTuple):
    """`name` matches any part of a name, in either case. A tag whose value is None only has to be present."""

    name: str | None = None
    tags: Mapping[str, str | None] = {}
    experiment: str | None = None
    namespace: str | None = None
    deleted: bool = False

    def matches(self, entry: DatasetEntry) -> bool:
        return (
            entry.deleted == self.deleted
            and (self.name or "").casefold() in entry.name.casefold()
            and all(
                key in entry.tags and value in (None, entry.tags[key]) for key, value in self.tags.items()
            )
            and self.experiment in (None, *entry.experiments)
            and self.namespace in (None, namespace_of(entry.name))
        )


@dataclass
class Datasets(Service):
    _catalog: Catalog
    _processors: Processors
    _dataset_log: DatasetLog
    _experiments: Experiments
    _rights: Rights

    def entry(self, name_or_id: str, level: Level = "read") -> DatasetEntry:
        return self._allowed(self._catalog.current()[DatasetCatalog].find(name_or_id), name_or_id, level)

    def _allowed(self, entry: DatasetEntry, name_or_id: str, level: Level = "read") -> DatasetEntry:
        """A dataset that the caller may not read is refused in the same words as one that does not exist."""
        if not entry.is_readable_with(self._rights):
            raise NotFoundError(f"there is no dataset {name_or_id!r}")
        self._rights.require_namespace(level, namespace_of(entry.name))
        return entry

    def entries(self) -> list[DatasetEntry]:
        """The datasets that the caller may read, oldest first, including deleted ones."""
        every = self._catalog.current()[DatasetCatalog].all()
        return [entry for entry in every if entry.is_readable_with(self._rights)]

    def open(self, name_or_id: str, level: Level = "read") -> OpenDataset:
        return self._opened(self.entry(name_or_id, level))

    def open_live(self, name_or_id: str, level: Level) -> OpenDataset:
        return self._opened(
            self._catalog.state[DatasetCatalog].find_live(self.entry(name_or_id, level).dataset_id)
        )

    def _opened(self, entry: DatasetEntry) -> OpenDataset:
        tables = self._processors.readable(DATASET_EDITS, entry.dataset_id)
        return OpenDataset(entry, self._dataset_log.head(entry.dataset_id), tables)

    def find(self, reference: str, version: int | str | None = None, as_of: str | None = None) -> DatasetInfo:
        """`reference` is a name or an id, and may end in @VERSION or @LABEL."""
        name, at, named_version = reference.partition("@")
        if at and version is not None:
            raise InvalidInputError(f"{reference!r} already names a version")
        dataset = self.open(name)
        return dataset.info(dataset.resolve(named_version if at else version, as_of))

    def open_all(self, search: DatasetSearch) -> list[OpenDataset]:
        """Opens every dataset that matches, oldest first, with at most one query."""
        entries = [entry for entry in self.entries() if search.matches(entry)]
        tables = self._processors.readable(DATASET_EDITS)
        heads = self._dataset_log.heads(entry.dataset_id for entry in entries)
        return [OpenDataset(entry, heads[entry.dataset_id], tables) for entry in entries]

    def search(self, search: DatasetSearch) -> list[DatasetInfo]:
        """The datasets that match, with the most recently updated one first."""
        found = [dataset.info() for dataset in reversed(self.open_all(search))]
        return sorted(found, key=lambda info: info.last_update_time, reverse=True)

    def namespaces_to_create_in(self) -> list[str]:
        """The namespaces that are in use or granted by name, in which the caller may create a dataset."""
        in_use = {namespace_of(entry.name) for entry in self.entries() if not entry.deleted}
        granted = {name for name in self._rights.namespaces if not name.endswith(ANY)}
        return sorted(
            name
            for name in {DEFAULT_NAMESPACE, *in_use, *granted}
            if self._rights.in_namespace("create", name)
        )

    def check_new(self, new: NewDataset) -> None:
        self._rights.require_namespace("create", namespace_of(check_dataset_name(new.name)))
        self._check_links(new.experiments)
        check_tags(new.tags)

    def create(self, caller: Caller, new: NewDataset) -> DatasetInfo:
        """Experiments that do not exist yet are created."""
        self.check_new(new)
        event = events.DatasetCreated(
            dataset_id=new.dataset_id or f"d-{uuid.uuid4().hex}",
            name=new.name,
            description=check_text(new.description, "the description"),
            source=check_text(new.source, "the source") or caller.origin,
            tags=new.tags,
            experiments=list(dict.fromkeys(new.experiments)) or [DEFAULT_EXPERIMENT],
            time=now_ms(),
            actor=caller.actor,
        )
        log = self._dataset_log
        position = log.position(self._processors.readable(DATASET_EDITS), event.dataset_id)
        ensure_experiments(self._catalog, event.experiments, caller.actor)
        entry = self._allowed(
            self._catalog.submit(event)[DatasetCatalog].find(event.dataset_id), event.dataset_id
        )
        if to_ms(entry.log[0].time) == event.time:
            # This very request created the dataset, so it is known to have had no commits at that position.
            log.remember(position, CommitRow.empty(entry.dataset_id))
        return self._opened(entry).info()

    def describe(self, caller: Caller, dataset_id: str, update: DatasetUpdate) -> DatasetInfo:
        self.entry(dataset_id, "write")
        self._check_links(update.link_experiments)
        check_tags(update.tags)
        check_text(update.description or "", "the description")
        event = events.DatasetDescribed(
            dataset_id=dataset_id,
            description=update.description,
            tags=update.tags,
            link_experiments=update.link_experiments,
            unlink_experiments=update.unlink_experiments,
            time=now_ms(),
            actor=caller.actor,
        )
        return self._submit(event, dataset_id)

    def delete(self, caller: Caller, dataset_id: str) -> DatasetInfo:
        entry = self.entry(dataset_id)
        creation = entry.log[0]
        is_own = Actor(creation.actor, creation.actor_verified) == self._rights.actor
        self._allowed(entry, dataset_id, "create" if is_own else "manage")
        return self._submit(events.DatasetDeleted(dataset_id, time=now_ms(), actor=caller.actor), dataset_id)

    def undelete(self, caller: Caller, dataset_id: str, name: str | None) -> DatasetInfo:
        entry = self.entry(dataset_id, "manage")
        name = entry.name if name is None else check_dataset_name(name)
        self._rights.require_namespace("create", namespace_of(name))
        return self._submit(
            events.DatasetUndeleted(dataset_id, name, time=now_ms(), actor=caller.actor), dataset_id
        )

    def _check_links(self, experiments: list[str]) -> None:
        """A dataset can join any experiment that the caller knows of. Making a new one needs write on it."""
        unwritable = [name for name in experiments if not self._rights.in_experiment("write", name)]
        known = {each.name for each in self._experiments.all()} if unwritable else set()
        for name in unwritable:
            if name not in known:
                self._rights.require_experiment("read", name)
                self._rights.require_experiment("write", name)

    def _submit(self, event: events.CatalogEvent, dataset_id: str) -> DatasetInfo:
        return self._opened(
            self._allowed(self._catalog.submit(event)[DatasetCatalog].find(dataset_id), dataset_id)
        ).info()
