"""Diffs, the history of one record, and blame."""

from msgspec.structs import asdict

from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.revisions import Revisions, live
from evalog.projections.datasets.rows import CommitRow, Revision
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.datasets import Change, ChangeKind, FieldBlame, RecordEvent
from evalog.schemas.errors import NotFoundError
from evalog.schemas.hashes import hash_of
from evalog.schemas.records import flatten
from evalog.schemas.values import loads


def _change(old: Revision | None, new: Revision | None) -> Change:
    before, after = (revision.to_record() if revision else None for revision in (live(old), live(new)))
    was, now = ({name: hash_of(value) for name, value in flatten(each).items()} for each in (before, after))
    kind: ChangeKind = "added" if before is None else "removed" if after is None else "updated"
    record = after or before
    assert record is not None
    return Change(
        kind=kind,
        dataset_record_id=record.dataset_record_id,
        before=before,
        after=after,
        fields=[name for name in was | now if was.get(name) != now.get(name)],
    )


class History:
    def __init__(self, database: Database, head: CommitRow) -> None:
        self._revisions = Revisions.at_head(database, head)
        self._commits = Commits(database, head.dataset_id, head.log_offset + 1)

    def diff(self, old: int, new: int, start: int, limit: int) -> tuple[list[Change], int | None]:
        """Returns a page of the changes between two versions from seq `start` on, and the next page's start."""
        pairs, following = self._revisions.touched_between(old, new, start, limit)
        return [_change(before, after) for before, after in pairs], following

    def of_record(self, record_id: str, version: int) -> list[RecordEvent]:
        """Returns the changes to one record up to `version`, oldest first."""
        revisions = [row for row in self._revisions.of_record(record_id) if row.version <= version]
        steps = [
            (old, new)
            for old, new in zip([None, *revisions], revisions, strict=False)
            if new.content_hash != (old.content_hash if old else b"")
        ]
        if not steps:
            raise NotFoundError(f"the dataset has never had a record {record_id!r}")
        commits = self._commits.versions([new.version for _, new in steps])
        events = []
        for old, new in steps:
            change = _change(old, new)
            events.append(
                RecordEvent(
                    **asdict(change),
                    version=commits[new.version].to_version(),
                    source=loads(new.change_source or new.source),
                )
            )
        return events

    def blame(self, record_id: str, version: int) -> list[FieldBlame]:
        """For each field that the record has in `version`, says which version last changed it."""
        events = self.of_record(record_id, version)
        if events[-1].after is None:
            raise NotFoundError(f"record {record_id} was deleted in version {events[-1].version.number}")
        last = {field: event for event in events for field in event.fields}
        values = flatten(events[-1].after)
        return [
            FieldBlame(field=field, value=value, version=last[field].version, source=last[field].source)
            for field, value in values.items()
        ]
