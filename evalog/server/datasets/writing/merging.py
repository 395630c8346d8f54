"""Merging edits with what others have changed since their authors saw the records.

This happens before the append, where the texts are at hand. Each change then carries a `Basis`, by which the fold
checks with hashes alone that no other commit has touched the same values in the meantime.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from msgspec import UNSET

from evalog.projections.datasets.folding.content import created
from evalog.projections.datasets.folding.guard import hash_at
from evalog.projections.datasets.revisions import RecordIndex, Revisions, live
from evalog.projections.datasets.rows import Ledger, Revision, SheetRow, unpack_cells, unpack_ledger
from evalog.projections.datasets.sheets import remembered_rows
from evalog.schemas.api.datasets import Edit, SeenRecord
from evalog.schemas.encoding.changes import remove_keys, to_change
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.events.datasets import REMOVALS, Basis, MergeNote, Reason, RecordChange
from evalog.schemas.hashes import NO_OUTPUTS, hash_of
from evalog.schemas.records import CONTENT_FIELDS, RecordInput, in_record
from evalog.schemas.sequences import batches
from evalog.schemas.values import JsonObject, loads
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.writing.three_way import (
    Hashes,
    compare,
    field_of,
    fields_from,
    hashes_of,
    values_of,
)

# Bounds how many records are held at once.
_EDITS_AT_ONCE = 2000
# Nothing but their whole hash is stored for these fields, so a change has to give them whole.
_WHOLE_FIELDS = ("inputs", "outputs")
_REASONS: dict[str | None, Reason] = {"mine": "overwrote", "theirs": "yielded"}


def needs_merging(edit: Edit) -> bool:
    return edit.base_version is not None or edit.seen is not None or edit.op == "cells"


def merge_changes(
    log: DatasetLog,
    dataset: OpenDataset,
    actor: str,
    edits: Sequence[Edit],
    changes: list[RecordChange],
    first_index: int,
) -> None:
    """Replaces each change whose edit needs merging. Until then, `changes` are the edits as they were given."""
    for places in batches((at for at, edit in enumerate(edits) if needs_merging(edit)), _EDITS_AT_ONCE):
        sides = _Sides(log, dataset, actor, [(edits[at], changes[at]) for at in places])
        for at in places:
            try:
                changes[at] = change = sides.merge_for(edits[at], changes[at]).result()
            except InvalidInputError as error:
                raise in_record(first_index + at, error) from None
            if change.basis and change.basis.sheet and not change.record_id:
                change.basis.displaces = sides.vacated.get((change.basis.sheet, first_index + at), "")


def _row_key(change: RecordChange) -> str:
    """A row that was added to a sheet has no id, and is known by its inputs."""
    return change.record_id or change.inputs_hash.hex()


class _Sides:
    """Loads, in a few queries, the records that some edits are about: as they are now, and as they were seen."""

    def __init__(
        self, log: DatasetLog, dataset: OpenDataset, actor: str, edits: list[tuple[Edit, RecordChange]]
    ) -> None:
        self._revisions = Revisions.at_head(dataset.tables, dataset.head)
        self._now = log.matching(dataset.head, [change for _, change in edits])
        by_version, by_sheet = defaultdict(list), defaultdict(set)
        for edit, change in edits:
            if edit.base_version is not None:
                by_version[edit.base_version].append(change)
            if edit.sheet:
                by_sheet[edit.sheet, edit.base_version].add(_row_key(change))
        if (newest := max(by_version, default=0)) > dataset.head.version:
            raise NotFoundError(f"there is no version {newest}; the newest is {dataset.head.version}")
        self._then = {version: self._as_of(version, changes) for version, changes in by_version.items()}
        # Two people's copies of one export are two sheets.
        self._sheets = {key: hash_of("sheet", actor, *key).hex()[:32] for key in by_sheet}
        self._remembered = {
            self._sheets[key]: remembered_rows(self._revisions, self._sheets[key], row_keys)
            for key, row_keys in by_sheet.items()
        }
        # The records that a sheet added from rows which are not among these, by the position that each row had.
        self.vacated = {
            (self._sheets[key], row.position): row.record_id
            for key, row_keys in by_sheet.items()
            for row in self._remembered[self._sheets[key]].values()
            if row.row_key != row.record_id and row.row_key not in row_keys
        }

    def _as_of(self, version: int, changes: list[RecordChange]) -> RecordIndex:
        """Those of the changes' records that have changed since the version, as they were in it."""
        by_id = all(change.record_id for change in changes)
        rows = filter(None, map(self._now.find, changes)) if by_id else self._now.by_id.values()
        seqs = {row.seq for row in rows if row.version > version}
        return RecordIndex(self._revisions.newest(seqs, version).values())

    def merge_for(self, edit: Edit, change: RecordChange) -> "_Merge":
        sheet = self._sheets[edit.sheet, edit.base_version] if edit.sheet else ""
        remembered = self._remembered[sheet].get(_row_key(change)) if sheet else None
        past = None if edit.base_version is None else self._then[edit.base_version]
        now = self._now.find(change)
        # Inputs that no record has now may still have named one when the author saw it.
        if now is None and (earlier := remembered or (past and past.find(change))):
            now = self._now.by_id.get(earlier.record_id)
        then = now
        if past and now and now.version > (edit.base_version or 0):
            then = past.by_id.get(now.record_id)
        return _Merge(self._revisions, edit, change, now, live(then), sheet, remembered)


