"""Previewing and importing a file. The request's body is the file; the query names it and maps its columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from litestar import Response
from litestar.di import Provide

from evalog.formats.files import ColumnChoice, FileEdits, RecordFile, read_rows
from evalog.formats.files.columns.targets import IGNORED
from evalog.schemas.api import datasets as api
from evalog.schemas.errors import EvalogError, InvalidInputError
from evalog.schemas.events.base import MessageRef
from evalog.schemas.values import JsonObject
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.datasets.service import Datasets
from evalog.server.datasets.writing.service import DatasetWrites
from evalog.server.http.routes import API, Routes

_RECORDS_SHOWN = 5
_EDITS_AT_ONCE = 5000


class FilePreview(msgspec.Struct):
    """`mapping` says where each column goes, and is empty for a file of records. A `problem` would fail the import."""

    mapping: dict[str, str] = {}
    records: list[JsonObject] = []
    total: int = 0
    problem: str | None = None


def column_choice(
    inputs: list[str] | None = None,
    expectations: list[str] | None = None,
    tags: list[str] | None = None,
    ignored: list[str] | None = None,
) -> ColumnChoice:
    return ColumnChoice(
        inputs=inputs or (), expectations=expectations or (), tags=tags or (), ignored=ignored or ()
    )


routes = Routes(API, tags=["web app"], dependencies={"columns": Provide(column_choice, sync_to_thread=False)})


@contextmanager
def _saved(name: str, content: bytes) -> Iterator[Path]:
    """The readers need a file. It keeps its name, which gives the format and appears in errors."""
    if name != Path(name).name or name in ("", "..") or "\0" in name or len(name.encode()) > 255:
        raise InvalidInputError(f"{name[:80]!r} is not a file name")
    with TemporaryDirectory(prefix="evalog-upload-") as folder:
        path = Path(folder, name)
        path.write_bytes(content)
        yield path


@routes.post("/files/preview", access=Access.DATA, description="Reads the whole file and stores nothing.")
def preview_file(body: bytes, name: str, columns: ColumnChoice) -> FilePreview:
    with _saved(name, body) as path:
        # Even when no mapping works, the person needs the columns to choose another.
        first_row: JsonObject = next((row for _, row in read_rows(path)), {})
        preview = FilePreview(dict.fromkeys(first_row, IGNORED))
        try:
            file = RecordFile(path, columns=columns)
            preview.mapping = file.mapping
            for record in file:
                preview.total += 1
                if preview.total <= _RECORDS_SHOWN:
                    preview.records.append(record)
        except InvalidInputError as error:
            preview.problem = str(error)
        return preview


@routes.post(
    "/datasets/{dataset_id:str}/import", access=Access.DATA, description="Merges the file as one version."
)
def import_file(
    datasets: Datasets,
    writes: DatasetWrites,
    caller: Caller,
    dataset_id: str,
    body: bytes,
    name: str,
    columns: ColumnChoice,
    on_conflict: api.OnConflict | None = None,
) -> Response[api.CommitReply]:
    datasets.entry(dataset_id, "write")
    with _saved(name, body) as path:
        edits = FileEdits(RecordFile(path, columns=columns), dataset_id, name=name, on_conflict=on_conflict)
        remaining, sent = iter(edits), 0
        parts: list[MessageRef] = []
        try:
            while some := msgspec.convert(list(islice(remaining, _EDITS_AT_ONCE)), list[api.Edit]):
                parts += writes.upload(dataset_id, api.PartsUpload(some, sent))
                sent += len(some)
            request = api.CommitRequest(
                message=f"Import {name}", parts=parts, base_version=edits.base_version
            )
            reply = writes.edit(caller, dataset_id, request)
        except EvalogError as error:
            raise edits.located(error) from None
        edits.place_notes(reply.version.notes if reply.version else [])
    return Response(reply, status_code=200 if reply.version else 202)
