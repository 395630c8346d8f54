"""Checking a request's edits and turning them into changes. All that can be known before the append is checked here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Annotated

import msgspec
from msgspec import UNSET

from evalog.formats.traces.to_records.mapping import check_mapping
from evalog.projections.datasets.folding.draft import Draft
from evalog.projections.datasets.folding.editing import Editor
from evalog.schemas.api.datasets import CommitRequest, Edit, PartsUpload
from evalog.schemas.encoding.changes import remove_keys, to_change
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.events.datasets import Basis, Lineage, Operation, RecordChange
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.names import to_ms
from evalog.schemas.records import CONTENT_FIELDS, LINEAGE_FIELDS, RecordInput, check_record, in_record
from evalog.schemas.traces import RecordMapping, Trace, parse_trace_id
from evalog.schemas.values import loads
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.server.datasets.catalog import visibility_of
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.writing.json_schemas import check_against
from evalog.server.datasets.writing.merging import merge_changes
from evalog.server.datasets.writing.trace_matching import TraceMatcher
from evalog.server.datasets.writing.trace_records import TraceRecord, TraceRecords
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES
from evalog.streams.processors.running import Processors
from evalog.streams.traces.assembly import load_traces, trace_batches

# For each op of the API, the fold's operation, and whether the given fields replace the record's or merge into them.
_OPERATIONS: dict[str, tuple[Operation, bool]] = {
    "merge": ("upsert", False),
    "copy": ("upsert", False),
    "cells": ("upsert", False),
    "put": ("upsert", True),
    "patch": ("edit", False),
    "update": ("edit", True),
    "delete": ("delete", False),
    "discard": ("discard", False),
}
_Time = Annotated[datetime, msgspec.Meta(tz=True)]
_Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]
_ClaimedLineage = tuple[_Time, _Name, _Time, _Name]


@dataclass
class EditChecker:
    _catalog: Catalog
    _processors: Processors
    _dataset_log: DatasetLog
    _rights: Rights
    _caller: Caller

    def prepare_changes(
        self, dataset: OpenDataset, edits: Sequence[Edit], first_index: int
    ) -> Iterator[list[RecordChange]]:
        """Yields the changes in order, a batch at a time, since a short edit may name a large trace.

        An error names the record by its number in the commit, in which these edits start at `first_index`.
        """
        trace_ids = {}
        for at, edit in enumerate(edits):
            if edit.op == "trace":
                with _naming_record(first_index + at):
                    trace_ids[at] = _source_trace_id(edit)
        if not trace_ids:
            yield self._from_records(dataset, edits, first_index)
            return
        tables, visibility = (
            self._processors.readable(TRACES),
            visibility_of(self._catalog.state, self._rights),
        )
        matcher = TraceMatcher(tables, self._dataset_log, dataset.head, visibility)
        places, done = iter(trace_ids), 0
        for batch in trace_batches(tables, list(trace_ids.values())):
            traces, made = load_traces(tables, batch, visibility), {}
            for at in islice(places, len(batch)):
                with _naming_record(first_index + at):
                    made[at] = self._from_trace(dataset, edits[at], trace_ids[at], traces)
            matcher.look_up(list(made.values()))
            changes: list[RecordChange] = []
            for at, each in made.items():
                changes += self._from_records(dataset, edits[done:at], first_index + done)
                # The fold leaves out and counts a trace that clashes.
                with _naming_record(first_index + at):
                    matcher.match(each)
                changes.append(each.change)
                done = at + 1
            yield changes
        if done < len(edits):
            yield self._from_records(dataset, edits[done:], first_index + done)

    def _from_records(
        self, dataset: OpenDataset, edits: Sequence[Edit], first_index: int
    ) -> list[RecordChange]:
        changes: list[RecordChange] = []
        try:
            for edit in edits:
                changes.append(_from_record(edit))
        except InvalidInputError as error:
            raise in_record(first_index + len(changes), error) from None
        merge_changes(self._dataset_log, dataset, self._caller.actor.name, edits, changes, first_index)
        return changes

    def _from_trace(
        self, dataset: OpenDataset, edit: Edit, trace_id: str, traces: dict[str, Trace]
    ) -> TraceRecord:
        if trace_id not in traces:
            raise NotFoundError(f"there is no trace {trace_id}")
        mapping = RecordMapping(
            inputs=edit.inputs, expectations=edit.expectations or {}, tags=edit.tags or {}, span=edit.span
        )
        check_mapping(mapping)
        records = TraceRecords(self._catalog.state, dataset.entry.dataset_id, edit.redact_patterns or ())
        return records.record(traces[trace_id], mapping)


@contextmanager
def _naming_record(index: int) -> Iterator[None]:
    try:
        yield
    except (InvalidInputError, NotFoundError) as error:
        raise in_record(index, error) from None


def edits_of(request: CommitRequest | PartsUpload) -> list[Edit]:
    """The request's edits, each with the request's base version and answer to a conflict unless it has its own."""
    if request.base_version is None and not request.on_conflict:
        return request.edits
    return [
        msgspec.structs.replace(
            edit,
            base_version=request.base_version
            if edit.base_version is None and not edit.seen
            else edit.base_version,
            on_conflict=edit.on_conflict or request.on_conflict or None,
        )
        for edit in request.edits
    ]


def _from_record(edit: Edit) -> RecordChange:
    operation, replace = _OPERATIONS[edit.op]
    if operation != "upsert" and edit.dataset_record_id is None:
        raise InvalidInputError(f"{edit.op} needs a dataset_record_id", field="dataset_record_id")
    check_record(edit, partial=operation != "upsert")
    change = to_change(edit, operation, replace=replace)
    if edit.seen or edit.sheet:
        _check_base(edit)
    if edit.op == "cells":
        if unknown := [path for path in edit.remove or () if path.partition(".")[0] not in CONTENT_FIELDS]:
            raise InvalidInputError(f"cannot remove {unknown[0]!r}: name a field, or a key as FIELD.KEY")
    elif edit.remove:
        remove_keys(change, edit.remove)
    if edit.op == "copy":
        change.lineage = _claimed_lineage(edit)
    return change


def _check_base(edit: Edit) -> None:
    if edit.seen and (edit.base_version is not None or edit.dataset_record_id is None):
        raise InvalidInputError("seen needs a dataset_record_id, and no base_version", field="seen")
    if edit.sheet and (edit.op != "cells" or edit.base_version is None):
        raise InvalidInputError("sheet needs the op cells and a base_version", field="sheet")
    if edit.seen:
        # What was seen is held to the same limits of size and depth as a record.
        to_change(RecordInput(**msgspec.structs.asdict(edit.seen)), "keep")


def _claimed_lineage(edit: Edit) -> Lineage:
    try:
        created, creator, updated, updater = msgspec.convert(
            [getattr(edit, field) for field in LINEAGE_FIELDS], _ClaimedLineage
        )
    except msgspec.ValidationError as error:
        raise InvalidInputError(
            f"copy needs {', '.join(LINEAGE_FIELDS)}, the times with a zone: {error}"
        ) from None
    if not all(1970 <= time.year < 2200 for time in (created, updated)):
        raise InvalidInputError("a record's times must be in the years 1970 to 2199")
    return Lineage(
        create_time=to_ms(created), created_by=creator, update_time=to_ms(updated), updated_by=updater
    )


def _source_trace_id(edit: Edit) -> str:
    check_record(Edit(source=edit.source), partial=True)
    if not edit.source or "trace" not in edit.source:
        raise InvalidInputError(
            'the trace to add is named by source: {"trace": {"trace_id": …}}', field="source"
        )
    if edit.outputs is not UNSET or edit.dataset_record_id or edit.remove:
        raise InvalidInputError("a trace takes a mapping of inputs, expectations and tags, and nothing else")
    return parse_trace_id(edit.source["trace"]["trace_id"])


def check_results(
    log: DatasetLog, dataset: OpenDataset, changes: list[RecordChange], first_index: int
) -> None:
    """Tries the changes on the head, and checks each resulting record against the dataset's JSON Schemas.

    A record may pass only together with expectations that it had already. Its change is then made to conflict with
    any commit that changes the record first.
    """
    state = dataset.head.read_state()
    if not (state.inputs_schema or state.expectations_schema):
        return
    draft = Draft(
        msgspec.structs.replace(dataset.head, log_offset=dataset.head.log_offset + 1, commit_id=""),
        state.next_seq,
    )
    draft.position = first_index
    index = log.matching(dataset.head, changes)
    found = {record_id: revision.content_hash for record_id, revision in index.by_id.items()}
    Editor(draft).apply(changes, index, lambda _: {})
    for revision in {each.seq: each for each in draft.revisions}.values():
        if revision.content_hash:
            try:
                check_against(state, loads(revision.inputs), loads(revision.expectations))
            except InvalidInputError as error:
                raise in_record(revision.position, error) from None
            change = changes[revision.position - first_index]
            if state.expectations_schema and (
                change.basis or revision.expectations != (change.expectations or "{}")
            ):
                change.basis = change.basis or Basis(record_hash=found.get(revision.record_id, b""))
                change.basis.whole = True
