"""Writes to a dataset. Each is checked, appended to the log, and answered once it is readable."""

import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from evalog.projections.datasets.revisions import Revisions, live
from evalog.projections.datasets.rows import CommitRow, DatasetState
from evalog.projections.erasure.missing_text import erased_records
from evalog.schemas.api import datasets as api
from evalog.schemas.errors import ConflictError, EvalogError, InvalidInputError, NotFoundError
from evalog.schemas.events.base import MessageRef
from evalog.schemas.events.datasets import Commit, LabelMoved, RecordsEdited, SchemaSet, VersionRestored
from evalog.schemas.names import check_label, check_text, now_ms
from evalog.schemas.values import loads
from evalog.server.access.caller import Caller
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.datasets.dataset_log import DatasetLog, accepted, split_changes
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.service import Datasets
from evalog.server.datasets.writing.edits import EditChecker, check_results, edits_of
from evalog.server.datasets.writing.explaining import explained_conflict, explained_notes
from evalog.server.datasets.writing.json_schemas import SchemaViolation, check_against, schema_text
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.processors.running import VISIBLE_SECONDS

Build = Callable[[OpenDataset, dict[str, Any]], Commit]


def _request_hash(request: api.CommitOptions) -> str:
    """This is stored with the commit. Changing it would turn a retry across an upgrade into a conflict."""
    if isinstance(request, api.CommitRequest):
        # Parts that are uploaded again get new offsets, but the request is still the same one.
        parts = [] if request.parts_digest else [MessageRef(0, part.sha256) for part in request.parts]
        request = replace(request, parts=parts)
    return sha256(type(request).__name__.encode() + msgspec.json.encode(request)).hexdigest()


def _check_version(
    dataset: OpenDataset, state: DatasetState, since: int, version: int, erased: Collection[str] = ()
) -> None:
    """Checks the records of `version` that differ from those of `since`."""
    if not (state.inputs_schema or state.expectations_schema):
        return
    for pairs in Revisions.at_head(dataset.tables, dataset.head).differences(since, version):
        for _, revision in pairs:
            if (row := live(revision)) and row.record_id not in erased:
                try:
                    check_against(state, loads(row.inputs), loads(row.expectations))
                except SchemaViolation as error:
                    raise InvalidInputError(
                        f"record {row.record_id}: {error}", dataset_record_id=row.record_id
                    ) from None


