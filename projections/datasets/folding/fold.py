"""The dataset fold, which turns commits into rows in log order.

It uses no clock, no randomness and no other topic, so a replay always gives the same rows.
"""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import msgspec
from msgspec.structs import replace
from pyroaring import BitMap

from evalog.projections.datasets.commits import Commits, heads
from evalog.projections.datasets.folding import content as contents
from evalog.projections.datasets.folding.buffer import RowBuffer
from evalog.projections.datasets.folding.content import content_of
from evalog.projections.datasets.folding.draft import Draft
from evalog.projections.datasets.folding.editing import Editor, stale_records
from evalog.projections.datasets.folding.keys import RecordKeys
from evalog.projections.datasets.revisions import PAGE_CHARACTERS, RecordIndex, Revisions, keys_of, live
from evalog.projections.datasets.rows import CaptureTally, CommitRow, DatasetState, Revision
from evalog.projections.storage.clickhouse import Database
from evalog.projections.storage.seen_keys import text_key
from evalog.schemas.errors import ConflictError, NotFoundError
from evalog.schemas.events.base import MessageRef
from evalog.schemas.events.datasets import (
    Commit,
    ContentErased,
    LabelMoved,
    RecordChange,
    RecordsEdited,
    SchemaSet,
    VersionRestored,
)
from evalog.schemas.limits import MIB
from evalog.schemas.names import DAY_MS
from evalog.schemas.values import dumps

ReadPart = Callable[[MessageRef], list[RecordChange]]

_ACTIONS = {
    RecordsEdited: "edit",
    VersionRestored: "restore",
    LabelMoved: "label",
    SchemaSet: "schema",
    ContentErased: "erase",
}
_DATASETS_REMEMBERED = 1024
_FORMER_HEADS_REMEMBERED = 512
_RECENT_CHARACTERS = 48 * MIB
_ROW_OVERHEAD = 400


class _CachedDataset(msgspec.Struct):
    """What the fold keeps in memory about one dataset."""

    head: CommitRow
    # The `text_key` of each commit id. An id whose key is absent is new; any other must be checked in the table.
    commit_keys: BitMap
    record_keys: RecordKeys
    # The newest revision of each record that was recently read or written, by seq. Every revision that is still
    # in the buffer is here too.
    recent: dict[int, Revision | None] = {}


