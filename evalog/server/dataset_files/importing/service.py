"""Imports into a dataset, or into one that the import creates."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import asdict

from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import CommitRow
from evalog.schemas.api import importing as api
from evalog.schemas.api.datasets import DATASET_ID, CommitOptions, CommitReply, Edit, LogEntry, NewDataset
from evalog.schemas.errors import (
    AlreadyExistsError,
    ConflictError,
    EvalogError,
    InvalidInputError,
    UnavailableError,
)
from evalog.schemas.events.base import Actor
from evalog.schemas.events.datasets import Commit, RecordChange, RecordsEdited
from evalog.schemas.limits import MIB
from evalog.schemas.names import DEFAULT_EXPERIMENT, check_text, now_ms, to_datetime
from evalog.schemas.records import in_record
from evalog.schemas.sequences import batches
from evalog.server.access.caller import Caller
from evalog.server.dataset_files.importing.effects import Effects
from evalog.server.dataset_files.importing.plan import ImportPlan
from evalog.server.dataset_files.importing.rows import CheckedRows
from evalog.server.datasets.catalog import DatasetCatalog, DatasetEntry
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.service import Datasets
from evalog.server.datasets.writing.edits import EditChecker, check_results
from evalog.server.datasets.writing.service import DatasetWrites
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import DATASET_EDITS
from evalog.streams.processors.running import VISIBLE_SECONDS, Processors

_SOURCE = "imported from "
# The `request_hash` of the empty commit that takes a cancelled import's id.
_CANCELLED = "cancelled"
_PARTS_AT_ONCE = 8
_OPS = ("merge", "cells")
# How many bytes of rows are checked at a time. JSON Schemas judge each such batch without the others.
_CHECKED_TOGETHER = MIB
_JUDGED_TOGETHER = 8 * MIB


class ImportRequest(NamedTuple):
    """`require_caller` raises an error once the caller has gone."""

    options: api.ImportOptions
    edits: Iterable[Edit]
    require_caller: Callable[[], None]


class ImportCommit(CommitOptions, kw_only=True):
    """What makes two imports with one `commit_id` the same request. Its name and fields are in the stored hash."""

    content_hash: str
    base_version: int | None
    on_disagreement: str


@dataclass
class Imports(Service):
    _caller: Caller
    _catalog: Catalog
    _processors: Processors
    _datasets: Datasets
    _dataset_log: DatasetLog
    _edits: EditChecker
    _writes: DatasetWrites

    def target(
        self, dataset_id: str, creation: api.Creation | None = None, commit_id: str | None = None
    ) -> OpenDataset:
        """The dataset to import into, if the caller may. One that is yet to be created is empty."""
        if creation is None:
            return self._datasets.open_live(dataset_id, "write")
        if begun := self._begun(dataset_id, creation, commit_id):
            return self._datasets.open_live(begun.dataset_id, "write")
        self._catalog.state[DatasetCatalog].require_free(creation.name)
        return self.unborn(dataset_id, creation.name)

    def unborn(self, dataset_id: str, name: str = "") -> OpenDataset:
        """Stands for a dataset that does not exist yet."""
        if not DATASET_ID.match(dataset_id):
            raise InvalidInputError("a new dataset's id is d- and 32 hexadecimal digits")
        actor = self._caller.actor
        creation = LogEntry(to_datetime(now_ms()), actor.name, actor.verified, "create")
        entry = DatasetEntry(
            dataset_id=dataset_id,
            name=name,
            description="",
            source="",
            tags={},
            experiments=[],
            log=[creation],
        )
        return OpenDataset(entry, CommitRow.empty(dataset_id), self._processors.readable(DATASET_EDITS))

    def preview(self, dataset: OpenDataset, request: ImportRequest) -> api.ImportPreview:
        """Stores nothing. `dataset` comes from `target` or `unborn`."""
        with self._checked(dataset, request) as rows:
            return ImportPlan(dataset, rows, request.options).preview()

    def run(self, dataset: OpenDataset, request: ImportRequest) -> api.ImportReply:
        """Commits the rows as one version. `dataset` comes from `target`."""
        options = request.options
        if first := self._first_try(dataset, options.commit_id):
            # A repeat sees the dataset as the first try did, and so gets the same reply.
            before = Commits(dataset.tables, first.dataset_id, first.log_offset)
            dataset = dataset._replace(head=before.head())
        with self._checked(dataset, request) as rows:
            plan = ImportPlan(dataset, rows, options)
            plan.check()
            request.require_caller()
            with self._creating(dataset, options, rows):
                reply = self._commit(dataset, plan, rows, options, is_repeat=first is not None)
        removed: dict[str, int] | None = {}
        if rows.may_remove and reply.version is None:
            removed = None
        elif rows.may_remove and reply.version and reply.version.updated:
            removed = self.fields_removed(dataset.entry.dataset_id, reply.version.number)
        return api.ImportReply(
            **asdict(reply), dataset_id=dataset.entry.dataset_id, counts=plan.counts, fields_removed=removed
        )

    def fields_removed(self, dataset_id: str, version: int) -> dict[str, int]:
        """This is read from the version that was made, since the dataset may have changed after any preview."""
        dataset = self._datasets.open(dataset_id)
        revisions = Revisions.at_head(dataset.tables, dataset.head)
        return dict(Effects(revisions.differences(version - 1, dataset.resolve(version))).removed)

    def cancel(self, dataset_id: str, cancellation: api.Cancellation) -> api.CancelReply:
        """Appends an empty commit with the import's id.

        The fold takes only the first commit with an id, so the log's order settles whether the import came in time,
        whichever server has it and however far it has got.
        """
        creation = cancellation.create
        if creation is None:
            dataset = self._datasets.open(dataset_id, "write")
        elif begun := self._begun(dataset_id, creation, cancellation.commit_id):
            dataset = self._datasets.open(begun.dataset_id, "write")
        else:
            dataset = self.unborn(dataset_id)
        dataset_id = dataset.entry.dataset_id
        empty = RecordsEdited(
            dataset_id=dataset_id,
            commit_id=cancellation.commit_id,
            request_hash=_CANCELLED,
            time=now_ms(),
            actor=self._caller.actor,
            origin=self._caller.origin,
            schema_revision=dataset.head.read_state().schema_revision,
        )
        first = self._dataset_log.outcome(empty, self._dataset_log.append(empty), VISIBLE_SECONDS)
        if first is None:
            raise UnavailableError("it is not yet known whether the import was cancelled in time")
        if first.request_hash != _CANCELLED and not first.error:
            return api.CancelReply(dataset_id, self._writes.outcome(dataset_id, first.commit_id).version)
        if creation:
            self._delete_if_unfilled(dataset_id)
        return api.CancelReply(dataset_id, None)

    @contextmanager
    def _checked(self, dataset: OpenDataset, request: ImportRequest) -> Iterator[CheckedRows]:
        def prepare(edits: list[Edit], first_index: int) -> Iterator[RecordChange]:
            for index, edit in enumerate(edits, first_index):
                if edit.op not in _OPS:
                    cause = f"an import takes only the ops {' and '.join(_OPS)}"
                    raise in_record(index, InvalidInputError(cause))
            for changes in self._edits.prepare_changes(dataset, edits, first_index):
                check_results(self._dataset_log, dataset, changes, first_index)
                yield from changes

        check_text(request.options.message, "the message")
        state = dataset.head.read_state()
        has_schemas = state.inputs_schema or state.expectations_schema
        with CheckedRows(request.require_caller) as rows:
            rows.fill(request.edits, prepare, _JUDGED_TOGETHER if has_schemas else _CHECKED_TOGETHER)
            yield rows

    def _first_try(self, dataset: OpenDataset, commit_id: str | None) -> CommitRow | None:
        dataset_id = dataset.entry.dataset_id
        position = self._dataset_log.position(dataset.tables, dataset_id)
        return Commits(dataset.tables, dataset_id, position).with_id(commit_id) if commit_id else None

    def _commit(
        self,
        dataset: OpenDataset,
        plan: ImportPlan,
        rows: CheckedRows,
        options: api.ImportOptions,
        is_repeat: bool,
    ) -> CommitReply:
        dataset_id = dataset.entry.dataset_id

        def build(_: OpenDataset, header: dict[str, Any]) -> Commit:
            commit = plan.commit(header)
            # The fold ignores a repeat, so that needs no rows.
            if plan.part_count and not is_repeat:
                for numbers in batches(range(plan.part_count - 1), _PARTS_AT_ONCE):
                    parts = [plan.part(number) for number in numbers]
                    commit.parts += self._dataset_log.append_parts(dataset_id, commit.schema_revision, parts)
                commit.changes = plan.part(plan.part_count - 1)
            return commit

        request = ImportCommit(
            commit_id=options.commit_id,
            message=options.message,
            expected_version=options.expected_version,
            content_hash=rows.content_hash.hexdigest(),
            base_version=options.base_version,
            on_disagreement=options.on_disagreement,
        )
        return self._writes.commit(self._caller, dataset_id, request, build)

    @contextmanager
    def _creating(
        self, dataset: OpenDataset, options: api.ImportOptions, rows: CheckedRows
    ) -> Iterator[None]:
        """Creates the dataset if the import is to, and deletes it again if the commit is refused or cancelled."""
        if (creation := options.create) is None:
            yield
            return
        dataset_id, source = dataset.entry.dataset_id, _SOURCE + options.file_name
        first = self._first_try(dataset, options.commit_id)
        if first and first.request_hash == _CANCELLED:
            raise ConflictError("the import was cancelled")
        # To stop now for a lost connection would leave an empty dataset, or delete one that a retry is filling.
        rows.go_on_without_caller()
        self._datasets.create(
            self._caller, NewDataset(creation.name, dataset_id, creation.experiments, source=source)
        )
        try:
            yield
        except UnavailableError:
            # The commit may be in the log. If it is not, the next try finds the dataset by `_begun`.
            raise
        except EvalogError:
            self._delete_if_unfilled(dataset_id)
            raise

    def _begun(self, dataset_id: str, creation: api.Creation, commit_id: str | None) -> DatasetEntry | None:
        """Checks a creation, and returns the dataset that an earlier try of it made, if any.

        A server that stops between creating a dataset and filling it leaves it empty. A later try, even one with
        other ids, then fills that dataset, so the name does not block it.
        """
        self._datasets.check_new(NewDataset(creation.name, experiments=creation.experiments))
        catalog = self._catalog.current()[DatasetCatalog]
        if same_id := catalog.get(dataset_id):
            if self._datasets.entry(dataset_id).name != creation.name:
                raise AlreadyExistsError(f"the id {dataset_id} belongs to another dataset")
            return same_id
        entry = catalog.get(creation.name)
        if entry is None or not set(creation.experiments or [DEFAULT_EXPERIMENT]) <= set(entry.experiments):
            return None
        is_ours = self._is_unfilled(entry) or self._first_try(
            self._datasets.open(entry.dataset_id), commit_id
        )
        return entry if is_ours else None

    def _is_unfilled(self, entry: DatasetEntry) -> bool:
        """Whether an import by this caller created the dataset, and it has never had a record."""
        creator = Actor(entry.log[0].actor, entry.log[0].actor_verified)
        return (
            entry.source.startswith(_SOURCE)
            and creator == self._caller.actor
            and self._datasets.open(entry.dataset_id).head.version == 0
        )

    def _delete_if_unfilled(self, dataset_id: str) -> None:
        entry = self._catalog.current()[DatasetCatalog].get(dataset_id)
        if entry and self._is_unfilled(entry):
            self._datasets.delete(self._caller, dataset_id)
