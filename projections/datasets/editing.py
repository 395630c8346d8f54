"""Applying a commit's changes to the records they touch: matching, conflicts and capture's promises."""

from collections.abc import Callable

from evalog.projections.datasets import content as contents
from evalog.projections.datasets.content import Content, content_of
from evalog.projections.datasets.draft import Draft
from evalog.projections.datasets.revisions import RecordIndex, live
from evalog.projections.datasets.rows import Revision, TraceCopy
from evalog.schemas.errors import ConflictError, NotFoundError
from evalog.schemas.events.datasets import RecordChange, RecordsEdited

_CONFLICTS_NAMED = 20


def stale_records(stale: list[tuple[int, Revision]], base_version: int) -> ConflictError:
    """The conflict of changes, given by index, to records that someone else has changed."""
    named = stale[:_CONFLICTS_NAMED]
    causes = [f"{row.record_id} was changed by {row.updated_by} in version {row.version}" for _, row in named]
    return ConflictError(
        f"this edit is based on version {base_version}, but " + "; ".join(causes),
        index=named[0][0],
        conflicts=[
            {"index": index, "dataset_record_id": row.record_id, "version": row.version}
            for index, row in named
        ],
    )


class Editor:
    """Applies one commit, a chunk of changes at a time. `room` is how many records a rule may still add."""

    def __init__(self, commit: RecordsEdited, draft: Draft, room: float) -> None:
        self._commit = commit
        self._draft = draft
        self._room = room
        self._index = RecordIndex(())

    def apply(
        self,
        changes: list[RecordChange],
        index: RecordIndex,
        at_base: Callable[[list[int]], dict[int, Revision]],
    ) -> None:
        """`index` holds every record that the changes could match."""
        self._index = index
        base_version = self._commit.base_version
        moved_on = [row.seq for row in index.by_id.values() if self._changed_since_base(row)]
        base = at_base(moved_on) if moved_on else {}
        stale = []
        for change in changes:
            old = (
                index.by_id.get(change.record_id)
                if change.record_id
                else index.by_inputs.get(change.inputs_hash)
            )
            if change.operation == "capture":
                self._capture(old, change)
            elif old is not None and self._changed_since_base(old):
                # Stale only if the author meant a change, and the record does not have it already.
                if _would_change(base.get(old.seq), change) and _would_change(old, change):
                    stale.append((self._draft.position, old))
            else:
                self._edit(old, change)
            self._draft.position += 1
        if stale and base_version is not None:
            raise stale_records(stale, base_version)

    def _changed_since_base(self, revision: Revision) -> bool:
        base = self._commit.base_version
        return base is not None and base < revision.version <= self._draft.row.version

    def _edit(self, old: Revision | None, change: RecordChange) -> None:
        if old is not None and old.content_hash:
            before = content_of(old)
            after = _changed(before, change)
            if after.hash != before.hash:
                self._write(old, change, after, before.ledger.inputs_hash)
        elif change.operation == "upsert":
            self._write(old, change, contents.created(change))
        elif old is None or change.operation == "edit":
            what = "has been deleted" if old else "does not exist"
            raise NotFoundError(f"record {change.record_id} {what}", index=self._draft.position)

    def _capture(self, old: Revision | None, change: RecordChange) -> None:
        rule = self._commit.rule
        if old is not None and old.content_hash:
            before = content_of(old)
            after = contents.recaptured(before, change)
            if after.hash == before.hash:
                return
            revision = self._write(old, change, after, before.ledger.inputs_hash)
        elif change.record_id or (rule and (change.inputs_hash in self._index.ever_held or self._room < 1)):
            return
        else:
            self._room -= 1
            revision = self._write(None, change, contents.created(change))
        if change.evidence:
            row = self._draft.row
            place = (row.dataset_id, row.log_offset, revision.position, revision.record_id)
            made_by = (rule.rule_id if rule else "", old is None, row.time)
            self._draft.copies.append(
                TraceCopy(change.evidence.trace_id, *place, *made_by, change.evidence.copy)
            )

    def _write(
        self, old: Revision | None, change: RecordChange, content: Content, held: bytes = b""
    ) -> Revision:
        record_id = old.record_id if old else change.record_id or self._draft.new_record_id()
        inputs_hash = content.ledger.inputs_hash
        if inputs_hash != held and (twin := self._index.by_inputs.get(inputs_hash)):
            raise ConflictError(
                f"records {record_id} and {twin.record_id} would have the same inputs",
                index=self._draft.position,
                dataset_record_ids=[record_id, twin.record_id],
            )
        revision = self._draft.write(old, record_id, content, change, live(old))
        self._index.put(revision, inputs_hash, held)
        return revision


def _changed(before: Content, change: RecordChange) -> Content:
    return contents.removed(before) if change.operation == "delete" else contents.edited(before, change)


def _would_change(revision: Revision | None, change: RecordChange) -> bool:
    if live(revision) is None:
        return change.operation != "delete"
    before = content_of(revision)
    return _changed(before, change).hash != before.hash
