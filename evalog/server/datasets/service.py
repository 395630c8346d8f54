"""Finding, creating and describing datasets, and naming their versions."""

import uuid
from collections.abc import Mapping
from typing import NamedTuple

from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.rows import CommitRow
from evalog.projections.storage.tables import Tables
from evalog.schemas.api.datasets import DatasetInfo, DatasetUpdate, NewDataset, Version
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.events import catalog as events
from evalog.schemas.events.access import Level
from evalog.schemas.events.base import Actor
from evalog.schemas.names import (
    DEFAULT_EXPERIMENT,
    check_dataset_name,
    check_tags,
    check_text,
    namespace_of,
    now_ms,
    parse_moment,
    to_datetime,
    to_ms,
)
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.streams.catalog.state import DatasetEntry
from evalog.streams.installation import Installation
from evalog.streams.logs.base import DATASET_EDITS


class OpenDataset(NamedTuple):
    """A dataset as of one moment: every read through it sees the same history."""

    entry: DatasetEntry
    head: CommitRow
    tables: Tables

    @property
    def commits(self) -> Commits:
        return Commits(self.tables, self.entry.dataset_id, self.head.log_offset + 1)

    def resolve(self, version: int | str | None = None, as_of: str | None = None) -> int:
        """The number of a version given as a number, a label or a time; the newest if none is."""
        if as_of is not None:
            if version is not None:
                raise InvalidInputError("give a version or a time, not both")
            if (moment := parse_moment(as_of)) < to_ms(self.entry.log[0].time):
                raise NotFoundError(f"the dataset {self.entry.name!r} did not exist at {as_of}")
            row = self.commits.version_at(moment)
            return row.version if row else 0
        if isinstance(version, str) and not (version.isdecimal() and len(version) < 20):
            if (number := self.head.read_state().labels.get(version)) is None:
                raise NotFoundError(f"the dataset {self.entry.name!r} has no label {version!r}")
            return number
        number = self.head.version if version is None else int(version)
        if number > self.head.version:
            raise NotFoundError(
                f"the dataset {self.entry.name!r} has no version {number}; the newest is {self.head.version}"
            )
        return number

    def version(self, number: int) -> Version:
        if number == self.head.version and self.head.made_version:
            return self.head.to_version()
        if number:
            return self.commits.versions([number])[number].to_version()
        creation, row = self.entry.log[0], CommitRow.empty(self.entry.dataset_id)
        row.time, row.actor, row.actor_verified = (
            to_ms(creation.time),
            creation.actor,
            creation.actor_verified,
        )
        return row.to_version()

    def info(self, number: int | None = None) -> DatasetInfo:
        entry, state = self.entry, self.head.read_state()
        shown = self.head if number in (None, self.head.version) else self.version(number or 0)
        changes = [
            (to_datetime(state.changed_at), state.changed_by),
            (entry.log[-1].time, entry.log[-1].actor),
        ]
        return DatasetInfo(
            entry.dataset_id,
            entry.name,
            namespace_of(entry.name),
            entry.description,
            entry.source,
            entry.tags,
            entry.experiments,
            entry.deleted,
            entry.log[0].time,
            entry.log[0].actor,
            *max(changes, key=lambda change: change[0]),
            self.head.version if number is None else number,
            shown.records,
            shown.digest,
            shown.chain,
            state.labels,
            state.json_schemas(),
        )


class DatasetSearch(NamedTuple):
    """`name` is part of the name, in any case. A tag whose value is None only has to be there."""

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