def _given_fields(record: Edit | SeenRecord) -> JsonObject:
    fields = {field: getattr(record, field) for field in CONTENT_FIELDS}
    return {
        field: value
        for field, value in fields.items()
        if value is not (UNSET if field == "outputs" else None)
    }


def _flat(fields: JsonObject) -> JsonObject:
    return {path: item for field, value in fields.items() for path, item in values_of(field, value).items()}


def _stored_values(revision: Revision | None, fields: Collection[str] = CONTENT_FIELDS) -> JsonObject:
    return _flat({field: loads(getattr(revision, field)) for field in fields}) if revision else {}


class _Merge:
    """One edit, with its record as it is `now` and as it was `then`, in the edit's base version."""

    def __init__(
        self,
        revisions: Revisions,
        edit: Edit,
        change: RecordChange,
        now: Revision | None,
        then: Revision | None,
        sheet: str,
        remembered: SheetRow | None,
    ) -> None:
        self._revisions, self._edit, self._change = revisions, edit, change
        self._now, self._then, self._sheet = now, then, sheet
        self._cells: Hashes = unpack_cells(remembered.cells) if remembered else {}
        self._basis = Basis(record_hash=now.content_hash if now else b"")
        self._notes: dict[Reason, list[str]] = {}

    def result(self) -> RecordChange:
        """The change to append."""
        if self._now is None and self._edit.base_version is None and self._edit.seen is None:
            return self._change
        change = self._removal() if self._change.operation in REMOVALS else self._edited()
        basis = self._basis
        basis.notes = [MergeNote(reason, paths) for reason, paths in self._notes.items()]
        if change.operation != "keep" or basis.notes or basis.sheet:
            change.basis, change.record_id = basis, self._now.record_id if self._now else change.record_id
        return change

    @cached_property
    def _given(self) -> JsonObject:
        return _flat(_given_fields(self._edit))

    @cached_property
    def _given_hashes(self) -> Hashes:
        return hashes_of(self._given)

    def _stored(self, revision: Revision | None) -> Hashes:
        """A revision's hashes. They come from its ledger where they can, since its text may have been erased."""
        if revision is None:
            return {}
        ledger = unpack_ledger(revision.ledger)
        hashes = {f"expectations.{key}": each for key, each in ledger.expectation_hashes.items()}
        hashes |= {f"tags.{key}": each for key, each in ledger.tag_hashes.items()}
        for field in _WHOLE_FIELDS:
            if hash_at(ledger, field) == hash_at(self._change, field):
                hashes |= {path: each for path, each in self._given_hashes.items() if field_of(path) == field}
            else:
                hashes |= hashes_of(_stored_values(revision, [field]))
        return hashes

    @cached_property
    def _theirs(self) -> Hashes:
        if self._edit.seen is not None:
            # Both sides then come from text, so that an erased value is missing from both.
            return hashes_of(_stored_values(live(self._now)))
        return self._stored(live(self._now))

    @cached_property
    def _seen(self) -> Hashes:
        if self._edit.seen is None:
            return (self._theirs if self._then is self._now else self._stored(self._then)) | self._cells
        fields = _given_fields(self._edit.seen)
        unchecked = {path: each for path, each in self._theirs.items() if field_of(path) not in fields}
        return unchecked | hashes_of(_flat(fields))

    @cached_property
    def _mine(self) -> Hashes:
        """Every path that the edit speaks for, with an empty hash where it removes the value."""
        edit, fields = self._edit, _given_fields(self._edit)
        removed = edit.remove or []
        if edit.op != "cells":
            whole = [field for field in fields if edit.op in ("put", "update") or field in _WHOLE_FIELDS]
        elif self._sheet and not edit.dataset_record_id:
            # The empty cells of an added row say nothing about a record that happens to have its inputs.
            whole, removed = (
                [],
                [path for path in self._cells if path in removed or field_of(path) in removed],
            )
        else:
            whole = [path for path in removed if path in (fields if path == "outputs" else CONTENT_FIELDS)]
        if "outputs" in fields:
            # Outputs with keys take the place of outputs without, and the reverse.
            if any(path.startswith("outputs.") for path in self._given):
                removed = [*removed, "outputs"]
            else:
                whole.append("outputs")
        replaced = [path for path in self._seen | self._theirs if field_of(path) in whole]
        mine = dict.fromkeys((*self._given, *removed, *replaced), b"")
        return mine | self._given_hashes

    def _overrules(self, paths: list[str]) -> bool:
        """Notes a conflict over these paths, and says whether the edit wins it."""
        self._notes[_REASONS.get(self._edit.on_conflict, "conflict")] = paths
        return self._edit.on_conflict == "mine"

    def _removal(self) -> RecordChange:
        self._basis.whole = self._edit.on_conflict != "mine"
        if live(self._now):
            seen, theirs = self._seen, self._theirs
            unseen = [path for path in seen | theirs if seen.get(path) != theirs.get(path)]
            if unseen and not self._overrules(unseen):
                return RecordChange("keep")
        return self._change

    def _edited(self) -> RecordChange:
        edit, now = self._edit, self._now
        if self._sheet and live(now):
            self._note_source()
            # This is the usual row of a sheet: nobody has changed it, here or there.
            if (
                self._then is now
                and not self._cells
                and created(self._change).hash == self._basis.record_hash
            ):
                return RecordChange("keep")
        mine, seen = self._mine, self._seen
        found = compare(seen, mine, self._theirs, all_meant=edit.op == "patch")
        edited = found.clean + found.contested
        if self._sheet:
            self._remember(edited)
        if not live(now):
            was_there = now is not None and bool(self._then or self._cells or edit.seen)
            return self._after_deletion(edited) if was_there else self._guarded(self._change, self._given)
        if found.outdated and edit.seen is None:
            self._notes["outdated"] = found.outdated
        applied = edited if found.contested and self._overrules(found.contested) else found.clean
        if "conflict" in self._notes:
            return RecordChange("keep")
        if undone := self._undone(applied):
            self._notes["put_back"] = undone
        if edit.op != "cells" and not found.outdated and not found.contested:
            return self._guarded(self._change, applied)
        return self._guarded(self._patch(applied), applied) if applied else RecordChange("keep")

    def _note_source(self) -> None:
        assert self._now is not None
        source, given = self._now.source, self._change.source
        if self._edit.dataset_record_id and given not in ("", source) and self._edit.source != loads(source):
            self._notes["source_kept"] = ["source"]

    def _remember(self, edited: list[str]) -> None:
        """Has the fold store how the row differs from the export, for the sheet's next import."""
        paths = edited if self._edit.dataset_record_id else self._mine
        if (cells := self._cells | {path: self._mine[path] for path in paths}) != self._cells:
            basis = self._basis
            basis.sheet, basis.row_key, basis.cells = self._sheet, _row_key(self._change), cells

    def _undone(self, applied: list[str]) -> list[str]:
        """The values that an earlier import of the sheet changed, and that this one sets back."""
        if not (self._cells and self._then):
            return []
        exported, mine, theirs = self._stored(self._then), self._mine, self._theirs
        return [
            path
            for path in applied
            if path in self._cells and exported.get(path, b"") == mine[path] != theirs.get(path, b"")
        ]

    def _after_deletion(self, edited: list[str]) -> RecordChange:
        """Someone else has deleted the record. If the edit wins, the record comes back as it last was, edited."""
        assert self._now is not None
        if not edited:
            self._notes["outdated"] = []
        elif self._overrules([]):
            last = self._revisions.last_live([self._now.seq]).get(self._now.seq)
            known = _flat(_given_fields(self._edit.seen)) if self._edit.seen else {}
            values = self._applied(_stored_values(last) or known | self._given, edited)
            record = RecordInput(**fields_from(values), source=self._edit.source)
            return self._guarded(to_change(record, "upsert"), values)
        return RecordChange("keep")

    def _applied(self, values: JsonObject, paths: list[str]) -> JsonObject:
        for path in paths:
            if path in self._given:
                values[path] = self._given[path]
            else:
                values.pop(path, None)
        return values

    def _patch(self, paths: list[str]) -> RecordChange:
        """A change of these values alone."""
        touched = set(map(field_of, paths))
        fields = fields_from(self._applied(_stored_values(self._now, touched & {*_WHOLE_FIELDS}), paths))
        record = RecordInput(**{field: fields[field] for field in touched}, source=self._edit.source)
        change = to_change(record, "edit")
        remove_keys(
            change,
            [path for path in paths if path not in self._given and field_of(path) not in _WHOLE_FIELDS],
        )
        change.lineage = self._change.lineage
        return change

    def _guarded(self, change: RecordChange, paths: Collection[str]) -> RecordChange:
        """Tells the fold what these values are now, so that it notices if another commit changes them first."""
        now = live(self._now)
        ledger = unpack_ledger(now.ledger) if now else Ledger(outputs_hash=NO_OUTPUTS)
        guarded = [field_of(path) if field_of(path) in _WHOLE_FIELDS else path for path in paths]
        self._basis.expected = {path: hash_at(ledger, path) for path in guarded}
        return change
