"""Previewing and importing a file. The request's body is the file; the query names it and maps its columns."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import msgspec
from litestar import Response
from litestar.di import Provide
from litestar.params import Parameter

from evalog.formats.files import ColumnChoice, FileEdits, RecordFile, parse_pairs
from evalog.formats.files.compression import MOST_TIMES
from evalog.schemas.api import importing as api
from evalog.schemas.api.datasets import Edit, OnConflict
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_NAME_LENGTH, MIB
from evalog.schemas.records import CONTENT_FIELDS
from evalog.schemas.values import JsonObject
from evalog.server.access.guard import Access
from evalog.server.dataset_files.importing.service import ImportRequest, Imports
from evalog.server.datasets.writing.previews import PreviewRoom
from evalog.server.http.routes import API, AnyRequest, Routes
from evalog.server.http.uploading import Upload, with_upload

_RECORDS_SHOWN = 5
# What the records of an upload may take, however small it is.
_RECORD_BYTES = 512 * MIB
_SHOWN_FIELDS = ("dataset_record_id", *CONTENT_FIELDS, "source")


class FilePreview(msgspec.Struct):
    """`mapping` says where each column goes, or has "" if the person must choose, and `remarks` what was assumed.

    Either the file has a `problem` and cannot be read, or `outcome` says what importing it would do.
    """

    mapping: dict[str, str] = {}
    records: list[JsonObject] = []
    total: int = 0
    problem: str | None = None
    outcome: api.ImportPreview | None = None
    remarks: list[str] = []


def column_choice(
    inputs: list[str] | None = None,
    expectations: list[str] | None = None,
    tags: list[str] | None = None,
    ignored: list[str] | None = None,
    outputs: list[str] | None = None,
    map: list[str] | None = None,
) -> ColumnChoice:
    return ColumnChoice(
        inputs=inputs or (),
        expectations=expectations or (),
        tags=tags or (),
        ignored=ignored or (),
        outputs=outputs or (),
        mapping=parse_pairs(map or ()),
    )


routes = Routes(API, tags=["web app"], dependencies={"columns": Provide(column_choice, sync_to_thread=False)})


@contextmanager
def _saved(name: str, upload: Upload) -> Iterator[Path]:
    """The readers need a file. It keeps its name, which gives the format and appears in errors."""
    if name != Path(name).name or name in ("", "..") or "\0" in name or len(name.encode()) > 255:
        raise InvalidInputError(f"{name[:80]!r} is not a file name")
    with TemporaryDirectory(prefix="evalog-upload-") as folder:
        path = Path(folder, name)
        with path.open("wb") as file:
            shutil.copyfileobj(upload, file)
        yield path


def _records_of(path: Path, columns: ColumnChoice) -> RecordFile:
    return RecordFile(path, columns=columns, most_bytes=max(_RECORD_BYTES, MOST_TIMES * path.stat().st_size))


def _default_places(path: Path) -> dict[str, str]:
    """Even when a mapping does not work, the person needs the columns to choose another."""
    try:
        return RecordFile(path).places
    except InvalidInputError as error:
        if "places" not in error.details:
            raise
        return dict(error.details["places"])


def _request_for(
    edits: FileEdits, options: api.ImportOptions, upload: Upload, shown: list[JsonObject]
) -> ImportRequest:
    """The first few records are added to `shown` as they are read."""

    def typed() -> Iterator[Edit]:
        room = PreviewRoom()
        for index, edit in enumerate(edits):
            if index < _RECORDS_SHOWN and room.takes(edit):
                shown.append({field: edit[field] for field in _SHOWN_FIELDS if field in edit})
            yield msgspec.convert(edit, Edit)

    options = msgspec.structs.replace(options, base_version=edits.base_version)
    return ImportRequest(options, typed(), upload.require_caller)


@routes.post(
    "/files/preview",
    access=Access.DATA,
    description="What importing the file into a dataset would do, or into a new one. It stores nothing.",
)
async def preview_file(
    imports: Imports,
    request: AnyRequest,
    name: str,
    columns: ColumnChoice,
    dataset_id: str | None = None,
    on_disagreement: api.OnDisagreement = "refuse",
    on_conflict: OnConflict | None = None,
) -> FilePreview:
    def read(upload: Upload) -> FilePreview:
        dataset = imports.target(dataset_id) if dataset_id else imports.unborn(f"d-{uuid.uuid4().hex}")
        with _saved(name, upload) as path:
            preview = FilePreview()
            try:
                file = _records_of(path, columns)
                preview.mapping, preview.remarks = file.places, file.remarks
                edits = FileEdits(file, dataset.entry.dataset_id, name=name, on_conflict=on_conflict)
                options = api.ImportOptions(on_disagreement=on_disagreement)
                asked = _request_for(edits, options, upload, preview.records)
                with edits.locating_errors():
                    preview.outcome = imports.preview(dataset, asked)
                edits.place_preview(preview.outcome)
                preview.total, preview.remarks = preview.outcome.rows, file.remarks
            except InvalidInputError as error:
                preview.problem = str(error)
                preview.mapping = preview.mapping or error.details.get("places") or _default_places(path)
            return preview

    return await with_upload(request, read)


@routes.post(
    "/datasets/{dataset_id:str}/import",
    access=Access.DATA,
    description="Merges the file as one version. With `create`, a dataset of that name is made for it, with this id.",
)
async def import_file(
    imports: Imports,
    request: AnyRequest,
    dataset_id: str,
    name: str,
    columns: ColumnChoice,
    on_disagreement: api.OnDisagreement = "refuse",
    on_conflict: OnConflict | None = None,
    commit_id: Annotated[str | None, Parameter(min_length=1, max_length=MAX_NAME_LENGTH)] = None,
    create: str | None = None,
    experiment: list[str] | None = None,
) -> Response[api.ImportReply]:
    options = api.ImportOptions(
        commit_id=commit_id,
        message=f"Import {name}",
        file_name=name,
        on_disagreement=on_disagreement,
        create=None if create is None else api.Creation(create, experiment or []),
    )

    def run(upload: Upload) -> api.ImportReply:
        dataset = imports.target(dataset_id, options.create, commit_id)
        with _saved(name, upload) as path:
            file = _records_of(path, columns)
            edits = FileEdits(file, dataset.entry.dataset_id, name=name, on_conflict=on_conflict)
            with edits.locating_errors():
                reply = imports.run(dataset, _request_for(edits, options, upload, []))
            edits.place_reply(reply)
            return reply

    reply = await with_upload(request, run)
    return Response(reply, status_code=200 if reply.version else 202)