@dataclass
class DatasetWrites(Service):
    _catalog: Catalog
    _datasets: Datasets
    _dataset_log: DatasetLog
    _edits: EditChecker

    def create(self, caller: Caller, new: api.NewDataset) -> api.DatasetInfo:
        """Creates a dataset with its JSON Schemas, which are checked first so that a bad one leaves nothing."""
        schemas = new.json_schemas
        texts = schema_text(schemas.inputs, "inputs"), schema_text(schemas.expectations, "expectations")
        info = self._datasets.create(caller, new)
        if not any(texts):
            return info
        self.set_schemas(caller, info.dataset_id, api.SchemaRequest(json_schemas=schemas, commit_id="create"))
        return self._datasets.find(info.dataset_id)

    def upload(self, dataset_id: str, upload: api.PartsUpload) -> list[MessageRef]:
        dataset = self._datasets.open_live(dataset_id, "write")
        schema_revision, index, parts = dataset.head.read_state().schema_revision, upload.first_index, []
        for changes in self._edits.prepare_changes(dataset, edits_of(upload), index):
            check_results(self._dataset_log, dataset, changes, index)
            index += len(changes)
            parts += self._dataset_log.append_parts(
                dataset.entry.dataset_id, schema_revision, split_changes(changes)
            )
        return parts

    def edit(self, caller: Caller, dataset_id: str, request: api.CommitRequest) -> api.CommitReply:
        def build(dataset: OpenDataset, header: dict[str, Any]) -> Commit:
            self._dataset_log.check_parts(dataset.entry.dataset_id, header["schema_revision"], request.parts)
            commit = RecordsEdited(
                **header, base_version=request.base_version, keeps_notes=True, parts=list(request.parts)
            )
            index = request.first_index
            for changes in self._edits.prepare_changes(dataset, edits_of(request), index):
                check_results(self._dataset_log, dataset, changes, index)
                index += len(changes)
                self._dataset_log.extend(commit, changes)
            return commit

        return self.commit(caller, dataset_id, request, build)

    def restore(self, caller: Caller, dataset_id: str, request: api.RestoreRequest) -> api.CommitReply:
        def build(dataset: OpenDataset, header: dict[str, Any]) -> Commit:
            version = dataset.resolve(request.version)
            erased = erased_records(dataset.tables, dataset.head, version)
            _check_version(dataset, dataset.head.read_state(), dataset.head.version, version, set(erased))
            return VersionRestored(
                **header, version=version, base_version=request.base_version, erased=erased
            )

        return self.commit(caller, dataset_id, request, build)

    def move_label(self, caller: Caller, dataset_id: str, request: api.LabelRequest) -> api.CommitReply:
        def build(dataset: OpenDataset, header: dict[str, Any]) -> Commit:
            version = None if request.version is None else dataset.resolve(request.version)
            return LabelMoved(**header, label=check_label(request.label), version=version)

        return self.commit(caller, dataset_id, request, build)

    def set_schemas(self, caller: Caller, dataset_id: str, request: api.SchemaRequest) -> api.CommitReply:
        def build(dataset: OpenDataset, header: dict[str, Any]) -> Commit:
            inputs = schema_text(request.json_schemas.inputs, "inputs")
            expectations = schema_text(request.json_schemas.expectations, "expectations")
            state = DatasetState(inputs_schema=inputs, expectations_schema=expectations)
            _check_version(dataset, state, 0, dataset.head.version)
            # Only the records of this version were checked, so no other commit may come in between.
            if header["expected_version"] is None:
                header["expected_version"] = dataset.head.version
            return SchemaSet(**header, inputs=inputs, expectations=expectations)

        return self.commit(caller, dataset_id, request, build)

    def outcome(self, dataset_id: str, commit_id: str) -> api.CommitReply:
        dataset = self._datasets.open(dataset_id)
        if row := dataset.commits.with_id(commit_id):
            return reply_to(dataset, row)
        raise NotFoundError(f"the commit {commit_id!r} is not visible", pending=True)

    def commit(
        self, caller: Caller, dataset_id: str, request: api.CommitOptions, build: Build
    ) -> api.CommitReply:
        """Appends what `build` makes of the dataset and the commit's header, and waits for its outcome."""
        dataset, request_hash = self._datasets.open(dataset_id, "write"), _request_hash(request)
        header = {
            "dataset_id": dataset.entry.dataset_id,
            "commit_id": request.commit_id or uuid.uuid4().hex,
            "request_hash": request_hash,
            "time": now_ms(),
            "actor": caller.actor,
            "origin": caller.origin,
            "message": check_text(request.message, "the message"),
            "expected_version": request.expected_version,
            "schema_revision": dataset.head.read_state().schema_revision,
        }
        try:
            self._catalog.state[DatasetCatalog].find_live(dataset.entry.dataset_id)
            commit = build(dataset, header)
        except EvalogError:
            # A retry gets the first outcome, even if the request would no longer pass its checks.
            if request.commit_id and (first := dataset.commits.with_id(request.commit_id)):
                return reply_to(dataset, first, request_hash)
            raise
        row = self._dataset_log.outcome(commit, self._dataset_log.append(commit), VISIBLE_SECONDS)
        return reply_to(dataset, row, request_hash) if row else api.CommitReply(commit.commit_id, None)


def _before(dataset: OpenDataset, row: CommitRow) -> Revisions:
    """The revisions that a commit met."""
    abandoned = row.read_state().abandoned
    return Revisions(dataset.tables, row.dataset_id, abandoned=abandoned, offset=row.log_offset)


def reply_to(dataset: OpenDataset, row: CommitRow, request_hash: str | None = None) -> api.CommitReply:
    """Raises the error of a commit that was rejected."""
    try:
        accepted(row, request_hash)
    except ConflictError as error:
        raise explained_conflict(_before(dataset, row), error) from None
    version = dataset._replace(head=row).version(row.version)
    if not row.made_version:
        version = replace(version, added=0, updated=0, removed=0, skipped=row.skipped, clashed=row.clashed)
    if row.notes:
        notes = row.read_notes()
        version = replace(
            version,
            notes=explained_notes(_before(dataset, row), notes),
            more_notes=sum(notes.counts.values()) - len(notes.first),
        )
    return api.CommitReply(row.commit_id, version)
