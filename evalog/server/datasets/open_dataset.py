"""A dataset as of one moment, and the names of its versions."""

from typing import NamedTuple

from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.reading.records import VersionReader
from evalog.projections.datasets.rows import CommitRow
from evalog.projections.storage.tables import Tables
from evalog.schemas.api.datasets import DatasetInfo, Version
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.names import namespace_of, parse_moment, to_datetime, to_ms
from evalog.server.datasets.catalog import DatasetEntry


class OpenDataset(NamedTuple):
    """Every read through it sees the same history, which ends at the commit `head`."""

    entry: DatasetEntry
    head: CommitRow
    tables: Tables

    @property
    def commits(self) -> Commits:
        return Commits(self.tables, self.entry.dataset_id, self.head.log_offset + 1)

    def resolve(self, version: int | str | None = None, as_of: str | None = None) -> int:
        """The number of a version given as a number, a label or a time. The default is the newest."""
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
        last_update_time, last_updated_by = max(changes, key=lambda change: change[0])
        return DatasetInfo(
            dataset_id=entry.dataset_id,
            name=entry.name,
            namespace=namespace_of(entry.name),
            description=entry.description,
            source=entry.source,
            tags=entry.tags,
            experiments=entry.experiments,
            deleted=entry.deleted,
            create_time=entry.log[0].time,
            created_by=entry.log[0].actor,
            last_update_time=last_update_time,
            last_updated_by=last_updated_by,
            version=self.head.version if number is None else number,
            records=shown.records,
            digest=shown.digest,
            chain=shown.chain,
            labels=state.labels,
            json_schemas=state.json_schemas(),
            created_by_verified=entry.log[0].actor_verified,
            erased=entry.erased,
        )

    def at(self, version: int | str | None) -> VersionReader:
        """A reader of the records of one version."""
        return VersionReader(self.tables, self.head, self.resolve(version))
