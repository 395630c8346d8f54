"""Trying a commit: the real fold decides it, but its rows go to a temporary file and never into the tables."""

import sqlite3
from array import array
from collections.abc import Collection, Iterator

import msgspec

from evalog.projections.datasets.folding.buffer import RowBuffer
from evalog.projections.datasets.folding.draft import Draft
from evalog.projections.datasets.folding.fold import DatasetFold, ReadPart
from evalog.projections.datasets.revisions import PAGE_CHARACTERS, RecordIndex, RevisionPair, Revisions
from evalog.projections.datasets.rows import CommitRow, DatasetState, Revision, unpack_ledger
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.events.datasets import RecordChange, RecordsEdited
from evalog.schemas.sequences import batches, sized_batches

_SEQS_PER_QUERY = 900
_PAIRS_AT_ONCE = 2000

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Revision).decode


class _ScratchRows(RowBuffer):
    """Keeps each record's newest revision in a SQLite file that has no name, so not even a crash leaves it behind."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._file = sqlite3.connect("")
        self._file.execute("CREATE TABLE revisions (seq INTEGER PRIMARY KEY, revision BLOB)")

    def add(self, revisions: list[Revision], *_: object) -> None:
        rows = ((row.seq, _pack(row)) for row in revisions)
        self._file.executemany("INSERT OR REPLACE INTO revisions VALUES (?, ?)", rows)

    def send(self) -> None:
        pass

    def newest(self, seqs: Collection[int]) -> dict[int, Revision]:
        return {
            seq: _unpack(packed)
            for some in batches(seqs, _SEQS_PER_QUERY)
            for seq, packed in self._file.execute(
                f"SELECT seq, revision FROM revisions WHERE seq IN ({','.join('?' * len(some))})", some
            )
        }

    def __iter__(self) -> Iterator[Revision]:
        return (_unpack(packed) for (packed,) in self._file.execute("SELECT revision FROM revisions"))

    def close(self) -> None:
        self._file.close()


class _TrialRevisions(Revisions):
    """The revisions up to `head`, and after them those of the commit that is being tried."""

    def __init__(self, database: Database, head: CommitRow, scratch: _ScratchRows) -> None:
        abandoned = head.read_state().abandoned
        super().__init__(database, head.dataset_id, abandoned=abandoned, offset=head.log_offset + 1)
        self._scratch = scratch

    def newest(self, seqs: Collection[int], version: int | None = None) -> dict[int, Revision]:
        own = self._scratch.newest(seqs) if version is None else {}
        return super().newest([seq for seq in seqs if seq not in own], version) | own


class _WatchedIndex(RecordIndex):
    """Notes which record each change is matched with."""

    def __init__(self, index: RecordIndex, draft: Draft, records: "array[int]") -> None:
        vars(self).update(vars(index))
        self._draft = draft
        self._records = records

    def find(self, change: RecordChange) -> Revision | None:
        if found := super().find(change):
            self._records[self._draft.position] = hash(found.record_id)
        return found


class Trial(DatasetFold):
    """What one commit would do if it came right after `head`. Call `run` once, and `close` at the end."""

    def __init__(self, database: Database, head: CommitRow) -> None:
        super().__init__(database)
        self._head = head
        self._rows = self._scratch = _ScratchRows(database)
        # For each change, the `hash` of its record's id, or 0 if it has none.
        self.records = array("q")

    def run(self, commit: RecordsEdited, read_part: ReadPart) -> CommitRow:
        """Returns the row that the commit would get. It has an `error` if the commit would be rejected."""
        self.apply(self._head.log_offset + 1, commit, read_part)
        return self._scratch.commits[-1]

    def written(self) -> Iterator[Revision]:
        """The newest revision of each record that differs from what it was."""
        return (row for row in self._scratch if row.content_hash != unpack_ledger(row.ledger).previous_hash)

    def differences(self) -> Iterator[list[RevisionPair]]:
        """Like `Revisions.differences`, between the head and the version that the commit would make."""
        stored, first_new = Revisions.at_head(self._database, self._head), self._head.read_state().next_seq
        for rows in sized_batches(self.written(), lambda row: row.size, PAGE_CHARACTERS, _PAIRS_AT_ONCE):
            before = stored.newest([row.seq for row in rows if row.seq < first_new])
            yield [(before.get(row.seq), row) for row in rows]

    def close(self) -> None:
        self._scratch.close()

    def look_up(self, changes: list[RecordChange], draft: Draft, state: DatasetState) -> RecordIndex:
        self.records.extend([0] * len(changes))
        return _WatchedIndex(super().look_up(changes, draft, state), draft, self.records)

    def keep(self, draft: Draft) -> None:
        for row in draft.revisions:
            self.records[row.position] = hash(row.record_id)
        super().keep(draft)
        # Several trials may run at once, so none of them keeps records in memory from one chunk to the next.
        self._forget(self._datasets.values())

    def _stored_before(self, draft: Draft, state: DatasetState) -> Revisions:
        return _TrialRevisions(self._database, self._head, self._scratch)
