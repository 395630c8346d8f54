"""A version that is being built: the revisions of one commit, with its counts and hashes.

Two hashes describe a version. The digest is the sum of its records' content hashes, so it depends only on the
content. The chain hashes the previous chain with this commit and its revisions, so it covers the whole
history.
"""

from hashlib import sha256
from struct import Struct
from zlib import crc32

from evalog.projections.datasets.folding.content import Content
from evalog.projections.datasets.rows import (
    CommitRow,
    Note,
    Notes,
    Revision,
    SheetRow,
    TraceCopy,
    pack_ledger,
    unpack_ledger,
)
from evalog.schemas.errors import ConflictError
from evalog.schemas.events.datasets import Lineage, Reason, RecordChange
from evalog.schemas.hashes import digest_term, format_digest, hash_of
from evalog.schemas.values import dumps

# For each revision, the chain hashes this frame and then the record's id. The frame holds the id's length,
# the content hash and the source hash. A missing hash is packed as zeros.
_FRAME = Struct(">H32s32s").pack
# These limits shape stored rows, so they must not change.
_NOTES_OF_A_REASON = 100
_FIELDS_OF_A_NOTE = 100
_NOT_APPLIED = frozenset(("yielded", "source_kept", "absent", "outdated"))


def _kind(before: bytes, after: bytes) -> str:
    if before == after:
        return "unchanged"
    return "added" if not before else "updated" if after else "removed"


class Draft:
    """Collects one commit's revisions. Until `finish`, `row` has the previous version's number and hashes."""

    def __init__(self, row: CommitRow, next_seq: int, message_hash: bytes = b"") -> None:
        self.row = row
        self._message_hash = message_hash or hash_of("message", row.message)
        self.next_seq = next_seq
        # The index of the current change in the whole commit. A row's key holds it, so the key does not depend on
        # how the commit was split into parts.
        self.position = 0
        self.revisions: list[Revision] = []
        self.copies: list[TraceCopy] = []
        self.sheet_rows: list[SheetRow] = []
        self.notes = Notes()
        self._counts = dict.fromkeys(("added", "updated", "removed", "unchanged"), 0)
        self._digest = int(row.digest, 16)
        self._revision_hashes = sha256()
        self._author = dumps({"human": {"user_name": row.actor}})
        self._now = Lineage(
            create_time=row.time, created_by=row.actor, update_time=row.time, updated_by=row.actor
        )
        self._id_prefix = "dr-" + hash_of("record", row.dataset_id, row.commit_id).hex()[:22]

    def new_record_id(self) -> str:
        return f"{self._id_prefix}{self.position:010x}"

    def note(self, record_id: str, reasons: dict[Reason, list[str]]) -> None:
        """Notes why the current change was not simply applied, with the paths that each reason holds for."""
        counts = self.notes.counts
        for reason, paths in reasons.items():
            counts[reason] = counts.get(reason, 0) + 1
            if counts[reason] <= _NOTES_OF_A_REASON:
                self.notes.first.append(Note(self.position, reason, record_id, paths[:_FIELDS_OF_A_NOTE]))
        self.row.skipped += not _NOT_APPLIED.isdisjoint(reasons)

    def write(
        self,
        old: Revision | None,
        record_id: str,
        content: Content,
        change: RecordChange | None = None,
        first: Revision | None = None,
    ) -> Revision:
        """Adds the revision that follows `old`, or a new record's first revision if `old` is None.

        If `first` is given, the record keeps the source, the creator and the creation time of that revision.
        """
        row, ledger = self.row, content.ledger
        size = len(content.inputs) + len(content.expectations) + len(content.outputs) + len(content.tags)
        if old is None:
            seq, self.next_seq = self.next_seq, self.next_seq + 1
        else:
            seq, size = old.seq, max(size, old.size)
            self._supersede(old, content)
        self._counts[_kind(ledger.previous_hash, content.hash)] += 1
        self._digest += digest_term(content.hash)
        source, source_hash, claimed = (
            (change.source, change.source_hash, change.lineage) if change else ("", b"", None)
        )
        if claimed:
            source_hash = hash_of(
                "lineage",
                source_hash.hex(),
                claimed.create_time,
                claimed.created_by,
                claimed.update_time,
                claimed.updated_by,
            )
        if change and (evidence := change.evidence):
            source_hash = hash_of(
                "trace",
                source_hash.hex(),
                evidence.trace_id,
                evidence.copy_hash.hex(),
                evidence.expectation_times,
            )
        id_bytes = record_id.encode()
        self._revision_hashes.update(_FRAME(len(id_bytes), content.hash, source_hash) + id_bytes)
        change_source, lineage = source or self._author, claimed or self._now
        creation = first or lineage
        # Positional, in the order of Revision's fields: keywords here add about 8% to the CPU time of the fold.
        revision = Revision(
            row.dataset_id,
            seq,
            row.log_offset,
            self.position,
            row.version + 1,
            record_id,
            content.inputs,
            content.expectations,
            content.outputs,
            content.tags,
            first.source if first else change_source,  # source
            change_source if first else "",  # change_source
            creation.create_time,
            creation.created_by,
            lineage.update_time,
            lineage.updated_by,
            content.hash,
            pack_ledger(ledger),
            crc32(ledger.inputs_hash),  # inputs_key
            crc32(id_bytes),  # id_key
            size + len(source),
        )
        self.revisions.append(revision)
        return revision

    def _supersede(self, old: Revision, content: Content) -> None:
        """Takes `old` out of the digest and the counts, and carries its history over to the new ledger."""
        before, ledger = unpack_ledger(old.ledger), content.ledger
        self._digest -= digest_term(old.content_hash)
        ledger.previous_hash = old.content_hash
        if old.log_offset == self.row.log_offset:
            # A record that a commit touches twice counts once, by its net change.
            ledger.previous_hash = before.previous_hash
            self._counts[_kind(before.previous_hash, old.content_hash)] -= 1
        ledger.former_inputs = before.former_inputs
        if before.inputs_hash not in (ledger.inputs_hash, *before.former_inputs):
            ledger.former_inputs += (before.inputs_hash,)

    def finish(self) -> None:
        """Turns the row into a new version, unless the commit adds up to no change.

        Raises ConflictError if any change was noted as a conflict.
        """
        row = self.row
        if total := self.notes.counts.get("conflict"):
            conflicts = [
                {"index": note.index, "dataset_record_id": note.record_id, "fields": note.fields}
                for note in self.notes.first
                if note.reason == "conflict"
            ]
            raise ConflictError(
                "records have changed meanwhile",
                index=conflicts[0]["index"],
                conflicts=conflicts,
                total=total,
            )
        row.notes = dumps(self.notes) if self.notes.first else ""
        row.added, row.updated, row.removed = (self._counts[kind] for kind in ("added", "updated", "removed"))
        if not row.made_version:
            return
        row.changed = True
        row.version += 1
        row.records += row.added - row.removed
        row.digest = format_digest(self._digest)
        row.message_hash, row.changes_hash = self._message_hash.hex(), self._revision_hashes.hexdigest()
        row.chain = row.to_link().after(row.chain)