class Datasets:
    def __init__(self, installation: Installation, rights: Rights) -> None:
        self._installation = installation
        self._catalog = installation.catalog
        self.rights = rights

    def entry(self, name_or_id: str, level: Level = "read") -> DatasetEntry:
        return self._allowed(self._catalog.current().dataset(name_or_id), name_or_id, level)

    def _allowed(self, entry: DatasetEntry, name_or_id: str, level: Level = "read") -> DatasetEntry:
        """One that may not be read is refused in the same words as one that does not exist."""
        if not entry.is_readable_with(self.rights):
            raise NotFoundError(f"there is no dataset {name_or_id!r}")
        self.rights.require_namespace(level, namespace_of(entry.name))
        return entry

    def entries(self) -> list[DatasetEntry]:
        """Those that may be read, oldest first, deleted ones too."""
        every = list(self._catalog.current().datasets.values())
        return [entry for entry in every if entry.is_readable_with(self.rights)]

    def open(self, name_or_id: str, level: Level = "read") -> OpenDataset:
        return self._opened(self.entry(name_or_id, level))

    def open_live(self, name_or_id: str, level: Level) -> OpenDataset:
        return self._opened(self._catalog.state.live_dataset(self.entry(name_or_id, level).dataset_id))

    def _opened(self, entry: DatasetEntry) -> OpenDataset:
        tables = self._installation.readable(DATASET_EDITS, entry.dataset_id)
        return OpenDataset(entry, self._installation.datasets.head(entry.dataset_id), tables)

    def find(self, reference: str, version: int | str | None = None, as_of: str | None = None) -> DatasetInfo:
        """`reference` is a name or an id, and may end in @VERSION or @LABEL."""
        name, at, named_version = reference.partition("@")
        if at and version is not None:
            raise InvalidInputError(f"{reference!r} already names a version")
        dataset = self.open(name)
        return dataset.info(dataset.resolve(named_version if at else version, as_of))

    def search(self, search: DatasetSearch) -> list[DatasetInfo]:
        """Last updated first."""
        entries = [entry for entry in self.entries() if search.matches(entry)]
        tables = self._installation.readable(DATASET_EDITS)
        heads = self._installation.datasets.heads(entry.dataset_id for entry in entries)
        found = [OpenDataset(entry, heads[entry.dataset_id], tables).info() for entry in reversed(entries)]
        return sorted(found, key=lambda info: info.last_update_time, reverse=True)

    def create(self, caller: Caller, new: NewDataset) -> DatasetInfo:
        """Experiments that do not exist yet are created."""
        self.rights.require_namespace("create", namespace_of(check_dataset_name(new.name)))
        self._check_links(new.experiments)
        check_tags(new.tags)
        event = events.DatasetCreated(
            new.dataset_id or f"d-{uuid.uuid4().hex}",
            new.name,
            check_text(new.description, "the description"),
            check_text(new.source, "the source") or caller.origin,
            new.tags,
            list(dict.fromkeys(new.experiments)) or [DEFAULT_EXPERIMENT],
            time=now_ms(),
            actor=caller.actor,
        )
        log = self._installation.datasets
        position = log.position(self._installation.readable(DATASET_EDITS), event.dataset_id)
        self._catalog.ensure_experiments(event.experiments, caller.actor)
        entry = self._allowed(self._catalog.submit(event).dataset(event.dataset_id), event.dataset_id)
        if to_ms(entry.log[0].time) == event.time:
            # This request made it, and is no repeat, so it had no commits.
            log.remember(position, CommitRow.empty(entry.dataset_id))
        return self._opened(entry).info()

    def describe(self, caller: Caller, dataset_id: str, update: DatasetUpdate) -> DatasetInfo:
        self.entry(dataset_id, "write")
        self._check_links(update.link_experiments)
        check_tags(update.tags)
        check_text(update.description or "", "the description")
        changes = (update.description, update.tags, update.link_experiments, update.unlink_experiments)
        return self._submit(
            events.DatasetDescribed(dataset_id, *changes, time=now_ms(), actor=caller.actor), dataset_id
        )

    def delete(self, caller: Caller, dataset_id: str) -> DatasetInfo:
        entry = self.entry(dataset_id)
        creation = entry.log[0]
        is_own = Actor(creation.actor, creation.actor_verified) == self.rights.actor
        self._allowed(entry, dataset_id, "create" if is_own else "manage")
        return self._submit(events.DatasetDeleted(dataset_id, time=now_ms(), actor=caller.actor), dataset_id)

    def undelete(self, caller: Caller, dataset_id: str, name: str | None) -> DatasetInfo:
        entry = self.entry(dataset_id, "manage")
        name = entry.name if name is None else check_dataset_name(name)
        self.rights.require_namespace("create", namespace_of(name))
        return self._submit(
            events.DatasetUndeleted(dataset_id, name, time=now_ms(), actor=caller.actor), dataset_id
        )

    def _check_links(self, experiments: list[str]) -> None:
        for name in experiments:
            self.rights.require_experiment("read", name)
            if name not in self._catalog.state.experiments:
                self.rights.require_experiment("write", name)

    def _submit(self, event: events.CatalogEvent, dataset_id: str) -> DatasetInfo:
        return self._opened(self._allowed(self._catalog.submit(event).dataset(dataset_id), dataset_id)).info()
