"""The dataset fold: commits in log order to rows. It uses no clock, no randomness and no other topic."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from itertools import chain

import msgspec
from msgspec.structs import replace

from evalog.projections.clickhouse import Database
from evalog.projections.datasets import content as contents
from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.content import content_of
from evalog.projections.datasets.draft import Draft
from evalog.projections.datasets.editing import Editor, stale_records
from evalog.projections.datasets.recent import RecentRevisions
from evalog.projections.datasets.revisions import RecordIndex, Revisions, keys_of, live
from evalog.projections.datasets.rows import CaptureTally, CommitRow, DatasetState, Revision, TraceCopy
from evalog.projections.seen import SeenKeys, text_key
from evalog.schemas.errors import ConflictError, NotFoundError
from evalog.schemas.events.base import PartRef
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

ReadPart = Callable[[PartRef], list[RecordChange]]

_ACTIONS = {
    RecordsEdited: "edit",
    VersionRestored: "restore",
    LabelMoved: "label",
    SchemaSet: "schema",
    ContentErased: "erase",
}
_DATASETS_REMEMBERED = 1024
_BUFFER_CHARACTERS = 16 * MIB
_RECENT_CHARACTERS = 48 * MIB
_ROW_OVERHEAD = 400
_KEYS = """
    SELECT arrayJoin([inputs_key, id_key]) FROM revisions WHERE dataset_id = {dataset:String}
    UNION ALL SELECT CRC32(commit_id) FROM commits WHERE dataset_id = {dataset:String}"""


class _Dataset(msgspec.Struct):
    head: CommitRow
    seen: SeenKeys
    recent: RecentRevisions = msgspec.field(default_factory=RecentRevisions)


class DatasetFold:
    """Feed it each partition's commits in order, then `flush`. After an error, start a new one.

    It reads state as of its own position, so rows left by an earlier try or another worker change nothing.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._datasets: OrderedDict[str, _Dataset] = OrderedDict()
        self._revisions: list[Revision] = []
        self._copies: list[TraceCopy] = []
        self._commits: list[CommitRow] = []
        self._buffered = self._remembered = 0

    def apply(self, offset: int, commit: Commit, read_part: ReadPart) -> None:
        dataset = self._dataset(commit.dataset_id, offset)
        if text_key(commit.commit_id) in dataset.seen:
            self.flush()
            if Commits(self._database, commit.dataset_id, offset).with_id(commit.commit_id):
                return
        state = dataset.head.read_state()
        row = _row_for(commit, offset, dataset.head, state)
        attempt = _Attempt(self, dataset, Draft(row, state.next_seq, commit.message_hash), state)
        try:
            attempt.run(commit, read_part)
        except (ConflictError, NotFoundError) as error:
            row.error = dumps({"code": error.code, "message": str(error), "details": error.details})
        if (attempt.wrote_revisions and not row.made_version) or (attempt.wrote_copies and row.error):
            state.abandoned.append(offset)
            dataset.recent = RecentRevisions()
        if row.changed:
            state.changed_at, state.changed_by = row.time, row.actor
        row.state = dumps(state)
        dataset.head = row
        dataset.seen.add([text_key(commit.commit_id)])
        self._commits.append(row)

    def flush(self) -> None:
        """The order is free, since no row is visible before the checkpoint passes it."""
        self._database.insert_together(
            {"revisions": self._revisions, "commits": self._commits, "trace_copies": self._copies}
        )
        self._revisions, self._commits, self._copies, self._buffered = [], [], [], 0

    def last_row(self, dataset_id: str) -> CommitRow | None:
        """The row of the dataset's newest commit here, if it is at hand. Any thread may ask."""
        dataset = self._datasets.get(dataset_id)
        return dataset.head if dataset else None

    def keep(self, draft: Draft) -> None:
        """Takes over the draft's rows, to be written with the next flush."""
        size = sum([row.size for row in draft.revisions]) + _ROW_OVERHEAD * len(draft.revisions)
        self._remember(draft, size)
        self._revisions += draft.revisions
        self._copies += draft.copies
        self._buffered += size + sum(len(row.copy) for row in draft.copies)
        draft.revisions, draft.copies = [], []
        if self._buffered > _BUFFER_CHARACTERS:
            self.flush()

    def _remember(self, draft: Draft, size: int) -> None:
        if self._remembered + size > _RECENT_CHARACTERS:
            self._remembered = 0
            for dataset in self._datasets.values():
                dataset.recent = RecentRevisions()
        self._remembered += size
        self._datasets[draft.row.dataset_id].recent.add(draft.revisions)

    def revisions_before(self, row: CommitRow, position: int, abandoned: list[int]) -> Revisions:
        if self._revisions:
            self.flush()
        return Revisions(self._database, row.dataset_id, abandoned, row.log_offset, position)

    def _dataset(self, dataset_id: str, offset: int) -> _Dataset:
        if dataset_id not in self._datasets:
            if len(self._datasets) >= _DATASETS_REMEMBERED:
                self.flush()
                self._datasets.popitem(last=False)
            head = Commits(self._database, dataset_id, offset).head()
            self._datasets[dataset_id] = _Dataset(
                head, SeenKeys(self._database, _KEYS, {"dataset": dataset_id})
            )
        self._datasets.move_to_end(dataset_id)
        return self._datasets[dataset_id]