class DatasetFold:
    """Call `apply` with each partition's commits in order, then `flush`. After an error, make a new fold.

    The fold reads only rows from before the commit that it is applying, so rows left by an earlier attempt or
    by another worker cannot affect it.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._datasets: OrderedDict[str, _CachedDataset] = OrderedDict()
        # Recent heads that have been replaced, each with the offset of the commit that replaced it.
        self._former_heads: deque[tuple[CommitRow, int]] = deque(maxlen=_FORMER_HEADS_REMEMBERED)
        self._rows = RowBuffer(database)
        self._remembered = 0
        self._expected: dict[str, Iterator[RecordChange]] = {}
        self._expected_heads: dict[str, CommitRow] = {}

    def expect(self, commits: Iterable[tuple[int, Commit]]) -> None:
        """Announces the next commits, with their offsets, so that one query can fetch what many of them need."""
        changes = defaultdict[str, list[RecordChange]](list)
        unknown: dict[str, int] = {}
        for offset, commit in commits:
            if commit.dataset_id not in self._datasets:
                unknown.setdefault(commit.dataset_id, offset)
            if isinstance(commit, RecordsEdited):
                changes[commit.dataset_id] += commit.changes
        self._expected = {dataset_id: iter(each) for dataset_id, each in changes.items()}
        self._expected_heads = heads(self._database, unknown) if len(unknown) > 1 else {}

    def apply(self, offset: int, commit: Commit, read_part: ReadPart) -> None:
        dataset = self._dataset(commit.dataset_id, offset)
        if text_key(commit.commit_id) in dataset.commit_keys:
            self.flush()
            if Commits(self._database, commit.dataset_id, offset).with_id(commit.commit_id):
                return
        state = dataset.head.read_state()
        row = _row_for(commit, offset, dataset.head, state)
        attempt = _CommitAttempt(self, Draft(row, state.next_seq, commit.message_hash), state)
        try:
            attempt.run(commit, read_part)
        except (ConflictError, NotFoundError) as error:
            row.error = dumps({"code": error.code, "message": str(error), "details": error.details})
        if (attempt.wrote_revisions and not row.made_version) or (attempt.wrote_other_rows and row.error):
            state.abandoned.append(offset)
            self._forget([dataset])
        if row.changed:
            state.changed_at, state.changed_by = row.time, row.actor
        row.state = dumps(state)
        self._former_heads.appendleft((dataset.head, offset))
        dataset.head = row
        dataset.commit_keys.add(text_key(commit.commit_id))
        self._rows.commits.append(row)

    def flush(self) -> None:
        self._rows.send()
        self._rows.await_sent()

    def head_before(self, dataset_id: str, position: int) -> CommitRow | None:
        """Returns the dataset's head as it was before the offset `position`, if that is still in memory.

        The fold must have passed that offset. Any thread may call this.
        """
        if (dataset := self._datasets.get(dataset_id)) and (head := dataset.head).log_offset < position:
            return head
        for row, next_offset in self._former_heads.copy():
            if row.dataset_id == dataset_id and row.log_offset < position <= next_offset:
                return row
        return None

    def record_keys(self, dataset_id: str) -> RecordKeys | None:
        """Returns the dataset's index of keys, if it is in memory. Any thread may call this."""
        dataset = self._datasets.get(dataset_id)
        return dataset.record_keys if dataset else None

    def keep(self, draft: Draft) -> None:
        """Moves the draft's rows into the buffer. They are written by the next flush at the latest."""
        dataset, size = self._datasets[draft.row.dataset_id], _size(draft.revisions)
        if self._remembered + size > _RECENT_CHARACTERS:
            self._forget(self._datasets.values())
            self._remembered = 0
        if draft.revisions:
            dataset.record_keys.add(draft.revisions)
            dataset.recent.update({row.seq: row for row in draft.revisions})
        self._remembered += size
        self._rows.add(draft.revisions, size, draft.copies, draft.sheet_rows)
        draft.revisions, draft.copies, draft.sheet_rows = [], [], []

    def _forget(self, datasets: Iterable[_CachedDataset]) -> None:
        self._rows.send()
        for dataset in datasets:
            dataset.recent = {}

    def look_up(self, changes: list[RecordChange], draft: Draft, state: DatasetState) -> RecordIndex:
        """Loads every record that the changes could touch or collide with, and possibly a few others."""
        dataset_id = draft.row.dataset_id
        keys, recent = self._datasets[dataset_id].record_keys, self._datasets[dataset_id].recent
        seqs = keys.seqs(keys_of(changes))
        if seqs.difference(recent):
            room = PAGE_CHARACTERS // (state.largest + _ROW_OVERHEAD)
            ahead = list(islice(self._expected.get(dataset_id, ()), room))
            missing = (seqs | keys.seqs(keys_of(ahead))).difference(recent)
            found = self._stored_before(draft, state).newest(missing)
            recent.update({seq: found.get(seq) for seq in missing})
            self._remembered += _size(found.values())
        return RecordIndex(filter(None, map(recent.get, seqs)))

    def revisions_before(self, draft: Draft, state: DatasetState) -> Revisions:
        self._rows.send()
        return self._stored_before(draft, state)

    def _stored_before(self, draft: Draft, state: DatasetState) -> Revisions:
        self._rows.await_sent()
        row = draft.row
        return Revisions(
            self._database,
            row.dataset_id,
            abandoned=state.abandoned,
            offset=row.log_offset,
            position=draft.position,
        )

    def _dataset(self, dataset_id: str, offset: int) -> _CachedDataset:
        if dataset_id not in self._datasets:
            if len(self._datasets) >= _DATASETS_REMEMBERED:
                self.flush()
                self._datasets.popitem(last=False)
            self._datasets[dataset_id] = self._load(dataset_id, offset)
        self._datasets.move_to_end(dataset_id)
        return self._datasets[dataset_id]

    def _load(self, dataset_id: str, offset: int) -> _CachedDataset:
        commits = Commits(self._database, dataset_id, offset)
        head = self._expected_heads.pop(dataset_id, None) or commits.head()
        if head.log_offset < 0:
            return _CachedDataset(head, BitMap(), RecordKeys())
        return _CachedDataset(
            head, BitMap(commits.id_keys()), RecordKeys.stored(self._database, dataset_id, offset)
        )


def _size(revisions: Iterable[Revision]) -> int:
    return sum([row.size + _ROW_OVERHEAD for row in revisions])


def _row_for(commit: Commit, offset: int, head: CommitRow, state: DatasetState) -> CommitRow:
    return CommitRow(
        dataset_id=commit.dataset_id,
        log_offset=offset,
        commit_id=commit.commit_id,
        request_hash=commit.request_hash,
        action=_ACTIONS[type(commit)],
        # Clocks can step back and can differ between servers, but a dataset's history must stay in time order.
        time=max(commit.time, state.changed_at),
        actor=commit.actor.name,
        actor_verified=commit.actor.verified,
        origin=commit.origin,
        message=commit.message,
        version=head.version,
        records=head.records,
        digest=head.digest,
        chain=head.chain,
    )


