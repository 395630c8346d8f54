"""Applying a commit's changes to the records that they touch.

A change that the server has merged key by key has a basis, and conflicts only if its own values have changed since.
Any other change conflicts if its record has changed at all since the commit's base version, if there is one.
The rules for changes made from traces, which docs/capture.md lists as promises, are also enforced here.
"""

from collections.abc import Callable

from evalog.projections.datasets.folding import content as contents
from evalog.projections.datasets.folding.content import Content, content_of
from evalog.projections.datasets.folding.draft import Draft
from evalog.projections.datasets.folding.guard import contested, narrowed
from evalog.projections.datasets.revisions import RecordIndex, live
from evalog.projections.datasets.rows import Revision, SheetRow, TraceCopy, pack_cells, unpack_ledger
from evalog.schemas.errors import ConflictError, NotFoundError
from evalog.schemas.events.datasets import REMOVALS, Basis, Reason, RecordChange

_CONFLICTS_NAMED = 20


def stale_records(stale: list[tuple[int, Revision]], base_version: int) -> ConflictError:
    """Makes the error for changes whose records have changed since the base version.

    `stale` has the index of each such change, with its record's newest revision.
    """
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
    """Applies one commit, a chunk of changes at a time.

    If a capture rule made the commit, `room` is the number of records that the rule may still add.
    """

    def __init__(
        self,
        draft: Draft,
        base_version: int | None = None,
        rule_id: str = "",
        room: float = 0,
        keeps_notes: bool = True,
    ) -> None:
        self._keeps_notes = keeps_notes
        self._draft = draft
        self._base_version = base_version
        self._rule_id = rule_id
        self._room = room
        self._index = RecordIndex()
        # For each record that this commit has made from inputs that redaction changed, the id of its trace.
        self._made_by: dict[str, str] = {}

    def apply(
        self,
        changes: list[RecordChange],
        index: RecordIndex,
        at_base: Callable[[list[int]], dict[int, Revision]],
    ) -> None:
        """Applies a chunk of changes.

        `index` must hold every record that they could match. `at_base` loads records, by seq, as they were in
        the base version.
        """
        self._index = index
        changed_seqs = [row.seq for row in index.by_id.values() if self._changed_since_base(row)]
        if changed_seqs and all(change.basis or change.operation == "keep" for change in changes):
            changed_seqs = []
        base = RecordIndex(at_base(changed_seqs).values() if changed_seqs else ())
        stale = []
        for change in changes:
            old = index.find(change)
            if change.operation == "capture":
                self._capture(old, change)
            elif change.basis:
                self._edit_merged(old, change, change.basis)
            elif change.operation == "keep":
                pass
            elif changed_seqs and (moved := self._moved_since_base(old, base.find(change))):
                # This is a conflict only if the change would alter both the current record and the one that its
                # author saw. If it only repeats what the author saw, it is skipped.
                if _would_change(moved, change):
                    if _would_change(base.by_id.get(moved.record_id), change):
                        stale.append((self._draft.position, moved))
                    elif self._keeps_notes:
                        self._draft.note(moved.record_id, {"outdated": []})
                    else:
                        self._draft.row.skipped += 1
            else:
                self._edit(old, change)
            self._draft.position += 1
        if stale and self._base_version is not None:
            raise stale_records(stale, self._base_version)
        self._require_distinct_inputs()

    def _changed_since_base(self, revision: Revision) -> bool:
        return (
            self._base_version is not None
            and self._base_version < revision.version <= self._draft.row.version
        )

    def _moved_since_base(self, now: Revision | None, then: Revision | None) -> Revision | None:
        """Returns the record that a change is about, if someone has changed it since the base version.

        `now` is the record that the change matches now. If there is none, `then`, its match in the base
        version, is used.
        """
        current = now or (then and self._index.by_id[then.record_id])
        return current if current and self._changed_since_base(current) else None

    def _edit_merged(self, old: Revision | None, change: RecordChange, basis: Basis) -> None:
        notes = {note.reason: note.paths for note in basis.notes}
        if change.operation != "keep":
            if self._hash_before_commit(old) == basis.record_hash:
                self._edit(old, change)
            else:
                notes = self._edit_overtaken(old, change, basis) | notes
        if (notes or basis.sheet) and (record := old or self._index.find(change)):
            self._draft.note(record.record_id, notes)
            if basis.displaces:
                self._draft.note(basis.displaces, {"displaced": []})
            if basis.sheet:
                self._keep_sheet_row(basis, record.record_id)

    def _hash_before_commit(self, revision: Revision | None) -> bytes:
        if revision is None:
            return b""
        is_own = revision.log_offset == self._draft.row.log_offset
        return unpack_ledger(revision.ledger).previous_hash if is_own else revision.content_hash

    def _edit_overtaken(
        self, old: Revision | None, change: RecordChange, basis: Basis
    ) -> dict[Reason, list[str]]:
        """Applies what it can of a change whose record another commit changed after the merge. Returns its notes."""
        is_removal = change.operation in REMOVALS
        if old is None or (is_removal and not (basis.whole and live(old))):
            self._edit(old, change)
            return {}
        if basis.whole or not live(old):
            return {"conflict": []}
        before = content_of(old)
        if paths := contested(before.ledger, change, basis.expected):
            return {"conflict": paths}
        own = narrowed(change, basis.expected)
        self._edit(old, own)
        return {} if _changed(before, own).hash == _changed(before, change).hash else {"outdated": []}

    def _keep_sheet_row(self, basis: Basis, record_id: str) -> None:
        self._draft.sheet_rows.append(
            SheetRow(
                dataset_id=self._draft.row.dataset_id,
                sheet=basis.sheet,
                row_key=basis.row_key,
                log_offset=self._draft.row.log_offset,
                position=self._draft.position,
                record_id=record_id,
                cells=pack_cells(basis.cells),
            )
        )

    def _require_distinct_inputs(self) -> None:
        for inputs_hash, contenders in self._index.contenders.items():
            for contender in contenders.values():
                ids = [contender.record_id, self._index.by_inputs[inputs_hash].record_id]
                cause = f"records {ids[0]} and {ids[1]} would have the same inputs"
                raise ConflictError(cause, index=contender.position, dataset_record_ids=ids)

    def _edit(self, old: Revision | None, change: RecordChange) -> None:
        if old is not None and old.content_hash:
            before = content_of(old)
            after = _changed(before, change)
            if after.hash != before.hash:
                self._write(old, change, after, before.ledger.inputs_hash)
        elif change.operation == "upsert":
            self._write(old, change, contents.created(change))
        elif change.operation == "edit" or (change.operation == "delete" and old is None):
            what = "has been deleted" if old else "does not exist"
            raise NotFoundError(f"record {change.record_id} {what}", index=self._draft.position)
        elif self._keeps_notes:
            self._draft.note(change.record_id, {"absent": []})

    def _capture(self, old: Revision | None, change: RecordChange) -> None:
        """Adds a record from a trace, or adds the trace's expectations to the record that has the same inputs.

        A change has a record id only if its trace is already linked to that record. The copy of the trace is
        then renewed even if the record does not change. A rule never adds inputs that the dataset has had
        before. A trace whose inputs were changed by redaction joins only the record that it names.
        """
        assert change.evidence is not None
        joins = change.evidence.joins
        if old is not None and old.content_hash:
            if joins and joins not in (old.record_id, self._made_by.get(old.record_id)):
                self._draft.row.clashed += 1
                return
            before = content_of(old)
            after = contents.recaptured(before, change)
            if after.hash != before.hash:
                self._write(old, change, after, before.ledger.inputs_hash)
            elif not change.record_id:
                return
            self._keep_copy(change, old.record_id, added=False)
        elif not change.record_id and not (
            self._rule_id and (change.inputs_hash in self._index.ever_held or self._room < 1)
        ):
            self._room -= 1
            record_id = self._write(None, change, contents.created(change)).record_id
            if joins:
                self._made_by[record_id] = change.evidence.trace_id
            self._keep_copy(change, record_id, added=True)

    def _keep_copy(self, change: RecordChange, record_id: str, added: bool) -> None:
        row, evidence = self._draft.row, change.evidence
        assert evidence is not None
        self._draft.copies.append(
            TraceCopy(
                trace_id=evidence.trace_id,
                dataset_id=row.dataset_id,
                log_offset=row.log_offset,
                position=self._draft.position,
                record_id=record_id,
                rule_id=self._rule_id,
                added=added,
                time=row.time,
                redact=evidence.redact,
                redact_patterns=evidence.redact_patterns,
                copy_hash=evidence.copy_hash,
                copy=evidence.copy,
                user_hash=evidence.user_hash,
                extends=evidence.extends,
                joins=evidence.joins,
            )
        )

    def _write(
        self, old: Revision | None, change: RecordChange, content: Content, held_before: bytes = b""
    ) -> Revision:
        record_id = old.record_id if old else change.record_id or self._draft.new_record_id()
        revision = self._draft.write(old, record_id, content, change, first=live(old))
        self._index.put(revision, content.ledger.inputs_hash, held_before)
        return revision


def _changed(before: Content, change: RecordChange) -> Content:
    return contents.removed(before) if change.operation in REMOVALS else contents.edited(before, change)


def _would_change(revision: Revision | None, change: RecordChange) -> bool:
    if live(revision) is None:
        return change.operation not in REMOVALS
    before = content_of(revision)
    return _changed(before, change).hash != before.hash