def _row_for(commit: Commit, offset: int, head: CommitRow, state: DatasetState) -> CommitRow:
    return CommitRow(
        commit.dataset_id,
        offset,
        commit.commit_id,
        commit.request_hash,
        _ACTIONS[type(commit)],
        # Clocks step back and differ between servers; history does not.
        max(commit.time, state.changed_at),
        commit.actor.name,
        commit.actor.verified,
        commit.origin,
        commit.message,
        version=head.version,
        records=head.records,
        digest=head.digest,
        chain=head.chain,
    )


class _Attempt:
    """One commit. What a reader sees of `row` and `state` changes only once it can no longer be rejected."""

    def __init__(self, fold: DatasetFold, dataset: _Dataset, draft: Draft, state: DatasetState) -> None:
        self._fold = fold
        self._dataset = dataset
        self._seen = dataset.seen
        self._row = draft.row
        self._state = state
        self._draft = draft
        self.wrote_revisions = self.wrote_copies = False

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
        editor = Editor(self._draft, commit.base_version, rule.rule_id if rule else "", room)
        chunks: Iterator[list[RecordChange]] = chain(map(read_part, commit.parts), [commit.changes])
        for changes in chunks:
            self._hand_over()
            editor.apply(
                changes,
                self._look_up(changes, commit.base_version),
                lambda seqs: self._revisions().newest(seqs, commit.base_version),
            )
        self._finish()
        if rule and (added := self._row.added):
            self._state.captured[rule.rule_id] = replace(
                tally, total=tally.total + added, today=tally.today + added
            )

    def _look_up(self, changes: list[RecordChange], base_version: int | None) -> RecordIndex:
        inputs_keys, id_keys = map(self._seen.among, keys_of(changes))
        if not (inputs_keys or id_keys):
            return RecordIndex()
        # An older base also needs the records that had the inputs then.
        if base_version in (None, self._row.version) and (
            index := self._dataset.recent.index_for(changes, self._seen)
        ):
            return index
        return self._revisions().with_keys(inputs_keys, id_keys)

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
        return self._fold.revisions_before(self._row, self._draft.position, self._state.abandoned)

    def _hand_over(self) -> None:
        """Lets go of the rows so far, so that memory does not grow with the commit."""
        if revisions := self._draft.revisions:
            self.wrote_revisions = True
            self._state.largest = max(self._state.largest, *[row.size for row in revisions])
            self._seen.add([row.inputs_key for row in revisions] + [row.id_key for row in revisions])
        self.wrote_copies |= bool(self._draft.copies)
        self._fold.keep(self._draft)

    def _finish(self) -> None:
        self._draft.finish()
        if self._row.made_version:
            self._state.next_seq = self._draft.next_seq
        elif self._draft.revisions:
            # They cancel out. A commit that has none may still bring newer copies of traces.
            return
        self._hand_over()
