"""Imports by the SDK, which reads the file itself, and what may follow any import."""

from collections.abc import Iterator
from io import BufferedIOBase, BufferedReader
from typing import Annotated

import msgspec
from litestar import Response
from litestar.params import Parameter

from evalog.schemas.api import importing as api
from evalog.schemas.api.datasets import Edit
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.limits import MAX_RECORD_BYTES, MIB
from evalog.schemas.records import in_record
from evalog.server.access.guard import Access
from evalog.server.dataset_files.importing.service import ImportRequest, Imports
from evalog.server.http.bodies import decode_json
from evalog.server.http.routes import API, AnyRequest, Routes
from evalog.server.http.uploading import Upload, with_upload

routes = Routes(f"{API}/datasets/{{dataset_id:str}}/import", tags=["datasets"])

_BODY = "The body is JSON Lines of any length: the options, and then one edit on each line."
_BLOCK_BYTES = MIB
_LONGEST_LINE = 3 * MAX_RECORD_BYTES
_decode_edits = msgspec.json.Decoder(Edit).decode_lines


def _rest_of_line(body: BufferedIOBase) -> bytes:
    if len(rest := body.readline(_LONGEST_LINE)) == _LONGEST_LINE:
        raise TooLargeError(f"a line of the request is over {_LONGEST_LINE // MIB} MiB")
    return rest


def _edits(body: BufferedIOBase) -> Iterator[Edit]:
    index = 0
    while block := body.read(_BLOCK_BYTES) + _rest_of_line(body):
        try:
            edits = _decode_edits(block)
        except (ValueError, RecursionError):
            edits = [
                _edit(line, at) for at, line in enumerate(filter(bytes.strip, block.split(b"\n")), index)
            ]
        yield from edits
        index += len(edits)


def _edit(line: bytes, index: int) -> Edit:
    try:
        edit: Edit = decode_json(line, Edit)
    except InvalidInputError as error:
        raise in_record(index, error) from None
    return edit


def _request_in(upload: Upload) -> ImportRequest:
    body = BufferedReader(upload, _BLOCK_BYTES)
    options = decode_json(_rest_of_line(body), api.ImportOptions)
    return ImportRequest(options, _edits(body), upload.require_caller)


@routes.post("/edits", access=Access.DATA, request_max_body_size=None, description=_BODY)
async def import_edits(imports: Imports, request: AnyRequest, dataset_id: str) -> Response[api.ImportReply]:
    def run(upload: Upload) -> api.ImportReply:
        asked = _request_in(upload)
        return imports.run(imports.target(dataset_id, asked.options.create, asked.options.commit_id), asked)

    reply = await with_upload(request, run)
    return Response(reply, status_code=200 if reply.version else 202)


@routes.post(
    "/edits/preview", access=Access.DATA, request_max_body_size=None, description=f"Stores nothing. {_BODY}"
)
async def preview_edits(imports: Imports, request: AnyRequest, dataset_id: str) -> api.ImportPreview:
    def preview(upload: Upload) -> api.ImportPreview:
        asked = _request_in(upload)
        return imports.preview(
            imports.target(dataset_id, asked.options.create, asked.options.commit_id), asked
        )

    return await with_upload(request, preview)


@routes.get(
    "/removed-fields",
    access=Access.DATA,
    description="For an import that was answered with 202: how many records lost each field in its version.",
)
def get_removed_fields(
    imports: Imports, dataset_id: str, number: Annotated[int, Parameter(ge=1)]
) -> dict[str, int]:
    return imports.fields_removed(dataset_id, number)


@routes.post(
    "/cancel",
    access=Access.DATA,
    description="Makes sure that an import changes nothing, or says that it already has.",
)
def cancel_import(imports: Imports, dataset_id: str, data: api.Cancellation) -> api.CancelReply:
    return imports.cancel(dataset_id, data)
