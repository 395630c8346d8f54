"""Merging, deleting and reading records."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

import msgspec

from evalog.formats.mlflow_records import (
    NONE_OUTPUTS_TAG,
    SOURCE_TAG,
    USER_TAG,
    from_mlflow_record,
    source_trace_id,
    to_mlflow_source,
)
from evalog.formats.redaction.redactor import Redactor
from evalog.formats.repeated_rows import GivenRows, RepeatedRows
from evalog.projections.datasets.reading.records import RecordQuery
from evalog.schemas.api.datasets import CommitRequest, Edit, Version
from evalog.schemas.errors import InvalidInputError, UnavailableError
from evalog.schemas.events.datasets import RecordChange
from evalog.schemas.hashes import hash_of
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.names import to_ms
from evalog.schemas.notes import describe_notes
from evalog.schemas.records import in_record, shape_error
from evalog.schemas.splits import SESSION_TAG
from evalog.schemas.values import JsonObject, check_value, dumps, loads, may_be_too_deep
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.datasets.history.pages import record_page
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.service import Datasets
from evalog.server.datasets.writing.service import DatasetWrites
from evalog.server.datasets.writing.trace_matching import CLASH_REASON, TraceMatcher
from evalog.server.datasets.writing.trace_records import TraceRecords
from evalog.server.http.routes import Limit
from evalog.server.mlflow.datasets.routes import PATH, Handle, open_handle, writable
from evalog.server.mlflow.datasets.schema import note_commit
from evalog.server.mlflow.protocol import catch_up, claiming, mlflow_routes
from evalog.server.traces.service import Traces
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import DATASET_EDITS
from evalog.streams.processors.running import Processors
from evalog.streams.traces.assembly import trace_batches

_CLASHES_NAMED = 20
_NO_OUTPUTS, _EMPTY = msgspec.Raw(b"null"), msgspec.Raw(b"{}")


routes = mlflow_routes(f"{PATH}/{{dataset_id:str}}/records")


class Merge(msgspec.Struct):
    records: str


class RecordDeletion(msgspec.Struct):
    dataset_record_ids: list[str] = []


class _StoredRecord(msgspec.Struct, gc=False):
    """The large fields stay JSON text on their way through."""

    dataset_record_id: str
    inputs: msgspec.Raw
    expectations: msgspec.Raw
    outputs: msgspec.Raw
    tags: JsonObject
    source: JsonObject
    create_time: datetime
    created_by: str
    last_update_time: datetime
    last_updated_by: str


def _rows(text: str) -> list[Any]:
    try:
        rows, suspect = loads(text), may_be_too_deep(text.encode())
    except (ValueError, RecursionError):
        # Python's parser accepts NaN. One that is a gap in a table is then dropped, and any other is reported.
        try:
            rows, suspect = json.loads(text), True
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"records is not valid JSON: {error}") from None
    if not isinstance(rows, list):
        raise InvalidInputError("records must be a list")
    for index, row in enumerate(rows if suspect else ()):
        if isinstance(row, dict):
            row = rows[index] = {key: value for key, value in row.items() if not _is_gap(value)}
        try:
            check_value(row, "")
        except InvalidInputError as error:
            raise in_record(index, error) from None
    return rows


def _is_gap(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _edit(index: int, row: Any, redactor: Redactor) -> Edit:
    try:
        return msgspec.convert(from_mlflow_record(row, redactor), Edit)
    except msgspec.ValidationError as error:
        raise in_record(index, shape_error(error)) from None
    except InvalidInputError as error:
        raise in_record(index, error) from None


def _replaced_values(edits: list[Edit]) -> str:
    """Names the rows that overwrite an earlier one. It quotes no value, since erasure does not search messages."""
    with GivenRows() as rows:
        rows.add(edits, [msgspec.json.encode(edit) for edit in edits])
        counts = RepeatedRows(rows).counts
    if not counts.disagreeing:
        return ""
    named = [f"{each.row.index + 1} over {each.earlier.index + 1}" for each in counts.disagreements]
    more = counts.disagreeing - len(named)
    listed = ", ".join(named) + (f" and {more:,} more" if more else "")
    return f"Rows with the same inputs disagreed, and the later values were kept: row {listed}"


@dataclass
class RecordWriter(Service):
    """Merges and deletes records, and replies as MLflow does."""

    _catalog: Catalog
    _processors: Processors
    _dataset_log: DatasetLog
    _datasets: Datasets
    _writes: DatasetWrites
    _traces: Traces

    def merge(self, caller: Caller, dataset_id: str, data: Merge) -> JsonObject:
        dataset = self._caught_up(dataset_id)
        edits = list(self._edits(dataset, _rows(data.records)))
        self._keep_first_sources(dataset, edits)
        user = (edits[0].tags or {}).get(USER_TAG) if edits else None
        # MLflow's client shows nothing of the reply, so the history says it too.
        replaced = _replaced_values(edits)
        version = self._commit(claiming(caller, user), dataset, edits, replaced)
        counts = {"inserted_count": version.added, "updated_count": len(edits) - version.added}
        return counts | ({"not_applied": replaced} if replaced else {})

    def delete(self, caller: Caller, dataset_id: str, data: RecordDeletion) -> JsonObject:
        dataset = self._caught_up(dataset_id)
        # MLflow skips an id that no record has, or could have.
        wanted = [each for each in data.dataset_record_ids if 0 < len(each) <= MAX_NAME_LENGTH]
        edits = [Edit(op="discard", dataset_record_id=each) for each in wanted]
        version = self._commit(claiming(caller), dataset, edits)
        # MLflow's client ignores a key that it does not know.
        notes = describe_notes(version)
        return {"deleted_count": version.removed} | ({"not_applied": notes} if notes else {})

    def _edits(self, dataset: OpenDataset, rows: list[Any]) -> Iterator[Edit]:
        """A record's trace is read too, since its user attributes and other spans tell which words are names.

        MLflow's client has no way to show that a record was left out, so a clash refuses the whole merge.
        """
        records = TraceRecords(self._catalog.state, dataset.entry.dataset_id, ())
        matcher = TraceMatcher(dataset.tables, self._dataset_log, dataset.head, self._traces.visibility())
        redactor, sources, clashes = records.redactor, [source_trace_id(row) or "" for row in rows], []
        places = iter(range(len(rows)))
        for batch in trace_batches(dataset.tables, sources) if any(sources) else [sources]:
            wanted, redacted = list(filter(None, batch)), []
            traces = {each.trace_id: each for each in self._traces.get_many(wanted)} if wanted else {}
            for source, index in zip(batch, places, strict=False):
                row, trace = rows[index], traces.get(source)
                edit = _edit(index, row, redactor.knowing(trace) if source else redactor)
                if trace and trace.session_id:
                    edit.tags = {SESSION_TAG: redactor.session_id(trace.session_id)} | (edit.tags or {})
                yield edit
                if source and edit.inputs != row.get("inputs"):
                    # What is wrong with the record itself is reported when it is committed.
                    with suppress(InvalidInputError):
                        redacted.append(records.made_by_client(source, trace, row["inputs"], edit))
            clashes += matcher.clashes(redacted)
        if clashes:
            named = ", ".join(f"tr-{trace_id}" for trace_id in clashes[:_CLASHES_NAMED])
            raise InvalidInputError(
                f"nothing was merged, since for {len(clashes)} of the traces {CLASH_REASON}; leave out {named}"
            )

    def _caught_up(self, dataset_id: str) -> OpenDataset:
        """The client has no commit id, so a write that it repeats while we lag must not be appended again."""
        catch_up(self._processors, DATASET_EDITS, [writable(dataset_id)])
        return self._datasets.open_live(dataset_id, "write")

    def _commit(self, caller: Caller, dataset: OpenDataset, edits: list[Edit], message: str = "") -> Version:
        dataset_id = dataset.entry.dataset_id
        request = CommitRequest(edits=edits, message=message)
        if not (version := self._writes.edit(caller, dataset_id, request).version):
            raise UnavailableError("accepted, not yet visible; repeating the request is harmless")
        note_commit(dataset_id, version, edits)
        return version

    def _keep_first_sources(self, dataset: OpenDataset, edits: list[Edit]) -> None:
        """A record keeps its first source. A later one would overwrite it if stored as a tag, so it is dropped."""
        if not any(edit.tags and SOURCE_TAG in edit.tags for edit in edits):
            return
        hashes = [hash_of("inputs", edit.inputs) for edit in edits]
        probes = [RecordChange("upsert", inputs_hash=each) for each in hashes]
        seen = set(self._dataset_log.matching(dataset.head, probes).by_inputs)
        for edit, inputs_hash in zip(edits, hashes, strict=True):
            if edit.tags and inputs_hash in seen:
                edit.tags.pop(SOURCE_TAG, None)
            seen.add(inputs_hash)


def _shown(record: _StoredRecord, dataset_id: str) -> JsonObject:
    source = record.tags.get(SOURCE_TAG)
    if isinstance(source, dict) and source.keys() == {"source_type", "source_data"}:
        del record.tags[SOURCE_TAG]
    else:
        source = to_mlflow_source(record.source)
    if given_as_none := record.tags.get(NONE_OUTPUTS_TAG) == "None":
        del record.tags[NONE_OUTPUTS_TAG]
    return {
        "dataset_record_id": record.dataset_record_id,
        "dataset_id": dataset_id,
        "inputs": record.inputs,
        "outputs": _EMPTY if record.outputs == _NO_OUTPUTS and not given_as_none else record.outputs,
        "expectations": record.expectations,
        "tags": record.tags,
        "source": source,
        "created_time": to_ms(record.create_time),
        "created_by": record.created_by,
        "last_update_time": to_ms(record.last_update_time),
        "last_updated_by": record.last_updated_by,
    }


def read_page(handle: Handle, page: str | None, limit: int) -> tuple[bytes, str | None]:
    """A JSON array of our records, and the token for the next page of the same version."""
    found = record_page(handle.dataset, handle.pinned, RecordQuery(), page, 0, limit)
    return cast(bytes, found.records), found.next_page


@routes.post(access=Access.DATA)
def merge_records(writer: RecordWriter, caller: Caller, dataset_id: str, data: Merge) -> JsonObject:
    return writer.merge(caller, dataset_id, data)


@routes.delete(access=Access.DATA)
def delete_records(writer: RecordWriter, caller: Caller, dataset_id: str, data: RecordDeletion) -> JsonObject:
    return writer.delete(caller, dataset_id, data)


@routes.get(access=Access.DATA)
def get_records(
    datasets: Datasets, dataset_id: str, max_results: Limit = 1000, page_token: str | None = None
) -> JsonObject:
    body, following = read_page(open_handle(datasets, dataset_id), page_token, max_results)
    records = [_shown(each, dataset_id) for each in msgspec.json.decode(body, type=list[_StoredRecord])]
    return {"records": dumps(records), "next_page_token": following}