class _CommitAttempt:
    """Applies one commit, or raises the error that rejects it.

    Whatever readers can see of `row` and `state` is changed only after the last check that could reject the
    commit.
    """

    def __init__(self, fold: DatasetFold, draft: Draft, state: DatasetState) -> None:
        self._fold = fold
        self._row = draft.row
        self._state = state
        self._draft = draft
        self.wrote_revisions = self.wrote_other_rows = False

    def run(self, commit: Commit, read_part: ReadPart) -> None:
        if commit.expected_version not in (None, self._row.version):
            raise ConflictError(
                f"expected version {commit.expected_version}, but the dataset is at version {self._row.version}",
                version=self._row.version,
            )
        if isinstance(commit, LabelMoved):
            return self._move_label(commit)
        if isinstance(commit, ContentErased):
            self._row.changed, self._state.erased_until = True, self._row.version
            return None
        if commit.schema_revision != self._state.schema_revision:
            raise ConflictError("the dataset's JSON Schema changed during this write; send it again")
        if isinstance(commit, SchemaSet):
            return self._set_schema(commit)
        assert isinstance(commit, RecordsEdited | VersionRestored)
        self._require_version(commit.base_version)
        if isinstance(commit, RecordsEdited):
            return self._edit(commit, read_part)
        return self._restore(commit)

    def _require_version(self, number: int | None) -> None:
        if number is not None and number > self._row.version:
            raise NotFoundError(f"there is no version {number}; the newest is {self._row.version}")

    def _move_label(self, commit: LabelMoved) -> None:
        self._require_version(commit.version)
        labels = self._state.labels
        self._row.label = commit.label
        self._row.changed = labels.get(commit.label) != commit.version
        if commit.version is not None:
            self._row.target = labels[commit.label] = commit.version
        elif labels.pop(commit.label, None) is None:
            raise NotFoundError(f"there is no label {commit.label!r}")

    def _set_schema(self, commit: SchemaSet) -> None:
        state = self._state
        if (commit.inputs, commit.expectations) != (state.inputs_schema, state.expectations_schema):
            state.inputs_schema, state.expectations_schema = commit.inputs, commit.expectations
            state.schema_revision += 1
            self._row.changed = True

    def _edit(self, commit: RecordsEdited, read_part: ReadPart) -> None:
        rule = commit.rule
        tally = self._state.captured.get(rule.rule_id if rule else "", CaptureTally()).on(
            self._row.time // DAY_MS
        )
        self._row.rule = rule.name if rule else ""
        room = tally.room(rule.max_per_day, rule.max_total) if rule else 0
        editor = Editor(
            self._draft,
            commit.base_version,
            rule_id=rule.rule_id if rule else "",
            room=room,
            keeps_notes=commit.keeps_notes,
        )
        chunks: Iterator[list[RecordChange]] = chain(map(read_part, commit.parts), [commit.changes])
        for changes in chunks:
            self._hand_over()
            editor.apply(
                changes,
                self._fold.look_up(changes, self._draft, self._state),
                lambda seqs: self._revisions().newest(seqs, commit.base_version),
            )
        self._finish()
        if rule and (added := self._row.added):
            self._state.captured[rule.rule_id] = replace(
                tally, total=tally.total + added, today=tally.today + added
            )

    def _restore(self, commit: VersionRestored) -> None:
        self._require_version(commit.version)
        self._row.target, erased = commit.version, set(commit.erased)
        for pairs in self._revisions().differences(self._row.version, commit.version):
            self._hand_over()
            for current, wanted in pairs:
                assert current is not None
                if current.record_id in erased:
                    continue
                if commit.base_version is not None and current.version > commit.base_version:
                    raise stale_records([(self._draft.position, current)], commit.base_version)
                before = content_of(current)
                after = (
                    contents.by_a_person(before, content_of(wanted))
                    if live(wanted)
                    else contents.removed(before)
                )
                self._draft.write(current, current.record_id, after, first=live(wanted) or current)
                self._draft.position += 1
        self._finish()

    def _revisions(self) -> Revisions:
        return self._fold.revisions_before(self._draft, self._state)

    def _hand_over(self) -> None:
        """Passes the rows written so far to the fold, so that memory does not grow with the commit."""
        if revisions := self._draft.revisions:
            self.wrote_revisions = True
            self._state.largest = max(self._state.largest, max([row.size for row in revisions]))
        self.wrote_other_rows |= bool(self._draft.copies or self._draft.sheet_rows)
        self._fold.keep(self._draft)

    def _finish(self) -> None:
        self._draft.finish()
        if self._row.made_version:
            self._state.next_seq = self._draft.next_seq
        elif self._draft.revisions:
            # The revisions cancel each other out, so they are dropped. A commit with no revisions does go on to
            # the hand-over, because it may bring newer copies of traces, or rows of a sheet.
            return
        self._hand_over()
